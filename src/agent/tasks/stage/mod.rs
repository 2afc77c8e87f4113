//! Restoring, verifying and booting a backup beside the live database.

mod backup_image;
pub mod comparison;
mod from_backup;
mod from_log;
mod from_previous;
pub mod review;
mod suitability;
mod trial;
mod verification;
mod warnings;
mod workplace;

use api::protocol::{Report, Review, Stage, Staged, Task};
use directory::Tables;
use kanidmd::{
    command::{Kanidmd, Replication},
    host::Result,
};
use model::Format;
use storage::{Descent, Origin};
use tracing::info;

use self::{
    backup_image::Handover,
    comparison::Comparison,
    trial::Tried,
    verification::Unverified,
    workplace::{in_folder, start_afresh},
};
use super::staged_record::StagedRecord;
use crate::agent::{
    member::{LiveCopy, Member, Pod},
    merging::{Changing, Merging},
    volume::{Folder, Kept, Limits, Subfolder, space::Space},
};

pub fn run(member: &Member, stage: &Stage) -> Result<Report> {
    let handover = Handover::take(member.pod)?;
    if let Some(Handover::Refused(report)) = handover {
        return Ok(report);
    }
    let staged =
        in_folder(member, stage, !stage.dry_run, |folder, space| build(member, stage, handover, folder, space));
    Ok(staged.map_or_else(|refusal| *refusal, |staged| Report::Staged(Box::new(staged))))
}

/// What the container of `spec.backupImage` does. It leaves every report to the main container.
pub fn prepare(pod: &Pod, task: &Task, stage: &Stage) -> Result<()> {
    let handover = Member::new(pod, task).map_err(|failure| Report::Failed(failure).into()).and_then(|member| {
        in_folder(&member, stage, true, |folder, space| {
            start_afresh(folder, space)?;
            backup_image::restore(&member, stage, folder, space)
        })
    });
    handover.unwrap_or_else(|refusal| Handover::Refused(*refusal)).leave(pod)
}

/// Puts the source's data in the folder, as a database that this server can open.
fn obtain<'a>(
    member: &'a Member,
    stage: &Stage,
    handover: Option<Handover>,
    folder: &Folder,
    space: &Space,
) -> Result<(Unverified, Changing, Kanidmd<'a>)> {
    let (restored, reader) = match handover {
        Some(Handover::Restored(restored)) if folder.database().exists()? => (Some(*restored), None),
        Some(Handover::Unread(reader)) => (None, Some(reader)),
        _ => (None, None),
    };
    if restored.is_none() {
        start_afresh(folder, space)?;
    }
    let kanidmd = member.kanidmd()?;
    kanidmd.check_config()?;
    let (unverified, changing) = match (restored, &stage.origin) {
        _ if let Some(window) = &stage.selection.revert => from_log::find(member, stage, window)?,
        (Some(restored), _) => {
            let check = |series| suitability::check_database_series(&restored.info.name, series, kanidmd.series);
            restored.series().map_or(Ok(()), check)?;
            (restored, Changing::Entries)
        }
        (None, Origin::Previous(source)) => {
            let (copy, done) = from_previous::copy(member, source, kanidmd.series, folder, space)?;
            (copy, done.filter(|_| stage.selection.only.is_none()).map_or(Changing::Entries, Changing::Undo))
        }
        (None, _) => {
            let fetched = from_backup::fetch(member, stage, folder, space)?;
            let is_partial = stage.selection.is_partial();
            (from_backup::place(member, fetched, &kanidmd, reader, is_partial, folder, space)?, Changing::Entries)
        }
    };
    Ok((unverified, changing, kanidmd))
}

