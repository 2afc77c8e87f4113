//! Plans a query: one Job beside the primary, which takes no hold and leaves nothing behind.

use api::{
    Checkpoint, Failure, FoundTarget, KanidmRestore, KanidmRestoreSpec, KanidmRestoreStatus, Only, Phase, Query,
    Reason, Timeout,
    protocol::{Fetch, History, Origin, Report, TaskKind, Work},
};
use jiff::Timestamp;
use model::{Message, text::line};

use super::{
    Check, Context, Progress, Step, Stop,
    deadline::Deadline,
    has_finalizer,
    planner::SKEW_SECONDS,
    shared::tasks,
    status::{MESSAGE_BYTES, conditions},
};
use crate::{
    jobs::JobOrder,
    plan::{
        Action, Wait, after,
        primary::{self, Primary},
        runner::{Slot, refusal},
        source, whole_second,
        world::World,
    },
    target::Target,
};

struct Planner<'a> {
    context: Context<'a>,
    status: KanidmRestoreStatus,
}

pub fn plan(restore: &KanidmRestore, query: Query, world: &World, now: Timestamp) -> Step {
    let status = restore.status.clone().unwrap_or_default();
    let (owner, progress) = (&restore.into(), &Progress::of(&status));
    let mut planner = Planner { context: Context::new(restore, owner, world, now, &status, progress), status };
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
        Stop::Save(progress) => {
            progress.store(&mut planner.status);
            Step::Save(planner.status.into())
        }
        Stop::Wait(wait) => planner.wait(&wait),
        Stop::Fail { failure, .. } | Stop::Abort { failure, .. } => {
            planner.status.available.clone_from(&failure.choices);
            planner.fail(source::with_commands(restore, world, &failure))
        }
    }
}

impl<'a> Planner<'a> {
    /// Puts the answer into the status, and says where it is.
    fn ask(&mut self, query: Query) -> Check<String> {
        let (context, spec, world) = (self.context, self.context.spec(), self.context.world);
        source::is_understood(spec)?;
        let target = primary::target(&spec.target_ref, context.namespace(), world)?;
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
        source::is_within_reach(context.runner(), slot, &origin)?;

        let (report, status) = (self.report(slot, work)?, &mut self.status);
        let (message, warnings) = match report {
            Report::Sent { backup, warnings } => {
                status.available = vec![backup];
                ("The backup in status.available was sent.".to_owned(), warnings)
            }
            Report::Traced { revisions, diff, warnings } => {
                (status.history, status.diff) = (revisions, diff);
                let message = match spec.history {
                    Some(_) => "The entry's history is in status.history.",
                    None => "The log is in status.diff.",
                };
                (message.to_owned(), warnings)
            }
            Report::Listed { backups, total, installation } => {
                let listed = backups.len();
                let cut =
                    format!("Only the newest {listed} of {total} backups are listed. For older ones, give a time.");
                (status.available, status.live_domain_uuid) = (backups, installation);
                let warnings = Vec::from_iter((total as usize > listed).then_some(cut));
                (format!("Backups listed in status.available: {listed}."), warnings)
            }
            other => return Err(refusal(other)),
        };
        status.warnings = warnings.iter().map(|warning| line(warning, 1000)).collect();
        Ok(message)
    }

    /// A query that could do without the volume still mounts it where it can, since that tells the target's own line.
    fn mountable(&self, target: &'a Target, is_needed: bool) -> Check<Primary<'a>> {
        let (context, world, saved) = (self.context, self.context.world, self.context.progress);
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
        let question = primary.question(context.runner(), saved.preflight_done, saved.volume.is_some())?;
        let Some(work) = question else { return Ok(primary) };
        Err(match self.report(primary.slot(TaskKind::from(&work)), work)? {
            Report::Selinux { own_level } => {
                context.save(|saved| (saved.preflight_done, saved.exclusive) = (true, own_level))
            }
            Report::Located { database } => {
                context.save(|saved| saved.volume = Some(primary.workload.volume_for(database.as_deref()).to_owned()))
            }
            other => refusal(other),
        })
    }

    fn report(&self, slot: Slot, work: Work) -> Check<Report> {
        let (runner, world) = (self.context.runner(), self.context.world);
        runner.keep_only(|_| Some(slot))?;
        let start = || {
            let claim_id = world.target.as_ref().and_then(|target| Some(Primary::find(target, world).ok()?.claim.id()));
            Ok(JobOrder { claim_id, ..runner.order(slot, work, slot.member)? })
        };
        runner.report(slot, start, |cause| tasks::retry(&self.context, slot, cause))
    }

    fn deadline(&self) -> Deadline {
        let began = self.status.phase_timestamps.get(&Phase::Staging).copied().unwrap_or(self.context.now);
        Deadline::new(&self.context, Timeout::Staging, began)
    }

    fn wait(mut self, wait: &Wait) -> Step {
        let (context, deadline) = (self.context, self.deadline());
        self.status.phase_timestamps.entry(Phase::Staging).or_insert(context.now);
        if context.now >= deadline.at {
            return self.fail(deadline.missed(&context, wait));
        }
        match self.say(Phase::Staging, wait.cause.reason(), wait.cause.message(context.namespace())) {
            Step::Save(status) if Some(&*status) == context.restore.status.as_ref() => {
                Step::Sleep(wait.next_look(context.now, deadline.at))
            }
            step => step,
        }
    }

    fn fail(self, Failure { reason, message, .. }: Failure) -> Step {
        self.say(Phase::Failed, reason, Message::stored(&message).and("Nothing was changed."))
    }

    fn say(self, phase: Phase, reason: Reason, message: Message) -> Step {
        let (now, deadline) = (self.context.now, (!phase.is_finished()).then(|| whole_second(self.deadline().at)));
        let (reason, message, observed_generation) =
            (Some(reason), message.within(MESSAGE_BYTES), self.context.restore.metadata.generation);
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
