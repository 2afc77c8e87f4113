//! A partial restore as an ordinary change of the primary's: when it can be one, and the Jobs that see it arrive.

use api::{
    Data, Member, Mode, Operation, Replication, Role,
    protocol::{Author, Report, TaskKind, Work},
};
use jiff::Timestamp;
use model::digest;
use uuid::Uuid;

use super::{Check, Context, Progress, Stop, TargetContext, exchange, tasks};
use crate::{plan::runner::Poll, target::Group};

/// As far as Validating can tell. Only the volume knows whether an undo is a partial one.
pub fn may_replicate(context: &TargetContext, recorded: &Progress) -> bool {
    let is_undo = matches!(context.mode, Mode::Real(Operation::Undo) | Mode::DryRun(Operation::Undo));
    let is_partial = is_undo || (context.mode.reads_source() && context.spec().selection().is_partial());
    // A hold that is taken over may have left anything half done.
    let is_calm = context.hold().is_none() || (context.has_hold() && context.replicates());
    let mut running = recorded.members.iter().filter(|member| member.role != Role::Leftover);
    is_partial
        && is_calm
        && recorded.members.len() > 1
        && !recorded.exclusive
        && context.target.groups.iter().all(|group| !group.scaled_down)
        && running.all(|member| recorded.were_ready.contains(&member.name))
}

/// `times` are by the secondaries' own clocks.
pub fn author(context: &Context, round: u32, times: impl Iterator<Item = Timestamp>) -> Author {
    let hash = digest(format!("{}/{round}", context.owner.id.uid));
    let server = hash.get(..32).and_then(|hex| Uuid::try_parse(hex).ok()).unwrap_or_default();
    Author { server, since: times.fold(context.now, Timestamp::min) }
}

/// A round that found nothing missing has changed nothing.
pub fn has_it(replication: &Replication, member: &Member) -> bool {
    let was_needless = replication.round > 0 && replication.replay.is_none() && replication.replayed_at.is_none();
    was_needless || replication.followed.contains_key(&member.name)
}

/// One that has been scaled away meanwhile pulls the change when it returns.
pub fn is_wanted(context: &TargetContext, member: &Member) -> bool {
    context.target.groups.iter().flat_map(Group::members).any(|name| name == member.name)
}

/// A follow Job would keep its member's volume from another node, and under a quota, the primary's Job from running.
pub fn awaits(context: &Context, member: &Member) -> bool {
    let (Some(replication), Some(primary)) = (&context.progress.replication, context.progress.members.first()) else {
        return false;
    };
    let pending = match context.progress.data {
        Data::Restored => replication.replay.as_ref().map(|_| TaskKind::Replay),
        _ => Some(TaskKind::Swap),
    };
    let is_under_way = pending.is_none_or(|task| tasks::job(context, task, primary).is_some());
    is_under_way && context.is_serving(&member.name) && !has_it(replication, member)
}

/// While the primary's Job gets ready, starts those of the secondaries, so that they see every write that races.
pub fn start_early(context: &TargetContext, stop: Stop) -> Stop {
    // Under a quota, one could take the place of the primary's next pod.
    let is_early = context.progress.restarted.is_none() && context.world.rejection.is_none();
    let author = context.progress.replication.as_ref().and_then(|it| it.author);
    let Some(author) = author.filter(|_| is_early && matches!(stop, Stop::Wait(_))) else { return stop };
    let mut slots =
        context.secondaries().filter(|it| awaits(context, it)).map(|it| tasks::slot(context, TaskKind::Follow, it));
    match slots.find(|slot| slot.claim.is_some() && matches!(context.runner().poll(*slot), Poll::Due)) {
        Some(slot) => tasks::start(context, slot, Work::Follow(author)),
        None => stop,
    }
}

/// Goes on once the member has this round's change.
pub fn follow(context: &TargetContext, replication: &Replication, member: &Member) -> Check {
    let Some(author) = replication.author.filter(|_| !has_it(replication, member)) else { return Ok(()) };
    if !context.is_serving(&member.name) || tasks::slot(context, TaskKind::Follow, member).claim.is_none() {
        return Err(exchange::starting(context, &member.name));
    }
    Err(match tasks::run(context, member, Work::Follow(author))? {
        Report::Followed(followed) => context.save(|progress| {
            if let Some(replication) = &mut progress.replication {
                replication.followed.insert(member.name.clone(), followed);
            }
        }),
        other => tasks::retry_after(context, TaskKind::Follow, member, other),
    })
}
