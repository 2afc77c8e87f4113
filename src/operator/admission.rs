//! Finds the smallest form of a Job or placeholder that its namespace admits, by asking the API server.

use api::PodName;
use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{LimitRange, LimitRangeItem, Pod},
};
use kube::{
    Api, Client, Resource,
    api::{ListParams, PostParams},
};

use super::request::{self, Error, as_operator, send};
use crate::jobs::{self, JobOrder, JobScope, Scope, Sizing};

pub struct Admission<'a> {
    pub client: &'a Client,
    pub namespace: String,
    pub scope: JobScope<'a>,
}

/// An object that passes every check but, perhaps, a quota.
pub struct Admitted<T> {
    pub object: T,
    /// Its pod, with what the namespace adds.
    pub pod: Pod,
    over_quota: Option<Error>,
}

impl<T> Admitted<T> {
    pub fn within_quota(self) -> Result<T, Error> {
        self.over_quota.map_or(Ok(self.object), Err)
    }
}

impl Admission<'_> {
    /// The Job to create, once its pod has been through a dry run. A Job shows a refused pod only in its events.
    pub async fn job(&self, order: &JobOrder) -> Result<Admitted<Job>, Error> {
        // Only the admitted pod shows which memory limit it would get.
        let mut usual = order.clone();
        let needed = usual.likeness.memory_limit.take();
        let mut admitted = self.sized_job(&usual).await?;
        if jobs::memory_limit(&admitted.pod).zip(needed).is_some_and(|(limit, needed)| limit < needed) {
            admitted = self.sized_job(order).await?;
        }
        let mut pods = vec![admitted.pod.clone()];
        if let Some(pod) = jobs::pod_under_members_account(&admitted.object, self.scope.target, order) {
            match send(self.pods().create(&dry_run(), &pod)).await {
                Err(error) if error.is_denial() => {}
                answer => pods.push(answer?),
            }
        }
        jobs::add_pull_secrets(&mut admitted.object, pods, self.scope.image);
        Ok(admitted)
    }

    pub async fn create_placeholder(
        &self,
        scope: Scope<'_>,
        name: &PodName,
        params: &PostParams,
    ) -> Result<Pod, Error> {
        let build = |sizing: Sizing| Ok(jobs::sized_placeholder(scope, name, sizing));
        let admitted = self.first_admitted(build, Pod::clone, params).await?;
        admitted.over_quota.map_or(Ok(admitted.pod), Err)
    }

    /// The member still has the name, so the placeholder is tried under another.
    pub async fn try_placeholder(&self, scope: Scope<'_>, name: &PodName) -> Result<Pod, Error> {
        let build = |sizing: Sizing| Ok(under_free_name(jobs::sized_placeholder(scope, name, sizing)));
        Ok(self.first_admitted(build, Pod::clone, &dry_run()).await?.pod)
    }

    pub async fn try_pod(&self, pod: Pod) -> Result<Pod, Error> {
        Ok(self.admit(pod, Pod::clone, &dry_run()).await?.pod)
    }

    async fn sized_job(&self, order: &JobOrder) -> Result<Admitted<Job>, Error> {
        let build = |sizing: Sizing| {
            jobs::job_for(&self.scope, order, sizing).map_err(|failure| Error::Unsendable(failure.message))
        };
        self.first_admitted(build, jobs::pod_of, &dry_run()).await
    }

    /// Tries next to no requests, then the least that the LimitRanges allow, then the member's.
    async fn first_admitted<T: Clone + PartialEq>(
        &self,
        build: impl Fn(Sizing) -> Result<T, Error>,
        pod_of: fn(&T) -> Pod,
        params: &PostParams,
    ) -> Result<Admitted<T>, Error> {
        let mut tried = build(Sizing::Least(&[]))?;
        let mut answer = self.admit(tried.clone(), pod_of, params).await;
        if !answer.as_ref().is_err_and(Error::is_denial) {
            return answer;
        }
        let limits = self.limits().await?;
        for sizing in [Sizing::Least(&limits), Sizing::AsMember] {
            let next = build(sizing)?;
            if next != tried && answer.as_ref().is_err_and(Error::is_denial) {
                answer = self.admit(next.clone(), pod_of, params).await;
                tried = next;
            }
        }
        answer
    }

    async fn admit<T>(&self, object: T, pod_of: fn(&T) -> Pod, params: &PostParams) -> Result<Admitted<T>, Error> {
        let mut pod = pod_of(&object);
        match send(self.pods().create(params, &pod)).await {
            Err(error) if error.is_over_quota() => {
                jobs::apply_defaults(&mut pod, &self.limits().await?);
                Ok(Admitted { object, pod, over_quota: Some(error) })
            }
            answer => Ok(Admitted { object, pod: answer?, over_quota: None }),
        }
    }

    /// None, without the right to read them.
    async fn limits(&self) -> Result<Vec<LimitRangeItem>, Error> {
        let api = Api::<LimitRange>::namespaced(self.client.clone(), &self.namespace);
        match request::list(&api, ListParams::default(), |range| range.spec).await {
            Err(error) if error.is_forbidden() => Ok(Vec::new()),
            ranges => Ok(ranges?.into_iter().flat_map(|range| range.limits).collect()),
        }
    }

    fn pods(&self) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }
}

pub fn under_free_name<K: Resource>(mut object: K) -> K {
    object.meta_mut().generate_name = object.meta_mut().name.take().map(|name| format!("{name}-"));
    object
}

fn dry_run() -> PostParams {
    PostParams { dry_run: true, ..as_operator() }
}
