//! The CustomResourceDefinitions, with the rules that a derived schema cannot express.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{KanidmBackup, KanidmBackupSchedule, KanidmRestore};

const SOURCES: [&str; 7] = ["local", "persistentVolumeClaim", "s3", "backupRef", "previous", "primary", "upload"];
const DESTINATIONS: [&str; 4] = ["local", "persistentVolumeClaim", "s3", "download"];
const RULES: &str = "x-kubernetes-validations";

/// Each immutable field of the spec, with the value that its absence stands for.
const IMMUTABLE: [(&str, &str); 16] = [
    ("sha256", "''"),
    ("maxAge", "''"),
    ("restoreImage", "''"),
    ("backupImage", "''"),
    ("except", "[]"),
    ("attributes", "[]"),
    ("keepCredentials", "true"),
    ("approval", "'Automatic'"),
    ("history", "''"),
    ("diff", "false"),
    ("diffRecipient", "''"),
    ("dryRun", "false"),
    ("listBackups", "false"),
    ("growVolume", "false"),
    ("keepPrevious", "2"),
    ("allow", "[]"),
];

#[derive(Debug, thiserror::Error)]
#[error("cannot write the CRD: {0}")]
pub struct CrdError(String);

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, strum::EnumIter, strum::Display)]
#[value(rename_all = "lower")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    KanidmRestores,
    KanidmBackups,
    KanidmBackupSchedules,
}

impl Kind {
    /// The content of its file in `crds`.
    pub fn crd_yaml(self) -> Result<String, CrdError> {
        let (crd, add_rules): (_, fn(&mut Value)) = match self {
            Self::KanidmRestores => (KanidmRestore::crd(), restore_rules),
            Self::KanidmBackups => (KanidmBackup::crd(), backup_rules),
            Self::KanidmBackupSchedules => {
                (KanidmBackupSchedule::crd(), |spec| storing_rules(&mut spec["properties"]["template"], false))
            }
        };
        let mut crd = serde_json::to_value(crd).map_err(|error| CrdError(error.to_string()))?;
        let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        simplify(schema);
        // Until the operator has seen an object, kstatus must not take it for finished.
        schema["properties"]["status"]["default"] = match self {
            Self::KanidmBackupSchedules => json!({ "observedGeneration": 0 }),
            _ => json!({ "phase": "Pending", "observedGeneration": 0 }),
        };
        add_rules(&mut schema["properties"]["spec"]);
        serde_saphyr::to_string(&crd).map_err(|error| CrdError(error.to_string()))
    }
}

fn restore_rules(spec: &mut Value) {
    spec[RULES] = spec_rules().into();
    storing_rules(&mut spec["properties"]["safetyBackup"], false);
    let source = &mut spec["properties"]["source"];
    let has_before =
        ["local", "persistentVolumeClaim", "s3"].map(|it| format!("(has(self.{it}) && has(self.{it}.before))"));
    source[RULES] = json!([
        exactly_one(&SOURCES),
        rule(&format!("!has(self.at) || !({})", has_before.join(" || ")), "set at or before, not both"),
        rule(
            "!has(self.at) || !(has(self.previous) || has(self.primary) || has(self.upload))",
            "at needs the journal, which lies beside the backups of a local, persistentVolumeClaim, s3 or backupRef source",
        ),
    ]);
    source["properties"]["at"] = json!({
        "description": "Restore this moment (RFC 3339), from the backup before it and the journal.",
        "format": "date-time",
        "type": "string",
    });
    source["properties"]["local"][RULES] =
        json!([rule("!(has(self.fileName) && has(self.before))", "set fileName or before, not both")]);
    source["properties"]["s3"][RULES] = json!([one_ca()]);
}

fn backup_rules(spec: &mut Value) {
    let frozen = ["targetRef", "destination", "encryption"];
    spec[RULES] = frozen.map(|field| frozen_object(field, "KanidmBackup")).into();
    storing_rules(spec, true);
}

