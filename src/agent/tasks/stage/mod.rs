//! Restoring, verifying and booting a backup beside the live database.

mod backup_image;
mod from_backup;
mod from_previous;
mod suitability;
mod unverified;
mod verification;
mod warnings;
mod workplace;

use jiff::Timestamp;
use tracing::{info, warn};

use self::{
    backup_image::Handover,
    unverified::Unverified,
    workplace::{in_folder, start_afresh},
};
use super::{staged_record::StagedRecord, survey};
use crate::{
    agent::{
        member::Member,
        pod::Pod,
        volume::{Folder, space::Space},
    },
    kanidm::{
        database::{DbFile, Live, watermark},
        host::{Result, files},
        kanidmd::{Kanidmd, Replication},
        preview::{self, Preview},
        status,
    },
    model::Format,
    protocol::{Identity, Report, Stage, Staged, Task},
    storage::Origin,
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
) -> Result<(Unverified, Kanidmd<'a>)> {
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
    let unverified = match (restored, &stage.origin) {
        (Some(restored), _) => {
            let check = |series| suitability::check_database_series(&restored.info.name, series, kanidmd.series);
            restored.series().map_or(Ok(()), check)?;
            restored
        }
        (None, Origin::Previous(source)) => from_previous::copy(member, source, kanidmd.series, folder, space)?,
        (None, _) => {
            from_backup::place(from_backup::fetch(member, stage, folder, space)?, &kanidmd, reader, folder, space)?
        }
    };
    Ok((unverified, kanidmd))
}

fn build(member: &Member, stage: &Stage, handover: Option<Handover>, folder: &Folder, space: &Space) -> Result<Staged> {
    let (mut unverified, kanidmd) = obtain(member, stage, handover, folder, space)?;
    let (database, server) = (folder.database(), kanidmd.series);
    let check = &|| space.check_reserve();
    unverified.warnings.extend(warnings::entry_migrations(member, server, &database)?);
    if let Some(earlier) = unverified.series().filter(|series| *series < server) {
        info!(%earlier, "migrating the restored database");
        kanidmd.boot(&database, Replication::Off, check)?;
        unverified.warnings.push(format!("The data is of Kanidm {earlier}, and has been migrated to {server}."));
    }
    // An undo's indexes have served, and a restore has just made them.
    let sound_indexes = !unverified.is_copy || unverified.undoes.is_some();
    unverified.warnings.extend(verification::verify(&kanidmd, &database, stage, sound_indexes, check)?);
    unverified.warnings.extend(warnings::untested_series(server));

    let read_at = Timestamp::now();
    let live = Live::read(&member.volume.live, &member.scratch)?;
    let mut primary = survey::describe(member, &live);
    let intact = live.connection().zip(live.domain_uuid());
    primary.watermark = intact.and_then(|(live, domain)| watermark::read(live, domain, read_at).ok());
    let mut own = live.identity.clone();
    let own_domain = own.as_ref().and(live.domain_uuid());
    drop(live);
    primary.backups = survey::backups(member);
    primary.answered = stage.ask.zip(primary.https_port).is_some_and(|server| status::ask(server.into()).is_ok());

    info!("booting the restored database");
    if own.is_none() && primary.origin.is_some() {
        database.set_identity(None)?;
        let made = kanidmd.boot_for_identity(&database, check)?;
        primary.identity = Identity::Made(made.certificate().clone());
        own = Some(made);
    } else if let Some(own) = own.as_ref().filter(|_| stage.try_refresh && primary.origin.is_some()) {
        database.set_identity(Some(own))?;
        kanidmd.boot_and_supply(&database, own, check)?;
    } else {
        kanidmd.boot(&database, Replication::Off, check)?;
    }
    database.set_identity(own.as_ref())?;
    // After the boot, whose migrations can change entries.
    let preview = compare(&Live::read(&member.volume.live, &member.scratch)?, &database);
    database.remove_side_files()?;
    files::remove(&database.path().with_extension("klock"))?;
    database.own_like(&member.volume.live)?;
    let more_warnings = warnings::about_the_data(&unverified, &primary);
    let Unverified { info, domain_uuid, identity, warnings, undoes, plain_bytes, .. } = unverified;
    let backup_identity = identity.as_ref().map(|identity| identity.certificate().fingerprint());
    StagedRecord { format: Format, own, own_domain, backup: identity, undoes }.write(folder)?;
    Ok(Staged {
        primary,
        backup: info,
        domain_uuid,
        backup_identity,
        data_bytes: plain_bytes,
        admin_changed: preview.as_ref().is_none_or(|preview| preview.admin_changed),
        changes: preview.map(|preview| preview.changes),
        warnings: [warnings, more_warnings].concat(),
    })
}

fn compare(live: &Live, staged: &DbFile) -> Option<Preview> {
    let live = live.connection()?;
    let staged = staged.open_alone().map_err(|error| staged.failure("read", &error));
    staged.and_then(|staged| preview::compare(live, &staged)).inspect_err(|failure| warn!("no preview: {failure}")).ok()
}
