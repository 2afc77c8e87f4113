//! Runs the phase that a restore is in, and turns the way in which it stopped into a step.

use api::{Changes, Data, Failure, KanidmRestore, KanidmRestoreStatus, Mode, Phase, Reason};
use jiff::Timestamp;
use model::Message;

use super::{
    Check, Context, Progress, Step, Stop, TargetContext,
    context::edited_status,
    guards, has_finalizer, sequence,
    shared::{blockers, discard, members},
    state::{State, WayOut},
    status::{self, News},
};
use crate::plan::{Action, Wait, after, source, world::World};

/// Far more saves in a row than any phase makes.
const MOST_MERGED: usize = 32;
/// A saved time further ahead than this is not the work of a skewed clock.
pub const SKEW_SECONDS: i64 = 300;
const DIFF_SECONDS: i64 = 30;

pub fn plan(restore: &KanidmRestore, world: &World, now: Timestamp) -> Step {
    let owner = &restore.into();
    let step_from = |status: &KanidmRestoreStatus| {
        let progress = &Progress::of(status);
        let context = Context::new(restore, owner, world, now, status, progress);
        Planner { status, context, state: State::of(status, progress, context.mode) }.step()
    };
    let unset = KanidmRestoreStatus::default();
    let saved = restore.status.as_ref().unwrap_or(&unset);
    let mut step = step_from(saved);
    // Saves with no act between them become one, so long as every phase is still seen.
    for _ in 0..MOST_MERGED {
        let Step::Save(status) = &step else { break };
        match step_from(status) {
            Step::Save(next) if next.phase == status.phase || status.phase == saved.phase => step = Step::Save(next),
            _ => break,
        }
    }
    step
}

/// One step from one saved status.
struct Planner<'a> {
    status: &'a KanidmRestoreStatus,
    context: Context<'a>,
    state: State,
}

type Status = Box<KanidmRestoreStatus>;

