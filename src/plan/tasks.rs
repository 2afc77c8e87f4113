//! Runs one task as a Job: starts it, reads its report, runs it again if there is none, and deletes it.

use super::{
    Action, Context, Eviction, Next, Pass, Stop, Wait, members,
    pass::{after, together},
    text::line,
    world::{Assignment, Claim, ContainerState, Job, Pod, Purpose},
};
use crate::{
    api::{JobName, KanidmRestoreStatus, Member, Phase, PodName, Reason, Setback, SwapState, digest},
    jobs::{JobOrder, Placement},
    protocol::{Report, TaskKind, Work},
};

/// A pod that has not started by now is worth a user's attention.
const SLOW_START_SECONDS: i64 = 45;
/// Kubernetes has said why a pod cannot start, and that has not passed by now.
const TROUBLE_SECONDS: i64 = 10;
const MOST_SETBACKS: u32 = 5;

pub enum Progress<'a> {
    Reported(Report),
    Running(&'a Pod),
}

/// The task's report, once there is one.
pub fn run(pass: &Pass, member: &Member, work: Work) -> Next<Report> {
    let task = TaskKind::from(&work);
    match poll(pass, member, work)? {
        Progress::Reported(report) => Ok(report),
        Progress::Running(_) => Err(working(pass, task, member).into()),
    }
}

pub fn poll<'a>(pass: &Pass<'a>, member: &Member, work: Work) -> Next<Progress<'a>> {
    let task = TaskKind::from(&work);
    let name = job_name(pass, task, member);
    let pods = || pass.world.pods.values().filter(|pod| matches!(&pod.purpose, Purpose::Job(job, _) if *job == name));
    if let Some(report) = pods().find_map(report_of) {
        return Ok(Progress::Reported(report));
    }
    let Some(job) = pass.world.jobs.get(&name) else { return Err(start(pass, member, name, work)) };
    match pods().find(|pod| pod.is_owned_by(&job.uid)) {
        Some(pod) if pod.has_ended() => Err(set_back(pass, task, member, ending_of(pod))),
        Some(pod) if pod.running_since().is_some() => Ok(Progress::Running(pod)),
        None if job.finished => Err(set_back(pass, task, member, "its pod was evicted or deleted".to_owned())),
        pod => Err(not_started(pass, job, member, pod)),
    }
}

/// Makes the task run again as a new Job, after a pause that grows.
pub fn set_back(pass: &Pass, task: TaskKind, member: &Member, cause: String) -> Stop {
    let count = setback(pass, task, &member.name).map_or(0, |setback| setback.count) + 1;
    // Once there is no way back, or the way back itself fails, only the deadline gives up.
    if count >= MOST_SETBACKS && pass.status.phase <= Phase::Verifying {
        let message =
            format!("The {task} Job of {} ended {count} times without a result. Last time: {cause}", member.name);
        return Stop::fail(Reason::JobFailed, message);
    }
    pass.record(|status| note_setback(pass, status, task, member, cause))
}

pub fn note_setback(pass: &Pass, status: &mut KanidmRestoreStatus, task: TaskKind, member: &Member, cause: String) {
    let count = setback(pass, task, &member.name).map_or(0, |setback| setback.count) + 1;
    let notes = &mut status.checkpoint;
    notes.setbacks.retain(|setback| (setback.task, &setback.member) != (task, &member.name));
    notes.setbacks.push(Setback { task, member: member.name.clone(), count, at: pass.now, cause: line(&cause, 700) });
    if matches!(task, TaskKind::Swap | TaskKind::Revert) {
        notes.restarted = None;
    }
}

/// For a report that does not answer the task: the agent's failure, or nonsense.
pub fn cause_of(report: Report) -> String {
    match report {
        Report::Failed(failure) => failure.message,
        _ => "it answered another task. Is the agent's image the operator's own?".to_owned(),
    }
}

/// Like [`cause_of`], for a task whose failure is final.
pub fn refusal(report: Report) -> Stop {
    match report {
        Report::Failed(failure) => failure.into(),
        other => Stop::fail(Reason::JobFailed, format!("A Job failed: {}", cause_of(other))),
    }
}

