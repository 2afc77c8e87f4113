//! Stopping a pod, and waiting until it has gone.

use api::{PodName, Reason};
use model::{Message, text::some_of};

use super::{Check, Context, Stop};
use crate::{
    plan::{Action, Cause, Eviction, together, world::Pod},
    target::Group,
};

#[derive(Debug)]
pub enum PodWait {
    Stopping(PodName),
    Overdue { pod: PodName, finalizers: Vec<String> },
    NameTaken(PodName),
}

impl Cause for PodWait {
    fn reason(&self) -> Reason {
        Reason::StoppingMembers
    }

    fn message(&self, namespace: &str) -> Message {
        match self {
            Self::Stopping(pod) => Message::new(format!("Waiting for {pod} to stop, within its grace period.")),
            Self::Overdue { pod, finalizers } if finalizers.is_empty() => Message::new(format!(
                "Pod {pod} is past its grace period, so its node may be lost. Once that node is surely off, run:"
            ))
            .kubectl(namespace, format!("delete pod {pod} --force")),
            Self::Overdue { pod, finalizers } => Message::new(format!(
                "Pod {pod} is past its grace period, and still has the finalizer {}. Repair the controller that set it.",
                some_of(finalizers, 3)
            )),
            Self::NameTaken(pod) => {
                Message::new(format!("Pod {pod} has a member's name but is not the target's. Delete it:"))
                    .kubectl(namespace, format!("delete pod {pod}"))
            }
        }
    }
}

/// The controller would stop the pod too, but one at a time and with the template's long grace period.
pub fn stop(context: &Context, pod: &Pod) -> Check {
    Err(match pod.prompt_termination() {
        Some(_) => stopping(context, pod),
        None => Stop::act(Action::evict(pod, Eviction::Stop)),
    })
}

pub fn stopping(context: &Context, pod: &Pod) -> Stop {
    match context.world.overdue_at(pod) {
        Some(at) if context.now >= at => {
            PodWait::Overdue { pod: pod.name.clone(), finalizers: pod.finalizers.clone() }.into()
        }
        wake => PodWait::Stopping(pod.name.clone()).until(wake).into(),
    }
}

/// A ReplicaSet makes a new pod while the old one is still terminating. So a Deployment at zero is not scaled up
/// until its pods have ended, and none is deleted before its controller has done that.
pub fn drained(context: &Context, group: &Group) -> Check {
    let pods =
        context.world.pods.values().filter(|pod| group.replicas == 0 && pod.is_member_of(group) && !pod.is_finished());
    together(pods.map(|pod| if pod.termination.is_some() { stop(context, pod) } else { Err(stopping(context, pod)) }))
}
