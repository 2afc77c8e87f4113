//! Which of a pod's volumes holds the database.

use std::path::Path;

use api::{ClaimName, PodName};
use k8s_openapi::api::core::v1::{Container, PersistentVolumeClaim, PodSpec};

/// Where Kanidm's documentation keeps it.
const USUAL_PATH: &str = "/data/kanidm.db";

/// The pod volume that holds the database.
#[derive(Clone, Debug, PartialEq)]
pub enum DataVolume {
    Template {
        volume: String,
        template: Box<PersistentVolumeClaim>,
    },
    /// One PVC named in the pod template, which only a lone member can have.
    Fixed {
        volume: String,
        claim: ClaimName,
    },
}

impl DataVolume {
    pub fn volume(&self) -> &str {
        match self {
            Self::Template { volume, .. } | Self::Fixed { volume, .. } => volume,
        }
    }

    pub fn claim_of(&self, member: &PodName) -> ClaimName {
        match self {
            Self::Template { volume, .. } => format!("{volume}-{member}").into(),
            Self::Fixed { claim, .. } => claim.clone(),
        }
    }

    /// The storage class that a new PVC would name. Without one it gets the cluster's default.
    pub fn class(&self) -> Option<&str> {
        let Self::Template { template, .. } = self else { return None };
        template.spec.as_ref()?.storage_class_name.as_deref().filter(|class| !class.is_empty())
    }

    /// Whether a new PVC would be ReadWriteOncePod.
    pub fn is_exclusive(&self) -> bool {
        let Self::Template { template, .. } = self else { return false };
        template.spec.iter().flat_map(|spec| spec.access_modes.iter().flatten()).any(|mode| mode == "ReadWriteOncePod")
    }

    /// The pod that would be given `claim`, going by its name alone.
    pub fn pod_of<'a>(&self, claim: &'a ClaimName) -> Option<&'a str> {
        match self {
            Self::Template { volume, .. } => claim.as_str().strip_prefix(volume.as_str())?.strip_prefix('-'),
            Self::Fixed { .. } => None,
        }
    }
}

/// The PVCs that the server mounts, each once.
pub(super) fn candidates(server: &Container, pod: &PodSpec, templates: &[PersistentVolumeClaim]) -> Vec<DataVolume> {
    let persistent = |name: &str| {
        let volume = name.to_owned();
        if let Some(template) = templates.iter().find(|template| template.metadata.name.as_deref() == Some(name)) {
            return Some(DataVolume::Template { volume, template: Box::new(template.clone()) });
        }
        let source =
            pod.volumes.iter().flatten().find(|volume| volume.name == name)?.persistent_volume_claim.as_ref()?;
        Some(DataVolume::Fixed { volume, claim: source.claim_name.as_str().into() })
    };
    let mut found = Vec::new();
    for candidate in server.volume_mounts.iter().flatten().filter_map(|mount| persistent(&mount.name)) {
        if !found.contains(&candidate) {
            found.push(candidate);
        }
    }
    found
}

/// The database's path, if the pod template spells it out. A file or another variable is known only in a pod.
pub(super) fn stated_path(server: &Container) -> Option<&Path> {
    let variable = server.env.iter().flatten().rfind(|variable| variable.name == "KANIDM_DB_PATH")?;
    variable.value.as_deref().filter(|path| path.starts_with('/') && !path.contains('$')).map(Path::new)
}

/// The candidate that is mounted nearest to `database`. Failing that the first, a volumeClaimTemplate before others.
pub(super) fn nearest<'a>(
    candidates: &'a [DataVolume],
    server: &Container,
    database: Option<&Path>,
) -> Option<&'a DataVolume> {
    let database = database.unwrap_or(Path::new(USUAL_PATH));
    candidates.iter().rev().max_by_key(|candidate| {
        let mounts = server.volume_mounts.iter().flatten().filter(|mount| mount.name == candidate.volume());
        let depth = mounts.filter(|mount| database.starts_with(&mount.mount_path)).map(|mount| mount.mount_path.len());
        (depth.max(), matches!(candidate, DataVolume::Template { .. }))
    })
}