/// Goes on once none of this restore's pods is left. One that a lost node never confirms holds nothing up.
pub fn all_gone(context: &Context) -> Next {
    let ours =
        context.world.pods.values().filter(|pod| pod.assignment().is_some_and(|job| context.is_us(&job.restore)));
    together(ours.map(|pod| {
        let wait = Stop::from(Wait::OurPods(vec![pod.name.clone()]));
        match pod.termination.map(|termination| after(termination.due, SLOW_START_SECONDS)) {
            Some(given_up) if context.now >= given_up => Ok(()),
            Some(given_up) => Err(wait.or_wake_at(given_up)),
            None => Err(wait),
        }
    }))
}

/// Deletes a Job whose result is saved or no longer wanted, or a pod of ours that has lost its Job.
pub fn reap(context: &Context) -> Option<Action> {
    let ours_to_reap = |job: &Assignment| context.is_us(&job.restore) || (context.has_hold() && !job.dry_run);
    let mut jobs = context.world.jobs.values().filter(|job| !job.terminating && ours_to_reap(&job.assignment));
    if let Some(job) = jobs.find(|job| !is_wanted(context, job)) {
        return Some(Action::DeleteJob { name: job.name.clone(), uid: job.uid.clone() });
    }
    let mut orphans = context.world.pods.values().filter(|pod| pod.owner.is_none() && pod.termination.is_none());
    let orphan = orphans.find(|pod| pod.assignment().is_some_and(ours_to_reap))?;
    Some(Action::evict(orphan, Eviction::Ours))
}

fn is_wanted(context: &Context, job: &Job) -> bool {
    let (task, notes) = (job.assignment.task, context.notes());
    let Some(member) = context.status.members.iter().find(|member| member.name == job.assignment.member) else {
        return false;
    };
    let unanswered = match (context.status.phase, task) {
        (Phase::Staging, TaskKind::Stage | TaskKind::List | TaskKind::Survey) => {
            !notes.surveys.contains_key(&member.name) && notes.supplier.is_none()
        }
        (Phase::RestoringPrimary, TaskKind::Swap) => notes.swap == SwapState::Armed,
        (Phase::RollingBack, TaskKind::Revert) => matches!(notes.swap, SwapState::Armed | SwapState::Swapped(_)),
        (Phase::RollingBack, TaskKind::Discard) => notes.litter,
        (Phase::RebuildingReplicas, TaskKind::Seed | TaskKind::Clear) => !members::is_rebuilt(context, member),
        _ => false,
    };
    unanswered && job.name == job_name(context, task, member)
}

/// The claim that a member's Jobs mount. Without one, a survey gets an empty volume.
fn usable_claim<'a>(context: &Context<'a>, task: TaskKind, member: &Member) -> Option<&'a Claim> {
    let given_up = task == TaskKind::Survey && context.notes().unreachable.contains(&member.name);
    context.claim(member).filter(|claim| claim.deleted.is_none() && !given_up)
}

/// Another attempt or another claim makes another name, so that an old report is never taken for a new one.
fn job_name(context: &Context, task: TaskKind, member: &Member) -> JobName {
    let attempt = setback(context, task, &member.name).map_or(0, |setback| setback.count);
    let claim = usable_claim(context, task, member).map_or("", |claim| claim.uid.as_str());
    let hash = digest(format!("{}/{claim}/{attempt}", member.name));
    format!("{}-{task}-{}", context.restore.id().slug(), &hash[..8]).into()
}

pub fn job_of<'a>(context: &Context<'a>, task: TaskKind, member: &Member) -> Option<&'a Job> {
    context.world.jobs.get(&job_name(context, task, member))
}

pub fn pod_of<'a>(context: &Context<'a>, job: &Job) -> Option<&'a Pod> {
    context.world.pods.values().find(|pod| pod.is_owned_by(&job.uid))
}

pub fn setback<'a>(context: &Context<'a>, task: TaskKind, member: &PodName) -> Option<&'a Setback> {
    context.notes().setbacks.iter().find(|setback| setback.task == task && setback.member == *member)
}

