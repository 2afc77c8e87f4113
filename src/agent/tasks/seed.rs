//! Filling a stopped secondary from the primary, or clearing a leftover.

use api::protocol::{Report, Seed, SetAside};
use directory::Tables;
use jiff::Timestamp;
use kanidmd::{DialError, Result, consumer, files};
use model::{Failure, Reason, text::sentence};

use super::{refresh, supply};
use crate::agent::{
    Folder, Limits, Member, Space, Subfolder, space,
    volume::{Notes, Record},
};

pub fn run(member: &Member, seed: &Seed) -> Result<Report> {
    let volume = &member.volume;
    let folder = volume.staging()?;
    let filled = if is_seeded(member, &folder)? { Ok(Report::Seeded) } else { fill(member, seed, &folder) };
    let is_filled = filled == Ok(Report::Seeded);
    if !is_filled {
        files::remove(&volume.seed_record())?;
    }
    files::or_warn(volume.discard(folder));
    if is_filled {
        files::or_warn(prune(member, seed.set_aside));
    }
    filled
}

/// The domain's UUID cannot tell: a stale database has the same one.
fn is_seeded(member: &Member, folder: &Folder) -> Result<bool> {
    let record = files::read_json::<Record>(&member.volume.seed_record()).ok().flatten();
    let moved = !folder.database().exists()? && !member.volume.live.is_blank()?;
    Ok(moved && record.is_some_and(|record| record.restore == member.task.restore))
}

fn fill(member: &Member, seed: &Seed, folder: &Folder) -> Result<Report> {
    let (volume, name, database) = (&member.volume, &member.task.member, folder.database());
    let identity = refresh::saved_identity(member)?;
    let primary = member.config.peer_with(&seed.primary, Timestamp::now()).ok_or_else(|| {
        let message = format!(
            "No replication peer of {name} has the primary's certificate (fingerprint {}). Add the primary's \
             replication certificate to that member's configuration.",
            seed.primary
        );
        Failure::new(Reason::ReplicationFailed, message)
    })?;
    move_database_aside(member, seed.set_aside)?;
    folder.empty_except(&[])?;
    if let Some(address) = seed.supply {
        // A member that has the data and cannot replicate would fall behind unnoticed.
        consumer::dial(&primary.url, &primary.certificate, &identity).map_err(
            |(DialError::Unreachable(why) | DialError::Refused(why))| {
                refresh::cannot_pull(member, primary, &sentence(&why))
            },
        )?;
        if let Err(error) = supply::receive(member, address, &database)? {
            let message = format!("{name} got no copy from the supply Job at {address}: {error}.");
            return Ok(Report::Unreachable(Failure::new(Reason::ReplicationFailed, message)));
        }
        refresh::check_domain(database.open()?.domain_uuid().ok().flatten().unwrap_or_default(), seed.domain_uuid)?;
    } else {
        database.create(&identity, member.config.db_fs_type)?;
        refresh::run(member, Some(seed.domain_uuid), primary, &database)?;
    }
    database.set_identity(Some(&identity))?;
    database.own_like(&volume.live)?;
    // A server that got past the fence meanwhile has made an empty database.
    volume.set_aside(false)?;
    volume.write_record(&volume.seed_record(), Notes::default())?;
    files::rename(database.path(), volume.live.path())?;
    files::sync_parent(volume.live.path()).map(|()| Report::Seeded)
}

pub fn clear(member: &Member, aside: SetAside) -> Result<Report> {
    let volume = &member.volume;
    let folder = volume.staging()?;
    let cleared = move_database_aside(member, aside).and_then(|()| prune(member, aside));
    volume.discard(folder)?;
    cleared.map(|()| Report::Tidied)
}

fn move_database_aside(member: &Member, aside: SetAside) -> Result<()> {
    files::remove(&member.volume.seed_record())?;
    files::or_warn(member.volume.remove_stale_staging());
    member.volume.set_aside(aside.is_only_copy)
}

/// It leaves room for the next seed.
fn prune(member: &Member, aside: SetAside) -> Result<()> {
    let volume = &member.volume;
    let missing = Space::of(volume.live.path())?.lacks(space::to_copy(volume.live.size()?))?;
    volume.prune(Subfolder::Previous, &Limits { count: aside.keep_previous, missing, ..Limits::default() })
}
