//! What a user asks for.

use std::num::NonZeroU8;

use jiff::Timestamp;
use kube::CustomResource;
use model::{KeyRef, Log, Only, Period, RestoreId, Selection, Transfer, Window, digest, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _, ser::Error as _};

use super::{JobSettings, KanidmRestoreStatus, Mode, Operation, Query, SafetyBackup, Source, TargetRef, Timeouts};

/// What to restore, and from where. Only `approved`, `cleanup`, `jobs` and `timeouts` can be edited afterwards.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "kanidm-restore.dev",
    version = "v1beta1",
    kind = "KanidmRestore",
    shortname = "kdr",
    namespaced,
    status = "KanidmRestoreStatus",
    derive = "PartialEq",
    doc = "Puts a Kanidm back to a backup, once. Delete it to cancel.",
    printcolumn = r#"{"name":"Target","type":"string","jsonPath":".spec.targetRef.name"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.reason"}"#,
    printcolumn = r#"{"name":"Data","type":"string","jsonPath":".status.data","priority":1}"#,
    printcolumn = r#"{"name":"Backup","type":"string","jsonPath":".status.backup.name","priority":1}"#,
    // A column of type date would show a time in the future as <invalid>.
    printcolumn = r#"{"name":"Deadline","type":"string","jsonPath":".status.deadline","priority":1}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", remote = "Self")]
pub struct KanidmRestoreSpec {
    #[serde_with(skip_apply)]
    pub target_ref: TargetRef,
    #[serde_with(skip_apply)]
    pub source: Source,
    /// `source.at`. A source is one of several, so this lies beside it here.
    #[serde(skip)]
    #[serde_with(skip_apply)]
    pub at: Option<Timestamp>,
    /// The SHA-256 that the backup file must have, in hex.
    #[schemars(length(max = 64), regex(pattern = "^[0-9a-fA-F]{64}$"))]
    pub sha256: Option<String>,
    /// Refuse a backup that is older than this, such as 26h. With the journal, the moment that is restored counts.
    pub max_age: Option<Period>,
    /// If set, the restore is refused unless the primary runs exactly this image.
    #[schemars(length(max = 1024))]
    pub restore_image: Option<String>,
    /// A Kanidm image of the series before the target's, to read a backup that this series wrote. The target's own image then migrates the data.
    #[schemars(length(min = 1, max = 1024))]
    pub backup_image: Option<String>,
    /// A Secret key (default identity) with the age private keys that decrypt the backup, as age-keygen writes them.
    pub age_identity_secret_ref: Option<KeyRef>,
    /// In place of that Secret: the plugin decrypts each file's key, with the file of its --identity. It sets this.
    pub age_identity_transfer: Option<Transfer>,
    pub only: Option<Only>,
    /// People, service accounts, groups and OAuth2 clients that stay as they are now, present or absent, and in the groups that they are in now. By name, UUID or pattern.
    #[schemars(length(max = 250), inner(length(min = 1, max = 200)))]
    pub except: Vec<String>,
    pub revert: Option<Window>,
    /// With only or revert: change these attributes, such as displayname or member, and no others. Naming a credential or a lock asks for the old one.
    #[schemars(length(max = 64), inner(length(min = 1, max = 100)))]
    pub attributes: Vec<String>,
    /// Default: true. Passwords, keys, tokens, sessions and locks stay as they are today. With false they are the backup's, so what was revoked since works again.
    pub keep_credentials: Option<bool>,
    /// Automatic (default), or Manual: wait after Staging, with the reason AwaitingApproval, until approved is set.
    pub approval: Approval,
    /// With approval Manual: go on. Editable.
    pub approved: bool,
    /// Restore, verify and boot the backup beside the live database, report what would change, and stop there.
    pub dry_run: bool,
    /// With dryRun: only list the source's backups, in status.available.
    pub list_backups: bool,
    /// With listBackups: report in status.history what became of the entry of this name or UUID.
    #[schemars(length(min = 1, max = 200))]
    pub history: Option<String>,
    pub log: Option<Log>,
    /// With dryRun: skip the preflight, and report every change for `kubectl kanidm-restore diff`, which sets this.
    pub diff: bool,
    /// With diff or log: encrypt status.diff for this age public key. The plugin sets one that it makes for the occasion.
    #[schemars(length(max = 100))]
    pub diff_recipient: Option<String>,
    /// With listBackups or diff: send the chosen backup, the log or the diff to the plugin, which sets this.
    pub download: Option<Transfer>,
    /// Expand the primary's PVC if the staged database would not fit.
    pub grow_volume: bool,
    /// How many replaced databases to keep on a volume, for source.previous. Default: 2, and while there is room, any that is under a week old or may be the only copy of some writes.
    #[schemars(with = "Option<i32>", range(min = 1, max = 100))]
    pub keep_previous: Option<NonZeroU8>,
    /// Refusals to go past, by reason: ExternalPeers, FailedVerify, LostIdentity, UnreplicatedWrites.
    #[schemars(length(max = 8))]
    pub allow: Vec<Allowance>,
    pub cleanup: Cleanup,
    pub timeouts: Timeouts,
    pub jobs: JobSettings,
    /// With a destination: also back the live data up to there, before anything stops. Kaniop's fields are accepted and ignored.
    #[schemars(schema_with = "SafetyBackup::schema")]
    pub safety_backup: Option<serde_json::Value>,
    /// The paths of the fields that this release does not know. Ignoring one such as `only` would do harm.
    #[serde(skip)]
    #[serde_with(skip_apply)]
    pub unknown_fields: Vec<String>,
}

