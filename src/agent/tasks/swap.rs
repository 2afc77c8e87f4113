//! Putting the staged database in place, and taking that back.
//!
//! Neither holds its folder while it waits for the server, so that a revert can disarm a waiting swap.
//! Each therefore reads the disk again once it has the server's lock.

use std::{fs, thread::sleep, time::Duration};

use api::protocol::{Attributes, IdentityChoice, Locking, Report, Swap, SwapOutcome, paths};
use directory::{KeyHandle, Tables, Time};
use jiff::Timestamp;
use kanidmd::{DbFile, Result, ServerLock, files};
use model::{Changes, Failure, Format, Reason};
use serde::{Deserialize, Serialize};
use tracing::info;

use super::replicating;
use crate::agent::{
    Folder, Limits, Member, StagedRecord, Subfolder, Volume, last_writes, merging, records,
    volume::{Notes, Offered},
};

const OUTCOME: &str = "outcome.json";

/// It lies beside the replaced database, so that a swap which is run again can still say what went in.
#[derive(Serialize, Deserialize)]
struct Noted {
    format: Format,
    #[serde(flatten)]
    outcome: SwapOutcome,
}

pub fn swap(member: &Member, swap: &Swap) -> Result<Report> {
    let swap = &if swap.stands_by { await_task(member)? } else { swap.clone() };
    let at = swap_once(member, swap).map_err(as_swap_failure)?;
    info!(%at, "the restored database is in place");
    let volume = &member.volume;
    files::or_warn(volume.remember_outcome(true));
    files::or_warn(prune(volume, swap));
    let noted = files::read_json(&volume.own(Subfolder::Previous).join(OUTCOME)).ok().flatten();
    let undoable = volume.undoable().unwrap_or_default();
    Ok(Report::Swapped { at, outcome: noted.map(|Noted { outcome, .. }| SwapOutcome { undoable, ..outcome }.into()) })
}

fn await_task(member: &Member) -> Result<Swap> {
    loop {
        let task = fs::read(member.pod.path(paths::RELEASED)).unwrap_or_default();
        if !task.is_empty() {
            let unreadable = |error| format!("The swap Job cannot read the task in its pod's annotation: {error}.");
            return serde_json::from_slice(&task).map_err(|error| Failure::new(Reason::SwapFailed, unreadable(error)));
        }
        sleep(Duration::from_millis(10));
    }
}

fn prune(volume: &Volume, swap: &Swap) -> Result<()> {
    let Notes { undoes, deletes, .. } = volume.own_record(Subfolder::Previous)?.map(|it| it.notes).unwrap_or_default();
    let missing = if deletes.is_some() { u64::MAX } else { 0 };
    let limits = Limits { count: swap.keep_previous, is_before_swap: false, spared: undoes, missing };
    let mut surplus = volume.surplus(Subfolder::Previous, &limits)?;
    surplus.retain(|kept| deletes.as_ref().is_none_or(|announced| announced.contains(&kept.folder_name())));
    surplus.iter().try_for_each(|kept| volume.remove(Subfolder::Previous, kept))
}

fn swap_once(member: &Member, swap: &Swap) -> Result<Timestamp> {
    let volume = &member.volume;
    let mut held = None;
    loop {
        let folder = volume.open(Subfolder::Staging)?;
        if let Some(at) = swapped_at(volume)? {
            if let Some(leftover) = folder {
                volume.discard(leftover)?;
            }
            volume.remove_empty_folders();
            return Ok(at);
        }
        let record = StagedRecord::read(folder.as_ref())?;
        let rolled_back = volume.own_record(Subfolder::Rejected)?;
        let (Some(folder), Some(mut record), None) = (folder, record, rolled_back) else {
            let message = "This restore has no staged database on the primary's volume: it was rolled back, or the \
                           volume was replaced. The live database is untouched. Make a new KanidmRestore.";
            return Err(Failure::new(Reason::SwapFailed, message));
        };
        let staged = folder.database();
        let (merging, last_writes) = (record.merging.take(), last_writes::open(member, &swap.last_writes)?);
        let identity = chosen_identity(&record, swap.identity)?;
        let Some(lock) = still_guarding(held.take(), volume)? else {
            volume.remember_swap(&swap.fingerprint, &record.descent)?;
            merging.iter().try_for_each(|merging| merging.prepare(member, &folder))?;
            staged.set_identity(identity)?;
            staged.own_like(&volume.live)?;
            drop(folder);
            held = Some(lock_out_server(member, swap.locking)?);
            continue;
        };
        volume.ready_for_exchange(&folder, &lock)?;
        let renewed = current_identity(&volume.live, &record);
        let renewed = renewed.filter(|current| swap.identity == IdentityChoice::Own && Some(current) != identity);
        let is_rewritten = merging.is_some() || renewed.is_some();
        let outgoing = folder.outgoing();
        files::create_folder(&outgoing)?;
        last_writes::keep(&last_writes, &outgoing)?;
        let mut redundant = false;
        if let Some(mut merging) = merging {
            merging.author = swap.author;
            let merging::Outcome { preview, warnings, done } = merging.finish(member, &last_writes, &folder)?;
            let changed = swap.author.and(done.as_deref()).map(Attributes::of).unwrap_or_default();
            done.map_or(Ok(()), |events| records::keep_changes(events, &outgoing))?;
            let (changes, credentials) = (preview.map(|it| it.changes), merging.credentials());
            redundant = changes.as_ref().is_some_and(Changes::loses_nothing);
            let outcome = SwapOutcome { changes, credentials, undoable: Vec::new(), changed, warnings };
            files::write_json(&outgoing.join(OUTCOME), &Noted { format: Format, outcome })?;
        }
        if is_rewritten {
            staged.set_identity(renewed.as_ref().or(identity))?;
            staged.own_like(&volume.live)?;
        }
        let offered = swap.author.map(|author| Offered { author, last_write: last_write(&staged) });
        staged.remove_side_files()?;
        let notes = Notes { undoes: record.undoes, redundant, deletes: record.deletes, offered };
        return volume.exchange(folder, Subfolder::Staging, lock, notes);
    }
}

