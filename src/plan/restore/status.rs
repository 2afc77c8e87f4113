//! The parts of the status that are for reading: reason, message, deadline, member states, blockers and conditions.

use api::{
    Blocker, ConditionType, Credentials, Data, Failure, FoundTarget, KanidmRestoreStatus, Member, MemberState, Mode,
    Operation, Phase, Reason, Replication, Role, Secondaries, protocol::Locking,
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use model::Message;

use super::{
    Check, Context, rebuilding_replicas,
    sequence::purpose,
    shared::{
        blockers::{self, Tense},
        exchange, following,
    },
    state::State,
};
use crate::plan::{Wait, conditions::Conditions, whole_second, world::Purpose};

/// Well within the 32,768 bytes that a condition's message holds.
pub const MESSAGE_BYTES: usize = 16_000;

/// What the reason and the message are to say.
#[derive(Clone, Copy)]
pub enum News<'a> {
    /// They stay as they are.
    None,
    Entered,
    Waiting(&'a Wait),
    Completed,
    Failed(&'a Failure),
}

/// Brings what is derived up to date in a status that is about to be saved.
pub fn refresh(context: &Context, state: &State, status: &mut KanidmRestoreStatus, news: News) {
    if let Some((reason, message)) = wording(context, state, status.phase, news) {
        (status.reason, status.message) = (Some(reason), message.within(MESSAGE_BYTES));
    }
    let wait = if let News::Waiting(wait) = news { Some(wait) } else { None };
    let is_running = !status.phase.is_finished();
    status.deadline = is_running.then(|| whole_second(state.deadline(context, wait).at));
    status.target = context.progress.target.as_ref().map(|it| FoundTarget { kind: it.kind, uid: it.uid.clone() });
    for member in &mut status.members {
        member.state = state_of(context, state, member);
    }
    let way = if context.replicates() { Secondaries::Replicated } else { Secondaries::Rebuilt };
    status.secondaries = (context.mode != Mode::Diff && !context.others().is_empty()).then_some(way);
    let cleaned = match state {
        State::RebuildingReplicas => {
            let tense = if is_running { Tense::Present } else { Tense::Past };
            status.blockers = if context.progress.unfenced { Vec::new() } else { blockers::current(context, tense) };
            Some(context.progress.cleaned_at.is_some())
        }
        State::Resuming if !context.replicates() => Some(true),
        _ => None,
    };
    status.observed_generation = context.restore.metadata.generation;
    status.conditions = conditions(status, cleaned, context.now);
}

fn wording(context: &Context, state: &State, phase: Phase, news: News) -> Option<(Reason, Message)> {
    let failure = state.failure(context);
    let way_out = match state {
        State::Resuming => "Handing the target back",
        State::CleaningUp => "Cleaning up",
        _ => "Rolling back",
    };
    Some(match (news, failure) {
        (News::None, _) => return None,
        (News::Completed, _) => completed(context),
        (News::Failed(failure), _) => (failure.reason, Message::stored(&failure.message).and(aftermath(context))),
        (News::Entered, None) => (Reason::Starting, Message::new(purpose(phase, context.others().is_empty()))),
        (News::Entered, Some(failure)) => {
            (failure.reason, Message::stored(&failure.message).and(format!("{way_out}.")))
        }
        (News::Waiting(wait), None) => (wait.cause.reason(), waiting(context, state, wait)),
        (News::Waiting(wait), Some(failure)) => (
            Some(wait.cause.reason()).filter(|reason| reason.needs_attention()).unwrap_or(failure.reason),
            Message::stored(&failure.message).and(format!("{way_out}:")).then(waiting(context, state, wait)),
        ),
    })
}

fn waiting(context: &Context, state: &State, wait: &Wait) -> Message {
    let mut message = wait.cause.message(context.namespace());
    if let Some(refusal) = context.progress.problems.refusal(None) {
        message =
            Message::stored(&refusal.message).and("Looking for further problems before it is refused:").then(message);
    }
    match context.progress.fence.other_manager.as_ref().filter(|_| state.may_fence()) {
        Some(manager) => message.and(format!("Field manager {manager:?} keeps resetting the replicas.")),
        None => message,
    }
}

fn completed(context: &Context) -> (Reason, Message) {
    let progress = context.progress;
    let name = progress.backup.as_ref().map_or("", |backup| backup.name.as_str());
    let source = |operation| match operation {
        Operation::Restore => format!("backup {name}"),
        Operation::Undo => format!("the data from before restore {name}"),
        Operation::Rebuild => "the primary's data".to_owned(),
    };
    let what = |operation| match (&context.spec().only, &context.spec().except[..], progress.credentials) {
        _ if context.spec().revert.is_some() => "today's data without the chosen changes".to_owned(),
        (None, ..) if progress.is_partial => format!("today's data without the changes of restore {name}"),
        (Some(_), ..) => format!("the chosen entries from {}, and today's data for the rest", source(operation)),
        (None, [_, ..], _) => format!("{}, with what it was to keep of today's data", source(operation)),
        (None, [], Some(Credentials::Kept)) => format!("{}, with today's credentials", source(operation)),
        (None, [], _) => source(operation),
    };
    match context.mode {
        Mode::Diff => {
            let name = if name.is_empty() { "the result" } else { name };
            (Reason::DryRunPassed, Message::new(format!("Compared {name} with the live data. Nothing was changed.")))
        }
        Mode::DryRun(operation) => {
            let passed = Message::new(format!("Every check passed for {}. Nothing was changed.", what(operation)));
            let passed = passed.and(changed_nothing(context)).and(context.spec().caveat().unwrap_or_default());
            let blocked = "The PVCs in status.blockers would hold up the rebuild of their members.";
            (Reason::DryRunPassed, if progress.blockers.is_empty() { passed } else { passed.and(blocked) })
        }
        Mode::Real(operation) => {
            let message = Message::new(format!("Every member holds {}.", what(operation))).and(outage(context));
            match operation {
                Operation::Rebuild => (Reason::Rebuilt, message),
                Operation::Restore | Operation::Undo => {
                    (Reason::Restored, message.and(changed_nothing(context)).and(way_to_undo(context)))
                }
            }
        }
    }
}

/// Someone who wanted an old password back would otherwise be left to wonder.
fn changed_nothing(context: &Context) -> &'static str {
    match (&context.progress.changes, context.progress.credentials) {
        (Some(changes), Some(Credentials::Kept)) if changes.is_empty() => {
            "No entry differs, credentials aside. For the backup's, set spec.keepCredentials: false."
        }
        _ => "",
    }
}

fn way_to_undo(context: &Context) -> &'static str {
    match context.progress.credentials {
        Some(Credentials::Kept) => "To undo, restore with source.previous: {}.",
        _ => {
            "To undo, restore with source.previous: {}. For the replaced credentials too, add spec.keepCredentials: false."
        }
    }
}

