//! One owner's Jobs, as the world shows them.

use api::{
    Attempts, Failure, JobName, NodeName, PodName, digest,
    protocol::{Report, TaskKind, Work},
};
use jiff::Timestamp;
use model::text::line;

use super::{JobWait, attempts::retry_at};
use crate::{
    jobs::{JobOrder, JobOwner, Likeness, Placement},
    plan::{
        Action, Cause, Eviction, Wait, after,
        stop::Stop,
        together,
        world::{Assignment, Claim, ContainerState, Job, Pod, Purpose, World},
    },
};

/// A pod that has not started by now is worth a user's attention.
pub const SLOW_START_SECONDS: i64 = 45;
/// Kubernetes has said why a pod cannot start, and that has not passed by now.
const TROUBLE_SECONDS: i64 = 10;
/// A pod that is this long past its grace period is on a node that will not confirm its end.
const UNCONFIRMED_SECONDS: i64 = 45;

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub owner: &'a JobOwner,
    pub attempts: &'a Attempts,
    pub world: &'a World,
    pub now: Timestamp,
}

/// One task on one member's volume. It has one Job at a time.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub task: TaskKind,
    pub member: &'a PodName,
    /// Without one, the Job gets an empty volume.
    pub claim: Option<&'a Claim>,
    /// The owner has run this task here before, and wants a newer answer.
    pub is_repeat: bool,
}

impl<'a> Slot<'a> {
    pub fn new(task: TaskKind, member: &'a PodName, claim: Option<&'a Claim>) -> Self {
        Self { task, member, claim, is_repeat: false }
    }
}

pub enum Poll<'a> {
    /// There is no Job, and one may be started.
    Due,
    Waiting(Wait),
    Running(&'a Pod),
    Reported(Report),
    /// The Job ended without a report, for this cause.
    Lost(String),
}

