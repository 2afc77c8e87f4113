//! Sends a restore's later writes as dry runs.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;

use super::{
    admission::under_free_name,
    execute::Executor,
    quota::{self, Charge},
    request::Error,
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
    let (admission, target) = (executor.admission()?, executor.scope()?.target);
    let action = match trial {
        Trial::Own(action) => action,
        Trial::MemberPod(member) => {
            let Some(pod) = jobs::next_pod_of(target, member) else { return Ok(Charge::Nothing) };
            return Ok(Charge::Pod(admission.try_pod(pod).await?.into()));
        }
    };
    Ok(match action {
        Action::CreatePlaceholder(name) => {
            Charge::Pod(admission.try_placeholder(executor.scope()?, name).await?.into())
        }
        Action::CreateJob(order) => {
            let admitted = admission.job(order).await?;
            passed(executor.create(&admitted.object).await)?;
            Charge::Job(admitted.pod.into())
        }
        Action::CreateClaim { member } => {
            let Some(claim) = jobs::claim(target, member).map(under_free_name) else { return Ok(Charge::Nothing) };
            let admitted: Option<PersistentVolumeClaim> = passed(executor.create(&claim).await)?;
            Charge::Claim(admitted.unwrap_or(claim).into())
        }
        _ => {
            passed(executor.run(action).await)?;
            match action {
                Action::CreateSealingKey | Action::SaveIdentity { .. } => Charge::Secret,
                Action::DeleteClaim { name, .. } => Charge::ClaimGone(name.clone()),
                _ => Charge::Nothing,
            }
        }
    })
}

/// What is there now may be in the way, or count against a quota. By the time of the real write it has gone.
fn passed<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(error) if error.is_outdated() || error.is_over_quota() => Ok(None),
        answer => answer.map(Some),
    }
}
