//! Every call to the API server has a deadline.

use std::{fmt::Debug, time::Duration};

use api::{RestoreId, Uid, keys};
use jiff::Timestamp;
use k8s_openapi::{
    api::events::v1::Event,
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tracing::{info, warn};

use crate::{
    plan::{self, RequestError},
    target::uid_of,
};

const DEADLINE: Duration = Duration::from_secs(20);
/// Pages keep memory flat where there are many objects.
pub const PAGE_SIZE: u32 = 250;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.message)]
    Refused(Box<kube::core::Status>),
    /// A write may or may not have happened.
    #[error("{0}")]
    NoAnswer(String),
    /// The request could not even be made.
    #[error("{0}")]
    Unsendable(String),
}

impl Error {
    fn has_code(&self, code: u16) -> bool {
        matches!(self, Self::Refused(status) if status.code == code)
    }

    pub fn is_not_found(&self) -> bool {
        self.has_code(404)
    }

    /// A missing object is named in the details, and a missing resource type is not.
    pub fn is_unknown_resource(&self) -> bool {
        matches!(self, Self::Refused(status) if status.code == 404 && status.details.iter().all(|it| it.name.is_empty()))
    }

    pub fn is_forbidden(&self) -> bool {
        self.has_code(403)
    }

    pub fn is_conflict(&self) -> bool {
        self.has_code(409)
    }

    /// The codes with which webhooks, built-in checks and admission policies refuse an object.
    pub fn is_denial(&self) -> bool {
        [400, 403, 422].into_iter().any(|code| self.has_code(code))
    }

    /// Quotas are checked last, so all else has passed.
    pub fn is_over_quota(&self) -> bool {
        self.is_forbidden() && self.to_string().contains("exceeded quota")
    }

    /// The request rested on a view that was out of date.
    pub fn is_outdated(&self) -> bool {
        self.is_not_found() || self.is_conflict()
    }
}

impl From<Error> for RequestError {
    fn from(error: Error) -> Self {
        Self { message: error.to_string(), outdated: error.is_outdated() }
    }
}

pub async fn send<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    match tokio::time::timeout(DEADLINE, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) => Err(Error::Refused(status)),
        Ok(Err(error)) => Err(Error::NoAnswer(error.to_string())),
        Err(_) => Err(Error::NoAnswer(format!("no answer in {} s", DEADLINE.as_secs()))),
    }
}

/// Nothing, if the object or its whole resource type is absent.
pub async fn find<T>(request: impl Future<Output = kube::Result<T>>) -> Result<Option<T>, Error> {
    match send(request).await {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

/// Lists page by page, keeping only what `keep` makes of each object.
pub async fn list<K, T>(api: &Api<K>, params: ListParams, keep: impl Fn(K) -> Option<T>) -> Result<Vec<T>, Error>
where
    K: Resource + Clone + DeserializeOwned + Debug,
{
    let (mut params, mut kept) = (params.limit(PAGE_SIZE), Vec::new());
    loop {
        let page = send(api.list(&params)).await?;
        kept.extend(page.items.into_iter().filter_map(&keep));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(kept);
        }
    }
}

pub fn as_operator() -> PostParams {
    PostParams { field_manager: Some(keys::MANAGER.to_owned()), dry_run: false }
}

pub async fn merge<K: Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    name: &str,
    patch: Value,
    dry_run: bool,
) -> Result<K, Error> {
    let params = PatchParams { field_manager: Some(keys::MANAGER.to_owned()), dry_run, ..PatchParams::default() };
    send(api.patch(name, &params, &Patch::Merge(patch))).await
}

/// Deletes this very object. Gives it as it was left, where the API server answers with it.
pub async fn delete<K: Clone + DeserializeOwned + Debug>(
    api: &Api<K>,
    name: &str,
    uid: &Uid,
    params: DeleteParams,
) -> Result<Option<K>, Error> {
    let preconditions = Some(Preconditions { uid: Some(uid.to_string()), resource_version: None });
    Ok(send(api.delete(name, &DeleteParams { preconditions, ..params })).await?.left())
}

/// Adds or removes our finalizer, and keeps the others.
pub fn finalizer_patch(object: &impl ResourceExt, present: bool) -> Value {
    let others = object.finalizers().iter().map(String::as_str).filter(|finalizer| *finalizer != keys::FINALIZER);
    let finalizers: Vec<_> = others.chain(present.then_some(keys::FINALIZER)).collect();
    json!({"metadata": {"resourceVersion": object.resource_version(), "finalizers": finalizers}})
}

/// An event is a courtesy: the status has the same facts, so a failure here is only logged.
/// kube's `Recorder` would merge two that differ only in their note.
pub async fn publish_events(
    client: &Client,
    instance: &str,
    object: &impl Resource<DynamicType = ()>,
    events: Vec<plan::Event>,
) {
    let slug = RestoreId { name: object.name_any(), uid: uid_of(object.meta()) }.slug();
    let api = Api::namespaced(client.clone(), &object.namespace().unwrap_or_default());
    for planned in events {
        info!(reason = planned.reason, "{}", planned.note.replace('\n', " "));
        let now = Timestamp::now();
        let event = Event {
            metadata: ObjectMeta { name: Some(format!("{slug}.{:x}", now.as_nanosecond())), ..ObjectMeta::default() },
            event_time: Some(MicroTime(now)),
            regarding: Some(object.object_ref(&())),
            reporting_controller: Some(keys::MANAGER.to_owned()),
            reporting_instance: Some(instance.to_owned()),
            type_: Some(planned.severity.to_string()),
            reason: Some(planned.reason.to_owned()),
            action: Some(planned.action.to_owned()),
            note: Some(planned.note),
            ..Event::default()
        };
        if let Err(error) = send(api.create(&as_operator(), &event)).await {
            warn!(%error, "cannot publish an event");
        }
    }
}
