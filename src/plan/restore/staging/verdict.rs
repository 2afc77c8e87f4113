//! With every member surveyed: the last refusals before anything stops, and how the restore will go.

use super::{
    certificates,
    findings::Findings,
    identities,
    state::{Staging, Verdict},
};
use crate::{
    api::{Allowance, Failure, Member, Reason, Role, Supplier},
    model::text::some_of,
    plan::{
        restore::{
            context::{Context, Next, PhaseContext, Progress, Stop, TargetContext},
            shared::{members, provisioning, refusals},
        },
        time::after,
    },
    protocol::{Locking, TaskKind},
};

/// Kanidm pulls every 15 s by default, so a change has had two chances by now.
const REPLICATION_SECONDS: i64 = 35;

/// The save that ends Staging.
pub fn reach(context: &PhaseContext<Staging>, primary: &Member) -> Next<Staging, Stop<Staging>> {
    let found = Findings::gather(context, primary)?;
    replicates(context, &found)?;
    nothing_unreplicated(context, primary, &found)?;

    let mut update = context.edited(|progress, state| {
        progress.attempts = Default::default();
        state.surveys.clear();
    });
    let progress = &mut update.progress;
    let (identity, fingerprint) = identities::of_primary(context, &found, progress)?;
    identities::of_others(context, &found, fingerprint.as_ref(), progress)?;
    certificates::check(context, &found, fingerprint.as_ref(), progress)?;
    let external = identities::external_peers(context, &found);
    if !external.is_empty() {
        refusals::external_peers(context, &external)?;
    }
    keep_irreplaceable_claims(context, &found, progress)?;
    keep_backups(context, &found, progress);
    let locking = choose_locking(context, &found, progress);
    provisioning::check(&Context { progress, ..***context })?;

    let (domain_uuid, poll_seconds) = (found.domain_uuid, found.primary.poll_seconds);
    let supplier = Supplier { domain_uuid, identity, fingerprint, poll_seconds };
    update.state.verdict = Some(Verdict { supplier, locking });
    Ok(Stop::Save(update))
}

fn replicates(context: &TargetContext, found: &Findings) -> Result<(), Failure> {
    if found.primary.origin.is_some() || context.others().iter().all(|member| member.role != Role::Secondary) {
        return Ok(());
    }
    let message = format!(
        "The target has several members, and the configuration of {} has no [replication] section. Configure replication, scale to one member, or set spec.targetRef.configPath.",
        context.primary
    );
    Err(Failure::new(Reason::InvalidConfiguration, message))
}

/// A change too young to judge is given time, once, to reach the primary.
fn nothing_unreplicated(context: &PhaseContext<Staging>, primary: &Member, found: &Findings) -> Next<Staging> {
    let Some(watermark) =
        found.primary.watermark.as_ref().filter(|_| !context.spec().allows(Allowance::UnreplicatedWrites))
    else {
        return Ok(());
    };
    let ahead: Vec<_> =
        found.others.iter().filter_map(|(member, survey)| Some((*member, survey.unreplicated_since?))).collect();
    if let Some((member, since)) =
        ahead.iter().find(|(_, since)| after(*since, REPLICATION_SECONDS) <= watermark.read_at)
    {
        let message = format!(
            "{} holds changes, since {since:.0}, that the primary does not have, and rebuilding would destroy them. Repair replication, or restore with spec.allow: [UnreplicatedWrites] (cleanup.volumes: Retain keeps a copy).",
            member.name
        );
        return Err(Stop::fail(Reason::UnreplicatedWrites, message));
    }
    let Some(youngest) = ahead.iter().map(|(_, since)| *since).max().filter(|_| context.state.recheck_at.is_none())
    else {
        return Ok(());
    };
    Err(context.save(|progress, state| {
        state.recheck_at = Some(after(youngest.min(context.now), REPLICATION_SECONDS + 1));
        for member in ahead.iter().map(|(member, _)| *member).chain([primary]) {
            state.surveys.remove(&member.name);
            progress.attempts.add(TaskKind::Survey, &member.name, "changes were still on their way", context.now);
        }
    }))
}

fn keep_irreplaceable_claims(
    context: &TargetContext,
    found: &Findings,
    progress: &mut Progress,
) -> Result<(), Failure> {
    let mut sole_copies = Vec::new();
    for (member, survey) in &found.others {
        let may_hold_sole_copy = survey.domain_uuid.is_some() && survey.domain_uuid != found.primary.domain_uuid;
        let has_files = !survey.files_on_volume.is_empty();
        if has_files && !may_hold_sole_copy && members::claim_to_delete(context, member).is_some() {
            let message = format!(
                "{} lives on PVC {}, which the restore would delete. Restore with spec.cleanup.volumes: Reuse, or mount it from a Secret or ConfigMap.",
                some_of(survey.files_on_volume.iter().map(|path| format!("{path:?}")), 3),
                member.claim
            );
            return Err(Failure::new(Reason::ConfigurationOnVolume, message));
        }
        if (has_files || may_hold_sole_copy) && !progress.terms.in_place.contains(&member.name) {
            progress.terms.in_place.push(member.name.clone());
        }
        if may_hold_sole_copy {
            sole_copies.push(&member.name);
        }
    }
    // A database that has lost the identity in the hold is no longer the one that those members followed.
    if found.primary.identity.fingerprint() != context.terms().pinned_primary {
        for member in found.remembered.iter().filter(|member| !context.terms().in_place.contains(&member.name)) {
            progress.terms.in_place.push(member.name.clone());
            sole_copies.push(&member.name);
        }
    }
    if !sole_copies.is_empty() {
        let warning = format!(
            "{} may hold the only copy of later data, because the primary's database is damaged, missing or another one. Those PVCs are rebuilt in place, and keep their old files under .kanidm-restore/previous.",
            some_of(sole_copies, 5)
        );
        progress.warn(warning);
    }
    Ok(())
}

/// Each member usually has backups of the same schedule, so only those that the primary cannot stand in for count.
fn keep_backups(context: &TargetContext, found: &Findings, progress: &mut Progress) {
    for (member, survey) in &found.others {
        let would_go = members::claim_to_delete(context, member).is_some_and(|claim| claim.deleted.is_none());
        let Some(backup) = survey.backups.beyond(&found.primary.backups).filter(|_| would_go) else { continue };
        if !progress.terms.in_place.contains(&member.name) {
            progress.terms.in_place.push(member.name.clone());
        }
        progress.warn(format!("PVC {} holds {backup}. It is rebuilt in place, and keeps its backups.", member.claim));
    }
}

/// A lock that has not been seen cannot be relied on, whether the primary is down or locks do not cross pods.
fn choose_locking(context: &TargetContext, found: &Findings, progress: &mut Progress) -> Locking {
    if context.is_exclusive() {
        return Locking::Stopped;
    }
    // A rebuild exchanges no files.
    if !context.mode.reads_source() || found.primary.lock_seen {
        return Locking::Online;
    }
    if context.is_serving(&context.primary) {
        progress.warn("File locks do not cross pods on the primary's volume, so the restore must stop the primary first. The outage is longer by one Job.");
    }
    Locking::Stopped
}
