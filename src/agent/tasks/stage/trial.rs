//! Surveys the live primary, and boots the staged database as that would.

use api::protocol::{Identity, Review, Surveyed};
use directory::{KeyHandle, watermark};
use jiff::Timestamp;
use kanidmd::{
    command::{HealthCheck, Kanidmd, Replication},
    database::{DbFile, Live},
    host::{Result, files},
    status,
};
use tracing::info;
use uuid::Uuid;

use crate::agent::{member::Member, tasks::survey};

pub struct Tried {
    pub primary: Surveyed,
    /// The identity that the staged database has been given.
    pub own: Option<KeyHandle>,
    /// The domain of the database that it was read from.
    pub own_domain: Option<Uuid>,
}

pub fn run(member: &Member, kanidmd: &Kanidmd, database: &DbFile, asked: Review, check: HealthCheck) -> Result<Tried> {
    let read_at = Timestamp::now();
    let live = Live::read(&member.volume.live, &member.scratch)?;
    let mut primary = survey::describe(member, &live);
    let intact = live.connection().zip(live.domain_uuid());
    primary.watermark = intact.and_then(|(live, domain)| watermark::read(live, domain, read_at).ok());
    let mut own = live.identity.clone();
    let own_domain = own.as_ref().and(live.domain_uuid());
    drop(live);
    primary.backups = survey::backups(member);
    primary.answered = asked.ask.zip(primary.https_port).is_some_and(|server| status::ask(server.into()).is_ok());

    info!("booting the restored database");
    if own.is_none() && primary.origin.is_some() {
        database.set_identity(None)?;
        let made = kanidmd.boot_for_identity(database, check)?;
        primary.identity = Identity::Made(made.certificate().clone());
        own = Some(made);
    } else if let Some(own) = own.as_ref().filter(|_| asked.try_refresh && primary.origin.is_some()) {
        database.set_identity(Some(own))?;
        kanidmd.boot_and_supply(database, own, check)?;
    } else {
        kanidmd.boot(database, Replication::Off, check)?;
    }
    database.set_identity(own.as_ref())?;
    files::remove(&database.path().with_extension("klock"))?;
    database.own_like(&member.volume.live)?;
    Ok(Tried { primary, own, own_domain })
}
