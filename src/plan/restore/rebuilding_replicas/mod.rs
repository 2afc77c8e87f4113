//! RebuildingReplicas: replace each stale PVC, fill it from the primary, and only then let its member start.

mod seeding;
mod state;
mod waits;

use api::{
    Member, Role, VolumePolicy,
    protocol::{Report, TaskKind, Work},
};

use self::state::is_done;
pub use self::state::{is_rebuilt, needs_supply, state_of, state_once_unfenced};
use self::waits::ClaimWait;
use super::{
    Check, Context, Stop, TargetContext,
    shared::{
        asking,
        blockers::{self, Cleanup, Tense},
        exchange,
        fence::{self, Primary},
        hold, members, provisioning, supply, tasks,
    },
};
use crate::plan::{Action, together, world::Claim};

pub fn run(context: &TargetContext) -> Check {
    if context.progress.unfenced { start_members(context) } else { rebuild_all(context) }
}

fn rebuild_all(context: &TargetContext) -> Check {
    let others = || context.others().iter();
    let is_cleaned = others().all(|member| members::claim_to_delete(context, member).is_none());
    context.ensure(|progress| {
        // From here on, `status.blockers` says what really blocks.
        progress.warnings.retain(|warning| !blockers::is_forecast(warning));
        progress.cleaned_at = progress.cleaned_at.or(is_cleaned.then_some(context.now));
    })?;
    if !others().all(|member| is_done(context, member)) {
        hold::mark_stale(context, true)?;
        fence::keep(context, Primary::Runs)?;
        together([seeding::start_supply(context)].into_iter().chain(others().map(|member| rebuild(context, member))))?;
    }
    hold::mark_stale(context, false)?;
    Err(context.save(|progress| progress.unfenced = true))
}

fn rebuild(context: &TargetContext, member: &Member) -> Check {
    if is_done(context, member) {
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
        return Err(context.save(|progress| progress.keep_in_place(&member.name)));
    }
    let work = match members::is_seeded_by_us(context, member) {
        true => seeding::work(context, member, claim)?,
        false => Work::Clear(tasks::set_aside(context, member)),
    };
    let task = TaskKind::from(&work);
    Err(match tasks::run(context, member, work).map_err(|stop| seeding::or_unbound(context, member, stop))? {
        Report::Seeded | Report::Tidied => {
            context.save(|progress| drop(progress.rebuilt.insert(member.name.clone(), claim.uid.clone())))
        }
        Report::Unreachable(failure) => supply::retry(context, tasks::slot(context, task, member), &failure.message),
        other => tasks::retry_after(context, task, member, other),
    })
}

fn start_members(context: &TargetContext) -> Check {
    hold::keep(context)?;
    fence::lift(context)?;

    let is_wanted =
        |member: &&Member| member.role == Role::Secondary || (member.role == Role::Primary && context.has_replicas());
    together(context.progress.members.iter().filter(is_wanted).map(|member| match context.is_serving(&member.name) {
        true => asking::await_answer(context, member),
        false => Err(exchange::starting(context, &member.name)),
    }))
}

fn remove_claim(context: &Context, member: &Member, claim: &Claim) -> Stop {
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
    let (volume, uid, member) = (volume.name.clone(), volume.uid.clone(), member.name.clone());
    (!is_kept).then_some(Action::RetainVolume { volume, uid, member })
}

fn wait(context: &Context, member: &Member) -> ClaimWait {
    if blockers::classify(context, member) != Cleanup::Blocked {
        return ClaimWait::Deleting;
    }
    let mut stuck = blockers::current(context, Tense::Present);
    stuck.retain(|blocker| context.world.claims.get(&blocker.claim).is_some_and(|it| it.deleted.is_some()));
    let lacks_right = context.spec().cleanup.release_finished_pods && !context.world.may_release_finished_pods;
    ClaimWait::Stuck { blockers: stuck, lacks_right }
}
