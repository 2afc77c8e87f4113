//! What every session of one controller shares.

use std::collections::BTreeSet;

use kube::{
    Client, ResourceExt,
    core::DeserializeGuard,
    runtime::reflector::{ObjectRef, Store},
};

use super::leadership::Leadership;
use crate::{
    api::{KanidmRestore, Uid},
    jobs::AgentImage,
    plan,
};

/// One restore that cannot be read must not end the watch of the others.
pub type Guarded = DeserializeGuard<KanidmRestore>;

pub struct Shared {
    pub client: Client,
    pub image: AgentImage,
    /// This replica's name.
    pub instance: String,
    pub leadership: Leadership,
    pub store: Store<Guarded>,
}

impl Shared {
    pub fn may_act(&self) -> bool {
        self.leadership.term().is_some()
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