pub fn revert(member: &Member, locking: Locking) -> Result<Report> {
    let at = revert_once(member, locking).map_err(as_swap_failure)?;
    if at.is_some() {
        files::or_warn(member.volume.remember_outcome(false));
        files::or_warn(member.volume.prune(Subfolder::Rejected, &Limits::default()));
    }
    member.volume.remove_empty_folders();
    Ok(Report::Reverted { at })
}

fn revert_once(member: &Member, locking: Locking) -> Result<Option<Timestamp>> {
    let volume = &member.volume;
    if let Some(unused) = volume.open(Subfolder::Staging)? {
        volume.discard(unused)?;
    }
    let mut held = None;
    loop {
        let folder = volume.open(Subfolder::Previous)?;
        let folder = match (folder, swapped_at(volume)?) {
            (Some(folder), Some(_)) => folder,
            (leftover, _) => {
                let reverted = volume.own_record(Subfolder::Rejected)?.map(|record| record.at);
                reverted.and(leftover).map_or(Ok(()), Folder::remove)?;
                return Ok(reverted);
            }
        };
        if let [own, later, ..] = volume.kept(Subfolder::Previous)?.as_slice()
            && later.order > own.order
        {
            let message = format!(
                "The restore {} has replaced the primary's database since, so this one cannot be rolled back. \
                 To return to earlier data, use source.previous with restoreName.",
                later.record.restore.name
            );
            return Err(Failure::new(Reason::SwapFailed, message));
        }
        let Some(lock) = still_guarding(held.take(), volume)? else {
            drop(folder);
            held = Some(lock_out_server(member, locking)?);
            continue;
        };
        volume.ready_for_exchange(&folder, &lock)?;
        let offered = volume.own_record(Subfolder::Previous)?.and_then(|record| record.notes.offered);
        let has_started =
            |offered: &Offered| last_write(&volume.live).is_some_and(|now| Some(now) != offered.last_write);
        if let Some(Offered { author, .. }) = offered.filter(has_started) {
            replicating::take_back(member, author, &lock)?;
            return volume.reject(folder).map(Some);
        }
        return volume.exchange(folder, Subfolder::Previous, lock, Notes::default()).map(Some);
    }
}

/// When this restore's swap took place, if it did and still stands.
fn swapped_at(volume: &Volume) -> Result<Option<Timestamp>> {
    let stands = DbFile::in_folder(&volume.own(Subfolder::Previous)).exists()?;
    Ok(volume.own_record(Subfolder::Previous)?.filter(|_| stands).map(|record| record.at))
}

fn last_write(database: &DbFile) -> Option<Time> {
    database.open_if_filled().ok()??.only_row("db_op_ts").ok()?
}

pub fn lock_out_server(member: &Member, locking: Locking) -> Result<ServerLock> {
    if locking == Locking::Stopped {
        return ServerLock::of_stopped(&member.volume.live);
    }
    let armed = member.pod.path(paths::ARMED);
    info!("waiting for the server to let go of its database");
    let lock = ServerLock::wait(&member.volume.live, || files::create(&armed).map(drop));
    files::remove(&armed).and(lock)
}

fn still_guarding(lock: Option<ServerLock>, volume: &Volume) -> Result<Option<ServerLock>> {
    let Some(lock) = lock else { return Ok(None) };
    Ok(lock.guards(&volume.live)?.then_some(lock))
}

fn chosen_identity(record: &StagedRecord, choice: IdentityChoice) -> Result<Option<&KeyHandle>> {
    match (choice, &record.backup) {
        (IdentityChoice::Own, _) => Ok(record.own.as_ref()),
        (IdentityChoice::Backup, Some(identity)) => Ok(Some(identity)),
        (IdentityChoice::Backup, None) => {
            let message = "The backup carries no replication identity to give the primary. Make a new KanidmRestore.";
            Err(Failure::new(Reason::LostIdentity, message))
        }
    }
}

/// The identity that the primary had as it stopped, if it still had the database that was surveyed.
fn current_identity(live: &DbFile, record: &StagedRecord) -> Option<KeyHandle> {
    let (surveyed, connection) = (record.own_domain?, live.open_if_filled().ok()??);
    connection.identity().ok()?.filter(|_| connection.domain_uuid() == Ok(Some(surveyed)))
}

fn as_swap_failure(failure: Failure) -> Failure {
    match failure.reason {
        Reason::LostIdentity | Reason::MergeConflict | Reason::FailedVerify | Reason::UnreplicatedWrites => failure,
        Reason::ComparisonFailed | Reason::PreviewOutdated => failure,
        _ => Failure::new(Reason::SwapFailed, failure.message),
    }
}
