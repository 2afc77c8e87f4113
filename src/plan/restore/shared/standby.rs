//! While a restore awaits approval, its swap Job's pod starts and stands by, so that "yes" costs little more than the
//! restart. It touches nothing until the operator annotates it, at the point where it would have created that Job.

use api::{
    Member, Supplier,
    protocol::{Locking, Swap, TaskKind, Work},
};

use super::tasks;
use crate::plan::{
    Action, after,
    restore::context::{Context, Next, PhaseContext, PhaseState, TargetContext},
    runner::Poll,
    wait::Wait,
};

/// How long the question waits for that pod.
const PATIENCE_SECONDS: i64 = 8;

/// No other Job could use the volume beside it, and it could not mount a Secret that is made later.
pub fn suits(context: &TargetContext, locking: Locking) -> bool {
    context.mode.swaps()
        && locking == Locking::Online
        && !hands_over(context)
        && tasks::safety_backup(context) == Ok(None)
}

fn hands_over(context: &Context) -> bool {
    !context.others().is_empty() && !context.replicates()
}

/// Goes on once the pod runs, or is slow to.
pub fn start<S: PhaseState>(context: &PhaseContext<S>, primary: &Member, supplier: &Supplier) -> Next<S> {
    context.ensure(|progress, _| progress.stands_by = true)?;
    let (runner, slot) = (context.runner(), tasks::slot(context, TaskKind::Swap, primary));
    let due = runner.job(slot).map(|job| after(job.created, PATIENCE_SECONDS));
    match (runner.poll(slot), due) {
        (Poll::Due, _) => {
            let swap = Swap { stands_by: true, ..tasks::swap(context, Locking::Online, supplier.identity) };
            Err(tasks::start(context, slot, Work::Swap(swap)))
        }
        (Poll::Waiting(_), Some(due)) if context.now < due => Err(Wait::until(runner.working(slot), due).into()),
        _ => Ok(()),
    }
}

/// A quota may have room for only one Job, and another must run first. And 43ae573 let it stand by beside secondaries.
pub fn make_room<S: PhaseState>(context: &PhaseContext<S>) -> Next<S> {
    context.ensure(|progress, _| progress.stands_by &= context.world.rejection.is_none() && !hands_over(context))
}

/// An operator that may not annotate a pod starts an ordinary swap Job instead.
pub fn release<S: PhaseState>(context: &PhaseContext<S>, primary: &Member) -> Next<S> {
    let (runner, slot) = (context.runner(), tasks::slot(context, TaskKind::Swap, primary));
    let pod = runner.job(slot).and_then(|job| runner.pod(job)).filter(|pod| !pod.has_ended());
    let Some(pod) = pod.filter(|_| context.progress.stands_by) else { return Ok(()) };
    let action = Action::ReleaseSwap { name: pod.name.clone(), uid: pod.uid.clone() };
    if context.world.rejection.as_ref().is_some_and(|rejection| rejection.postpones(&action, context.now)) {
        return Err(context.save(|progress, _| {
            progress.stands_by = false;
            progress.attempts.add(slot.task, slot.member, "the operator could not annotate its pod", context.now);
        }));
    }
    Err(context.act_then(action, |progress, _| progress.stands_by = false))
}
