//! The CustomResourceDefinition, with the rules that a derived schema cannot express.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::KanidmRestore;

const SOURCES: [&str; 6] = ["local", "persistentVolumeClaim", "s3", "backupRef", "previous", "primary"];

/// Each immutable field of the spec, with the value that its absence stands for.
const IMMUTABLE: [(&str, &str); 9] = [
    ("sha256", "''"),
    ("maxAge", "''"),
    ("restoreImage", "''"),
    ("backupImage", "''"),
    ("dryRun", "false"),
    ("listBackups", "false"),
    ("growVolume", "false"),
    ("keepPrevious", "2"),
    ("allow", "[]"),
];

#[derive(Debug, thiserror::Error)]
#[error("cannot write the CRD: {0}")]
pub struct CrdError(String);

/// The content of `crds/kanidmrestores.yaml`.
pub fn crd_yaml() -> Result<String, CrdError> {
    let mut crd = serde_json::to_value(KanidmRestore::crd()).map_err(|error| CrdError(error.to_string()))?;
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    simplify(schema);
    // Until the operator has seen a restore, kstatus must not take it for finished.
    schema["properties"]["status"]["default"] = json!({ "phase": "Pending", "observedGeneration": 0 });

    let spec = &mut schema["properties"]["spec"];
    spec["x-kubernetes-validations"] = spec_rules().into();
    let source = &mut spec["properties"]["source"];
    source["x-kubernetes-validations"] = json!([exactly_one_source()]);
    source["properties"]["local"]["x-kubernetes-validations"] =
        json!([rule("!(has(self.fileName) && has(self.before))", "set fileName or before, not both")]);
    source["properties"]["s3"]["x-kubernetes-validations"] = json!([rule(
        "!(has(self.caConfigMapRef) && has(self.caSecretRef))",
        "set caConfigMapRef or caSecretRef, not both"
    )]);

    serde_saphyr::to_string(&crd).map_err(|error| CrdError(error.to_string()))
}

fn rule(rule: &str, message: &str) -> Value {
    json!({ "rule": rule, "message": message })
}

fn exactly_one_source() -> Value {
    let given = SOURCES.map(|source| format!("has(self.{source})")).join(", ");
    rule(&format!("[{given}].exists_one(given, given)"), &format!("set exactly one of {}", SOURCES.join(", ")))
}

/// `orValue` would be shorter, but hides `maxLength` from the API server's estimate of the rule's cost.
fn unchanged(field: &str, unset: &str) -> String {
    let (new, old) = (format!("self.{field}"), format!("oldSelf.{field}"));
    format!("has({new}) ? (has({old}) ? {new} == {old} : {new} == {unset}) : (!has({old}) || {old} == {unset})")
}

fn spec_rules() -> Vec<Value> {
    let frozen =
        |field: &str, test: String| rule(&test, &format!("{field} cannot be changed: make a new KanidmRestore"));
    let required = ["targetRef", "source"].map(|field| frozen(field, format!("self.{field} == oldSelf.{field}")));
    let optional = IMMUTABLE.map(|(field, unset)| frozen(field, unchanged(field, unset)));
    let combinations = [
        rule(
            "!self.?listBackups.orValue(false) || (self.?dryRun.orValue(false) && (has(self.source.local) || has(self.source.persistentVolumeClaim) || has(self.source.s3)))",
            "listBackups needs dryRun, and a local, persistentVolumeClaim or s3 source",
        ),
        rule(
            "!(has(self.sha256) || has(self.maxAge)) || !(has(self.source.previous) || has(self.source.primary))",
            "sha256 and maxAge apply to a backup file, not to source.previous or source.primary",
        ),
    ];
    required.into_iter().chain(optional).chain(combinations).collect()
}

/// Drops what the API server would warn of or explain badly: Rust's integer formats, `oneOf`, and nulls.
fn simplify(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    fields.remove("oneOf");
    fields.remove("nullable");
    if fields.get("format").and_then(Value::as_str).is_some_and(|format| format.starts_with("uint")) {
        fields.remove("format");
    }
    if let Some(Value::Array(values)) = fields.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Object(properties)) = fields.get_mut("properties") {
        properties.values_mut().for_each(simplify);
    }
    if let Some(items) = fields.get_mut("items") {
        simplify(items);
    }
}
