//! Turns how a backup's Jobs stand into its status, or a write.

use api::{BackupPhase, ConditionType, KanidmBackup, KanidmBackupStatus, Reason, protocol::BackedUp};
use jiff::Timestamp;
use kube::ResourceExt;
use model::{
    Message,
    text::{line, size, some_of},
};

use super::{
    jobs::{Jobs, Stop},
    secondaries::{self, Outcome, lacking},
};
use crate::{
    jobs::JobOwner,
    plan::{
        Action, Event, Freshness, Planned, Severity, Wait, after, conditions::Conditions, runner::Runner, whole_second,
        world::World,
    },
};

const MESSAGE_BYTES: usize = 4000;
/// Kanidm's, unless the primary sets `task_poll_interval`.
const POLL_SECONDS: u32 = 15;
/// What a poll itself may take.
const PULL_SECONDS: i64 = 2;
const MOST_WARNINGS: usize = 20;

type Step = crate::plan::Step<KanidmBackupStatus>;

impl Planned for KanidmBackup {
    fn has_begun(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.start_time.is_some())
    }

    /// The Jobs of a backup that is deleted go with it.
    fn is_settled(&self) -> bool {
        let is_tidy =
            self.status.as_ref().is_some_and(|status| status.phase.is_finished() && status.checkpoint.is_none());
        is_tidy || self.metadata.deletion_timestamp.is_some()
    }

    fn plan(&self, world: &World, now: Timestamp) -> Step {
        if self.is_settled() { Step::Done } else { plan(self, world, now) }
    }

    /// A watch that lags could hide a restore's hold, or make a finished Job look lost.
    fn freshness(&self, step: &Step) -> Freshness {
        let has_retried =
            |status: &Self::Status| status.checkpoint.as_ref().is_some_and(|it| !it.attempts.0.is_empty());
        match step {
            Step::Act { action: Action::CreateJob(_), .. } => Freshness::Fresh,
            Step::Save(status) if status.phase == BackupPhase::Failed || has_retried(status) => Freshness::Fresh,
            _ => Freshness::Cached,
        }
    }

    fn events(before: &Self::Status, after: &Self::Status) -> Vec<Event> {
        let warnings = after.warnings.iter().filter(|warning| !before.warnings.contains(warning));
        let warnings = warnings.map(|warning| Event::new(Severity::Warning, "Caution", "BackUp", warning));
        let news = after.reason.filter(|reason| Some(*reason) != before.reason && *reason != Reason::JobRunning).map(
            |reason| {
                let is_bad = after.phase == BackupPhase::Failed || reason.needs_attention();
                Event::new(if is_bad { Severity::Warning } else { Severity::Normal }, reason, "BackUp", &after.message)
            },
        );
        warnings.chain(news).collect()
    }
}

fn plan(backup: &KanidmBackup, world: &World, now: Timestamp) -> Step {
    let status = backup.status.clone().unwrap_or_default();
    let (owner, saved) = (JobOwner::from(backup), status.checkpoint.clone().unwrap_or_default());
    let runner = Runner { owner: &owner, attempts: &saved.attempts, world, now };
    let planner = Planner { backup, status, now };
    if planner.status.phase.is_finished() {
        return match runner.reap(false, |_| None) {
            Some(action) => Step::act(action),
            None => Step::Save(KanidmBackupStatus { checkpoint: None, ..planner.status }.into()),
        };
    }
    // The deadline is saved before anything is done.
    if planner.status.start_time.is_none_or(|start| start > after(now, 300)) {
        let status = KanidmBackupStatus { start_time: Some(now), ..planner.status.clone() };
        let message = Message::new("Looking at the target.");
        return Planner { status, ..planner }.say(BackupPhase::Running, Reason::Starting, message);
    }
    match secondaries::store_and_compare(&Jobs { backup, saved: &saved, runner, deadline: planner.deadline() }) {
        Ok(stored) => planner.finish(stored),
        Err(Stop::Act { action, .. }) => {
            world.postponing(&action, now).map_or(Step::act(action), |wait| planner.wait(&wait))
        }
        Err(Stop::Save(saved)) => Step::Save(KanidmBackupStatus { checkpoint: Some(*saved), ..planner.status }.into()),
        Err(Stop::Wait(wait)) => planner.wait(&wait),
        Err(Stop::Fail { failure, .. } | Stop::Abort { failure, .. }) => {
            planner.say(BackupPhase::Failed, failure.reason, Message::stored(&failure.message))
        }
    }
}

struct Planner<'a> {
    backup: &'a KanidmBackup,
    status: KanidmBackupStatus,
    now: Timestamp,
}

