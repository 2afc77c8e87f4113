//! The swap Job's pod starts beside the stage Job's and stands by, so that the restart need not wait for it. It touches
//! nothing until the operator annotates it with its task, at the point where it would have created that Job.

use api::{
    Member,
    protocol::{IdentityChoice, Locking, Swap, TaskKind, Work},
};

use super::{Check, TargetContext, tasks};
use crate::plan::{Action, runner::Poll};

/// No other Job could use the volume beside it.
pub fn suits(context: &TargetContext) -> bool {
    context.mode.swaps()
        && !context.is_exclusive()
        && context.was_ready(&context.primary)
        && tasks::safety_backup(context) == Ok(None)
}

pub fn start(context: &TargetContext, primary: &Member) -> Check {
    let is_due = tasks::job(context, TaskKind::Swap, primary).is_none();
    if !(context.progress.stands_by && is_due && tasks::job(context, TaskKind::Stage, primary).is_some()) {
        return Ok(());
    }
    let swap = Swap { stands_by: true, ..tasks::swap(context, Locking::Online, IdentityChoice::Own) };
    Err(tasks::start(context, tasks::slot(context, TaskKind::Swap, primary), Work::Swap(swap)))
}

/// It goes as soon as it may be in the way of another Job, or has ended. An ordinary swap Job then follows.
pub fn keep_if(context: &TargetContext, is_of_use: bool) -> Check {
    let slot = tasks::slot(context, TaskKind::Swap, context.primary_member()?);
    let is_in_the_way = context.world.rejection.is_some() || context.progress.attempts.any_of(TaskKind::Stage);
    let has_ended = matches!(context.runner().poll(slot), Poll::Lost(_) | Poll::Reported(_));
    context.ensure(|progress| progress.stands_by &= is_of_use && !is_in_the_way && !has_ended)
}

/// An operator that may not annotate a pod starts an ordinary swap Job instead.
pub fn release(context: &TargetContext, swap: &Swap) -> Check {
    let (runner, slot) = (context.runner(), tasks::slot(context, TaskKind::Swap, context.primary_member()?));
    let Some(job) = runner.job(slot) else { return context.ensure(|progress| progress.stands_by = false) };
    let pod = runner.pod(job).filter(|pod| !pod.has_ended());
    let Some(pod) = pod.filter(|_| context.progress.stands_by) else { return Ok(()) };
    let action = Action::ReleaseSwap { name: pod.name.clone(), uid: pod.uid.clone(), swap: swap.clone().into() };
    if context.world.postponing(&action, context.now).is_some() {
        return Err(context.save(|progress| {
            progress.stands_by = false;
            progress.attempts.add(slot.task, slot.member, "the operator could not annotate its pod", context.now);
        }));
    }
    Err(context.act_then(action, |progress| progress.stands_by = false))
}
