//! The Secrets that a restore writes.

use api::{
    PodName, Uid, digest,
    protocol::{Certificate, paths},
};
use k8s_openapi::{
    ByteString,
    api::core::v1::Secret,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};

use super::{Scope, inputs::file_name};
use crate::target::{Target, kaniop};

/// A Secret of one file, which goes with the hold.
#[derive(Clone, Copy)]
pub enum HoldSecret<'a> {
    SealingKey,
    Identity(&'a PodName),
    LastWrites(&'a PodName),
}

impl HoldSecret<'_> {
    /// It depends on the target alone, so a restore that takes over a hold finds the Secret without reading any.
    pub fn name(self, target: &Uid) -> String {
        let stem = format!("kanidm-restore-{}", &digest(target.as_str())[..12]);
        match self {
            Self::SealingKey => format!("{stem}-key"),
            Self::Identity(member) => format!("{stem}-{member}"),
            Self::LastWrites(member) => format!("{stem}-{member}-writes"),
        }
    }

    /// Where the agent finds the file.
    pub(super) fn path(self) -> String {
        match self {
            Self::SealingKey => paths::SEALING_KEY.to_owned(),
            Self::Identity(_) => paths::SEALED_IDENTITY.to_owned(),
            Self::LastWrites(member) => paths::last_writes(member.as_str()),
        }
    }

    pub fn holding(self, contents: impl AsRef<[u8]>, scope: &Scope) -> Secret {
        let metadata = scope.owned_by_target(self.name(&scope.target.uid));
        Secret { immutable: Some(true), ..secret(metadata, file_name(&self.path()), contents) }
    }
}

/// A member's certificate, as Kaniop would have written it.
pub fn certificate_secret(target: &Target, member: &PodName, certificate: &Certificate) -> Secret {
    let metadata = ObjectMeta {
        name: Some(kaniop::certificate_secret(member)),
        labels: target.group_of(member).map(|group| kaniop::certificate_labels(group, member)),
        owner_references: Some(vec![OwnerReference { controller: Some(true), ..target.owner_reference() }]),
        ..ObjectMeta::default()
    };
    secret(metadata, kaniop::CERTIFICATE_KEY, &certificate.0)
}

fn secret(metadata: ObjectMeta, key: &str, value: impl AsRef<[u8]>) -> Secret {
    Secret { metadata, data: Some([(key.to_owned(), ByteString(value.as_ref().into()))].into()), ..Secret::default() }
}
