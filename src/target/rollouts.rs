//! While the primary serves alone, a changed template must not roll it. So the update strategy is OnDelete meanwhile.

use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetUpdateStrategy};
use serde::{Deserialize, Serialize};

use super::annotation;
use crate::api::keys;

#[derive(Clone, Debug, PartialEq)]
pub struct Rollouts {
    /// The strategy that the StatefulSet's owner chose.
    pub strategy: StatefulSetUpdateStrategy,
    /// A restore has put OnDelete in its place.
    pub held: bool,
}

/// The `kanidm-restore.dev/held-rollouts` annotation.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Held {
    format: u32,
    update_strategy: StatefulSetUpdateStrategy,
}

impl Rollouts {
    /// If the annotation is damaged, the strategy to put back is Kubernetes' default.
    pub(super) fn read(set: &StatefulSet) -> Self {
        let Some(text) = annotation(&set.metadata, keys::HELD_ROLLOUTS) else {
            let strategy = set.spec.as_ref().and_then(|spec| spec.update_strategy.clone());
            return Self { strategy: strategy.unwrap_or_default(), held: false };
        };
        let default = StatefulSetUpdateStrategy { type_: Some("RollingUpdate".to_owned()), rolling_update: None };
        Self { strategy: serde_json::from_str::<Held>(text).map_or(default, |held| held.update_strategy), held: true }
    }

    pub(crate) fn annotation(&self) -> impl Serialize {
        Held { format: 1, update_strategy: self.strategy.clone() }
    }
}
