//! Surveying a primary whose volume no Job can mount, from a copy of its data that replication supplies.

use api::protocol::{BackupsOnVolume, Identity, Pull, Report, Surveyed};
use directory::{Tables, watermark};
use jiff::Timestamp;
use kanidmd::{database::DbFile, host::Result};
use model::{Failure, Reason};

use super::refresh::{self, saved_identity};
use crate::agent::member::Member;

pub fn run(member: &Member, Pull { primary }: &Pull) -> Result<Report> {
    let peer = member.config.peer_named(primary.as_str()).ok_or_else(|| {
        let message = format!(
            "No replication peer of {} has an address that starts with {primary}. To stop the primary and read its volume instead, restore with spec.allow: [LostIdentity].",
            member.task.member
        );
        Failure::new(Reason::LostIdentity, message)
    })?;
    let (copy, read_at) = (DbFile::new(member.scratch.join("pulled.db")), Timestamp::now());
    copy.create(&saved_identity(member)?, member.config.db_fs_type)?;
    refresh::run(member, None, peer, &copy)?;
    let read = || -> Result<_, directory::Error> {
        let database = copy.open_alone()?;
        let domain_uuid = database.domain_uuid()?;
        Ok(Surveyed {
            origin: Some(peer.url.clone()),
            identity: Identity::Found(peer.certificate.clone()),
            domain_uuid,
            watermark: domain_uuid.map(|domain| watermark::read(&database, domain, read_at)).transpose()?,
            data_bytes: Some(database.data_bytes()?),
            backups: BackupsOnVolume { unreadable: true, ..BackupsOnVolume::default() },
            ..Surveyed::default()
        })
    };
    let surveyed = read().map_err(|error| copy.failure("read", error))?;
    Ok(Report::Surveyed { member: Box::new(surveyed), sealed: None })
}
