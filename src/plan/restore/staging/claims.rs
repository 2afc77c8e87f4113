//! Keeps the secondaries' PVCs that hold something which the primary cannot give back.

use api::{Failure, Reason};
use model::text::some_of;

use super::{Progress, TargetContext, findings::Findings};
use crate::plan::restore::shared::members;

pub fn keep_irreplaceable(context: &TargetContext, found: &Findings, progress: &mut Progress) -> Result<(), Failure> {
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
        if has_files || may_hold_sole_copy {
            progress.keep_in_place(&member.name);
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
    progress.terms.only_copies.extend(sole_copies.iter().copied().cloned());
    if !sole_copies.is_empty() {
        progress.warn(format!(
            "{} may hold the only copy of later data, because the primary's database is damaged, missing or another one. Those PVCs are rebuilt in place, and keep their old files under .kanidm-restore/previous.",
            some_of(sole_copies, 5)
        ));
    }
    Ok(())
}

/// A volume that cannot be mounted cannot be rebuilt in place either.
pub fn no_unread_sole_copy(context: &TargetContext, found: &Findings) -> Result<(), Failure> {
    if found.primary.domain_uuid == Some(found.domain_uuid) {
        return Ok(());
    }
    let unread = context.secondaries().filter(|member| context.progress.unreachable.contains(&member.name));
    let mut doomed = unread.filter_map(|member| members::claim_to_delete(context, member));
    let Some(claim) = doomed.find(|claim| claim.volume.is_some() && claim.deleted.is_none()) else { return Ok(()) };
    let message = format!(
        "PVC {} cannot be mounted, and may hold the only copy of later data, because the primary's database is damaged, missing or another one. Bring its volume back, or delete that PVC if it is lost. Then restore again.",
        claim.name
    );
    Err(Failure::new(Reason::VolumeUnusable, message))
}

/// Each member usually has backups of the same schedule, so only those that the primary cannot stand in for count.
pub fn keep_backups(context: &TargetContext, found: &Findings, progress: &mut Progress) {
    for (member, survey) in &found.others {
        let would_go = members::claim_to_delete(context, member).is_some_and(|claim| claim.deleted.is_none());
        let kept = survey.keeps_for.as_ref().filter(|_| context.spec().keep_previous.is_none()).map(|restore| {
            format!("the database that restore {restore} set aside, which is recent or may be the only copy of some writes (with spec.keepPrevious set, that would go)")
        });
        let Some(backup) = survey.backups.beyond(&found.primary.backups).or(kept).filter(|_| would_go) else {
            continue;
        };
        progress.keep_in_place(&member.name);
        progress.warn(format!("PVC {} holds {backup}. It is rebuilt in place, and keeps its backups.", member.claim));
    }
}