impl<'a> Runner<'a> {
    pub fn poll(&self, slot: Slot) -> Poll<'a> {
        let name = self.name(slot);
        let is_its = |pod: &&Pod| matches!(&pod.purpose, Purpose::Job(job, _) if *job == name);
        let pods = || self.world.pods.values().filter(is_its);
        if let Some(report) = pods().find_map(report_of) {
            return Poll::Reported(report);
        }
        let Some(job) = self.world.jobs.get(&name) else { return self.delay(slot).map_or(Poll::Due, Poll::Waiting) };
        match pods().find(|pod| pod.is_owned_by(&job.uid)) {
            Some(pod) if pod.has_ended() => Poll::Lost(ending_of(pod)),
            Some(pod) if pod.termination.is_some() => Poll::Waiting(self.stopping(slot, pod)),
            Some(pod) if pod.running_since().is_some() => Poll::Running(pod),
            None if job.finished => Poll::Lost("its pod was evicted or deleted".to_owned()),
            pod => Poll::Waiting(self.not_started(slot, job, pod)),
        }
    }

    /// The slot's report, once there is one. `start` is for when it has no Job, and `lost` for one that gave none.
    pub fn report<U>(
        &self,
        slot: Slot,
        start: impl FnOnce() -> Result<JobOrder, Stop<U>>,
        lost: impl FnOnce(&str) -> Stop<U>,
    ) -> Result<Report, Stop<U>> {
        Err(match self.poll(slot) {
            Poll::Reported(report) => return Ok(report),
            Poll::Due => Stop::act(Action::CreateJob(start()?.into())),
            Poll::Waiting(wait) => wait.into(),
            Poll::Running(_) => self.working(slot).into(),
            Poll::Lost(cause) => lost(&cause),
        })
    }

    /// Goes on once the owner has no Job but those in the slots that it awaits.
    pub fn keep_only<U>(&self, awaited: impl Fn(&Assignment) -> Option<Slot<'a>>) -> Result<(), Stop<U>> {
        self.reap(false, awaited).map_or(Ok(()), |action| Err(Stop::act(action)))
    }

    /// The Job imitates the pod of `template_of`.
    pub fn order(&self, slot: Slot, work: Work, template_of: &PodName) -> Result<JobOrder, Failure> {
        if let Some(group) = self.world.target.as_ref().and_then(|target| target.group_of(template_of)) {
            group.workload.as_ref().map_err(Failure::clone)?;
        }
        let own_pod = self.world.member_pod(slot.member);
        let node = own_pod.and_then(|pod| pod.node.clone());
        let (asks_scheduler, replicates) = (slot.task.asks_scheduler(), slot.task.replicates());
        let likeness = Likeness {
            labels: replicates,
            // A member that has a node leaves room for its next pod.
            requests: replicates || (asks_scheduler && node.is_none()),
            selinux_level: own_pod.and_then(|pod| pod.selinux_level.clone()),
            memory_limit: None,
        };
        let destination = if let Work::Backup(backup) = &work { backup.destination.claim() } else { None };
        let destination = destination.and_then(|claim| self.world.claims.get(&claim.claim_name));
        let placement = match (slot.claim, node) {
            _ if asks_scheduler || replicates => Placement::AsMember,
            (None, Some(node)) if matches!(slot.task, TaskKind::Selinux | TaskKind::Ask) => Placement::Node(node),
            (None, _) => Placement::Anywhere,
            // Only the scheduler can have a volume made for a PVC that waits for its first pod.
            (Some(_), Some(_)) if destination.is_some_and(|claim| claim.volume.is_none()) => Placement::WithMember,
            (Some(_), Some(node)) => Placement::Node(node),
            (Some(claim), None) if claim.volume.is_some() => Placement::Anywhere,
            (Some(_), None) => Placement::AsMember,
        };
        Ok(JobOrder {
            name: self.name(slot),
            member: slot.member.clone(),
            template_of: template_of.clone(),
            claim: slot.claim.map(|claim| claim.name.clone()),
            claim_id: slot.claim.map(Claim::id),
            placement,
            work,
            likeness,
        })
    }

    pub fn job(&self, slot: Slot) -> Option<&'a Job> {
        self.world.jobs.get(&self.name(slot))
    }

    pub fn pod_in(&self, slot: Slot) -> Option<&'a Pod> {
        self.pod(self.job(slot)?)
    }

    pub fn pod(&self, job: &Job) -> Option<&'a Pod> {
        self.world.pods.values().find(|pod| pod.is_owned_by(&job.uid))
    }

    /// A seed or a backup that is being run again keeps saying why, so that the cause does not flicker.
    pub fn working(&self, Slot { task, member, .. }: Slot) -> JobWait {
        let attempt = self.attempts.last(task, member).filter(|_| matches!(task, TaskKind::Seed | TaskKind::Backup));
        attempt.cloned().map_or_else(|| JobWait::Running { task, member: member.clone() }, JobWait::Retrying)
    }

    /// Goes on once none of the owner's pods is left. One that a lost node never confirms holds nothing up.
    pub fn all_gone<U>(&self) -> Result<(), Stop<U>> {
        let ours = self.world.pods.values().filter(|pod| pod.assignment().is_some_and(|job| self.owns(job)));
        together(ours.map(|pod| {
            let given_up = pod.termination.map(|termination| after(termination.due, UNCONFIRMED_SECONDS));
            if given_up.is_some_and(|at| self.now >= at) {
                return Ok(());
            }
            Err(JobWait::Ending(vec![pod.name.clone()]).until(given_up).into())
        }))
    }

    /// Deletes a Job that fills no slot which its owner still awaits, or a pod that has lost its Job.
    /// An owner that holds the target also deletes what earlier holders left.
    pub fn reap(&self, holds_target: bool, awaited: impl Fn(&Assignment) -> Option<Slot<'a>>) -> Option<Action> {
        let is_ours = |job: &Assignment| self.owns(job) || (holds_target && !job.dry_run);
        let mut jobs = self.world.jobs.values().filter(|job| !job.terminating && is_ours(&job.assignment));
        if let Some(job) = jobs.find(|job| awaited(&job.assignment).is_none_or(|slot| self.name(slot) != job.name)) {
            return Some(Action::DeleteJob { name: job.name.clone(), uid: job.uid.clone() });
        }
        let mut orphans = self.world.pods.values().filter(|pod| pod.owner.is_none() && pod.termination.is_none());
        let orphan = orphans.find(|pod| pod.assignment().is_some_and(is_ours))?;
        Some(Action::evict(orphan, Eviction::Ours))
    }

    fn owns(&self, job: &Assignment) -> bool {
        job.restore == self.owner.id.uid
    }

    /// Another attempt or another PVC makes another name, so that an old report is never taken for a new one.
    fn name(&self, Slot { task, member, claim, is_repeat }: Slot) -> JobName {
        let (claim, attempt) = (claim.map_or("", |claim| claim.uid.as_str()), self.attempts.count(task, member));
        let hash = digest(format!("{member}/{claim}/{attempt}{}", if is_repeat { "/repeat" } else { "" }));
        format!("{}-{task}-{}", self.owner.id.slug(), &hash[..8]).into()
    }

    /// What must pass before a Job may start: other writers on the volume, then the pause after a failed attempt.
    fn delay(&self, Slot { task, member, .. }: Slot) -> Option<Wait> {
        let writes_here = |job: &Assignment| {
            let collides = self.owns(job) || !(job.dry_run || self.owner.dry_run);
            job.member == *member && job.task != TaskKind::Survey && job.task.takes_turns() && collides
        };
        let may_write = |pod: &&Pod| !pod.has_ended() && pod.assignment().is_some_and(writes_here);
        let writers: Vec<_> = self.world.pods.values().filter(may_write).map(|pod| &pod.name).collect();
        if !writers.is_empty() && task.takes_turns() {
            return Some(JobWait::Ending(writers.into_iter().cloned().collect()).until(None));
        }
        let attempt = self.attempts.last(task, member).filter(|attempt| self.now < retry_at(attempt))?;
        Some(JobWait::Retrying(attempt.clone()).until(retry_at(attempt)))
    }

    /// Until its pod has surely ended, no other Job may write to its volume.
    fn stopping(&self, slot: Slot, pod: &Pod) -> Wait {
        match (self.world.overdue_at(pod), &pod.node) {
            (Some(at), Some(node)) if self.now >= at => {
                JobWait::Overdue { pod: pod.name.clone(), node: node.clone() }.until(None)
            }
            (wake, _) => self.working(slot).until(wake),
        }
    }

    fn not_started(&self, slot: Slot, job: &Job, pod: Option<&Pod>) -> Wait {
        let attached = slot.claim.zip(pod.and_then(|pod| pod.node.as_ref()));
        let attached = attached.and_then(|(claim, node)| self.attached_elsewhere(claim, node));
        let no_pod = "it has no pod, which a quota or an admission policy can cause";
        let trouble = pod.map_or(Some(no_pod), |pod| pod.trouble.as_deref());
        let patience = if attached.is_some() || trouble.is_some() { TROUBLE_SECONDS } else { SLOW_START_SECONDS };
        let slow_at = after(job.created, patience);
        if self.now < slow_at {
            return self.working(slot).until(slow_at);
        }
        let pending = JobWait::Pending { job: job.name.clone(), task: slot.task, trouble: trouble.map(str::to_owned) };
        attached.unwrap_or(pending.until(None))
    }

    fn attached_elsewhere(&self, claim: &Claim, node: &NodeName) -> Option<Wait> {
        let attachment = self.world.storage.as_ref()?.attachments_of(claim).find(|it| it.node != *node)?;
        let user = self.world.pods.values().find(|pod| {
            let is_there = pod.node.as_ref() == Some(&attachment.node) && pod.claims.contains(&claim.name);
            is_there && !pod.is_finished() && self.world.overdue_at(pod).map_or(pod.ready, |at| self.now < at)
        });
        let cause = JobWait::Attached {
            claim: claim.name.clone(),
            attachment: attachment.clone(),
            user: user.map(|pod| pod.name.clone()),
        };
        Some(cause.until(user.and_then(|pod| self.world.overdue_at(pod))))
    }
}

/// For a report that does not answer the task: the agent's failure, or nonsense.
pub fn cause_of(report: Report) -> String {
    match report {
        Report::Failed(failure) | Report::Unreachable(failure) => failure.message,
        _ => "it answered another task. Is the agent's image the operator's own?".to_owned(),
    }
}

fn report_of(pod: &Pod) -> Option<Report> {
    let ContainerState::Ended { message, .. } = &pod.container else { return None };
    Some(match Report::from_message(message)? {
        // It may quote a file's name, in which a line break could pass for the start of a command.
        Report::Failed(failure) => Report::Failed(Failure { message: line(&failure.message, usize::MAX), ..failure }),
        report => report,
    })
}

fn ending_of(pod: &Pod) -> String {
    let trouble = pod.trouble.as_deref().unwrap_or("no reason given");
    match &pod.container {
        _ if trouble.contains("OOMKilled") => format!(
            "it ran out of memory ({trouble}). Raise the memory limit of the server's container, which Jobs share."
        ),
        ContainerState::Ended { exit_code, message } => {
            format!("the agent exited with code {exit_code} ({trouble}) {message}")
        }
        ContainerState::Waiting | ContainerState::Running { .. } => format!("its pod failed ({trouble})"),
    }
}