impl Planner<'_> {
    fn deadline(&self) -> Timestamp {
        after(self.status.start_time.unwrap_or(self.now), self.backup.spec.timeout().0.as_secs())
    }

    fn wait(self, wait: &Wait) -> Step {
        let (namespace, deadline) = (self.backup.namespace().unwrap_or_default(), self.deadline());
        if self.now >= deadline {
            let gave_up = Message::new(format!("Gave up after {} (spec.timeout).", self.backup.spec.timeout()));
            let saved = self.status.checkpoint.as_ref().filter(|saved| saved.is_unreachable);
            let (reason, cause) = match saved.and_then(|saved| saved.attempts.0.last()) {
                Some(attempt) => (Reason::DestinationUnreachable, Message::new(&attempt.cause)),
                None => (Reason::BackupTimedOut, wait.cause.final_message(&namespace)),
            };
            return self.say(BackupPhase::Failed, reason, gave_up.then(cause));
        }
        let wake = wait.next_look(self.now, deadline);
        let saved = self.backup.status.as_ref();
        match self.say(BackupPhase::Running, wait.cause.reason(), wait.cause.message(&namespace)) {
            Step::Save(status) if Some(&*status) == saved => Step::Sleep(wake),
            step => step,
        }
    }

    fn finish(mut self, Outcome { stored, lacks, unasked }: Outcome) -> Step {
        let BackedUp { file, flaw, verified_by, deleted, retention_error, pinned, namesakes, mut warnings, .. } =
            stored;
        let usual_delay = i64::from(stored.poll_seconds.unwrap_or(POLL_SECONDS)) + PULL_SECONDS;

        let late = lacks.iter().filter(|it| after(it.since, usual_delay) < file.taken_at);
        warnings.extend(late.map(|it| format!("{} Check that the primary pulls from that member.", lacking(it))));
        let uncompared =
            format!("It could not be compared with {}, and may lack writes made there.", some_of(&unasked, 5));
        warnings.extend((!unasked.is_empty()).then_some(uncompared));
        warnings.extend(pinned.iter().filter(|pin| pin.noticed_at == file.taken_at).map(ToString::to_string));
        warnings.extend(retention_error.clone());
        warnings.extend(namesakes.first().map(|first| &first.name).map(|name| {
            format!("An earlier KanidmBackup of this name stored {name:?}, so a backupRef to this one is refused.")
        }));
        let lacked: Vec<_> = lacks.iter().map(lacking).collect();

        let stored = format!("{} entries in {}, of {}", file.entries, file.name, size(file.bytes));
        let is_verified = file.verified;
        self.status.warnings = warnings.iter().take(MOST_WARNINGS).map(|warning| line(warning, 1000)).collect();
        self.status.retention_error = retention_error.map(|error| line(&error, 1000));
        (self.status.lacks, self.status.pinned, self.status.namesakes) = (lacks, pinned, namesakes);
        (self.status.backup, self.status.verified_by) = (Some(file), verified_by);
        if !is_verified {
            let message =
                Message::new(format!("Stored {stored}, but it cannot be relied on.")).and(flaw.unwrap_or_default());
            let advice = "No older backup was deleted. To restore it all the same, use spec.allow: [FailedVerify].";
            return self.say(BackupPhase::Failed, Reason::FailedVerify, message.and(advice));
        }
        let pruned =
            if deleted > 0 { format!("Older backups deleted by retention: {deleted}.") } else { String::new() };
        let message =
            Message::new(format!("Restored, verified and stored {stored}.")).and(lacked.join(" ")).and(pruned);
        self.say(BackupPhase::Completed, Reason::BackedUp, message)
    }

    fn say(self, phase: BackupPhase, reason: Reason, message: Message) -> Step {
        let (message, generation) = (message.within(MESSAGE_BYTES), self.backup.metadata.generation);
        let (is_running, has_failed, why) = (!phase.is_finished(), phase == BackupPhase::Failed, reason.into());
        let saved = Conditions { saved: &self.status.conditions, generation, now: self.now };
        let outcome = if is_running { "" } else { &message };
        let conditions = vec![
            saved.of(ConditionType::Ready, phase == BackupPhase::Completed, why, outcome),
            saved.of(ConditionType::Reconciling, is_running, phase.into(), ""),
            saved.of(ConditionType::Stalled, has_failed, if has_failed { why } else { phase.into() }, ""),
        ];
        Step::Save(Box::new(KanidmBackupStatus {
            phase,
            reason: Some(reason),
            message,
            completion_time: (!is_running).then_some(self.now),
            deadline: is_running.then(|| whole_second(self.deadline())),
            conditions,
            observed_generation: generation,
            checkpoint: Some(self.status.checkpoint.clone().unwrap_or_default()),
            ..self.status
        }))
    }
}
