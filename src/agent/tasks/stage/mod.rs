//! Restoring, verifying and booting a backup beside the live database.

mod from_backup;
mod from_previous;
mod unverified;

use bytesize::MIB;
use jiff::Timestamp;
use tracing::{info, warn};

use self::unverified::Unverified;
use super::{staged_record::StagedRecord, survey};
use crate::{
    agent::{
        member::Member,
        volume::{Folder, Format, space::Space},
    },
    kanidm::{
        database::{DbFile, Live, watermark},
        host::{Result, files, shutdown},
        kanidmd::{HealthCheck, Kanidmd, Replication},
        preview::{self, Preview},
    },
    model::{Failure, Reason, text::size},
    protocol::{Identity, Report, Stage, Staged, Surveyed},
    storage::{CHOICE_FILE, Origin},
};

/// The most that Kanidm sends in one refresh.
const REFRESH_LIMIT: u64 = 256 * MIB;
const LARGE_REFRESH: u64 = REFRESH_LIMIT / 4;

pub fn run(member: &Member, stage: &Stage) -> Result<Report> {
    let volume = &member.volume;
    let space = Space::of(&member.config.db_path.with_file_name(""))?;
    if !stage.dry_run {
        files::or_warn(volume.remove_stale_staging());
    }
    let staged = volume.staging().and_then(|folder| {
        clean_up_on_stop(member, stage, &folder);
        let staged = build(member, stage, &folder, &space);
        if stage.dry_run || staged.is_err() {
            files::or_warn(volume.discard(folder));
        }
        staged
    });
    volume.remove_empty_folders();
    match staged {
        Ok(staged) => Ok(Report::Staged(Box::new(staged))),
        Err(failure) if failure.reason == Reason::InsufficientSpace => Ok(space.out_of_space()),
        Err(failure) => Err(failure),
    }
}

fn clean_up_on_stop(member: &Member, stage: &Stage, folder: &Folder) {
    let (volume, path, dry_run) = (member.volume.clone(), folder.path().to_owned(), stage.dry_run);
    shutdown::on_stop(move || {
        Folder::remove_all_in(&path, &[CHOICE_FILE])?;
        if dry_run {
            files::remove_tree(&path)?;
            volume.remove_empty_folders();
        }
        Ok(())
    });
}

