//! A StatefulSet as a target.

use api::{TargetKind, TargetRef};
use k8s_openapi::api::apps::v1::StatefulSet;

use super::{Group, Target, kaniop};

impl Target {
    pub fn from_stateful_set(set: &StatefulSet, reference: &TargetRef) -> Self {
        let mut owners = set.metadata.owner_references.iter().flatten();
        Self {
            groups: vec![Group::read(set, reference)],
            owning_kanidm: owners.find(|owner| kaniop::is_kanidm(owner)).map(|owner| owner.name.clone()),
            ..Self::bare(TargetKind::StatefulSet, &set.metadata)
        }
    }
}
