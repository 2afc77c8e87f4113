//! While the primary serves alone, a changed template must not roll it. So meanwhile a StatefulSet's update
//! strategy is OnDelete, and a Deployment is paused.

use api::keys;
use k8s_openapi::{api::apps::v1::StatefulSetUpdateStrategy, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use model::{Format, is_default};
use serde::{Deserialize, Serialize};

use super::annotation;

/// What the group's owner chose. It is also the `kanidm-restore.dev/held-rollouts` annotation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollouts {
    #[serde(skip_deserializing)]
    format: Format,
    pub(super) update_strategy: StatefulSetUpdateStrategy,
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    /// A restore has overridden these.
    #[serde(skip)]
    pub held: bool,
}

impl Rollouts {
    /// The spec has these, unless they are held. If the annotation is damaged, Kubernetes' defaults are put back.
    pub(super) fn read(metadata: &ObjectMeta, strategy: Option<StatefulSetUpdateStrategy>, paused: bool) -> Self {
        let Some(text) = annotation(metadata, keys::HELD_ROLLOUTS) else {
            return Self { update_strategy: strategy.unwrap_or_default(), paused, ..Self::default() };
        };
        let update_strategy = StatefulSetUpdateStrategy { type_: Some("RollingUpdate".into()), rolling_update: None };
        Self { held: true, ..serde_json::from_str(text).unwrap_or(Self { update_strategy, ..Self::default() }) }
    }
}
