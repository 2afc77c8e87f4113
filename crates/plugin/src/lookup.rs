//! Reads a target and its schedules.

use api::client::{self, Restores};
use api::{Destination, KanidmBackupSchedule, TargetKind, TargetRef, label_value, resource_of};
use futures::future::join_all;
use k8s_openapi::api::apps::v1::StatefulSet;
use kube::ResourceExt;
use serde_json::Value;
use target::{Target, kaniop};

use crate::{Error, Result, page::say};

/// The most useful first: those that run, and of them those that leave the volume.
pub async fn schedules(restores: &Restores, target: &TargetRef) -> Result<Vec<KanidmBackupSchedule>> {
    let mut schedules = match restores.of_kind::<KanidmBackupSchedule>().list("").await {
        Err(client::Error::NotInstalled) => Vec::new(),
        Err(client::Error::Forbidden(_)) => {
            say("You may not list KanidmBackupSchedules, so none is used.");
            Vec::new()
        }
        listed => listed?,
    };
    schedules.retain(|schedule| schedule.spec.template.target_ref.may_be(target));
    schedules.sort_by_cached_key(|it| {
        (it.spec.suspend, matches!(it.spec.template.destination, Destination::Local(_)), it.name_any())
    });
    Ok(schedules)
}

/// What was typed, and where that is silent, what the first schedule says.
pub fn with_hints(typed: &TargetRef, schedules: &[KanidmBackupSchedule]) -> TargetRef {
    let TargetRef { name, kind, container, config_path, volume, .. } = typed.clone();
    let known = schedules.first().map(|it| it.spec.template.target_ref.clone()).unwrap_or_default();
    TargetRef {
        name,
        kind: kind.or(known.kind),
        uid: known.uid,
        container: container.or(known.container),
        config_path: config_path.or(known.config_path),
        volume: volume.or(known.volume),
    }
}

pub struct Found {
    pub target: Target,
    pub spec: Value,
    /// Why a Kanidm's StatefulSets are missing from it.
    pub unlisted: Option<Error>,
}

/// An error, if it may be there unseen.
pub async fn target(api: &Restores, reference: &TargetRef) -> Result<Option<Found>> {
    let kinds = [TargetKind::Kanidm, TargetKind::StatefulSet, TargetKind::Deployment];
    let kinds = kinds.into_iter().filter(|kind| reference.kind.is_none_or(|wanted| wanted == *kind));
    let read = async |kind| Some((kind, api.other(&resource_of(kind), &reference.name).await.transpose()?));
    let answers = join_all(kinds.map(read)).await.into_iter().flatten();
    let Some((kind, object)) = answers.min_by_key(|(_, answer)| answer.is_err()) else { return Ok(None) };
    let (object, unreadable) = (object?, |error| Error::Failed(format!("cannot read the target: {error}")));
    let (spec, mut unlisted) = (object.data["spec"].clone(), None);
    let target = match kind {
        TargetKind::StatefulSet => Target::from_stateful_set(&object.try_parse().map_err(unreadable)?, reference),
        TargetKind::Deployment => Target::from_deployment(&object.try_parse().map_err(unreadable)?, reference),
        TargetKind::Kanidm => {
            let selector = format!("{}={}", kaniop::CLUSTER_LABEL, label_value(&reference.name));
            let sets = api.of_kind::<StatefulSet>().list(&selector).await;
            let target = Target::from_kanidm(&object, sets.iter().flatten(), reference);
            unlisted = sets.err().map(Error::from);
            target
        }
    };
    Ok(Some(Found { target, spec, unlisted }))
}
