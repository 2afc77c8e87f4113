//! RebuildingReplicas: replace each stale PVC, fill it from the primary, and only then let its member start.

mod seeding;
mod state;
mod waits;

use api::{
    Member, Role, VolumePolicy,
    protocol::{Report, TaskKind, Work},
};

pub use self::state::{Rebuild, RebuildingReplicas, state_once_unfenced};
use self::waits::ClaimWait;
use super::{
    context::{Context, Next, PhaseContext, Stop},
    shared::{
        asking,
        blockers::{self, Cleanup, Tense},
        exchange,
        fence::{self, Primary},
        hold, members, provisioning, supply,
        tasks::{self, JobRequest},
    },
};
use crate::plan::{Action, runner::cause_of, stop::together, world::Claim};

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
        together([seeding::start_supply(context)].into_iter().chain(others().map(|member| rebuild(context, member))))?;
    }
    hold::mark_stale(context, false)?;
    Err(context.save(|_, state| state.rebuild = Rebuild::Done))
}

fn rebuild(context: &PhaseContext<RebuildingReplicas>, member: &Member) -> Next<RebuildingReplicas> {
    if context.state.is_done(context, member) {
        return Ok(());
    }
    if let Some(claim) = members::claim_to_delete(context, member) {
        return Err(remove_claim(context, member, claim));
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
    let data_bytes = context.state.supplier.data_bytes;
    let request = JobRequest { data_bytes: if context.progress.may_copy { 0 } else { data_bytes }, ..work.into() };
    Err(match tasks::run_in(context, slot, request).map_err(|stop| seeding::or_unbound(context, member, stop))? {
        Report::Seeded | Report::Tidied => context.save(|_, state| state.mark_rebuilt(member, &claim.uid)),
        Report::Unreachable(failure) => supply::retry(context, slot, &failure.message, data_bytes),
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

fn remove_claim<S>(context: &Context, member: &Member, claim: &Claim) -> Stop<S> {
    if claim.deleted.is_none()
        && let Err(failure) = provisioning::check(context)
    {
        return ClaimWait::Undeletable(failure).into();
    }
    let delete =
        || claim.deleted.is_none().then(|| Action::DeleteClaim { name: claim.name.clone(), uid: claim.uid.clone() });
    let action = retain(context, member).or_else(delete).or_else(|| blockers::remedy(context, member));
    action.map_or_else(|| wait(context, member).into(), Stop::act)
}

/// A released volume keeps its reference to the old PVC's UID, so nothing binds it again.
fn retain(context: &Context, member: &Member) -> Option<Action> {
    let is_wanted = context.spec().cleanup.volumes == VolumePolicy::Retain;
    let claim = members::recorded_claim(context, member).filter(|_| is_wanted)?;
    let volume = context.world.storage.as_ref()?.volume_of(claim)?;
    let is_kept = volume.retained && volume.kept_by.as_ref().is_some_and(|restore| context.is_us(restore));
    (!is_kept).then(|| Action::RetainVolume {
        volume: volume.name.clone(),
        uid: volume.uid.clone(),
        member: member.name.clone(),
    })
}

fn wait(context: &Context, member: &Member) -> ClaimWait {
    match blockers::classify(context, member) {
        Cleanup::Progressing | Cleanup::Complete => ClaimWait::Deleting,
        Cleanup::Blocked => {
            let mut blockers = blockers::current(context, Tense::Present);
            blockers.retain(|blocker| context.world.claims.get(&blocker.claim).is_some_and(|it| it.deleted.is_some()));
            let lacks_right = context.spec().cleanup.release_finished_pods && !context.world.may_release_finished_pods;
            ClaimWait::Stuck { blockers, lacks_right }
        }
    }
}
