//! Exchanging the primary's database, forwards or back, and seeing a server start on the result.

use api::{
    Outage, PodName, Reason,
    protocol::{Locking, Report, TaskKind, Work},
};
use jiff::{SignedDuration, Timestamp};
use model::{Message, text::sentence};

use super::{Check, Context, Progress, Stop, TargetContext, fence::Primary, tasks};
use crate::plan::{Action, Cause, Eviction, after, runner::Poll, world::Pod};

/// An agent that still runs this long after a new server started has lost the race for the lock.
const LOST_RACE_SECONDS: i64 = 15;
/// Time for the kubelet to report a server that has ended.
const STALE_STATUS_SECONDS: i64 = 5;
/// The kubelet looks at its containers once a second, and has just done so when it reports the agent ready. A server
/// that stops this much later is back at the same moment.
const UNTIL_NEXT_LOOK: SignedDuration = SignedDuration::from_millis(400);

#[derive(Debug)]
enum MemberWait {
    Restarting(PodName),
    Starting { member: PodName, trouble: Option<String> },
}

impl Cause for MemberWait {
    fn reason(&self) -> Reason {
        match self {
            Self::Restarting(_) => Reason::RestartingPrimary,
            Self::Starting { .. } => Reason::StartingMembers,
        }
    }

    fn message(&self, _: &str) -> Message {
        Message::new(match self {
            Self::Restarting(primary) => format!("Restarting {primary}, so that its database can be exchanged."),
            Self::Starting { member, trouble: None } => format!("Waiting for {member} to turn ready."),
            Self::Starting { member, trouble: Some(trouble) } => {
                format!("Waiting for {member} to turn ready: {}", sentence(trouble))
            }
        })
    }
}

/// What the primary does while its files are exchanged.
pub fn primary_meanwhile(context: &TargetContext) -> Primary {
    match context.progress.locking() {
        Locking::Online => primary_afterwards(context),
        Locking::Stopped => Primary::Stopped,
    }
}

/// It runs, but a pod that cannot be deleted safely is scaled away first, once it has been chosen for a restart.
pub fn primary_afterwards(context: &TargetContext) -> Primary {
    let chosen = context.progress.restarted.as_ref().filter(|_| !context.fixes_names());
    let stays = |pod: &Pod| Some(&pod.uid) == chosen && pod.termination.is_none() && !pod.is_finished();
    if context.world.pods.values().any(stays) { Primary::Restarts } else { Primary::Runs }
}

/// Runs a swap, a revert or a replay. Once the agent waits for the primary's lock, restarts the primary.
pub fn run(context: &TargetContext, work: Work) -> Check<Report> {
    let primary = context.primary_member()?;
    let is_online = context.progress.locking() == Locking::Online;
    match context.runner().poll(tasks::slot(context, TaskKind::from(&work), primary)) {
        Poll::Running(agent) if is_online && agent.ready && agent.termination.is_none() => {
            let pod = pod_to_restart(context, agent)?;
            await_next_look(context)?;
            Err(restart(context, pod))
        }
        _ => tasks::run(context, primary, work),
    }
}

fn await_next_look(context: &TargetContext) -> Check {
    match context.progress.armed_at.map(|at| at.checked_add(UNTIL_NEXT_LOOK).unwrap_or(at)) {
        None => Err(context.save(|progress| progress.armed_at = Some(context.now))),
        // A time that is further ahead is the work of another clock.
        Some(due) if context.now < due && due <= after(context.now, 1) => {
            Err(MemberWait::Restarting(context.primary.clone()).until(due).into())
        }
        Some(_) => Ok(()),
    }
}