fn start(pass: &Pass, member: &Member, name: JobName, work: Work) -> Stop {
    let task = TaskKind::from(&work);
    let writes_here = |job: &Assignment| {
        job.member == member.name && (pass.is_us(&job.restore) || !(job.dry_run || pass.spec().dry_run))
    };
    let may_write = |pod: &&Pod| {
        !pod.has_ended() && pod.assignment().is_some_and(|job| writes_here(job) && job.task != TaskKind::Survey)
    };
    let writers: Vec<_> = pass.world.pods.values().filter(may_write).map(|pod| pod.name.clone()).collect();
    if !writers.is_empty() {
        return Wait::OurPods(writers).into();
    }
    if let Some(setback) = setback(pass, task, &member.name) {
        let at = after(setback.at, (1 << setback.count.min(5)) - 2);
        if pass.now < at {
            return Wait::JobRetry { task, member: member.name.clone(), cause: setback.cause.clone(), at: Some(at) }
                .into();
        }
    }
    // A leftover may have no configuration of its own any more, and clearing needs only the database's path.
    let template_of = if task == TaskKind::Clear { &pass.primary } else { &member.name };
    if let Some(Err(failure)) = pass.target.group_of(template_of).map(|group| &group.workload) {
        return failure.clone().into();
    }
    let claim = usable_claim(pass, task, member);
    let node = pass.member_pod(&member.name).and_then(|pod| pod.node.clone());
    let placement = match (claim, node) {
        (None, _) => Placement::Anywhere,
        _ if task == TaskKind::Seed => Placement::AsMember { prefer: member.node.clone() },
        (Some(_), Some(node)) => Placement::Node(node),
        (Some(claim), None) if claim.volume.is_some() => Placement::Anywhere,
        (Some(_), None) => Placement::AsMember { prefer: None },
    };
    let claim = claim.map(|claim| claim.name.clone());
    let order =
        JobOrder { name, member: member.name.clone(), template_of: template_of.clone(), claim, placement, work };
    Stop::act(Action::CreateJob(Box::new(order)))
}

/// A task that is being run again keeps saying why, so that the cause does not flicker.
fn working(context: &Context, task: TaskKind, member: &Member) -> Wait {
    let member = member.name.clone();
    match setback(context, task, &member).filter(|_| task == TaskKind::Seed) {
        Some(setback) => Wait::JobRetry { task, member, cause: setback.cause.clone(), at: None },
        None => Wait::Job { task, member },
    }
}

fn not_started(pass: &Pass, job: &Job, member: &Member, pod: Option<&Pod>) -> Stop {
    let task = job.assignment.task;
    let node = pod.and_then(|pod| pod.node.as_ref());
    let attached = pass.claim(member).zip(pass.world.storage.as_ref()).and_then(|(claim, storage)| {
        let attachment =
            storage.attachments_of(claim).find(|attachment| node.is_some_and(|node| attachment.node != *node))?;
        Some(Wait::Attached { claim: claim.name.clone(), attachment: attachment.clone() })
    });
    let trouble = match pod {
        Some(pod) => pod.trouble.clone(),
        None => Some("it has no pod, which a quota or an admission policy can cause".to_owned()),
    };
    let patience = if attached.is_some() || trouble.is_some() { TROUBLE_SECONDS } else { SLOW_START_SECONDS };
    let slow_at = after(job.created, patience);
    if pass.now < slow_at {
        return Stop::from(working(pass, task, member)).or_wake_at(slow_at);
    }
    attached.unwrap_or(Wait::JobPending { job: job.name.clone(), task, trouble }).into()
}

fn report_of(pod: &Pod) -> Option<Report> {
    match &pod.container {
        ContainerState::Ended { message, .. } => Report::from_message(message),
        ContainerState::Waiting | ContainerState::Running { .. } => None,
    }
}

fn ending_of(pod: &Pod) -> String {
    let trouble = pod.trouble.as_deref().unwrap_or("no reason given");
    match &pod.container {
        ContainerState::Ended { exit_code, message } => {
            format!("the agent exited with code {exit_code} ({trouble}) {message}")
        }
        ContainerState::Waiting | ContainerState::Running { .. } => format!("its pod failed ({trouble})"),
    }
}
