//! A pod without a readiness probe is ready as soon as kanidmd runs. So a Job asks the server itself.

use api::{
    Member,
    protocol::{Report, TaskKind, Work},
};

use super::{Check, TargetContext, exchange, tasks};
use crate::plan::after;

/// A server that cannot start has ended by then.
const STEADY_SECONDS: i64 = 30;

pub fn is_needed(context: &TargetContext, member: &Member) -> bool {
    context.workload_of(&member.name).is_some_and(|workload| !workload.has_probe())
}

/// Goes on once the member has answered. Where no Job may be able to reach it, a steady server has to do.
pub fn await_answer(context: &TargetContext, member: &Member) -> Check {
    let (asking, name) = (&context.progress.asking, &member.name);
    if !is_needed(context, member) || asking.done.contains(name) {
        return Ok(());
    }
    let starting = || exchange::starting(context, name);
    let pod = context.member_pod(name).filter(|pod| pod.is_serving()).ok_or_else(starting)?;
    let steady_at = pod.running_since().filter(|_| !asking.is_reachable).map(|since| after(since, STEADY_SECONDS));
    if steady_at.is_some_and(|at| context.now >= at) {
        return Err(context.save(|progress| {
            progress.asking.done.push(name.clone());
            progress.warn(format!(
                "{name} has no readiness probe, and no Job could reach it, so all that is known is that kanidmd has run for {STEADY_SECONDS} s. Check that it answers, and give it a probe on /status."
            ));
        }));
    }
    let server = pod.address.zip(asking.port).ok_or_else(starting);
    let report = server.and_then(|server| tasks::run(context, member, Work::Ask(server.into())));
    Err(match report {
        Ok(Report::Tidied) => context.save(|progress| progress.asking.done.push(name.clone())),
        Ok(other) => tasks::retry_after(context, TaskKind::Ask, member, other),
        Err(stop) => steady_at.into_iter().fold(stop, |stop, at| stop.or_wake_at(at)),
    })
}
