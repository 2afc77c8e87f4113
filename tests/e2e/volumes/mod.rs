//! The storage that real clusters have: what blocks a claim, the remedies, and running out of space.

mod diagnosis;
mod drivers;
mod lost_node;
mod policies;
mod remedies;
mod space;
mod sweep;

use api::{Blocker, KanidmRestoreStatus};
use k8s_openapi::api::core::v1::{Event, PersistentVolumeClaim};

use crate::harness::*;

const PROTECTION: &str = "kubernetes.io/pvc-protection";

impl Setup {
    /// The rights that an install for the whole cluster has by default.
    fn volume_rights(self) -> Self {
        self.values(json!({"rights": {"persistentVolumes": true}}))
    }
}

impl Site {
    /// Waits for an event of a restore that has this reason and mentions `subject`.
    #[track_caller]
    fn await_event(&self, reason: &str, subject: &str) -> Event {
        wait_for(&format!("a {reason} event about {subject}"), || {
            self.all::<Event>().list("").into_iter().find(|event| {
                event.involved_object.kind.as_deref() == Some("KanidmRestore")
                    && event.reason.as_deref() == Some(reason)
                    && event.message.as_ref().is_some_and(|note| note.contains(subject))
            })
        })
    }

    fn claim(&self, name: &str) -> PersistentVolumeClaim {
        self.all().get(name)
    }
}

fn blocker(status: &KanidmRestoreStatus, ordinal: usize) -> Option<&Blocker> {
    status.blockers.iter().find(|blocker| blocker.claim.as_str() == claim_of(ordinal))
}

/// The names of the pods that the status says reference a member's claim.
fn holders(status: &KanidmRestoreStatus, ordinal: usize) -> Vec<&str> {
    blocker(status, ordinal).into_iter().flat_map(|blocker| &blocker.pods).map(|pod| pod.name.as_str()).collect()
}

fn is_rebuilding(status: &KanidmRestoreStatus) -> bool {
    status.phase == Phase::RebuildingReplicas
}
