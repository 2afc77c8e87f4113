//! RebuildingReplicas: replace each stale PVC, fill it from the primary, and only then let its member start.

mod removal;
mod seeding;
mod state;
mod waits;

pub use state::{Rebuild, RebuildingReplicas, state_once_unfenced};

use api::{
    Member, Role,
    protocol::{Report, TaskKind, Work},
};

use super::{
    context::{Next, PhaseContext, Stop},
    shared::{
        asking, blockers, exchange,
        fence::{self, Primary},
        hold, members,
        tasks::{self, Errand},
    },
};
use crate::plan::{Action, runner::cause_of, stop::together};

pub fn run(context: &PhaseContext<RebuildingReplicas>) -> Next<RebuildingReplicas> {
    match context.state.rebuild {
        Rebuild::Fenced(_) => rebuild_all(context),
        Rebuild::Done => start_members(context),
    }
}

fn rebuild_all(context: &PhaseContext<RebuildingReplicas>) -> Next<RebuildingReplicas> {
    let others = || context.others().iter();
    let is_cleaned = others().all(|member| members::claim_to_delete(context, member).is_none());
    context.ensure(|progress, state| {
        // From here on, `status.blockers` says what really blocks.
        progress.warnings.retain(|warning| !blockers::is_forecast(warning));
        state.cleaned_at = state.cleaned_at.or(is_cleaned.then_some(context.now));
    })?;
    if !others().all(|member| context.state.is_done(context, member)) {
        hold::mark_stale(context, true)?;
        fence::keep(context, Primary::Runs)?;
        together(others().map(|member| rebuild(context, member)))?;
    }
    hold::mark_stale(context, false)?;
    Err(context.save(|_, state| state.rebuild = Rebuild::Done))
}

fn rebuild(context: &PhaseContext<RebuildingReplicas>, member: &Member) -> Next<RebuildingReplicas> {
    if context.state.is_done(context, member) {
        return Ok(());
    }
    if let Some(claim) = members::claim_to_delete(context, member) {
        return Err(removal::remove(context, member, claim));
    }
    let Some(claim) = context.claim(member) else {
        return Err(Stop::act(Action::CreateClaim { member: member.name.clone() }));
    };
    // From here on, an edit of `cleanup.volumes` must not delete the PVC under its Job.
    if members::recorded_claim(context, member).is_some() && !context.terms().in_place.contains(&member.name) {
        return Err(context.save(|progress, _| progress.terms.in_place.push(member.name.clone())));
    }
    let work = match members::is_seeded_by_us(context, member) {
        true => seeding::work(context, member, claim)?,
        false => Work::Clear(tasks::set_aside(context, member)),
    };
    let slot = tasks::slot(context, TaskKind::from(&work), member);
    let errand = Errand { data_bytes: context.state.supplier.data_bytes, ..work.into() };
    Err(match tasks::run_in(context, slot, errand).map_err(|stop| seeding::or_unbound(context, member, stop))? {
        Report::Seeded | Report::Tidied => context.save(|_, state| state.mark_rebuilt(member, &claim.uid)),
        other => tasks::retry(context, slot, &cause_of(other), |_| {}),
    })
}

fn start_members(context: &PhaseContext<RebuildingReplicas>) -> Next<RebuildingReplicas> {
    hold::keep(context)?;
    fence::lift(context)?;

    let is_wanted =
        |member: &&Member| member.role == Role::Secondary || (member.role == Role::Primary && context.has_replicas());
    together(context.progress.members.iter().filter(is_wanted).map(|member| match context.is_serving(&member.name) {
        true => asking::await_answer(context, member),
        false => Err(exchange::starting(context, &member.name)),
    }))
}
