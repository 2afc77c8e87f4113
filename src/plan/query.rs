//! Plans a query: one Job beside the primary, which takes no hold and leaves nothing behind.

use api::{
    Checkpoint, FoundTarget, KanidmRestore, KanidmRestoreSpec, KanidmRestoreStatus, Only, Period, Phase, Query, Reason,
    Timeout,
    protocol::{Fetch, History, Origin, Report, TaskKind, Work},
};
use jiff::Timestamp;
use model::{Message, text::line};

use super::{
    Action, Wait, after,
    primary::{self, Primary},
    restore::{MESSAGE_BYTES, SKEW_SECONDS, conditions, has_finalizer},
    runner::{Attempts, Runner, Slot, giving_up, refusal},
    source, whole_second,
    world::World,
};
use crate::{jobs::JobOrder, target::Target};

type Step = super::Step<KanidmRestoreStatus>;
type Stop = super::stop::Stop<Checkpoint>;

struct Planner<'a> {
    restore: &'a KanidmRestore,
    status: KanidmRestoreStatus,
    runner: Runner<'a>,
}

pub fn plan(restore: &KanidmRestore, query: Query, world: &World, now: Timestamp) -> Step {
    let status = restore.status.clone().unwrap_or_default();
    let (owner, attempts) = (&restore.into(), &Attempts(status.checkpoint.setbacks.clone()));
    let mut planner = Planner { restore, status, runner: Runner { owner, attempts, world, now } };
    let began =
        planner.status.phase_timestamps.get(&Phase::Staging).copied().filter(|at| *at <= after(now, SKEW_SECONDS));
    let stop = match began {
        _ if !has_finalizer(restore) => Stop::act(Action::AddFinalizer),
        _ if restore.metadata.deletion_timestamp.is_some() => Stop::fail(Reason::Cancelled, "The restore was deleted."),
        None => {
            planner.status.phase_timestamps.insert(Phase::Staging, now);
            return planner.say(Phase::Staging, Reason::Starting, Message::new("Reading the source."));
        }
        Some(_) => match planner.ask(query) {
            Ok(message) => return planner.say(Phase::Completed, Reason::BackupsListed, Message::new(message)),
            Err(stop) => stop,
        },
    };
    match stop {
        Stop::Act { action, .. } => {
            world.postponing(&action, now).map_or(Step::act(action), |wait| planner.wait(&wait))
        }
        Stop::Save(checkpoint) => Step::Save(KanidmRestoreStatus { checkpoint: *checkpoint, ..planner.status }.into()),
        Stop::Wait(wait) => planner.wait(&wait),
        Stop::Fail { failure, .. } | Stop::Abort { failure, .. } => {
            let message = Message::stored(&source::with_commands(restore, world, &failure).message);
            planner.status.available = failure.choices;
            planner.say(Phase::Failed, failure.reason, message.and("Nothing was changed."))
        }
    }
}

