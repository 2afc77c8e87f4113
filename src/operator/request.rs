//! Every call to the API server has a deadline.

use std::{fmt::Debug, time::Duration};

use api::{Uid, keys};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams, Preconditions},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::plan::RequestError;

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
    pub fn unsendable(why: impl ToString) -> Self {
        Self::Unsendable(why.to_string())
    }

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

/// Nothing, for a failure that is expected.
pub fn unless<T>(is_expected: fn(&Error) -> bool, answer: Result<T, Error>) -> Result<Option<T>, Error> {
    answer.map(Some).or_else(|error| if is_expected(&error) { Ok(None) } else { Err(error) })
}

pub async fn within<T>(deadline: Duration, work: impl Future<Output = T>) -> Result<T, Error> {
    let late = |_| Error::NoAnswer(format!("no answer in {} s", deadline.as_secs()));
    tokio::time::timeout(deadline, work).await.map_err(late)
}

pub async fn send<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    within(DEADLINE, request).await?.map_err(|error| match error {
        kube::Error::Api(status) => Error::Refused(status),
        other => Error::NoAnswer(other.to_string()),
    })
}

#[derive(Clone)]
pub struct Namespace {
    pub client: Client,
    pub name: String,
    /// The API server judges each write, and stores none.
    pub dry_run: bool,
}

impl Namespace {
    pub fn of(client: &Client, object: &impl ResourceExt) -> Self {
        Self { client: client.clone(), name: object.namespace().unwrap_or_default(), dry_run: false }
    }

    pub fn all<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Collection<K> {
        Collection { api: Api::namespaced(self.client.clone(), &self.name), dry_run: self.dry_run }
    }

    pub fn dynamic(&self, resource: &ApiResource) -> Collection<DynamicObject> {
        Collection { api: Api::namespaced_with(self.client.clone(), &self.name, resource), dry_run: self.dry_run }
    }

    pub fn cluster_wide<K: Resource<DynamicType = ()>>(&self) -> Collection<K> {
        Collection { api: Api::all(self.client.clone()), dry_run: self.dry_run }
    }
}

/// The objects of one kind.
pub struct Collection<K> {
    pub api: Api<K>,
    dry_run: bool,
}

impl<K: Resource + Clone + DeserializeOwned + Debug> Collection<K> {
    /// Nothing, if the object or its whole resource type is absent.
    pub async fn find(&self, name: &str) -> Result<Option<K>, Error> {
        unless(Error::is_not_found, send(self.api.get(name)).await)
    }

    /// Lists page by page, keeping only what `keep` makes of each object that has the labels.
    pub async fn list<T>(self, labels: Option<&str>, keep: impl Fn(K) -> Option<T>) -> Result<Vec<T>, Error> {
        let mut params =
            ListParams { label_selector: labels.map(Into::into), ..ListParams::default() }.limit(PAGE_SIZE);
        let mut kept = Vec::new();
        loop {
            let page = send(self.api.list(&params)).await?;
            kept.extend(page.items.into_iter().filter_map(&keep));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(kept);
            }
        }
    }
}

impl<K: Resource + Clone + Serialize + DeserializeOwned + Debug> Collection<K> {
    pub fn as_operator(&self) -> PostParams {
        PostParams { field_manager: Some(keys::MANAGER.to_owned()), dry_run: self.dry_run }
    }

    pub async fn create(&self, object: &K) -> Result<K, Error> {
        send(self.api.create(&self.as_operator(), object)).await
    }

    pub async fn replace_status(&self, object: &K) -> Result<K, Error> {
        send(self.api.replace_status(&object.name_any(), &self.as_operator(), object)).await
    }

    pub async fn merge(&self, name: &str, patch: Value) -> Result<K, Error> {
        let PostParams { field_manager, dry_run } = self.as_operator();
        let params = PatchParams { field_manager, dry_run, ..PatchParams::default() };
        send(self.api.patch(name, &params, &Patch::Merge(patch))).await
    }

    /// Adds or removes our finalizer, and keeps the others.
    pub async fn set_finalizer(&self, object: &impl ResourceExt, present: bool) -> Result<K, Error> {
        let others = object.finalizers().iter().map(String::as_str).filter(|finalizer| *finalizer != keys::FINALIZER);
        let finalizers: Vec<_> = others.chain(present.then_some(keys::FINALIZER)).collect();
        let patch = json!({"metadata": {"resourceVersion": object.resource_version(), "finalizers": finalizers}});
        self.merge(&object.name_any(), patch).await
    }

    /// Without propagation, a Job would orphan its pod.
    pub fn deletion(&self) -> DeleteParams {
        DeleteParams { dry_run: self.dry_run, ..DeleteParams::background() }
    }

    /// Deletes this very object. Gives it as it was left, where the API server answers with it.
    pub async fn delete(&self, name: &str, uid: &Uid, grace_period_seconds: Option<u32>) -> Result<Option<K>, Error> {
        let preconditions = Some(Preconditions { uid: Some(uid.to_string()), resource_version: None });
        let params = DeleteParams { preconditions, grace_period_seconds, ..self.deletion() };
        Ok(send(self.api.delete(name, &params)).await?.left())
    }
}