/// For an object that has a `destination` and an `encryption`.
fn storing_rules(object: &mut Value, may_download: bool) {
    let no_secret = "self.ageRecipients.all(key, !key.contains('AGE-SECRET-KEY'))";
    object["properties"]["encryption"][RULES] =
        json!([rule(no_secret, "ageRecipients holds a private key: give the public one, which age-keygen -y prints")]);
    // The API server lets an object that is stored already keep what it has, for as long as that is not edited.
    let in_clear = rule(
        "!has(self.destination) || !has(self.destination.s3) || has(self.encryption) || self.?unencrypted.orValue(false)",
        "a backup holds every password hash and signing key, so a bucket needs encryption.ageRecipients, or unencrypted: true",
    );
    object[RULES] = object[RULES].as_array().into_iter().flatten().cloned().chain([in_clear]).collect();
    let destination = &mut object["properties"]["destination"];
    destination[RULES] = json!([exactly_one(&DESTINATIONS[..DESTINATIONS.len() - usize::from(!may_download)])]);
    if let Some(fields) = destination["properties"].as_object_mut().filter(|_| !may_download) {
        fields.remove("download");
    }
    let s3 = &mut destination["properties"]["s3"];
    let only_to_read = "before and encryptionKeySecretRef are for a source: to encrypt, set encryption.ageRecipients";
    s3[RULES] = json!([one_ca(), rule("!has(self.before) && !has(self.encryptionKeySecretRef)", only_to_read)]);
    s3["properties"]["serverSideEncryption"][RULES] =
        json!([rule("!has(self.keyId) || self.type == 'aws:kms'", "keyId needs type: aws:kms")]);
    s3["properties"]["path"]["description"] = "The prefix that the file is stored under. Default: none.".into();
    for refused in ["before", "encryptionKeySecretRef"] {
        s3["properties"][refused]["description"] = "Refused: it is for a source.".into();
    }
}

fn rule(rule: &str, message: &str) -> Value {
    json!({ "rule": rule, "message": message })
}

fn exactly_one(fields: &[&str]) -> Value {
    let given: Vec<_> = fields.iter().map(|field| format!("has(self.{field})")).collect();
    rule(
        &format!("[{}].exists_one(given, given)", given.join(", ")),
        &format!("set exactly one of {}", fields.join(", ")),
    )
}

fn one_ca() -> Value {
    rule("!(has(self.caConfigMapRef) && has(self.caSecretRef))", "set caConfigMapRef or caSecretRef, not both")
}

fn frozen_object(field: &str, kind: &str) -> Value {
    let (new, old) = (format!("self.{field}"), format!("oldSelf.{field}"));
    let test = format!("has({new}) ? has({old}) && {new} == {old} : !has({old})");
    rule(&test, &format!("{field} cannot be changed: make a new {kind}"))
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
    let objects = ["ageIdentitySecretRef", "ageIdentityTransfer", "download", "only", "revert", "log"]
        .map(|field| frozen_object(field, "KanidmRestore"));
    let combinations = [
        rule(
            "!has(self.download) || self.?listBackups.orValue(false) || self.?diff.orValue(false)",
            "download needs listBackups or diff",
        ),
        rule(
            "!has(self.history) || (self.?listBackups.orValue(false) && (has(self.log) || !has(self.download)))",
            "history needs listBackups, and no download",
        ),
        rule(
            "!has(self.source.at) || !(has(self.revert) || self.?listBackups.orValue(false))",
            "source.at goes with neither revert nor listBackups",
        ),
        rule("!has(self.log) || self.?listBackups.orValue(false)", "log needs listBackups"),
        rule(
            "!has(self.revert) || has(self.revert.since) || (has(self.revert.changes) && size(self.revert.changes) > 0)",
            "revert needs since or changes",
        ),
        rule(
            "!has(self.revert) || !(has(self.source.previous) || has(self.source.primary) || self.?listBackups.orValue(false) || has(self.sha256) || has(self.maxAge) || has(self.backupImage))",
            "revert reads all of a source's backups, of any series: it goes with none of source.previous, source.primary, listBackups, sha256, maxAge and backupImage",
        ),
        rule(
            "!has(self.attributes) || size(self.attributes) == 0 || has(self.revert) || has(self.log) || (has(self.only) && has(self.only.names))",
            "attributes needs only.names or revert. For every entry, give the name '*'",
        ),
        rule(
            "!self.?diff.orValue(false) || (self.?dryRun.orValue(false) && !self.?listBackups.orValue(false) && !has(self.source.primary))",
            "diff needs dryRun, and goes with neither listBackups nor source.primary",
        ),
        rule(
            "!has(self.only) || self.only.?deleted.orValue(false) || (has(self.only.names) && size(self.only.names) > 0)",
            "only needs names, or deleted: true. For a whole restore, leave it out",
        ),
        rule(
            "!has(self.source.primary) || !(has(self.only) || (has(self.except) && size(self.except) > 0))",
            "only and except do not apply to source.primary, which changes no entry",
        ),
        rule(
            "!self.?approved.orValue(false) || (has(self.approval) && self.approval == 'Manual')",
            "approved needs approval: Manual",
        ),
        rule(
            "!self.?listBackups.orValue(false) || (self.?dryRun.orValue(false) && (has(self.source.local) || has(self.source.persistentVolumeClaim) || has(self.source.s3) || has(self.source.backupRef)))",
            "listBackups needs dryRun, and a local, persistentVolumeClaim, s3 or backupRef source",
        ),
        rule(
            "!(has(self.sha256) || has(self.maxAge)) || !(has(self.source.previous) || has(self.source.primary))",
            "sha256 and maxAge apply to a backup file, not to source.previous or source.primary",
        ),
    ];
    required.into_iter().chain(optional).chain(objects).chain(combinations).collect()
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
