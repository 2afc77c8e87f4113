//! What every session of one controller shares.

use std::collections::BTreeSet;

use kube::{
    Client, ResourceExt,
    core::DeserializeGuard,
    runtime::reflector::{ObjectRef, Store},
};

use super::leadership::Leadership;
use crate::{
    api::{JobSettings, KanidmRestore, Uid},
    jobs::AgentImage,
    plan,
};

/// One restore that cannot be read must not end the watch of the others.
pub type Guarded = DeserializeGuard<KanidmRestore>;

pub struct Shared {
    pub client: Client,
    pub image: AgentImage,
    pub job_defaults: JobSettings,
    /// This replica's name.
    pub instance: String,
    pub leadership: Leadership,
    pub store: Store<Guarded>,
}

impl Shared {
    pub fn may_act(&self) -> bool {
        self.leadership.term().is_some()
    }

    /// A copy to build Jobs from. It is never saved.
    pub fn with_job_defaults(&self, restore: &KanidmRestore) -> KanidmRestore {
        let mut spec = restore.spec.clone();
        spec.jobs = spec.jobs.over(&self.job_defaults);
        KanidmRestore { metadata: restore.metadata.clone(), spec, status: restore.status.clone() }
    }

    pub fn watched_copy(&self, restore: &KanidmRestore) -> Option<KanidmRestore> {
        let reference = ObjectRef::new(&restore.name_any()).within(&restore.namespace()?);
        self.store.get(&reference)?.0.as_ref().ok().cloned()
    }

    /// The unfinished restores in this one's namespace.
    pub fn running_beside(&self, restore: &KanidmRestore) -> BTreeSet<Uid> {
        let restores = self.store.state();
        let neighbours = restores
            .iter()
            .filter_map(|other| other.0.as_ref().ok())
            .filter(|other| other.metadata.namespace == restore.metadata.namespace);
        neighbours.filter(|other| plan::is_running(other)).map(|other| other.id().uid).collect()
    }
}
