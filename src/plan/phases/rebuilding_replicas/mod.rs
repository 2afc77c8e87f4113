//! RebuildingReplicas: replace each stale claim, fill it from the primary, and only then let its member start.

mod seeding;

use crate::{
    api::{Member, Phase, Role, VolumePolicy},
    plan::{
        Action, Next, Pass, Stop, Wait,
        blockers::{self, Cleanup},
        exchange,
        fence::{self, Primary},
        hold, members,
        pass::together,
        supply, tasks,
        world::Claim,
    },
    protocol::{Report, TaskKind, Work},
};

pub fn run(pass: &Pass) -> Next<Phase> {
    if !pass.notes().unfenced {
        let is_cleaned = pass.others().iter().all(|member| members::doomed_claim(pass, member).is_none());
        pass.ensure(|status| {
            status.checkpoint.cleaned_at = pass.notes().cleaned_at.or(is_cleaned.then_some(pass.now))
        })?;
        if !pass.others().iter().all(|member| members::is_done(pass, member)) {
            hold::mark_stale(pass, true)?;
            fence::keep(pass, Primary::Runs)?;
            together(pass.others().iter().map(|member| rebuild(pass, member)))?;
        }
        hold::mark_stale(pass, false)?;
        return Err(pass.record(|status| status.checkpoint.unfenced = true));
    }
    hold::keep(pass)?;
    fence::lift(pass)?;
    let has_replicas = pass.notes().terms.groups.first().is_some_and(|group| group.replicas > 0);
    let wanted = pass
        .status
        .members
        .iter()
        .filter(|member| member.role == Role::Secondary || (member.role == Role::Primary && has_replicas));
    together(
        wanted
            .filter(|member| !pass.is_serving(&member.name))
            .map(|member| Err(exchange::starting(pass, &member.name))),
    )?;
    Ok(Phase::Resuming)
}

fn rebuild(pass: &Pass, member: &Member) -> Next {
    if members::is_done(pass, member) {
        return Ok(());
    }
    if let Some(claim) = members::doomed_claim(pass, member) {
        return Err(remove(pass, member, claim).unwrap_or_else(|stop| stop));
    }
    let Some(claim) = pass.claim(member) else {
        return Err(Stop::act(Action::CreateClaim { member: member.name.clone() }));
    };
    // From here on, an edit of `cleanup.volumes` must not delete the claim under its Job.
    if members::recorded_claim(pass, member).is_some() && !pass.notes().terms.in_place.contains(&member.name) {
        return Err(pass.record(|status| status.checkpoint.terms.in_place.push(member.name.clone())));
    }
    let work = match members::is_seeded_by_us(pass, member) {
        true => seeding::work(pass, member, claim)?,
        false => Work::Clear(pass.spec().keep_previous()),
    };
    let task = TaskKind::from(&work);
    let report = tasks::run(pass, member, work).map_err(|stop| seeding::or_unbound(pass, member, stop))?;
    Err(match report {
        Report::Seeded | Report::Tidied => pass.record(|status| {
            status.checkpoint.rebuilt.insert(member.name.clone(), claim.uid.clone());
        }),
        other => tasks::set_back(pass, task, member, tasks::cause_of(other)),
    })
}

fn remove(pass: &Pass, member: &Member, claim: &Claim) -> Next<Stop> {
    let is_recorded = members::recorded_claim(pass, member).is_some();
    if claim.deleted.is_none() {
        supply::check(pass, pass.others())
            .map_err(|failure| Wait::Undeletable { reason: failure.reason, message: failure.message })?;
    }
    if is_recorded && pass.spec().cleanup.volumes == VolumePolicy::Retain {
        retain(pass, member, claim)?;
    }
    if claim.deleted.is_none() {
        return Ok(Stop::act(Action::DeleteClaim { name: claim.name.clone(), uid: claim.uid.clone() }));
    }
    blockers::remedy(pass, member)?;
    Ok(match blockers::classify(pass, member) {
        Cleanup::Blocked(_) => {
            Wait::Blocked { message: blockers::summary(&blockers::current(pass)), unbound: false }.into()
        }
        Cleanup::Progressing | Cleanup::Complete => Wait::Deleting.into(),
    })
}

/// A released volume keeps its reference to the old claim's UID, so nothing binds it again.
fn retain(pass: &Pass, member: &Member, claim: &Claim) -> Next {
    let Some(storage) = pass.world.storage.as_ref().filter(|_| claim.volume.is_some()) else { return Ok(()) };
    match storage.volume_of(claim) {
        Some(volume) if volume.retained && volume.kept_by.as_ref().is_some_and(|restore| pass.is_us(restore)) => Ok(()),
        Some(volume) => Err(Stop::act(Action::RetainVolume {
            volume: volume.name.clone(),
            uid: volume.uid.clone(),
            member: member.name.clone(),
        })),
        None => Ok(()),
    }
}
