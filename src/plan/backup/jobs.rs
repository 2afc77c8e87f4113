//! A backup's Jobs, one after another: those that ask a question first, then the one that takes it.

use api::{
    BackupCheckpoint, Failure, KanidmBackup, Reason, keys,
    protocol::{BackedUp, Backup, Occasion, Report, TaskKind, Work},
};
use jiff::Timestamp;
use kube::ResourceExt;
use model::clock;

use crate::{
    plan::{
        Cause, after,
        primary::{self, Delay, Primary},
        runner::{Poll, Runner, SLOW_START_SECONDS, Slot, giving_up, refusal},
        stop, storing,
        world::Job,
    },
    target::Target,
};

/// Nothing that a backup watches changes when a restore fails.
const LOOK_AGAIN_SECONDS: i64 = 15;

pub type Stop = stop::Stop<BackupCheckpoint>;

pub struct Jobs<'a> {
    pub backup: &'a KanidmBackup,
    pub saved: &'a BackupCheckpoint,
    pub runner: Runner<'a>,
    pub deadline: Timestamp,
}

impl<'a> Jobs<'a> {
    pub fn target(&self) -> Result<&'a Target, Failure> {
        primary::target(&self.backup.spec.target_ref, &self.backup.namespace().unwrap_or_default(), self.runner.world)
    }

    /// Goes on once the file is stored. Jobs that are no longer wanted are deleted on the way.
    pub fn store(&self) -> Result<BackedUp, Stop> {
        let (spec, world) = (&self.backup.spec, self.runner.world);
        let target = self.target()?;
        let primary = Primary::find(target, world);
        let slot = primary.as_ref().ok().map(|primary| primary.slot(TaskKind::Backup));
        if let Some(Poll::Reported(Report::BackedUp(stored))) = slot.map(|slot| self.runner.poll(slot)) {
            return Ok(*stored);
        }
        storing::check_recipients(spec.encryption.as_ref())?;
        if let Some(delay) = primary::holder(target, world).or_else(|| primary.as_ref().ok()?.delay()) {
            self.runner.keep_only(|_| None)?;
            return Err(delay.until(after(self.runner.now, LOOK_AGAIN_SECONDS)).into());
        }
        let primary = primary?;
        if let Some(cause) = primary.exclusive_claim(world) {
            return Err(not_shareable(&cause, "Move to a PVC that is ReadWriteOnce"));
        }
        storing::check_claim(&spec.destination, world)?;
        let question = primary.question(self.runner, self.saved.is_shareable, self.saved.volume.is_some())?;
        let Some(question) = question else { return self.take(&primary) };
        Err(match self.report(&primary, question)? {
            Report::Selinux { own_level: false } => self.save(|saved| saved.is_shareable = true),
            Report::Selinux { own_level: true } => {
                not_shareable(primary::RELABELS, "Set securityContext.seLinuxOptions.level in the pod template")
            }
            Report::Located { database } => {
                self.save(|saved| saved.volume = Some(primary.workload.volume_for(database.as_deref()).to_owned()))
            }
            other => refusal(other),
        })
    }

    fn take(&self, primary: &Primary) -> Result<BackedUp, Stop> {
        let spec = &self.backup.spec;
        storing::destination_within_reach(self.runner, primary.slot(TaskKind::Backup), &spec.destination)?;
        // Without a rotation that can be read, nothing is deleted.
        let rotation = self.backup.annotations().get(keys::RETENTION).and_then(|json| serde_json::from_str(json).ok());
        let occasion = rotation.map_or(Occasion::Request, Occasion::Schedule);
        let (destination, encryption) = (spec.destination.clone(), spec.encryption.clone());
        let work = Backup { destination, encryption, occasion, window: self.window() };
        match self.report(primary, Work::Backup(work.into()))? {
            Report::BackedUp(stored) => Ok(*stored),
            Report::Unreachable(failure) => Err(self.again(primary.slot(TaskKind::Backup), &failure.message, true)),
            other => Err(refusal(other)),
        }
    }

    /// Nothing, if the operator's clock and the API server's disagree.
    fn window(&self) -> Option<(Timestamp, Timestamp)> {
        let (created, now) = (self.backup.creation_timestamp()?.0, self.runner.now);
        let latest = after(created, self.backup.spec.timeout().0.as_secs());
        (!clock::is_after(created, now) && !clock::is_after(now, latest)).then_some((now, self.deadline))
    }

    /// Each takes as much memory as the server. One that cannot start holds up no other.
    fn await_turn(&self) -> Result<(), Stop> {
        let (runner, now) = (&self.runner, self.runner.now);
        let is_working = |job: &&Job| match runner.pod(job) {
            Some(pod) if pod.has_ended() => false,
            Some(pod) if pod.running_since().is_some() => true,
            _ => !job.finished && now < after(job.created, SLOW_START_SECONDS),
        };
        let mut others = runner.world.jobs.values().filter(|job| job.assignment.restore != runner.owner.id.uid);
        let other = others.find(|job| job.assignment.task == TaskKind::Backup && is_working(job));
        let Some(Job { name, .. }) = other else { return Ok(()) };
        Err(Delay::Turn(name.clone()).until(after(now, LOOK_AGAIN_SECONDS)).into())
    }

    fn report(&self, primary: &Primary, work: Work) -> Result<Report, Stop> {
        let slot = primary.slot(TaskKind::from(&work));
        // On the node that the primary has left, a Job could keep the volume from following it.
        let node = self.runner.pod_in(slot).and_then(|pod| pod.node.as_ref());
        let is_astray = node.zip(primary.pod).is_some_and(|(node, pod)| pod.node.as_ref() != Some(node));
        self.runner.keep_only(|_| Some(slot).filter(|_| !is_astray))?;
        let start = || {
            if slot.task == TaskKind::Backup {
                self.await_turn()?;
            }
            Ok(self.runner.order(slot, work, &primary.name)?)
        };
        self.runner.report(slot, start, |cause| {
            let count = self.runner.attempts.count(slot.task, slot.member) + 1;
            giving_up(slot, count.saturating_sub(self.saved.outages), cause)
                .unwrap_or_else(|| self.again(slot, cause, false))
        })
    }

    fn again(&self, slot: Slot, cause: &str, is_unreachable: bool) -> Stop {
        self.save(|saved| {
            saved.attempts.add(slot.task, slot.member, cause, self.runner.now);
            saved.is_unreachable = is_unreachable;
            saved.outages += u32::from(is_unreachable);
        })
    }

    pub fn save(&self, edit: impl FnOnce(&mut BackupCheckpoint)) -> Stop {
        Stop::save(self.saved, edit)
    }
}

fn not_shareable(cause: &str, remedy: &str) -> Stop {
    let message = format!(
        "{cause}, so no Job can read it beside its server, and a backup stops nothing. {remedy}, or turn on Kanidm's own [online_backup] in server.toml."
    );
    Stop::fail(Reason::VolumeNotShareable, message)
}
