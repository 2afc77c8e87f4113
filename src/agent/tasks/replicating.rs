//! A change that the secondaries pull: seeing it arrive, making it again, and taking it back.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use api::protocol::{Attributes, Author, Locking, Replay, Report};
use directory::{
    Cid, Snapshot,
    log::Event,
    policy::{Notes, Revert},
    replication::{Follower, newest_of},
};
use jiff::Timestamp;
use kanidmd::{Live, Result, Role, ServerLock};
use model::{
    Failure, Reason,
    text::{private, some_of},
};
use rusqlite::Connection;
use tracing::info;
use uuid::Uuid;

use super::swap;
use crate::agent::{Member, Subfolder, merging::no_live_data, records};

const PAUSE: Duration = Duration::from_millis(50);

pub fn follow(member: &Member, author: Author) -> Result<Report> {
    let mut follower = Follower::new(author);
    let mut followed = watch(member, |database| follower.look(database).ok()?);
    // Nobody pulls its writes, so they overtake nothing.
    if member.config.role == Role::ReadOnlyReplica {
        (followed.raced, followed.last_write) = (Attributes::NONE, None);
    }
    Ok(Report::Followed(followed))
}

/// Looks at the running server's database until `look` has an answer, and leaves the server most of the time.
fn watch<T>(member: &Member, mut look: impl FnMut(&Connection) -> Option<T>) -> T {
    loop {
        let began = Instant::now();
        if let Some(found) = Live::glance(&member.volume.live).and_then(|database| look(&database)) {
            return found;
        }
        sleep(PAUSE.max(began.elapsed() * 2));
    }
}

pub fn replay(member: &Member, Replay { author, raced, awaited, quiet_seconds }: &Replay) -> Result<Report> {
    let revert = Revert::redoing(events(member)?, raced);
    let has = |database: &_, it: &Cid| newest_of(it.server, it.at.0, database).is_ok_and(|at| at >= Some(it.at.0));
    watch(member, |database| awaited.iter().all(|write| has(database, write)).then_some(()));
    let mut notes = Notes::default();
    loop {
        let live = Snapshot::read(member.live()?.into_connection().ok_or_else(no_live_data)?)?;
        if let Some(at) = author.arrival(&live.database)? {
            return Ok(Report::Replayed { at: Some(at), changed: raced.clone(), warnings: Vec::new() });
        }
        if revert.changes(&live, &mut notes)?.changes.changes.is_empty() {
            return Ok(replayed(None, raced, &notes));
        }
        let quiet = Duration::from_secs((*quiet_seconds).into());
        let due = revert.last_write(&live)?.filter(|_| !quiet.is_zero()).and_then(|at| at.checked_add(quiet).ok());
        drop(live);
        let Some(Ok(left)) = due.map(|due| due.duration_since(Timestamp::now()).try_into()) else { break };
        sleep(left);
    }
    let lock = swap::lock_out_server(member, Locking::Online)?;
    let written = write(member, &revert, *author, &mut notes, &lock)?;
    Ok(replayed(written.then(Timestamp::now), raced, &notes))
}

fn replayed(at: Option<Timestamp>, raced: &Attributes, notes: &Notes) -> Report {
    let stays = some_of(notes.conflicts.iter().map(|it| private(it)), 5);
    let warning = format!("These were written during the restore, and stay as they were written: {stays}.");
    Report::Replayed { at, changed: raced.clone(), warnings: Vec::from_iter((!stays.is_empty()).then_some(warning)) }
}

/// The rollback of a change that a secondary may have pulled.
pub fn take_back(member: &Member, author: Author, lock: &ServerLock) -> Result<()> {
    // A member that has the change asks for no earlier one of the same author's.
    let server = Uuid::from_u128(author.server.as_u128() ^ Timestamp::now().as_nanosecond().unsigned_abs());
    let author = Author { server, ..author };
    write(member, &Revert::taking_back(events(member)?), author, &mut Notes::default(), lock).map(drop)
}

fn events(member: &Member) -> Result<Vec<Event>> {
    records::changes(&member.volume.own(Subfolder::Previous))?.ok_or_else(|| {
        let message = "The record of what this restore changed has gone from the primary's volume. Restore again.";
        Failure::new(Reason::SwapFailed, message)
    })
}

/// In place, in one transaction. Returns whether anything has changed.
fn write(member: &Member, revert: &Revert, author: Author, notes: &mut Notes, _: &ServerLock) -> Result<bool> {
    let file = &member.volume.live;
    let mut live = file.snapshot()?;
    live.author = Some(author);
    let written = directory::apply(&live, &revert.changes(&live, notes)?.changes, &live.database)?;
    info!(written, "changed the live database");
    drop(live);
    file.consolidate().map(|()| written > 0)
}