fn build(member: &Member, stage: &Stage, folder: &Folder, space: &Space) -> Result<Staged> {
    folder.empty_except(&[CHOICE_FILE])?;
    space.recount()?;
    check_hard_links(folder)?;
    let kanidmd = member.kanidmd()?;
    kanidmd.check_config()?;
    let mut unverified = match &stage.origin {
        Origin::Previous(source) => from_previous::copy(member, source, folder, space)?,
        _ => from_backup::restore(member, stage, &kanidmd, folder, space)?,
    };
    let database = folder.database();
    let check = &|| space.check_reserve();
    unverified.warnings.extend(verify(&kanidmd, &database, stage, check)?);

    let read_at = Timestamp::now();
    let live = Live::read(&member.volume.live, &member.scratch)?;
    let mut primary = survey::describe(member, &live);
    let intact = live.connection().zip(live.domain_uuid());
    primary.watermark = intact.and_then(|(live, domain)| watermark::read(live, domain, read_at).ok());
    let preview = compare(&live, &database);
    let mut own = live.identity.clone();
    let own_domain = own.as_ref().and(live.domain_uuid());
    drop(live);
    primary.backups = survey::backups(member);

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
    files::remove(&database.path().with_extension("klock"))?;
    database.own_like(&member.volume.live)?;
    let more_warnings = warnings_about(&unverified, &primary);
    let Unverified { info, domain_uuid, identity, warnings, undoes, plain_bytes } = unverified;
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

/// The swap keeps the old database by a hard link. Find out now if the file system has none.
fn check_hard_links(folder: &Folder) -> Result<()> {
    let (file, link) = (folder.path().join("probe"), folder.path().join("probe-link"));
    files::create(&file)?;
    files::link(&file, &link).map_err(|failure| match failure.reason {
        Reason::InsufficientSpace => failure,
        reason => Failure::new(reason, format!("{failure} A restore needs a file system that has hard links.")),
    })?;
    files::remove(&link).and_then(|()| files::remove(&file))
}

/// Returns a warning, if the database fails and the restore allows that. An undo does: that database has served.
fn verify(kanidmd: &Kanidmd, database: &DbFile, stage: &Stage, check: HealthCheck) -> Result<Option<String>> {
    info!("verifying the restored database");
    let verify = kanidmd.offline(database, &["verify".as_ref()], check)?;
    if verify.succeeded() && verify.log().verified {
        return Ok(None);
    }
    let diagnosis = verify.diagnosis();
    if verify.was_killed() {
        return Err(Failure::new(Reason::RestoreFailed, format!("kanidmd could not finish verifying. {diagnosis}")));
    }
    let finding = format!("The restored database fails Kanidm's verification. {diagnosis}");
    if stage.allow_failed_verify {
        return Ok(Some(finding));
    }
    if matches!(stage.origin, Origin::Previous(_)) {
        return Ok(Some(format!("{finding} It was like that before it was replaced, so the undo goes on.")));
    }
    let advice =
        "Choose another backup. Such a database may still serve well: to use it, add FailedVerify to spec.allow.";
    Err(Failure::new(Reason::FailedVerify, format!("{finding} {advice}")))
}

fn compare(live: &Live, staged: &DbFile) -> Option<Preview> {
    let live = live.connection()?;
    let staged = staged.open_alone().map_err(|error| staged.failure("read", &error));
    staged.and_then(|staged| preview::compare(live, &staged)).inspect_err(|failure| warn!("no preview: {failure}")).ok()
}

fn warnings_about(unverified: &Unverified, primary: &Surveyed) -> Vec<String> {
    let other_install = primary.domain_uuid.filter(|live| *live != unverified.domain_uuid).map(|live| {
        format!(
            "The backup is from another installation of this domain: its domain UUID is {}, \
             and the live one is {live}.",
            unverified.domain_uuid
        )
    });
    let large = (unverified.plain_bytes > LARGE_REFRESH && !primary.peers.is_empty()).then(|| {
        format!(
            "The data is about {}. Kanidm sends it to each secondary in one piece, which must be under {} \
             and arrive within 5 s, so rebuilding them may fail.",
            size(unverified.plain_bytes),
            size(REFRESH_LIMIT)
        )
    });
    other_install.into_iter().chain(large).collect()
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;
    use crate::kanidm::{Certificate, Link, Peer};

    #[test]
    fn another_installation_and_a_refresh_near_its_limit_are_warned_of() {
        let unverified = |plain_bytes| Unverified {
            info: Default::default(),
            domain_uuid: Uuid::nil(),
            identity: None,
            plain_bytes,
            warnings: Vec::new(),
            undoes: None,
        };
        let pin = Certificate(String::new()).fingerprint();
        let peers = vec![Peer { url: "repl://idm-1".parse().unwrap(), pin, link: Link::MutualPull, certificate: None }];
        let alone = Surveyed { domain_uuid: Some(Uuid::nil()), ..Surveyed::default() };
        let replicated = Surveyed { peers, ..alone.clone() };
        let reinstalled = Surveyed { domain_uuid: Some(Uuid::max()), ..alone.clone() };

        assert_eq!(warnings_about(&unverified(200 * MIB), &alone), [""; 0]);
        assert_eq!(warnings_about(&unverified(36 * MIB), &replicated), [""; 0]);
        assert!(warnings_about(&unverified(200 * MIB), &replicated)[0].contains(&size(200 * MIB)));
        assert!(warnings_about(&unverified(MIB), &reinstalled)[0].contains("another installation"));
    }
}
