//! Reads the namespace's ResourceQuotas, and works out what each tried write would add to them.

mod usage;

use api::{ClaimName, TargetKind, keys, label_value};
use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{PersistentVolumeClaim, Pod, ResourceQuota, ResourceQuotaSpec},
};
use kube::ResourceExt;

use super::{
    execute::Executor,
    request::{Error, unless},
};
use crate::{
    plan::world::Limit,
    quantity,
    target::{Target, deployment_of, label},
};

const JOBS: &str = "count/jobs.batch";

/// What a write adds to the namespace.
#[derive(Clone)]
pub enum Charge {
    Nothing,
    Pod(Box<Pod>),
    /// With its pod.
    Job(Box<Pod>),
    Secret,
    Claim(Box<PersistentVolumeClaim>),
    ClaimGone(ClaimName),
}

/// Nothing, without the right to list the quotas.
pub async fn limits(executor: &Executor<'_>, charges: &[Charge]) -> Result<Option<Vec<Limit>>, Error> {
    let namespace = executor.namespace();
    let Some(quotas) = unless(Error::is_forbidden, namespace.all().list(None, Some).await)? else { return Ok(None) };
    let mut limits: Vec<_> = quotas.iter().flat_map(each_limit).collect();
    if limits.is_empty() {
        return Ok(Some(Vec::new()));
    }
    // A quota's status lags, and does not say whose each pod is. So pods and Jobs are counted afresh.
    let target = executor.target()?;
    let of_pod = |pod: Pod| {
        let each = limits.iter().map(|(spec, limit)| usage::of_pod(&pod, spec, &limit.resource));
        (!is_the_restores(&pod, target)).then(|| each.collect::<Vec<_>>())
    };
    let pods = namespace.all().list(None, of_pod).await?;
    let of_job = |job: Job| (!is_the_restores(&job, target)).then_some(());
    let jobs = namespace.all().list(None, of_job).await?.len();
    let claims = namespace.all().list(None, Some).await?;

    for (index, (spec, limit)) in limits.iter_mut().enumerate() {
        if limit.resource == JOBS {
            limit.others = jobs as f64;
        } else if usage::counts_pods(&limit.resource) {
            limit.others = pods.iter().filter_map(|usage| usage.get(index)).sum();
        }
        limit.costs = charges.iter().map(|charge| cost(charge, spec, &limit.resource, &claims)).collect();
    }
    Ok(Some(limits.into_iter().map(|(_, limit)| limit).collect()))
}

fn each_limit(quota: &ResourceQuota) -> impl Iterator<Item = (&ResourceQuotaSpec, Limit)> {
    let used = quota.status.as_ref().and_then(|status| status.used.as_ref());
    let hard = quota.spec.iter().flat_map(|spec| spec.hard.iter().flatten().map(move |hard| (spec, hard)));
    hard.map(move |(spec, (resource, hard))| {
        let (hard, others) =
            (quantity::value(hard), used.and_then(|used| used.get(resource)).map_or(0.0, quantity::value));
        (spec, Limit { quota: quota.name_any(), resource: resource.clone(), hard, others, costs: Vec::new() })
    })
}

/// The trials stand for the members' pods and for all of ours.
fn is_the_restores(object: &impl ResourceExt, target: &Target) -> bool {
    let is_group = |uid: &str| target.groups.iter().any(|group| group.uid.as_str() == uid);
    label(object.meta(), keys::TARGET) == Some(&label_value(&target.name))
        || object.owner_references().iter().any(|owner| is_group(&owner.uid))
        || (target.kind == TargetKind::Deployment && deployment_of(object.meta()) == Some(&target.name))
}

fn cost(charge: &Charge, quota: &ResourceQuotaSpec, resource: &str, claims: &[PersistentVolumeClaim]) -> f64 {
    match charge {
        Charge::Nothing => 0.0,
        Charge::Job(_) if resource == JOBS => 1.0,
        Charge::Pod(pod) | Charge::Job(pod) => usage::of_pod(pod, quota, resource),
        Charge::Secret => matches!(resource, "secrets" | "count/secrets").into(),
        Charge::Claim(claim) => usage::of_claim(claim, resource),
        Charge::ClaimGone(name) => {
            let claim = claims.iter().find(|claim| claim.name_any() == name.as_str());
            claim.map_or(0.0, |claim| -usage::of_claim(claim, resource))
        }
    }
}
