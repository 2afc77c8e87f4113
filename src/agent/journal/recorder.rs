//! One look at the live database: what differs from the shadow becomes a segment.

use std::sync::{Arc, Mutex};

use bytesize::MIB;
use directory::{
    Entry,
    journal::{Difference, Moment, Patch},
};
use jiff::{SignedDuration, Timestamp};
use kanidmd::{DbFile, Result};
use model::{Failure, Format, Reason};
use rusqlite::Connection;
use storage::journal::{Beginning, Body, Header, Owner, Position};
use tracing::info;
use twox_hash::XxHash3_64;

use super::{
    health::Monitor,
    locked, position, queue,
    shadow::{self, Head, Row},
    state, unwritable,
};
use crate::agent::volume::space::Space;

/// Longer than any pause that it makes of its own accord.
const GAP: SignedDuration = SignedDuration::from_secs(5);
/// What it leaves free beyond the server's own reserve. It writes less than this between two checks.
const MARGIN: u64 = 8 * MIB;
const CHECK_EVERY_BYTES: usize = 1 << 20;

pub struct Recorder {
    pub live: DbFile,
    pub state: Arc<Mutex<Connection>>,
    pub monitor: Arc<Monitor>,
    pub head: Option<Head>,
    /// When its last look ended.
    looked_at: Timestamp,
    /// Each row's ID and checksum at that look, in order. Logins have moved these on, and not the shadow.
    checksums: Vec<(i64, i64)>,
}

enum Scan {
    Done(Box<Found>),
    /// Patches cannot lead from the shadow to this.
    Begins(Beginning),
}

struct Found {
    body: Body,
    checksums: Vec<(i64, i64)>,
    newest: Option<Timestamp>,
    /// The numbers of live entries may have changed.
    needs_count: bool,
}

impl Recorder {
    pub fn open(live: DbFile, monitor: Arc<Monitor>) -> Result<Self> {
        let folder = position::folder(&live);
        // A queue that is there can still be stored.
        if !folder.exists() {
            check_room(&Space::of(&folder)?, 0)?;
        }
        let state = state::open(&folder)?;
        let (mut head, checksums) = (shadow::head(&state)?, shadow::checksums(&state)?);
        monitor.facts().backlog = queue::backlog(&state)?;
        if let Some(Head { position, .. }) = &mut head {
            if let Some(noted) = position::read(&live).filter(|noted| noted.digest == position.digest) {
                *position = noted;
            }
            monitor.facts().live = Some(shadow::counts(&state)?);
            monitor.set_position(position);
        }
        let looked_at = head.as_ref().map(|head| head.position.checked_at).unwrap_or_default();
        Ok(Self { live, state: Arc::new(state.into()), monitor, head, looked_at, checksums })
    }

    /// Whether the next look can build on the last.
    pub fn is_fresh(&self, now: Timestamp) -> bool {
        now.duration_since(self.looked_at) < position::LONGEST_PAUSE
    }

    /// Nothing has changed by `now`.
    pub fn confirm(&mut self, now: Timestamp) {
        if let Some(Head { position, .. }) = &mut self.head {
            position.checked_at = now.max(position.checked_at);
            self.monitor.set_position(position);
        }
        self.looked_at = Timestamp::now();
    }

    /// `live` is in a transaction that began after `now`. Returns whether it has queued a segment.
    pub fn look(&mut self, live: &Connection, moment: Moment, inode: u64, now: Timestamp) -> Result<bool> {
        let Monitor { namespace, target, .. } = &*self.monitor;
        let owner = Owner { namespace: namespace.clone(), target: target.clone(), domain_uuid: moment.domain_uuid };
        let mut beginning = match &self.head {
            Some(head) if head.position.owner.domain_uuid != owner.domain_uuid => Some(Beginning::Restored),
            Some(head) if head.position.owner != owner => Some(Beginning::Started),
            Some(head) if head.inode != inode || moment.last_write < head.moment.last_write => {
                Some(Beginning::Restored)
            }
            Some(_) => (!self.is_fresh(now)).then_some(Beginning::Resumed),
            None => Some(Beginning::Started),
        };
        let state = self.state.clone();
        let state = locked(&state);
        let (transaction, found) = loop {
            let transaction = state.unchecked_transaction().map_err(unwritable)?;
            match self.scan(live, &state, &moment, beginning.is_some()) {
                Ok(Scan::Done(found)) => break (transaction, *found),
                Ok(Scan::Begins(why)) => beginning = Some(why),
                Err(failure) => {
                    drop(transaction);
                    // What it had written would stay in the WAL, and take the server's room.
                    state.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").map_err(unwritable)?;
                    return Err(failure);
                }
            }
        };
        let is_news = !found.body.is_empty;
        if is_news {
            let moment = beginning.and_then(|_| Moment::read(live, None)).unwrap_or(moment);
            let is_upgraded = self.head.as_ref().is_some_and(|head| head.moment.series < moment.series);
            let beginning =
                beginning.map(|why| if why == Beginning::Resumed && is_upgraded { Beginning::Upgraded } else { why });
            let header = self.header(moment, beginning, &found, now);
            let Header { chain, number, at, .. } = header;
            let (segment, digest) = found.body.seal(header).map_err(unwritable)?;
            let position = Position { format: Format, owner, chain, number, digest, at, checked_at: now.max(at) };
            let head = Head { position, moment, inode };
            check_room(&Space::of(&position::folder(&self.live))?, segment.len() as u64)?;
            queue::add(&state, &head.position, &segment)?;
            shadow::set_head(&state, &head)?;
            let (backlog, counts) =
                (queue::backlog(&state)?, found.needs_count.then(|| shadow::counts(&state)).transpose()?);
            transaction.commit().map_err(unwritable)?;
            beginning.inspect(|why| info!(entries = found.checksums.len(), "{why}, so every entry is stored"));
            let mut facts = self.monitor.facts();
            (facts.backlog, facts.live) = (backlog, counts.or(facts.live.take()));
            self.head = Some(head);
        }
        self.checksums = found.checksums;
        self.confirm(now);
        Ok(is_news)
    }