fn build(member: &Member, stage: &Stage, handover: Option<Handover>, folder: &Folder, space: &Space) -> Result<Staged> {
    let (mut unverified, changing, kanidmd) = obtain(member, stage, handover, folder, space)?;
    let is_partial = stage.selection.is_partial() || !matches!(changing, Changing::Entries);
    let (database, server) = (folder.database(), kanidmd.series);
    let (check, mut warnings) = (&|| space.check_reserve(), std::mem::take(&mut unverified.warnings));
    // Any boot applies the entry migrations, and a partial result has had those that the live data has.
    if !is_partial {
        warnings.extend(warnings::entry_migrations(member, server, &database)?);
    }
    if let Some(earlier) =
        unverified.series().filter(|series| *series < server && matches!(changing, Changing::Entries))
    {
        info!(%earlier, "migrating the restored database");
        kanidmd.boot(&database, Replication::Off, check)?;
        warnings.push(format!("The data is of Kanidm {earlier}, and has been migrated to {server}."));
    }
    let today = LiveCopy::take(member)?;
    let (mut merging, of_merge) = Merging::begin(member, &stage.selection, changing, today.as_ref(), folder, space)?;
    warnings.extend(of_merge);
    let today = today.map(|today| today.file);
    if is_partial {
        warnings.extend(warnings::entry_migrations(member, server, &database)?);
    }
    // The live indexes and an undo's have served, and a restore has just made them.
    let sound_indexes = !unverified.is_copy || unverified.undoes.is_some() || is_partial;
    let made_from = today.as_ref().filter(|_| is_partial);
    let (verified_by, excused) = verification::verify(&kanidmd, &database, stage, made_from, sound_indexes, check)?;
    if excused.is_some() {
        merging.mend(member, &database)?;
    }
    warnings.extend(excused);
    warnings.extend(warnings::untested_series(server));

    let asked = Review { try_refresh: stage.try_refresh, ask: stage.ask };
    let Tried { primary, own, own_domain } = trial::run(member, &kanidmd, &database, asked, check)?;
    warnings.extend(warnings::other_installation(&unverified, &primary));
    let Unverified { info, mut domain_uuid, mut identity, undoes, mut plain_bytes, mut descent, .. } = unverified;
    descent.imported = primary.domain_uuid.is_some_and(|live| live != domain_uuid);
    if is_partial {
        let read = database.open_alone().and_then(|merged| Ok((merged.domain_uuid()?, merged.data_bytes()?)));
        let (domain, bytes) = read.map_err(|error| database.failure("read", error))?;
        (domain_uuid, plain_bytes, identity, descent) =
            (domain.unwrap_or(domain_uuid), bytes, None, Descent::default());
    }
    let compared = today.map(|today| comparison::compare(stage, &today, &database, &mut merging)).transpose()?;
    let Comparison { preview, diff, warning } = compared.unwrap_or_default();
    warnings.extend(warning);

    warnings.extend(space.reclaimed());

    let (count, missing) = (stage.keep_previous, space.lacks_for_next()?);
    let limits = Limits { count, is_before_swap: true, spared: undoes.clone(), missing };
    let surplus = member.volume.surplus(Subfolder::Previous, &limits)?;
    warnings.extend(surplus.iter().filter_map(|kept| warnings::early_deletion(kept, count.is_some())));
    let deletes = Some(surplus.iter().map(Kept::folder_name).collect());

    let backup_identity = identity.as_ref().map(|identity| identity.certificate().fingerprint());
    let can_replicate = merging.can_replicate;
    let (previewed, credentials, merging) = (primary.watermark.clone(), Some(merging.credentials()), Some(merging));
    StagedRecord { format: Format, own, own_domain, backup: identity, undoes, previewed, merging, descent, deletes }
        .write(folder)?;
    Ok(Staged {
        primary,
        backup: info,
        domain_uuid,
        backup_identity,
        data_bytes: plain_bytes,
        admin_changed: preview.as_ref().is_none_or(|preview| preview.admin_changed),
        changes: preview.map(|preview| preview.changes),
        credentials,
        verified_by: Some(verified_by),
        diff,
        is_partial,
        can_replicate,
        deletes_previous: surplus.into_iter().filter(|it| it.bytes() > 0).map(|it| it.record.restore.name).collect(),
        warnings,
    })
}
