//! What the operator's pods need in order to fit a namespace.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use model::is_default;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// For the restore's Jobs and placeholder pods, over the chart's `jobs`. Editable while the restore runs.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobSettings {
    pub resources: JobResources,
    /// Added to each Job and pod. The operator's own labels stay.
    pub labels: BTreeMap<String, String>,
    /// Added to each Job and pod, over those of the member's template.
    pub annotations: BTreeMap<String, String>,
    /// The member's init containers that Jobs do not run, by name. The others run in every Job, on the live volume.
    #[schemars(length(max = 64), inner(length(max = 63)))]
    pub skip_init_containers: Vec<String>,
}

/// For the operator's containers in a Job. The member's init containers get only the amounts that they lack.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobResources {
    /// Default: next to none, or the least that the namespace admits. A seed Job has its member's.
    #[schemars(schema_with = "amounts")]
    pub requests: BTreeMap<String, Quantity>,
    /// Default: the member's. Restoring needs the memory that serving does.
    #[schemars(schema_with = "amounts")]
    pub limits: BTreeMap<String, Quantity>,
}

fn amounts(_: &mut SchemaGenerator) -> Schema {
    let pattern = r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][-+]?[0-9]+)?$";
    json_schema!({"type": "object", "additionalProperties": {"x-kubernetes-int-or-string": true, "pattern": pattern}})
}

impl JobSettings {
    /// These settings, and each of `defaults` that they do not name.
    pub fn over(&self, defaults: &Self) -> Self {
        let (mut merged, own) = (defaults.clone(), self.clone());
        merged.resources.requests.extend(own.resources.requests);
        merged.resources.limits.extend(own.resources.limits);
        merged.labels.extend(own.labels);
        merged.annotations.extend(own.annotations);
        merged.skip_init_containers.extend(own.skip_init_containers);
        merged
    }
}