impl Planner<'_> {
    /// Puts the answer into the status, and says where it is.
    fn ask(&mut self, query: Query) -> Result<String, Stop> {
        let (spec, world) = (&self.restore.spec, self.runner.world);
        source::is_understood(spec)?;
        let target = primary::target(&spec.target_ref, self.namespace(), world)?;
        self.status.target = Some(FoundTarget { kind: target.kind, uid: target.uid.clone() });
        let origin = source::checked_origin(spec, world)?;
        let work = match query {
            Query::List => Work::List(origin.clone().into()),
            Query::Fetch(transfer) => Work::Fetch(Fetch { origin: origin.clone(), transfer: transfer.clone() }.into()),
            Query::History => Work::History(history(spec, origin.clone()).into()),
        };
        let needs_volume = query == Query::History || !matches!(origin, Origin::S3(_) | Origin::Claim(_));
        let primary = match self.mountable(target, needs_volume) {
            Err(Stop::Fail { .. }) if !needs_volume => None,
            primary => Some(primary?),
        };
        let (task, member) = (TaskKind::from(&work), primary::group(target)?.member(0));
        let slot = Slot::new(task, &member, primary.map(|primary| primary.claim));
        source::is_within_reach(self.runner, slot, &origin)?;

        let (report, status) = (self.report(slot, work)?, &mut self.status);
        let (message, warnings) = match report {
            Report::Sent { backup, warnings } => {
                status.available = vec![backup];
                ("The backup in status.available was sent.".to_owned(), warnings)
            }
            Report::Traced { revisions, diff, warnings } => {
                (status.history, status.diff) = (revisions, diff);
                let place = if spec.history.is_some() {
                    "entry's history is in status.history"
                } else {
                    "log is in status.diff"
                };
                (format!("The {place}."), warnings)
            }
            Report::Listed { backups, total } => {
                let listed = backups.len();
                let cut =
                    format!("Only the newest {listed} of {total} backups are listed. For older ones, give a time.");
                status.available = backups;
                (
                    format!("Backups listed in status.available: {listed}."),
                    Vec::from_iter((total as usize > listed).then_some(cut)),
                )
            }
            other => return Err(refusal(other)),
        };
        status.warnings = warnings.iter().map(|warning| line(warning, 1000)).collect();
        Ok(message)
    }

    /// A query that could do without the volume still mounts it where it can, since that tells the target's own line.
    fn mountable<'t>(&self, target: &'t Target, is_needed: bool) -> Result<Primary<'t>, Stop>
    where
        Self: 't,
    {
        let (world, saved) = (self.runner.world, &self.status.checkpoint);
        let primary = Primary::find(target, world)?;
        primary::give_way(target, world)?;
        let relabels = saved.exclusive.then(|| primary::RELABELS.to_owned());
        let is_down = (!is_needed && !primary.pod.is_some_and(|pod| pod.is_serving())).then(String::new);
        if let Some(cause) = primary.exclusive_claim(world).or(relabels).or(is_down) {
            let message = format!(
                "{cause}, so no Job can read it beside its server. A real restore works: it stops the members first."
            );
            return Err(Stop::fail(Reason::VolumeNotShareable, message));
        }
        let question = primary.question(self.runner, saved.preflight_done, saved.volume.is_some())?;
        let Some(work) = question else { return Ok(primary) };
        Err(match self.report(primary.slot(TaskKind::from(&work)), work)? {
            Report::Selinux { own_level } => {
                self.save(|saved| (saved.preflight_done, saved.exclusive) = (true, own_level))
            }
            Report::Located { database } => {
                self.save(|saved| saved.volume = Some(primary.workload.volume_for(database.as_deref()).to_owned()))
            }
            other => refusal(other),
        })
    }

    fn report(&self, slot: Slot, work: Work) -> Result<Report, Stop> {
        let (runner, world) = (self.runner, self.runner.world);
        runner.keep_only(Some(slot))?;
        let start = || {
            let claim_id = world.target.as_ref().and_then(|target| Some(Primary::find(target, world).ok()?.claim.id()));
            Ok(JobOrder { claim_id, ..runner.order(slot, work, slot.member)? })
        };
        runner.report(slot, start, |cause| {
            giving_up(slot, runner.attempts.count(slot.task, slot.member) + 1, cause)
                .unwrap_or_else(|| self.save(|saved| saved.setbacks = runner.with_attempt(slot, cause)))
        })
    }

    fn save(&self, edit: impl FnOnce(&mut Checkpoint)) -> Stop {
        Stop::save(&self.status.checkpoint, edit)
    }

    fn namespace(&self) -> &str {
        self.restore.metadata.namespace.as_deref().unwrap_or_default()
    }

    fn deadline(&self) -> Timestamp {
        let began = self.status.phase_timestamps.get(&Phase::Staging).copied().unwrap_or(self.runner.now);
        after(began, self.restore.spec.timeouts.get(Timeout::Staging).as_secs())
    }

    fn wait(mut self, wait: &Wait) -> Step {
        let (now, restore) = (self.runner.now, self.restore);
        self.status.phase_timestamps.entry(Phase::Staging).or_insert(now);
        let deadline = self.deadline();
        if now >= deadline {
            let length = Period(restore.spec.timeouts.get(Timeout::Staging));
            let gave_up = Message::new(format!("Gave up after {length} (spec.timeouts.staging)."));
            let message = gave_up.then(wait.cause.final_message(self.namespace())).and("Nothing was changed.");
            return self.say(Phase::Failed, Reason::StagingTimedOut, message);
        }
        let message = wait.cause.message(self.namespace());
        match self.say(Phase::Staging, wait.cause.reason(), message) {
            Step::Save(status) if Some(&*status) == restore.status.as_ref() => {
                Step::Sleep(wait.next_look(now, deadline))
            }
            step => step,
        }
    }

    fn say(self, phase: Phase, reason: Reason, message: Message) -> Step {
        let (now, deadline) = (self.runner.now, (!phase.is_finished()).then(|| whole_second(self.deadline())));
        let (reason, message, observed_generation) =
            (Some(reason), message.within(MESSAGE_BYTES), self.restore.metadata.generation);
        let mut status = KanidmRestoreStatus { phase, reason, message, deadline, observed_generation, ..self.status };
        if phase.is_finished() {
            status.phase_timestamps.insert(phase, now);
            status.checkpoint = Checkpoint::default();
        }
        status.conditions = conditions(&status, None, now);
        Step::Save(status.into())
    }
}

fn history(spec: &KanidmRestoreSpec, origin: Origin) -> History {
    let mut selection = spec.selection();
    selection.only = spec.history.clone().map(|name| Only { names: vec![name], deleted: false }).or(selection.only);
    let (log, diff) = (spec.log.clone().unwrap_or_default(), spec.log.as_ref().map(|_| source::diff_to(spec)));
    History { origin, selection, log, age_keys: source::age_keys(spec), revisions: spec.history.is_some(), diff }
}
