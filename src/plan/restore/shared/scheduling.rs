//! Jobs name the primary's node, and so start where its own next pod could not, such as on a cordoned node. Before
//! the primary is stopped, a pod with its placement asks the scheduler.

use super::tasks;
use crate::{
    api::Reason,
    model::text::sentence,
    plan::{
        restore::context::{Next, PhaseContext, PhaseState, Stop},
        runner::Slot,
        time::after,
        wait::Wait,
    },
    protocol::Work,
};

/// The scheduler tries again within 10 s, by which time a passing cause has gone.
const PATIENCE_SECONDS: i64 = 15;

/// Goes on once the scheduler has found a node for the pod in `slot`.
pub fn primary_can_return<S: PhaseState>(context: &PhaseContext<S>, slot: Slot) -> Next<S> {
    // The scheduler would refuse any second pod on an exclusive volume.
    let is_placed = context.member_pod(&context.primary).is_some_and(|pod| pod.node.is_some());
    if !is_placed || context.is_exclusive() {
        return Ok(());
    }
    let runner = context.runner();
    let Some(pod) = runner.job(slot).and_then(|job| runner.pod(job)) else {
        return tasks::run_in(context, slot, Work::Schedule).map(drop);
    };
    let refuse_at = after(pod.created, PATIENCE_SECONDS);
    match (&pod.node, &pod.trouble) {
        (Some(_), _) => Ok(()),
        (None, Some(trouble)) if context.now >= refuse_at => {
            let message = format!(
                "{} could not be scheduled again after its restart. The scheduler says: {} Uncordon or free a node that it can use, then restore again.",
                context.primary,
                sentence(trouble)
            );
            Err(Stop::fail(Reason::PrimaryUnschedulable, message))
        }
        (None, _) => Err(Wait::until(runner.working(slot), refuse_at).into()),
    }
}