impl Serialize for KanidmRestoreSpec {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Some(at) = self.at else { return Self::serialize(self, to) };
        let mut spec = Self::serialize(self, serde_json::value::Serializer).map_err(S::Error::custom)?;
        spec["source"]["at"] = at.to_string().into();
        spec.serialize(to)
    }
}

impl<'de> Deserialize<'de> for KanidmRestoreSpec {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut unknown_fields = Vec::new();
        // `?` stands for the inside of an option.
        let mut note = |path: serde_ignored::Path| unknown_fields.push(path.to_string().replace(".?", ""));
        let mut spec = serde_json::Value::deserialize(from)?;
        let at = spec.get_mut("source").and_then(|source| source.as_object_mut()?.remove("at")).unwrap_or_default();
        let at = Option::deserialize(at).map_err(|error| D::Error::custom(format!("source.at: {error}")))?;
        let known = Self::deserialize(serde_ignored::Deserializer::new(spec, &mut note)).map_err(D::Error::custom)?;
        Ok(Self { unknown_fields, at, ..known })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Approval {
    #[default]
    Automatic,
    Manual,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
pub enum Allowance {
    ExternalPeers,
    FailedVerify,
    LostIdentity,
    UnreplicatedWrites,
}

/// What happens to the secondaries' stale volumes. Editable while the restore runs.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cleanup {
    /// Delete (default) deletes the PVCs. Retain does too, but keeps and labels their volumes. Reuse keeps the PVCs and rebuilds in place.
    pub volumes: VolumePolicy,
    /// Delete Succeeded and Failed pods that use a stale PVC. Running pods and owners are never deleted.
    pub release_finished_pods: bool,
    /// Finalizers to remove from the PVCs that this restore deleted.
    #[schemars(length(max = 32), inner(length(max = 317)))]
    pub remove_finalizers: Vec<String>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(ascii_case_insensitive)]
pub enum VolumePolicy {
    #[default]
    Delete,
    Retain,
    Reuse,
}

impl KanidmRestoreSpec {
    /// A restore of `target_ref` from `source`, with every default.
    pub fn new(target_ref: TargetRef, source: Source) -> Self {
        Self { target_ref, source, ..Self::default() }
    }

    pub fn allows(&self, allowance: Allowance) -> bool {
        self.allow.contains(&allowance)
    }

    pub fn with_source(&self, source: Source) -> Self {
        Self { source, ..self.clone() }
    }

    pub fn query(&self) -> Option<Query<'_>> {
        let history = (self.history.is_some() || self.log.is_some()).then_some(Query::History);
        let asked = history.or(self.download.as_ref().map(Query::Fetch));
        self.list_backups.then(|| asked.unwrap_or(Query::List))
    }

    pub fn mode(&self) -> Mode {
        match (self.diff, self.dry_run || self.list_backups) {
            (true, _) => Mode::Diff,
            (false, true) => Mode::DryRun(Operation::of(&self.source)),
            (false, false) => Mode::Real(Operation::of(&self.source)),
        }
    }

    pub fn selection(&self) -> Selection {
        let keep_credentials = self.keep_credentials.unwrap_or(true);
        let Self { only, except, attributes, revert, .. } = self.clone();
        Selection { only, except, keep_credentials, attributes, revert }
    }

    /// What its preview cannot show.
    pub fn caveat(&self) -> Option<&'static str> {
        let caveat = "Without the journal, several writes to one attribute between two backups count as one, at the time of the last.";
        self.revert.as_ref().and(Some(caveat))
    }

    /// Whether the primary's database is replaced, as it is by every source but `primary`.
    pub fn swaps(&self) -> bool {
        Operation::of(&self.source).replaces_data()
    }

    /// Identifies what is restored. Targets store it, so unset fields must never change it.
    pub fn fingerprint(&self) -> String {
        self.fingerprint_with(self.selection().keep_credentials && self.swaps())
    }

    /// A restore with one of these may have been this one. Up to 43ae573, `keepCredentials` was false unless it was set.
    pub fn fingerprints(&self) -> Vec<String> {
        vec![self.fingerprint(), self.fingerprint_with(false)]
    }

    fn fingerprint_with(&self, keep_credentials: bool) -> String {
        let selection = Some(Selection { keep_credentials, ..self.selection() }).filter(|it| !is_default(it));
        let mut what = serde_json::to_vec(&(&self.source, &self.sha256)).unwrap_or_default();
        what.extend(selection.and_then(|selection| serde_json::to_vec(&selection).ok()).unwrap_or_default());
        what.extend(self.at.map(|at| at.to_string()).unwrap_or_default().bytes());
        digest(what)[..16].to_owned()
    }
}

impl KanidmRestore {
    pub fn id(&self) -> RestoreId {
        RestoreId {
            name: self.metadata.name.clone().unwrap_or_default(),
            uid: self.metadata.uid.as_deref().unwrap_or_default().into(),
        }
    }
}
