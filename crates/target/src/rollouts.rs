//! While the primary serves alone, a changed template must not roll it. So meanwhile a StatefulSet's update
//! strategy is OnDelete, and a Deployment is paused.

use api::keys;
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet, StatefulSetUpdateStrategy};
use model::is_default;
use serde::{Deserialize, Serialize};

use super::annotation;

#[derive(Clone, Debug, PartialEq)]
pub struct Rollouts {
    /// The strategy that the StatefulSet's owner chose.
    pub strategy: StatefulSetUpdateStrategy,
    /// The Deployment's owner had paused it.
    pub paused: bool,
    /// A restore has overridden these.
    pub held: bool,
}

/// The `kanidm-restore.dev/held-rollouts` annotation.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Held {
    format: u32,
    update_strategy: StatefulSetUpdateStrategy,
    #[serde(default, skip_serializing_if = "is_default")]
    paused: bool,
}

impl Rollouts {
    /// If the annotation is damaged, the strategy to put back is Kubernetes' default.
    pub(super) fn read(set: &StatefulSet) -> Self {
        let Some(text) = annotation(&set.metadata, keys::HELD_ROLLOUTS) else {
            let strategy = set.spec.as_ref().and_then(|spec| spec.update_strategy.clone());
            return Self { strategy: strategy.unwrap_or_default(), paused: false, held: false };
        };
        let default = StatefulSetUpdateStrategy { type_: Some("RollingUpdate".to_owned()), rolling_update: None };
        Self {
            strategy: serde_json::from_str::<Held>(text).map_or(default, |held| held.update_strategy),
            paused: false,
            held: true,
        }
    }

    pub(super) fn of_deployment(deployment: &Deployment) -> Self {
        let held = annotation(&deployment.metadata, keys::HELD_ROLLOUTS);
        let paused = match held {
            Some(text) => serde_json::from_str::<Held>(text).is_ok_and(|held| held.paused),
            None => deployment.spec.as_ref().is_some_and(|spec| spec.paused == Some(true)),
        };
        Self { strategy: StatefulSetUpdateStrategy::default(), paused, held: held.is_some() }
    }

    pub fn annotation(&self) -> impl Serialize {
        Held { format: 1, update_strategy: self.strategy.clone(), paused: self.paused }
    }
}