    fn header(&self, moment: Moment, beginning: Option<Beginning>, found: &Found, now: Timestamp) -> Header {
        let last = self.head.as_ref().map(|head| &head.position);
        let gap_since =
            last.map(|it| it.checked_at).filter(|since| now.duration_since(*since) > GAP || beginning.is_some());
        // The time of the write itself, unless that was made elsewhere or by a wrong clock.
        let earliest = last.and_then(|it| it.checked_at.checked_add(SignedDuration::from_nanos(1)).ok());
        let at = found.newest.map_or(now, |written| written.min(Timestamp::now()));
        let at = earliest.map_or(at, |earliest| at.max(earliest));
        let (chain, number) = last.filter(|_| beginning.is_none()).map_or((at, 0), |it| (it.chain, it.number + 1));
        let previous = last.map(|it| it.digest.clone());
        Header { format: Format, chain, number, previous, at, gap_since, beginning, moment, bytes: 0 }
    }

    /// Kanidm keeps no list of what has changed, so every row is hashed. Only those that differ are parsed.
    fn scan(&self, live: &Connection, state: &Connection, moment: &Moment, is_whole: bool) -> Result<Scan> {
        let (space, mut unchecked) = (Space::of(&position::folder(&self.live))?, CHECK_EVERY_BYTES);
        let known =
            if is_whole { shadow::remove(state, i64::MIN..=i64::MAX).map(|()| &[][..])? } else { &self.checksums };
        let mut known = known.iter().peekable();
        let (body, checksums) = (Body::new().map_err(unwritable)?, Vec::with_capacity(known.len() + 16));
        let mut found = Found { body, checksums, newest: None, needs_count: is_whole };
        let mut statement = live.prepare("SELECT id, data FROM id2entry ORDER BY id").map_err(unreadable)?;
        let mut rows = statement.query([]).map_err(unreadable)?;
        while let Some(row) = rows.next().map_err(unreadable)? {
            let (id, json) = columns(row).map_err(unreadable)?;
            let checksum = XxHash3_64::oneshot(json).cast_signed();
            found.checksums.push((id, checksum));
            while let Some((gone, _)) = known.next_if(|(known, _)| *known < id) {
                found.forget(state, *gone)?;
            }
            let before = known.next_if(|(known, _)| *known == id);
            if before == Some(&(id, checksum)) {
                continue;
            }
            let entry = Entry::parse_only(json, &["class"]).map_err(unreadable)?;
            if !is_whole
                && entry.has_class("domain_info")
                && Moment::read(live, None).is_some_and(|it| it.series != moment.series)
            {
                return Ok(Scan::Begins(Beginning::Upgraded));
            }
            let (old, kind) = (before.map(|_| shadow::get(state, id)).transpose()?, entry.counted_kind());
            found.needs_count |= old.as_ref().and_then(|old| old.kind) != kind;
            let difference = match old {
                Some(old) if old.uuid != entry.uuid => Ok(Difference::Rewound),
                Some(old) => Patch::between(old.uuid, &old.json, json),
                None => Patch::whole(entry.uuid, Some(json)).map(Difference::Patch),
            };
            let patch = match difference.map_err(unreadable)? {
                Difference::Nothing => continue,
                Difference::Rewound => return Ok(Scan::Begins(Beginning::Restored)),
                Difference::Patch(patch) => patch,
            };
            found.newest = found.newest.max((!is_whole).then(|| patch.newest_change()).flatten().map(|it| it.at.0));
            found.body.add(&patch).map_err(unwritable)?;
            if unchecked >= CHECK_EVERY_BYTES {
                check_room(&space, 0)?;
                unchecked = 0;
            }
            unchecked += json.len();
            shadow::put(state, id, checksum, Row { uuid: entry.uuid, kind, json })?;
        }
        known.try_for_each(|(gone, _)| found.forget(state, *gone))?;
        Ok(Scan::Done(found.into()))
    }
}

impl Found {
    /// Kanidm has reaped a tombstone.
    fn forget(&mut self, state: &Connection, id: i64) -> Result<()> {
        let Row { uuid, kind, .. } = shadow::get(state, id)?;
        self.needs_count |= kind.is_some();
        self.body.add(&Patch::whole(uuid, None).map_err(unwritable)?).map_err(unwritable)?;
        shadow::remove(state, id..=id)
    }
}

fn columns<'a>(row: &'a rusqlite::Row) -> rusqlite::Result<(i64, &'a [u8])> {
    Ok((row.get(0)?, row.get_ref(1)?.as_bytes()?))
}

/// What is in the WAL is written once more.
fn check_room(space: &Space, bytes: u64) -> Result<()> {
    if space.lacks(MARGIN + 2 * bytes)? == 0 {
        return Ok(());
    }
    let message = "Kanidm's volume is nearly full, so the journal records nothing. Free some space there, or grow it.";
    Err(Failure::new(Reason::InsufficientSpace, message))
}

fn unreadable(error: impl Into<directory::Error>) -> Failure {
    let message =
        format!("Cannot read Kanidm's database: {}. If Kanidm has been upgraded, upgrade the sidecar.", error.into());
    Failure::new(Reason::PrimaryUnusable, message)
}
