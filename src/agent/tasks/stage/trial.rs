//! Tries the staged database against the live primary: in Staging, and again in a review.

use api::protocol::{Identity, Review, Surveyed};
use directory::watermark;
use jiff::Timestamp;
use kanidmd::{DbFile, Kanidmd, Replication, Result, files, status};
use tracing::info;

use crate::agent::{Member, StagedRecord, tasks::survey};

/// Surveys the live primary, and boots the staged database as that would. `record` gets the identity that it is given.
pub(super) fn run(
    member: &Member,
    kanidmd: &Kanidmd,
    database: &DbFile,
    asked: Review,
    record: &mut StagedRecord,
) -> Result<Surveyed> {
    let (read_at, live) = (Timestamp::now(), member.live()?);
    let mut primary = survey::describe(member, &live);
    primary.watermark = live.intact.as_ref().and_then(|(live, domain)| watermark::read(live, *domain, read_at).ok());
    (record.own, record.own_domain) = (live.identity.clone(), live.identity.as_ref().and(live.domain_uuid()));
    drop(live);
    primary.backups = survey::backups(member);
    primary.answered = asked.ask.zip(primary.https_port).is_some_and(|server| status::ask(server.into()).is_ok());

    info!("booting the restored database");
    match &record.own {
        None if primary.origin.is_some() => {
            database.set_identity(None)?;
            let made = record.own.insert(kanidmd.boot_for_identity(database)?);
            primary.identity = Identity::Made(made.certificate().clone());
        }
        Some(own) if asked.try_refresh && primary.origin.is_some() => {
            database.set_identity(Some(own))?;
            kanidmd.boot_and_supply(database, own)?;
        }
        _ => drop(kanidmd.boot(database, Replication::Off)?),
    }
    database.set_identity(record.own.as_ref())?;
    files::remove(&database.path().with_extension("klock"))?;
    database.own_like(&member.volume.live)?;
    Ok(primary)
}
