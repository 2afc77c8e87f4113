//! Runs a restore's task on a member, with the Job runner.

use crate::{
    api::{Member, Reason},
    plan::{
        restore::context::{Context, Next, PhaseContext, PhaseState, Stop, TargetContext},
        runner::{Poll, Slot, cause_of},
        world::Job,
    },
    protocol::{Report, TaskKind, Work},
};

const MOST_ATTEMPTS: u32 = 5;

pub fn slot<'a>(context: &Context<'a>, task: TaskKind, member: &'a Member) -> Slot<'a> {
    let claim = context.claim(member).filter(|claim| claim.deleted.is_none());
    Slot { task, member: &member.name, claim, is_repeat: false }
}

pub fn job<'a>(context: &Context<'a>, task: TaskKind, member: &Member) -> Option<&'a Job> {
    context.runner().job(slot(context, task, member))
}

/// The task's report, once there is one.
pub fn run<S: PhaseState>(context: &PhaseContext<S>, member: &Member, work: Work) -> Next<S, Report> {
    run_in(context, slot(context, TaskKind::from(&work), member), work)
}

pub fn run_in<S: PhaseState>(context: &PhaseContext<S>, slot: Slot, work: Work) -> Next<S, Report> {
    Err(match context.runner().poll(slot) {
        Poll::Reported(report) => return Ok(report),
        Poll::Due => start(context, slot, work),
        Poll::Waiting(wait) => wait.into(),
        Poll::Running(_) => context.runner().working(slot).into(),
        Poll::Lost(cause) => retry(context, slot, &cause, |_| {}),
    })
}

pub fn start<S>(context: &TargetContext, slot: Slot, work: Work) -> Stop<S> {
    // A leftover may have no configuration of its own any more, and clearing needs only the database's path.
    let template_of = if slot.task == TaskKind::Clear { &context.primary } else { slot.member };
    let member = context.progress.members.iter().find(|member| member.name == *slot.member);
    let last_node = member.and_then(|member| member.node.as_ref());
    context.runner().start(slot, work, template_of, last_node).map_or_else(Stop::from, Stop::act)
}

/// Makes the task run again as a new Job. `reset` forgets what belonged to the last one.
pub fn retry<S: PhaseState>(context: &PhaseContext<S>, slot: Slot, cause: &str, reset: impl FnOnce(&mut S)) -> Stop<S> {
    let Slot { task, member, .. } = slot;
    let count = context.progress.attempts.count(task, member) + 1;
    if count >= MOST_ATTEMPTS && can_give_up(task) {
        let message = format!("The {task} Job of {member} ended {count} times without a result. Last time: {cause}");
        return Stop::fail(Reason::JobFailed, message);
    }
    context.save(|progress, state| {
        progress.attempts.add(task, member, cause, context.now);
        reset(state);
    })
}

/// Once there is no way back, or on the way back itself, only the deadline gives up.
fn can_give_up(task: TaskKind) -> bool {
    match task {
        TaskKind::Stage | TaskKind::List | TaskKind::Survey | TaskKind::Schedule | TaskKind::Swap => true,
        TaskKind::Revert | TaskKind::Discard | TaskKind::Seed | TaskKind::Clear => false,
    }
}

/// For a report that does not answer a task whose failure is final.
pub fn refusal<S>(report: Report) -> Stop<S> {
    match report {
        Report::Failed(failure) => failure.into(),
        other => Stop::fail(Reason::JobFailed, format!("A Job failed: {}", cause_of(other))),
    }
}
