//! Finds the smallest form of a Job or placeholder that its namespace admits, by asking the API server.

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{LimitRange, LimitRangeItem, Pod},
};

use super::request::{Error, Namespace, unless};
use crate::jobs::{self, JobOrder, Scope, Sizing};

/// A pod that passes every check but, perhaps, a quota.
pub struct Admitted {
    /// With what the namespace adds.
    pub pod: Pod,
    over_quota: Option<Error>,
}

impl Admitted {
    pub fn within_quota(self) -> Result<Pod, Error> {
        self.over_quota.map_or(Ok(self.pod), Err)
    }
}

/// The Job to create, once its pod has been through a dry run. A Job shows a refused pod only in its events.
pub async fn job(namespace: &Namespace, scope: &Scope<'_>, order: &JobOrder) -> Result<(Job, Admitted), Error> {
    let namespace = &Namespace { dry_run: true, ..namespace.clone() };
    let build = |order, sizing: Sizing| jobs::job(scope, order, sizing).map_err(|it| Error::Unsendable(it.message));
    // Only the admitted pod shows which memory limit it would get.
    let mut usual = order.clone();
    let needed = usual.likeness.memory_limit.take();
    let (mut job, mut admitted) = first_admitted(namespace, |sizing| build(&usual, sizing), jobs::pod_of).await?;
    if jobs::memory_limit(&admitted.pod).zip(needed).is_some_and(|(limit, needed)| limit < needed) {
        (job, admitted) = first_admitted(namespace, |sizing| build(order, sizing), jobs::pod_of).await?;
    }
    let mut pods = vec![admitted.pod.clone()];
    if let Some(pod) = jobs::pod_under_members_account(&job, scope.target, order) {
        pods.extend(unless(Error::is_denial, namespace.all().create(&pod).await)?);
    }
    jobs::add_pull_secrets(&mut job, pods, scope.image);
    Ok((job, admitted))
}

/// Creates the pod in the first size that is admitted.
pub async fn pod(namespace: &Namespace, build: impl Fn(Sizing) -> Pod) -> Result<Admitted, Error> {
    first_admitted(namespace, |sizing| Ok(build(sizing)), Pod::clone).await.map(|(_, admitted)| admitted)
}

/// Tries next to no requests, then the least that the LimitRanges allow, then the member's.
async fn first_admitted<T: PartialEq>(
    namespace: &Namespace,
    build: impl Fn(Sizing) -> Result<T, Error>,
    pod_of: fn(&T) -> Pod,
) -> Result<(T, Admitted), Error> {
    let mut tried = build(Sizing::Least(&[]))?;
    let mut answer = admit(namespace, pod_of(&tried)).await;
    if answer.as_ref().is_err_and(Error::is_denial) {
        let limits = limits(namespace).await?;
        for sizing in [Sizing::Least(&limits), Sizing::AsMember] {
            let next = build(sizing)?;
            if next != tried && answer.as_ref().is_err_and(Error::is_denial) {
                answer = admit(namespace, pod_of(&next)).await;
                tried = next;
            }
        }
    }
    Ok((tried, answer?))
}

/// Creates the pod as it is.
pub async fn admit(namespace: &Namespace, mut pod: Pod) -> Result<Admitted, Error> {
    match namespace.all().create(&pod).await {
        Err(error) if error.is_over_quota() => {
            jobs::apply_defaults(&mut pod, &limits(namespace).await?);
            Ok(Admitted { pod, over_quota: Some(error) })
        }
        answer => Ok(Admitted { pod: answer?, over_quota: None }),
    }
}

/// None, without the right to read them.
async fn limits(namespace: &Namespace) -> Result<Vec<LimitRangeItem>, Error> {
    let ranges = unless(Error::is_forbidden, namespace.all().list(None, |range: LimitRange| range.spec).await)?;
    Ok(ranges.into_iter().flatten().flat_map(|range| range.limits).collect())
}
