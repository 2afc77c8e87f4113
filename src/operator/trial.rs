//! Sends a restore's later writes as dry runs.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};
use kube::Resource;

use super::{
    admission,
    execute::Executor,
    quota::{self, Charge},
    request::{Error, unless},
};
use crate::{
    jobs,
    plan::{Action, Trial, world::Answers},
};

const AT_ONCE: usize = 4;
/// The preflight asks again whenever one of its writes changes, and most are as they were.
const REMEMBERED: Duration = Duration::from_secs(30);

/// The writes that have lately been admitted, by their digests.
#[derive(Default)]
pub struct Admitted(BTreeMap<String, (Instant, Charge)>);

pub async fn run(executor: Executor<'_>, trials: &[Trial], Admitted(known): &mut Admitted) -> Result<Answers, Error> {
    let (executor, now) = (&Executor { dry_run: true, ..executor }, Instant::now());
    known.retain(|_, (at, _)| now < *at + REMEMBERED);
    let digests: Vec<_> = trials.chunks(1).map(Trial::digest).collect();
    let answer = |(trial, digest)| match known.get(digest) {
        Some((_, charge)) => future::ok((charge.clone(), None)).boxed(),
        None => judge(executor, trial).boxed(),
    };
    let sent: Vec<_> = trials.iter().zip(&digests).map(answer).collect();
    let (charges, refusals): (Vec<_>, Vec<_>) = stream::iter(sent).buffered(AT_ONCE).try_collect().await?;
    for ((digest, charge), _) in digests.into_iter().zip(&charges).zip(&refusals).filter(|(_, it)| it.is_none()) {
        known.entry(digest).or_insert_with(|| (now, charge.clone()));
    }
    Ok(Answers { refusals, limits: quota::limits(executor, &charges).await? })
}

/// What the write would take of the quotas, or the API server's words if it refuses.
async fn judge(executor: &Executor<'_>, trial: &Trial) -> Result<(Charge, Option<String>), Error> {
    match send(executor, trial).await {
        Err(error) if error.is_denial() => Ok((Charge::Nothing, Some(error.to_string()))),
        charge => Ok((charge?, None)),
    }
}

async fn send(executor: &Executor<'_>, trial: &Trial) -> Result<Charge, Error> {
    let (namespace, scope) = (&executor.namespace(), &executor.scope()?);
    Ok(match trial {
        Trial::MemberPod(member) => {
            let Some(pod) = jobs::next_pod_of(scope.target, member) else { return Ok(Charge::Nothing) };
            Charge::Pod(admission::admit(namespace, pod).await?.pod.into())
        }
        Trial::Own(Action::CreatePlaceholder(name)) => {
            let admitted = admission::pod(namespace, |sizing| under_free_name(jobs::placeholder(scope, name, sizing)));
            Charge::Pod(admitted.await?.pod.into())
        }
        Trial::Own(Action::CreateJob(order)) => {
            let (job, admitted) = admission::job(namespace, scope, order).await?;
            unless(is_transient, namespace.all().create(&job).await)?;
            Charge::Job(admitted.pod.into())
        }
        Trial::Own(Action::CreateClaim { member }) => {
            let Some(claim) = jobs::claim(scope.target, member).map(under_free_name) else {
                return Ok(Charge::Nothing);
            };
            Charge::Claim(unless(is_transient, namespace.all().create(&claim).await)?.unwrap_or(claim).into())
        }
        Trial::Own(action) => {
            unless(is_transient, executor.run(action).await)?;
            match action {
                Action::CreateSealingKey | Action::SaveIdentity { .. } => Charge::Secret,
                Action::DeleteClaim { name, .. } => Charge::ClaimGone(name.clone()),
                _ => Charge::Nothing,
            }
        }
    })
}

/// The member's own pod or PVC still has the name.
fn under_free_name<K: Resource>(mut object: K) -> K {
    object.meta_mut().generate_name = object.meta_mut().name.take().map(|name| format!("{name}-"));
    object
}

/// What is there now may be in the way, or count against a quota. By the time of the real write it has gone.
fn is_transient(error: &Error) -> bool {
    error.is_outdated() || error.is_over_quota()
}
