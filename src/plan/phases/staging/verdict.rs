//! With every member surveyed: the last refusals before anything stops, and how the restore will go.

use super::{identities, surveys};
use crate::{
    api::{Allowance, Failure, KanidmRestoreStatus, Member, Reason, Role, Supplier},
    plan::{
        Context, Next, Pass, Stop, members,
        pass::{after, warn},
        refusals, supply, tasks,
        text::some_of,
    },
    protocol::{Locking, Surveyed, TaskKind},
};

/// Kanidm pulls every 15 s by default, so a change has had two chances by now.
const REPLICATION_SECONDS: i64 = 35;

pub struct Findings<'a> {
    pub primary: &'a Surveyed,
    pub others: Vec<(&'a Member, &'a Surveyed)>,
    /// Members that an earlier restore surveyed. All that is known of them is in its hold.
    pub remembered: Vec<&'a Member>,
}

/// The record that ends Staging.
pub fn reach(pass: &Pass, primary: &Member) -> Next<Stop> {
    let survey_of = |member: &Member| pass.notes().surveys.get(&member.name).and_then(Option::as_ref);
    let unusable = || {
        let message = format!(
            "The database of {} is missing or damaged, so nothing can be rebuilt from it. Restore a backup instead.",
            pass.primary
        );
        Failure::new(Reason::PrimaryUnusable, message)
    };
    let found = Findings {
        primary: survey_of(primary).ok_or_else(unusable)?,
        others: pass.others().iter().filter_map(|member| Some((member, survey_of(member)?))).collect(),
        remembered: pass.others().iter().filter(|member| surveys::is_remembered(pass, member)).collect(),
    };
    let staged = pass.notes().staged.as_ref().map(|staged| staged.domain_uuid);
    let domain_uuid = staged.or(found.primary.domain_uuid).ok_or_else(unusable)?;

    replicates(pass, &found)?;
    nothing_unreplicated(pass, primary, &found)?;
    let mut status = Box::new(pass.status.clone());
    let (identity, fingerprint) = identities::of_primary(pass, &found, &mut status)?;
    identities::of_others(pass, &found, fingerprint.as_ref(), &mut status)?;
    let external = identities::external_peers(pass, &found);
    if !external.is_empty() {
        refusals::external_peers(pass, &external)?;
    }
    keep_irreplaceable_claims(pass, &found, &mut status)?;
    choose_locking(pass, &found, &mut status);
    supply::check(&Context { status: &status, ..**pass }, pass.others())?;

    status.checkpoint.supplier =
        Some(Supplier { domain_uuid, identity, fingerprint, poll_seconds: found.primary.poll_seconds });
    status.checkpoint.surveys.clear();
    status.checkpoint.setbacks.clear();
    Ok(Stop::Record(status))
}

fn replicates(pass: &Pass, found: &Findings) -> Result<(), Failure> {
    if found.primary.origin.is_some() || pass.others().iter().all(|member| member.role != Role::Secondary) {
        return Ok(());
    }
    let message = format!(
        "The target has several members, and the configuration of {} has no [replication] section. Configure replication, scale to one member, or set spec.targetRef.configPath.",
        pass.primary
    );
    Err(Failure::new(Reason::InvalidConfiguration, message))
}

/// A change too young to judge is given time, once, to reach the primary.
fn nothing_unreplicated(pass: &Pass, primary: &Member, found: &Findings) -> Next {
    let Some(watermark) =
        found.primary.watermark.as_ref().filter(|_| !pass.spec().allows(Allowance::UnreplicatedWrites))
    else {
        return Ok(());
    };
    let ahead: Vec<_> =
        found.others.iter().filter_map(|(member, survey)| Some((*member, survey.unreplicated_since?))).collect();
    if let Some((member, since)) =
        ahead.iter().find(|(_, since)| after(*since, REPLICATION_SECONDS) <= watermark.read_at)
    {
        let message = format!(
            "{} holds changes, since {since:.0}, that the primary does not have, and rebuilding would destroy them. Mend replication, or restore with spec.allow: [UnreplicatedWrites] (cleanup.volumes: Retain keeps a copy).",
            member.name
        );
        return Err(Stop::fail(Reason::UnreplicatedWrites, message));
    }
    let Some(youngest) = ahead.iter().map(|(_, since)| *since).max().filter(|_| pass.notes().recheck_at.is_none())
    else {
        return Ok(());
    };
    Err(pass.record(|status| {
        status.checkpoint.recheck_at = Some(after(youngest.min(pass.now), REPLICATION_SECONDS + 1));
        for member in ahead.iter().map(|(member, _)| *member).chain([primary]) {
            status.checkpoint.surveys.remove(&member.name);
            tasks::note_setback(pass, status, TaskKind::Survey, member, "changes were still on their way".to_owned());
        }
    }))
}

fn keep_irreplaceable_claims(pass: &Pass, found: &Findings, status: &mut KanidmRestoreStatus) -> Result<(), Failure> {
    let mut sole_copies = Vec::new();
    for (member, survey) in &found.others {
        let may_hold_sole_copy = survey.domain_uuid.is_some() && survey.domain_uuid != found.primary.domain_uuid;
        let has_files = !survey.files_on_volume.is_empty();
        if has_files && !may_hold_sole_copy && members::doomed_claim(pass, member).is_some() {
            let message = format!(
                "{} lives on claim {}, which the restore would delete. Restore with spec.cleanup.volumes: Reuse, or mount it from a Secret or ConfigMap.",
                some_of(survey.files_on_volume.iter().map(|path| format!("{path:?}")), 3),
                member.claim
            );
            return Err(Failure::new(Reason::ConfigurationOnVolume, message));
        }
        if (has_files || may_hold_sole_copy) && !status.checkpoint.terms.in_place.contains(&member.name) {
            status.checkpoint.terms.in_place.push(member.name.clone());
        }
        if may_hold_sole_copy {
            sole_copies.push(&member.name);
        }
    }
    // A database that has lost the identity in the hold is no longer the one that those members followed.
    if found.primary.identity.fingerprint() != pass.notes().terms.pinned_primary {
        for member in found.remembered.iter().filter(|member| !pass.notes().terms.in_place.contains(&member.name)) {
            status.checkpoint.terms.in_place.push(member.name.clone());
            sole_copies.push(&member.name);
        }
    }
    if !sole_copies.is_empty() {
        let warning = format!(
            "The primary's database is damaged, missing or not the one on {}, which may hold the only copy of later data. Those claims are rebuilt in place, and keep their old files under .kanidm-restore/previous.",
            some_of(sole_copies, 5)
        );
        warn(status, warning);
    }
    Ok(())
}

/// A lock that has not been seen cannot be relied on, whether the primary is down or locks do not cross pods.
fn choose_locking(pass: &Pass, found: &Findings, status: &mut KanidmRestoreStatus) {
    if pass.notes().exclusive || !pass.spec().swaps() || found.primary.lock_seen {
        return;
    }
    status.checkpoint.locking = Locking::Stopped;
    if pass.is_serving(&pass.primary) {
        warn(status, "File locks do not cross pods on the primary's volume, so the restore must stop the primary first. The outage is longer by one Job.".to_owned());
    }
}