/// The primary's successor is restarted only if it has won the race for the lock.
fn pod_to_restart<'a>(context: &TargetContext<'a>, agent: &Pod) -> Check<&'a Pod> {
    let restarting = || MemberWait::Restarting(context.primary.clone());
    let primary = context.member_pod(&context.primary).filter(|pod| pod.prompt_termination().is_none());
    let primary = primary.ok_or_else(restarting)?;
    if context.progress.restarted.as_ref().is_some_and(|restarted| *restarted != primary.uid) {
        let started = primary.running_since().ok_or_else(restarting)?;
        let lost_at = after(started.max(agent.running_since().unwrap_or(started)), LOST_RACE_SECONDS);
        if context.now < lost_at {
            return Err(restarting().until(lost_at).into());
        }
    }
    Ok(primary)
}

/// Goes on only once a server that started after the exchange is ready.
pub fn primary_serves(context: &TargetContext, exchanged_at: Option<Timestamp>) -> Check {
    server_is_newer(context, exchanged_at)?;
    if !context.is_serving(&context.primary) {
        return Err(starting(context, &context.primary));
    }
    context.ensure(|progress| end_outage(progress, context.now))
}

/// Restarts a primary whose server started before the exchange, or is backing off since the exchange turned it away.
pub fn server_is_newer(context: &TargetContext, exchanged_at: Option<Timestamp>) -> Check {
    // A stopped primary comes back as a new pod, perhaps on a node with another clock.
    let exchanged_at = exchanged_at.filter(|_| context.progress.locking() == Locking::Online);
    let pod = context.member_pod(&context.primary).filter(|pod| pod.termination.is_none());
    let Some((pod, at)) = pod.zip(exchanged_at) else { return Ok(()) };
    // The API's times are whole seconds.
    let is_older = |time: Timestamp| time.as_second() < at.as_second();
    let backing_off = server_restarts(context, pod) > 0 && is_older(pod.created) && !pod.ready;
    if !pod.running_since().map_or(backing_off, is_older) {
        return Ok(());
    }
    let due = after(at, STALE_STATUS_SECONDS);
    Err(if context.now < due { starting(context, &context.primary).or_wake_at(due) } else { restart(context, pod) })
}

/// How often the primary's kanidmd has been restarted. A sidecar's crash says nothing about the database.
pub fn server_restarts(context: &TargetContext, primary: &Pod) -> u32 {
    let server = context.primary_group.workload.as_ref().ok().map(|workload| &workload.container.name);
    server.and_then(|name| primary.container_restarts.get(name).copied()).unwrap_or(primary.restarts)
}

pub fn starting(context: &Context, member: &PodName) -> Stop {
    // How the pod that was told to stop ended is no news.
    let pod = context.member_pod(member).filter(|pod| pod.termination.is_none());
    MemberWait::Starting { member: member.clone(), trouble: pod.and_then(|pod| pod.trouble.clone()) }.into()
}

/// Notes that logins are about to stop, unless they have already.
pub fn begin_outage(progress: &mut Progress, now: Timestamp) {
    let outage = progress.outage.get_or_insert(Outage { started_at: now, ended_at: None, served_millis: 0 });
    if let Some(ended) = outage.ended_at.take() {
        outage.served_millis =
            outage.served_millis.saturating_add((now.as_millisecond() - ended.as_millisecond()).max(0));
    }
}

pub fn end_outage(progress: &mut Progress, now: Timestamp) {
    if let Some(outage) = &mut progress.outage {
        outage.ended_at.get_or_insert(now);
    }
}

/// The pod is recorded first, so that its successor is never mistaken for it.
fn restart(context: &TargetContext, primary: &Pod) -> Stop {
    if context.progress.restarted.as_ref() == Some(&primary.uid) {
        let is_scaled_away = primary_afterwards(context) == Primary::Restarts && context.primary_group.scaled_down;
        return match is_scaled_away {
            true => MemberWait::Restarting(context.primary.clone()).into(),
            false => Stop::act(Action::evict(primary, Eviction::Restart)),
        };
    }
    context.save(|progress| {
        progress.restarted = Some(primary.uid.clone());
        if !(context.replicates() && context.secondaries().any(|member| context.is_serving(&member.name))) {
            begin_outage(progress, context.now);
        }
    })
}