fn outage(context: &Context) -> String {
    if !context.has_replicas() {
        return "The target is scaled to zero, as it was found: scale it up.".to_owned();
    }
    let length = context.progress.outage.and_then(|outage| outage.duration());
    length.map(|length| format!("The primary was down for {:.1} s.", length.as_secs_f64())).unwrap_or_default()
}

fn aftermath(context: &Context) -> &'static str {
    let stale = context.terms().stale;
    match context.progress.data {
        _ if !context.mode.holds_target() => "Nothing was changed.",
        _ if stale && context.others().is_empty() && context.has_hold() => {
            "The target is still held, and its primary may have either database. To keep the one that it has, restore with source.primary: {}. Or restore from a backup."
        }
        _ if stale && !context.has_hold() && !context.found_stale() => {
            "The secondaries' PVCs may hold other data than the primary's. Restore with source.primary: {} before they serve."
        }
        _ if stale => {
            "The secondaries may be stale, so the hold and the placeholder pods stay. Do not remove them by hand. To finish, restore with source.primary: {}, or from a backup."
        }
        _ if context.has_hold() => "The target is still held. To release it, restore with source.primary: {}.",
        Data::Untouched => "No data was changed.",
        Data::RolledBack => "The old database is back.",
        Data::Restored if context.replicates() => {
            "The primary has the change, and passes it on as it replicates. To undo, restore with source.previous: {}."
        }
        Data::Restored | Data::Unknown => "",
    }
}

