//! Whose objects are built, for which target, and what they all have in common.

use std::{borrow::Cow, collections::BTreeMap};

use api::{JobSettings, KanidmBackup, KanidmRestore, PodName, RestoreId, Uid, digest, keys, label_value};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Resource;

use crate::target::{Target, uid_of};

/// The operator's own image, which supplies the agent and the placeholders.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct AgentImage {
    /// This operator's image, from which Jobs copy the agent
    #[arg(long = "agent-image", value_name = "REFERENCE")]
    pub reference: String,
    /// The imagePullPolicy for that image
    #[arg(long = "agent-pull-policy", value_name = "POLICY", value_parser = ["Always", "IfNotPresent", "Never"])]
    pub pull_policy: Option<String>,
    /// A pull Secret for that image, in each target's namespace. May be repeated
    #[arg(long = "agent-pull-secret", value_name = "NAME")]
    pub pull_secrets: Vec<String>,
}

/// The object, of any kind, that a Job works for and goes with.
#[derive(Clone, Debug)]
pub struct JobOwner {
    pub id: RestoreId,
    pub namespace: String,
    /// Its Jobs leave the databases as they found them, so no other owner waits for them or deletes them.
    pub dry_run: bool,
    api_version: Cow<'static, str>,
    kind: Cow<'static, str>,
}

impl JobOwner {
    pub fn new<K: Resource<DynamicType = ()>>(object: &K, dry_run: bool) -> Self {
        let id = RestoreId { name: object.meta().name.clone().unwrap_or_default(), uid: uid_of(object.meta()) };
        let namespace = object.meta().namespace.clone().unwrap_or_default();
        Self { id, namespace, dry_run, api_version: K::api_version(&()), kind: K::kind(&()) }
    }

    pub(super) fn reference(&self) -> OwnerReference {
        OwnerReference {
            api_version: self.api_version.to_string(),
            kind: self.kind.to_string(),
            name: self.id.name.clone(),
            uid: self.id.uid.to_string(),
            ..OwnerReference::default()
        }
    }

    pub(super) fn labels(&self, target: &Target, member: Option<&PodName>) -> BTreeMap<String, String> {
        let own = [
            (keys::TARGET, label_value(&target.name)),
            (keys::RESTORE, label_value(&self.id.name)),
            (keys::RESTORE_UID, self.id.uid.to_string()),
        ];
        let member = member.map(|member| (keys::MEMBER, label_value(member.as_str())));
        own.into_iter().chain(member).map(|(key, value)| (key.to_owned(), value)).collect()
    }
}

impl From<&KanidmRestore> for JobOwner {
    fn from(restore: &KanidmRestore) -> Self {
        Self::new(restore, !restore.spec.mode().holds_target())
    }
}

impl From<&KanidmBackup> for JobOwner {
    fn from(backup: &KanidmBackup) -> Self {
        Self::new(backup, true)
    }
}

/// What every object that is built for a restore belongs to.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub restore: &'a KanidmRestore,
    pub target: &'a Target,
    pub image: &'a AgentImage,
}

/// What a Job is built from, whatever its owner.
pub struct JobScope<'a> {
    pub owner: JobOwner,
    pub target: &'a Target,
    pub image: &'a AgentImage,
    pub settings: &'a JobSettings,
    pub backup_image: Option<&'a str>,
}

impl<'a> From<Scope<'a>> for JobScope<'a> {
    fn from(Scope { restore, target, image }: Scope<'a>) -> Self {
        let (settings, backup_image) = (&restore.spec.jobs, restore.spec.backup_image.as_deref());
        Self { owner: restore.into(), target, image, settings, backup_image }
    }
}

impl Scope<'_> {
    pub(super) fn labels(&self) -> BTreeMap<String, String> {
        JobOwner::from(self.restore).labels(self.target, None)
    }

    /// The labels of a member's Job, and of its volume when that is kept.
    pub fn member_labels(&self, member: &PodName) -> BTreeMap<String, String> {
        JobOwner::from(self.restore).labels(self.target, Some(member))
    }
}

/// It depends on the target alone, so a restore that takes over a hold finds the object without reading any.
pub(super) fn name_under(target: &Uid, suffix: &str) -> String {
    format!("kanidm-restore-{}-{suffix}", &digest(target.as_str())[..12])
}

pub(super) fn file_name(file: &str) -> &str {
    file.rsplit_once('/').map_or(file, |(_, name)| name)
}
