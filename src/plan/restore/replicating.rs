//! Replicating: see each secondary pull the change, and make it again where a write has overtaken it.

use api::{
    Member, Reason, Replication, Role,
    protocol::{Attributes, Replay, Report, TaskKind, Work},
};

use super::{
    Check, Stop, TargetContext,
    shared::{exchange, following, hold, members, polls, tasks},
};
use crate::plan::together;

const OVERTAKEN: &str = "a write on a secondary overtook the change";

pub fn run(context: &TargetContext) -> Check {
    hold::keep(context)?;
    let Some(replication) = &context.progress.replication else { return Ok(()) };
    if let Some(replay) = &replication.replay {
        return Err(make_again(context, replay)?);
    }
    exchange::primary_serves(context, replication.replayed_at)?;
    // A write on a member that has joined meanwhile overtakes the change like any other.
    context.ensure(|progress| {
        let has_left = |it: &Member| !context.was_ready(&it.name) && !following::is_wanted(context, it);
        progress.members.retain(|member| member.role != Role::Secondary || !has_left(member));
        for newcomer in members::newcomers(context).into_iter().filter(|it| !following::has_it(replication, it)) {
            progress.members.retain(|leftover| leftover.name != newcomer.name);
            progress.members.push(newcomer);
        }
    })?;
    let wanted = context.secondaries().filter(|member| following::is_wanted(context, member));
    together(wanted.map(|member| following::follow(context, replication, member)))?;

    let followed = || replication.followed.values();
    if let Some(entry) = followed().find_map(|it| it.conflict) {
        let message = format!(
            "The restored entry {entry} clashes with one that was written on a secondary meanwhile, so Kanidm has put both in the recycle bin. Bring back the one that you want."
        );
        return Err(Stop::fail(Reason::MergeConflict, message));
    }
    let raced = followed().fold(Attributes::NONE, |all, it| all.or(&it.raced.and(&replication.changed)));
    if raced == Attributes::NONE { Ok(()) } else { Err(next_round(context, replication, raced)) }
}

fn next_round(context: &TargetContext, last: &Replication, raced: Attributes) -> Stop {
    let (round, followed) = (last.round + 1, || last.followed.values());
    let author = following::author(context, round, followed().map(|it| it.at));
    // Writes that have overtaken it twice are likely to go on, and each round restarts the primary.
    let quiet_seconds = if round > 1 { polls::seconds(context).saturating_add(2) } else { 0 };
    let replay = Replay { author, raced, awaited: followed().filter_map(|it| it.last_write).collect(), quiet_seconds };
    context.save(|progress| {
        progress.replication =
            Some(Replication { round, author: Some(author), replay: Some(replay), ..Default::default() });
        (progress.restarted, progress.armed_at) = (None, None);
        progress.attempts.add(TaskKind::Replay, &context.primary, OVERTAKEN, context.now);
        context.secondaries().for_each(|it| progress.attempts.add(TaskKind::Follow, &it.name, OVERTAKEN, context.now));
    })
}

fn make_again(context: &TargetContext, replay: &Replay) -> Check<Stop> {
    let report =
        exchange::run(context, Work::Replay(replay.clone())).map_err(|stop| following::start_early(context, stop))?;
    Ok(match report {
        Report::Replayed { at, changed, warnings } => context.save(|progress| {
            progress.warn_all(warnings);
            if let Some(it) = &mut progress.replication {
                (it.replay, it.replayed_at, it.changed) = (None, at, changed);
            }
        }),
        Report::Failed(failure) if failure.reason == Reason::MergeConflict => failure.into(),
        other => tasks::retry_after(context, TaskKind::Replay, context.primary_member()?, other),
    })
}