impl Planner<'_> {
    fn step(&self) -> Step {
        if self.status.phase.is_finished() {
            let action = self.reap().or(has_finalizer(self.context.restore).then_some(Action::RemoveFinalizer));
            return action.map_or_else(|| self.forget_diff(), Step::act);
        }
        match self.advance() {
            Ok(()) => Step::Save(self.complete_phase()),
            Err(Stop::Act { action, then }) => self.act(action, then.map(|update| self.saving(update))),
            Err(Stop::Save(update)) => Step::Save(self.saving(update)),
            Err(Stop::Wait(wait)) => self.wait(&wait),
            Err(Stop::Fail { failure, saving }) => Step::Save(self.fail(failure, saving)),
            Err(Stop::Abort { failure, after: None }) => Step::Save(self.abort(failure)),
            Err(Stop::Abort { failure, after: Some(action) }) => self.act(*action, Some(self.abort(failure))),
        }
    }

    /// The plugin reads its diff at once, and then deletes the restore. One that is killed cannot.
    fn forget_diff(&self) -> Step {
        let (mut status, now) = (Box::new(self.status.clone()), self.context.now);
        let due = status.phase_timestamps.get(&status.phase).map(|ended| after(*ended, DIFF_SECONDS));
        match due.filter(|due| now < *due && *due <= after(now, SKEW_SECONDS)) {
            Some(due) => Step::Sleep(due),
            None if status.diff.take().is_none() => Step::Done,
            None => {
                status.changes.iter_mut().flat_map(Changes::samples_mut).for_each(|sample| sample.names.clear());
                Step::Save(status)
            }
        }
    }

    fn advance(&self) -> Check {
        let Self { context, state, .. } = self;
        if !has_finalizer(context.restore) {
            return Err(Stop::act(Action::AddFinalizer));
        }
        match state {
            State::Pending => return Ok(()),
            State::Damaged => return Err(Stop::abort(edited_status())),
            _ if !self.has_start_time() => return Err(Stop::Save(self.unchanged())),
            _ => {}
        }
        if state.way_out(context).is_some() {
            if context.restore.metadata.deletion_timestamp.is_some() {
                return Err(Stop::fail(Reason::Cancelled, "The restore was deleted."));
            }
            source::is_understood(context.spec())?;
        }
        let target = guards::find_target(context, context.mode.holds_target() && state.relies_on_record(context))?;
        let context = TargetContext::new(*context, target)?;
        if state.relies_on_record(&context) {
            guards::check_interference(&context, state.failure(&context).is_some())?;
        }
        status::track_outage(&context, state)?;
        self.reap().map_or_else(|| state.run(&context), |action| Err(Stop::act(action)))
    }

    fn reap(&self) -> Option<Action> {
        self.context.runner().reap(self.context.has_hold(), |job| self.state.awaits(&self.context, job))
    }

    fn act(&self, action: Action, then: Option<Status>) -> Step {
        match self.context.world.postponing(&action, self.context.now) {
            Some(wait) => self.wait(&wait),
            None => Step::Act { action, then },
        }
    }

    fn wait(&self, wait: &Wait) -> Step {
        let (context, deadline) = (&self.context, self.state.deadline(&self.context, Some(wait)));
        if context.now >= deadline.at {
            return Step::Save(self.fail(deadline.missed(context, wait), None));
        }
        let refusal = context.progress.problems.refusal(None).map(|refusal| (refusal, refusal_time(context, wait)));
        let refuse_at = match refusal {
            Some((refusal, at)) if context.now >= at => return Step::Save(self.refuse(refusal, self.unchanged())),
            refusal => refusal.map(|(_, at)| at),
        };
        let mut status = self.written(self.unchanged());
        status::refresh(context, &self.state, &mut status, News::Waiting(wait));
        if *status != *self.status {
            return Step::Save(status);
        }
        // The status may come to read differently in the same world.
        let diagnosis_at = matches!(self.state, State::RebuildingReplicas).then(|| blockers::next_change(context));
        let times = [wait.wake, refuse_at, diagnosis_at.flatten()].into_iter().flatten();
        Step::Sleep(times.filter(|time| *time > context.now).fold(deadline.at, Timestamp::min))
    }

    fn complete_phase(&self) -> Status {
        // Pending has a start time only if it has had to wait, as it does when the finalizer is refused.
        let status = match self.state {
            State::Pending => Box::new(self.status.clone()),
            _ => self.written(self.unchanged()),
        };
        if let Some(failure) = self.state.failure(&self.context) {
            return self.finish(status, News::Failed(failure));
        }
        let next =
            sequence::after(status.phase, self.context.mode, self.context.is_exclusive(), self.context.replicates());
        // Staging stops nothing, and may find more.
        if let Some(refusal) = self.context.progress.problems.refusal(None).filter(|_| next != Some(Phase::Staging)) {
            return self.refuse(refusal, self.unchanged());
        }
        match next {
            Some(Phase::Completed) => self.finish(status, News::Completed),
            Some(phase) => self.enter(status, phase),
            None => self.abort(edited_status()),
        }
    }

    fn fail(&self, failure: Failure, saving: Option<Box<Progress>>) -> Status {
        let mut update = saving.unwrap_or_else(|| self.unchanged());
        update.available.extend(failure.choices.iter().cloned());
        let failure = source::with_commands(self.context.restore, self.context.world, &failure);
        self.refuse(update.problems.refusal(Some(failure.clone())).unwrap_or(failure), update)
    }

    /// `failure` has every problem in it.
    fn refuse(&self, failure: Failure, mut update: Box<Progress>) -> Status {
        update.problems.0.clear();
        // Going back would touch what is no longer ours, and no member is stale.
        let is_taken = matches!(failure.reason, Reason::TargetReplaced | Reason::TargetBusy);
        let leaves_it = is_taken && self.context.replicates() && update.data != Data::Untouched;
        let way_out = self.state.way_out(&self.context).map(|way| if leaves_it { WayOut::Leave } else { way });
        if way_out == Some(WayOut::Leave) {
            let is_unswapped = update.data == Data::Unknown;
            discard::give_up(&mut update, is_unswapped);
            self.doubt_data(&mut update);
        }
        let phase = match way_out {
            Some(WayOut::Leave) => Phase::Resuming,
            Some(WayOut::RollBack) => Phase::RollingBack,
            Some(WayOut::CleanUp) => {
                (update.failure, update.failed_at) = (Some(failure), Some(self.context.now));
                return self.refreshed(self.written(update), None, News::Entered);
            }
            Some(WayOut::End) | None => return self.abort(failure),
        };
        // The revert happens on the disk first, and the operator may be away when it does.
        if phase == Phase::RollingBack && update.data == Data::Restored {
            update.data = Data::Unknown;
        }
        // Its restart of the primary is a new one.
        (update.failure, update.restarted, update.armed_at) = (Some(failure), None, None);
        self.enter(self.written(update), phase)
    }

    /// Ends the restore where it stands.
    fn abort(&self, failure: Failure) -> Status {
        let mut update = self.unchanged();
        self.doubt_data(&mut update);
        let failure = match self.state.failure(&self.context) {
            None => failure,
            Some(first) => {
                discard::give_up(&mut update, self.state != State::Resuming && self.context.progress.litter);
                second_failure(self.context.mode, first, failure)
            }
        };
        self.finish(self.written(update), News::Failed(&failure))
    }

    fn doubt_data(&self, progress: &mut Progress) {
        if progress.data == Data::Restored && !members::primary_claim_stands(&self.context) {
            progress.data = Data::Unknown;
        }
    }

    fn enter(&self, mut status: Status, phase: Phase) -> Status {
        status.phase = phase;
        status.phase_timestamps.insert(phase, self.context.now);
        self.refreshed(status, None, News::Entered)
    }

    /// The last status is worded from the state that the restore ends in.
    fn finish(&self, status: Status, news: News) -> Status {
        let end = if matches!(news, News::Completed) { Phase::Completed } else { Phase::Failed };
        let mut status = self.refreshed(status, Some(end), news);
        status.checkpoint = Default::default();
        status
    }

    fn saving(&self, update: Box<Progress>) -> Status {
        self.refreshed(self.written(update), None, News::None)
    }

    fn refreshed(&self, mut status: Status, end: Option<Phase>, news: News) -> Status {
        let (Context { restore, owner, world, now, mode, .. }, progress) = (self.context, &Progress::of(&status));
        let context = Context::new(restore, owner, world, now, &status, progress);
        let state = State::of(&status, progress, mode);
        if let Some(end) = end {
            status.phase = end;
            status.phase_timestamps.insert(end, context.now);
        }
        status::refresh(&context, &state, &mut status, news);
        status
    }

    /// A phase's start time that is missing or unreadable is written afresh. It never means "no deadline".
    fn written(&self, mut update: Box<Progress>) -> Status {
        let mut status = Box::new(self.status.clone());
        self.state.stamp(&mut update);
        update.store(&mut status);
        if !self.has_start_time() {
            status.phase_timestamps.insert(status.phase, self.context.now);
        }
        status
    }

    fn has_start_time(&self) -> bool {
        let began = self.status.phase_timestamps.get(&self.status.phase);
        began.is_some_and(|began| *began <= after(self.context.now, SKEW_SECONDS))
    }

    fn unchanged(&self) -> Box<Progress> {
        Box::new(self.context.progress.clone())
    }
}

/// How long a restore that will be refused goes on looking for further problems.
fn refusal_time(context: &Context, wait: &Wait) -> Timestamp {
    let seconds = match wait.cause.reason() {
        Reason::RequestRefused => 0,
        // Long enough for the scheduler's and the kubelet's answers.
        reason if reason.needs_attention() => 20,
        _ => 45,
    };
    after(context.began, seconds)
}

/// A dry run changes nothing, so its first failure is the whole story.
fn second_failure(mode: Mode, first: &Failure, second: Failure) -> Failure {
    if !mode.holds_target() {
        return first.clone();
    }
    let message = Message::stored(&second.message).and(format!("It was rolling back from {}:", first.reason));
    Failure::new(second.reason, message.then(Message::stored(&first.message)).to_string())
}
