//! Stopping a pod, and waiting until it has gone.

use api::{PodName, Reason};
use model::text::some_of;

use super::{Check, Context, Stop};
use crate::{
    plan::{Action, Cause, Eviction, together, world::Pod},
    target::Group,
};

pub fn name_taken(pod: &PodName) -> Cause {
    let prose = format!("Pod {pod} has a member's name but is not the target's. Delete it:");
    Cause::new(Reason::StoppingMembers, prose).kubectl(format!("delete pod {pod}"))
}

/// The controller would stop the pod too, but one at a time and with the template's long grace period.
pub fn stop(context: &Context, pod: &Pod) -> Check {
    Err(match pod.prompt_termination() {
        Some(_) => stopping(context, pod),
        None => Stop::act(Action::evict(pod, Eviction::Stop)),
    })
}

pub fn stopping(context: &Context, pod: &Pod) -> Stop {
    let (name, overdue_at) = (&pod.name, context.world.overdue_at(pod));
    let cause = |prose| Cause::new(Reason::StoppingMembers, prose);
    if overdue_at.is_none_or(|at| context.now < at) {
        return cause(format!("Waiting for {name} to stop, within its grace period.")).until(overdue_at).into();
    }
    let overdue = format!("Pod {name} is past its grace period");
    if pod.finalizers.is_empty() {
        let lost = cause(format!("{overdue}, so its node may be lost. Once that node is surely off, run:"));
        return lost.kubectl(format!("delete pod {name} --force")).into();
    }
    let finalizers = some_of(&pod.finalizers, 3);
    cause(format!("{overdue}, and still has the finalizer {finalizers}. Repair the controller that set it.")).into()
}

/// A ReplicaSet makes a new pod while the old one is still terminating. So a Deployment at zero is not scaled up
/// until its pods have ended, and none is deleted before its controller has done that.
pub fn drained(context: &Context, group: &Group) -> Check {
    let pods =
        context.world.pods.values().filter(|pod| group.replicas == 0 && pod.is_member_of(group) && !pod.is_finished());
    together(pods.map(|pod| if pod.termination.is_some() { stop(context, pod) } else { Err(stopping(context, pod)) }))
}
