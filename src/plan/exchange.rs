//! Exchanging the primary's database, forwards or back, and seeing a server start on the result.

use jiff::Timestamp;

use super::{
    Action, Eviction, Next, Pass, Stop, Wait, aliases,
    fence::Primary,
    pass::after,
    tasks::{self, Progress},
    world::Pod,
};
use crate::{
    api::{Outage, PodName},
    protocol::{Locking, Report, TaskKind, Work},
};

/// An agent that still runs this long after a new server started has lost the race for the lock.
const LOST_RACE_SECONDS: i64 = 15;
/// Time for the kubelet to report a server that has ended.
const STALE_STATUS_SECONDS: i64 = 5;

/// What the primary does while its files are exchanged.
pub fn primary_meanwhile(pass: &Pass) -> Primary {
    match pass.notes().locking {
        Locking::Online => Primary::Runs,
        Locking::Stopped => Primary::Stopped,
    }
}

/// Runs a swap or a revert, and restarts the primary once the agent is waiting for its lock.
pub fn run(pass: &Pass, work: Work) -> Next<Report> {
    let task = TaskKind::from(&work);
    let agent = match tasks::poll(pass, pass.primary_member()?, work)? {
        Progress::Reported(report) => return Ok(report),
        Progress::Running(agent) => agent,
    };
    let armed = agent.ready && agent.termination.is_none() && pass.notes().locking == Locking::Online;
    if !armed {
        return Err(Wait::Job { task, member: pass.primary.clone() }.into());
    }
    let restarting = Stop::from(Wait::Restarting(pass.primary.clone()));
    let Some(primary) = pass.member_pod(&pass.primary).filter(|pod| pod.prompt_termination().is_none()) else {
        return Err(restarting);
    };
    if pass.notes().restarted.as_ref().is_some_and(|restarted| *restarted != primary.uid) {
        let Some(started) = primary.running_since() else { return Err(restarting) };
        let lost_at = after(started.max(agent.running_since().unwrap_or(started)), LOST_RACE_SECONDS);
        if pass.now < lost_at {
            return Err(restarting.or_wake_at(lost_at));
        }
    }
    if task == TaskKind::Swap && pass.notes().restarted.is_none() {
        aliases::await_last_dial(pass)?;
    }
    Err(restart(pass, primary))
}

/// Goes on only once a server that started after the exchange is ready.
pub fn primary_serves(pass: &Pass, exchanged_at: Option<Timestamp>) -> Next {
    // A stopped primary comes back as a new pod, perhaps on a node with another clock.
    let exchanged_at = exchanged_at.filter(|_| pass.notes().locking == Locking::Online);
    let pod = pass.member_pod(&pass.primary).filter(|pod| pod.termination.is_none());
    if let Some((pod, at)) = pod.zip(exchanged_at) {
        // The API's times are whole seconds.
        let is_older = |time: Timestamp| time.as_second() < at.as_second();
        let backing_off = pod.restarts > 0 && is_older(pod.created) && !pod.ready;
        if backing_off || pod.running_since().is_some_and(is_older) {
            let due = after(at, STALE_STATUS_SECONDS);
            return Err(if pass.now < due {
                starting(pass, &pass.primary).or_wake_at(due)
            } else {
                restart(pass, pod)
            });
        }
    }
    if !pass.is_serving(&pass.primary) {
        return Err(starting(pass, &pass.primary));
    }
    pass.ensure(|status| {
        if let Some(outage) = &mut status.outage {
            outage.ended_at.get_or_insert(pass.now);
        }
    })
}

pub fn starting(pass: &Pass, member: &PodName) -> Stop {
    // How the pod that was told to stop ended is no news.
    let trouble = pass.member_pod(member).filter(|pod| pod.termination.is_none()).and_then(|pod| pod.trouble.clone());
    Wait::Starting { member: member.clone(), trouble }.into()
}

/// Notes that logins are about to stop, unless they have already.
pub fn begin_outage(pass: &Pass, outage: &mut Option<Outage>) {
    outage.get_or_insert(Outage { started_at: pass.now, ended_at: None }).ended_at = None;
}

/// The pod is recorded first, so that its successor is never mistaken for it.
fn restart(pass: &Pass, primary: &Pod) -> Stop {
    if pass.notes().restarted.as_ref() == Some(&primary.uid) {
        return Stop::act(Action::evict(primary, Eviction::Restart));
    }
    pass.record(|status| {
        status.checkpoint.restarted = Some(primary.uid.clone());
        begin_outage(pass, &mut status.outage);
    })
}
