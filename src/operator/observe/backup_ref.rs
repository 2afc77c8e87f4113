//! Where the KanidmBackup of `source.backupRef` has its data. It is read once.

use api::{BackupGroup, Failure, KanidmBackup, Reason, S3Source};
use kube::api::{ApiResource, DynamicObject};
use model::Message;

use crate::{
    operator::request::{Error, Namespace, send},
    plan::{backup, world::OwnBackup},
    target::kaniop_backup,
};

#[derive(Clone)]
pub enum Referred {
    Kaniop(Result<Box<S3Source>, Failure>),
    Ours(Result<OwnBackup, Failure>),
}

/// The outer error is worth another try. A failure inside is the answer.
pub async fn find(
    namespace: &Namespace,
    (name, group): (&str, Option<BackupGroup>),
    target: &str,
) -> Result<Referred, Error> {
    if let Err(error) = api::client::object_name(name) {
        return Ok(Referred::Ours(Err(Failure::new(Reason::InvalidSpec, format!("spec.source.backupRef: {error}")))));
    }
    let get = async |resource, name: &str| get(namespace, resource, name).await;
    let ours = async || {
        let found = get(ApiResource::erase::<KanidmBackup>(&()), name).await?;
        Ok::<_, Error>(found.map(|found| {
            let unreadable =
                |error| Failure::new(Reason::InvalidSpec, format!("KanidmBackup {name} cannot be read: {error}."));
            found.try_parse().map_err(unreadable).and_then(|found| backup::as_source(&found, target))
        }))
    };
    if group == Some(BackupGroup::Ours) {
        return Ok(Referred::Ours(ours().await?.unwrap_or_else(|absent| Err(absent.failure))));
    }
    Ok(match get(kaniop_backup::backup_resource(), name).await? {
        Ok(backup) => Referred::Kaniop(match kaniop_backup::repository_name(&backup) {
            Ok(repository) => get(kaniop_backup::repository_resource(), &repository)
                .await?
                .map_err(|absent| absent.failure)
                .and_then(|repository| kaniop_backup::source(&backup, &repository).map(Box::new)),
            Err(failure) => Err(failure),
        }),
        Err(absent) if group.is_some() || absent.failure.reason == Reason::MissingRight => {
            Referred::Kaniop(Err(absent.failure))
        }
        Err(kaniops) => Referred::Ours(ours().await?.unwrap_or_else(|own| {
            let can_have_ours = own.has_crd && own.failure.reason != Reason::MissingRight;
            Err(if can_have_ours && !kaniops.has_crd { own.failure } else { kaniops.failure })
        })),
    })
}

struct Absent {
    failure: Failure,
    has_crd: bool,
}

async fn get(namespace: &Namespace, resource: ApiResource, name: &str) -> Result<Result<DynamicObject, Absent>, Error> {
    let error = match send(namespace.dynamic(&resource).api.get(name)).await {
        Ok(found) => return Ok(Ok(found)),
        Err(error) => error,
    };
    let (kind, namespace) = (&resource.kind, &namespace.name);
    let missing = Message::new(format!("There is no {kind} named {name:?} in namespace {namespace}."));
    let (reason, message) = if error.is_unknown_resource() {
        (Reason::BackupNotFound, missing.and("This cluster does not have that CRD. Give source.s3 instead."))
    } else if error.is_not_found() {
        let list = format!("get {}.{}", resource.plural, resource.group);
        (Reason::BackupNotFound, missing.and("To list them, run:").kubectl(namespace, list))
    } else if error.is_forbidden() {
        (Reason::MissingRight, Message::new(format!("Cannot read the {kind}: {error}")))
    } else {
        return Err(error);
    };
    Ok(Err(Absent { failure: Failure::new(reason, message.to_string()), has_crd: !error.is_unknown_resource() }))
}