fn state_of(context: &Context, state: &State, member: &Member) -> MemberState {
    let is_fenced = context.world.pods.get(&member.name).is_some_and(|pod| pod.purpose == Purpose::Placeholder);
    let is_down = context.progress.outage.is_some_and(|outage| outage.ended_at.is_none());
    if let Some(replication) = &context.progress.replication {
        return while_replicating(context, replication, member);
    }
    match (member.role, state) {
        (Role::Primary, _) if is_fenced => MemberState::Fenced,
        (Role::Primary, _) if is_down => MemberState::Restarting,
        (Role::Primary, _) if context.quiesced && context.is_serving(&member.name) => MemberState::Ready,
        (Role::Primary, _) => MemberState::Untouched,
        (_, State::RebuildingReplicas) => rebuilding_replicas::state_of(context, member),
        (_, State::Resuming) => rebuilding_replicas::state_once_unfenced(context, member),
        _ if is_fenced => MemberState::Fenced,
        _ => MemberState::Untouched,
    }
}

fn while_replicating(context: &Context, replication: &Replication, member: &Member) -> MemberState {
    match member.role {
        Role::Primary if context.progress.data == Data::Untouched => MemberState::Untouched,
        Role::Primary if context.is_serving(&member.name) => MemberState::Ready,
        Role::Primary => MemberState::Restarting,
        Role::Secondary if following::has_it(replication, member) => MemberState::Ready,
        _ => MemberState::Untouched,
    }
}

/// Whole diagnoses of so many PVCs are well within the 32,768 bytes that a condition's message holds.
const MOST_DIAGNOSES: usize = 12;

/// `cleaned`: whether the stale PVCs have gone, once the rebuild has begun.
pub fn conditions(status: &KanidmRestoreStatus, cleaned: Option<bool>, now: Timestamp) -> Vec<Condition> {
    let saved = Conditions { saved: &status.conditions, generation: status.observed_generation, now };
    let condition = |kind, holds, reason, message: &str| saved.of(kind, holds, reason, message);
    let phase: &str = status.phase.into();
    let reason = status.reason.map_or(phase, <&str>::from);
    let (failed, running) = (status.phase == Phase::Failed, !status.phase.is_finished());
    let (ready_message, stalled_message) = match status.phase {
        Phase::Completed => (status.message.as_str(), ""),
        Phase::Failed => ("See the Stalled condition.", status.message.as_str()),
        _ => ("", ""),
    };
    let mut conditions = vec![
        condition(ConditionType::Ready, status.phase == Phase::Completed, reason, ready_message),
        condition(ConditionType::Reconciling, running, phase, purpose(status.phase, status.members.len() == 1)),
        condition(ConditionType::Stalled, failed, if failed { reason } else { phase }, stalled_message),
    ];
    if let Some(cleaned) = cleaned {
        let blocked = !status.blockers.is_empty();
        let reason = match (blocked, cleaned) {
            (true, _) => Reason::ReplicaCleanupBlocked.into(),
            (false, false) => "Progressing",
            (false, true) => "Complete",
        };
        conditions.push(condition(ConditionType::ReplicaCleanupBlocked, blocked, reason, &diagnoses(&status.blockers)));
    }
    conditions
}

fn diagnoses(blockers: &[Blocker]) -> String {
    let rest = blockers.len().saturating_sub(MOST_DIAGNOSES);
    let rest = (rest > 0).then(|| format!("{rest} more PVCs are in status.blockers."));
    let shown = blockers.iter().take(MOST_DIAGNOSES).map(|blocker| blocker.message.clone());
    shown.chain(rest).collect::<Vec<_>>().join("\n")
}

pub fn track_outage(context: &Context, state: &State) -> Check {
    let is_alone = state.may_fence() && context.quiesced && context.has_replicas();
    let is_up = context.progress.members.iter().any(|member| context.is_serving(&member.name));
    match is_up {
        false if is_alone => context.ensure(|progress| exchange::begin_outage(progress, context.now)),
        true if !stops_primary(context, state) => {
            context.ensure(|progress| exchange::end_outage(progress, context.now))
        }
        _ => Ok(()),
    }
}

/// The outage is saved before the primary is told to stop, so a member that is still ready does not end it.
fn stops_primary(context: &Context, state: &State) -> bool {
    match state {
        State::Quiescing => context.progress.locking() == Locking::Stopped,
        State::RestoringPrimary | State::RollingBack | State::Replicating => context.progress.restarted.is_some(),
        State::Verifying => true,
        _ => false,
    }
}
