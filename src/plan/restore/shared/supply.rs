//! The Job that sends each seed a copy of the primary's database.
//!
//! It has the primary's labels and listens on its replication port, so a network policy that lets members replicate
//! lets it supply. Where it cannot run or be reached, Kanidm's own refresh fills the seeds.

use std::net::IpAddr;

use api::protocol::{Supply, TaskKind, Work};
use bytesize::MIB;
use model::text::{sentence, size};

use super::{Check, Context, Progress, Stop, TargetContext, tasks};
use crate::plan::{
    after,
    runner::{JobWait, Poll, Slot, cause_of},
    together,
    world::Assignment,
};

/// The most that Kanidm sends in one refresh.
const REFRESH_LIMIT: u64 = 256 * MIB;
const LARGE_REFRESH: u64 = REFRESH_LIMIT / 4;
/// How long its pod may take to start.
const PATIENCE_SECONDS: i64 = 60;
/// After so many failures of the Job, or of one seed's link, a refresh is the better bet.
const MOST_FAILURES: u32 = 3;

/// Whether a Job may run beside the primary, as the primary. With no member ready, SELinux has not been asked.
pub fn is_possible(context: &TargetContext) -> bool {
    let pod = context.workload_of(&context.primary).and_then(|workload| workload.template.spec.as_ref());
    let has_own_address = pod.is_some_and(|pod| pod.host_network != Some(true));
    let was_asked = context.progress.members.iter().any(|member| context.was_ready(&member.name));
    has_own_address && was_asked && !context.is_exclusive() && !context.others().is_empty()
}

/// Its pod's address, once that runs.
pub fn address(context: &TargetContext, supply: Supply) -> Check<IpAddr> {
    let (runner, slot) = (context.runner(), tasks::slot(context, TaskKind::Supply, context.primary_member()?));
    let due = runner.job(slot).map(|job| after(job.created, PATIENCE_SECONDS)).filter(|_| can_refresh(context));
    Err(match (runner.poll(slot), due) {
        (Poll::Running(pod), _) => return pod.address.ok_or_else(|| runner.working(slot).into()),
        (Poll::Due, _) => tasks::start(context, slot, Work::Supply(supply)),
        (Poll::Waiting(wait), None) => wait.into(),
        (Poll::Waiting(wait), Some(due)) if context.now < due => Stop::from(wait).or_wake_at(due),
        (Poll::Waiting(_), Some(_)) => context.save(|progress| give_up(progress, "the supply Job did not start")),
        (Poll::Lost(cause), _) => retry(context, slot, &cause),
        (Poll::Reported(report), _) => retry(context, slot, &cause_of(report)),
    })
}

/// Runs the supply Job or a seed again, in the end without the link.
pub fn retry(context: &TargetContext, slot: Slot, cause: &str) -> Stop {
    context.save(|progress| {
        progress.attempts.add(slot.task, slot.member, cause, context.now);
        if progress.attempts.count(slot.task, slot.member) >= MOST_FAILURES && can_refresh(context) {
            give_up(progress, cause);
        }
    })
}

fn can_refresh(context: &Context) -> bool {
    context.progress.data_bytes() <= LARGE_REFRESH
}

pub fn give_up(progress: &mut Progress, cause: &str) {
    if std::mem::take(&mut progress.may_copy) {
        progress.warn(format!(
            "The secondaries are filled by Kanidm's own refresh, which is slower than a copy: {}",
            sentence(cause)
        ));
    }
}

/// Nothing, unless a refresh of this size is likely to fail.
pub fn too_large_to_refresh(data_bytes: u64) -> Option<String> {
    (data_bytes > LARGE_REFRESH).then(|| {
        format!(
            "The data is about {}, and no Job can supply a copy of it. Kanidm sends it to each secondary in one piece, \
             which must be under {} and arrive within 5 s, so rebuilding them may fail.",
            size(data_bytes),
            size(REFRESH_LIMIT)
        )
    })
}

/// A rule that keeps members apart would keep the primary's next pod from the node of this Job's.
pub fn await_end(context: &Context) -> Check {
    let is_one = |job: &Assignment| job.task == TaskKind::Supply && context.is_us(&job.restore);
    let pods = context.world.pods.values().filter(|pod| !pod.is_finished() && pod.assignment().is_some_and(is_one));
    together(pods.map(|pod| Err(JobWait::Ending(vec![pod.name.clone()]).into())))
}
