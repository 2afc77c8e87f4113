//! Finds the smallest form of a Job or placeholder that its namespace admits, by asking the API server.

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{LimitRange, LimitRangeItem, Pod},
};
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, PostParams},
};

use super::request::{self, Error, as_operator, send};
use crate::{
    api::PodName,
    jobs::{self, JobOrder, Scope, Sizing},
};

pub struct Admission<'a> {
    pub client: &'a Client,
    pub scope: Scope<'a>,
}

impl Admission<'_> {
    /// The Job to create, once its pod has passed a dry run. A Job shows a refused pod only in its events.
    pub async fn job(&self, order: &JobOrder) -> Result<Job, Error> {
        let build = |sizing: Sizing| {
            jobs::sized_job(self.scope, order, sizing).map_err(|failure| Error::Unsendable(failure.message))
        };
        let dry_run = PostParams { dry_run: true, ..as_operator() };
        let (mut job, admitted) = self.first_admitted(build, jobs::pod_of, &dry_run).await?;
        let mut admitted = vec![admitted];
        if let Some(pod) = jobs::pod_under_members_account(&job, self.scope.target, order) {
            match send(self.pods().create(&dry_run, &pod)).await {
                Err(error) if is_denial(&error) => {}
                answer => admitted.push(answer?),
            }
        }
        jobs::add_pull_secrets(&mut job, admitted, self.scope.image);
        Ok(job)
    }

    pub async fn create_placeholder(&self, name: &PodName, params: &PostParams) -> Result<Pod, Error> {
        let build = |sizing: Sizing| Ok(jobs::sized_placeholder(self.scope, name, sizing));
        Ok(self.first_admitted(build, Pod::clone, params).await?.1)
    }

    /// Tries next to no requests, then the least that the LimitRanges allow, then the member's.
    async fn first_admitted<T: PartialEq>(
        &self,
        build: impl Fn(Sizing) -> Result<T, Error>,
        pod_of: fn(&T) -> Pod,
        params: &PostParams,
    ) -> Result<(T, Pod), Error> {
        let pods = self.pods();
        let mut tried = build(Sizing::Least(&[]))?;
        let mut refusal = match send(pods.create(params, &pod_of(&tried))).await {
            Err(error) if is_denial(&error) => error,
            answer => return Ok((tried, answer?)),
        };
        let limits = self.limits().await?;
        for sizing in [Sizing::Least(&limits), Sizing::AsMember] {
            let next = build(sizing)?;
            // Quotas are checked last, so all else has passed, and asking for more will not help.
            if next == tried || refusal.to_string().contains("exceeded quota") {
                continue;
            }
            (refusal, tried) = match send(pods.create(params, &pod_of(&next))).await {
                Err(error) if is_denial(&error) => (error, next),
                answer => return Ok((next, answer?)),
            };
        }
        Err(refusal)
    }

    /// None, without the right to read them.
    async fn limits(&self) -> Result<Vec<LimitRangeItem>, Error> {
        let api = Api::<LimitRange>::namespaced(self.client.clone(), &self.namespace());
        match request::list(&api, ListParams::default(), |range| range.spec).await {
            Err(error) if error.is_forbidden() => Ok(Vec::new()),
            ranges => Ok(ranges?.into_iter().flat_map(|range| range.limits).collect()),
        }
    }

    fn pods(&self) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &self.namespace())
    }

    fn namespace(&self) -> String {
        self.scope.restore.namespace().unwrap_or_default()
    }
}

/// The codes with which webhooks, built-in checks and admission policies refuse an object.
fn is_denial(error: &Error) -> bool {
    matches!(error, Error::Refused(status) if matches!(status.code, 400 | 403 | 422))
}
