//! Decides when to look. It has the database open only for a look, so it is never in the way of a swap.

use std::{
    os::unix::fs::MetadataExt,
    sync::mpsc::SyncSender,
    thread::sleep,
    time::{Duration, Instant},
};

use directory::journal::Moment;
use jiff::Timestamp;
use kanidmd::{Live, Result, ServerLock, files};
use model::{Failure, Reason, text::size};
use nix::time::{ClockId, clock_gettime};

use super::{health::Part, position, recorder::Recorder};

const TICK: Duration = Duration::from_millis(40);
/// After a look it rests for so many times the processor time of that, which keeps it to about 3% of a core.
const REST: u32 = 32;
const LONGEST_REST: Duration = Duration::from_secs(3);
/// A server that starts checkpoints its WAL, and would wait for a reader.
const BOOT: Duration = Duration::from_secs(1);
const NOTE_EVERY: Duration = Duration::from_secs(2);
/// A restart takes less.
const SERVER_AWAY: Duration = Duration::from_secs(30);

struct Watcher {
    recorder: Recorder,
    most_queued: u64,
    /// The database's last commit, as of the last look.
    seen: Option<Vec<u8>>,
    /// Whether a server has the database open, and since when that is so.
    server: (bool, Instant),
    noted: Option<Instant>,
}

pub fn run(recorder: Recorder, most_queued: u64, wake: &SyncSender<()>) -> ! {
    let mut watcher = Watcher { recorder, most_queued, seen: None, server: (false, Instant::now()), noted: None };
    loop {
        let before = processor_time();
        let outcome = watcher.tick();
        watcher.recorder.monitor.report(Part::Recording, outcome.as_ref().map(drop));
        if outcome == Ok(true) {
            // If it is full, the uploader is about to wake anyway.
            wake.try_send(()).ok();
        }
        sleep((processor_time().saturating_sub(before) * REST).clamp(TICK, LONGEST_REST));
    }
}

impl Watcher {
    /// Returns whether it has queued a segment.
    fn tick(&mut self) -> Result<bool> {
        let (now, live) = (Timestamp::now(), self.recorder.live.clone());
        let is_running = !live.is_blank()? && ServerLock::is_held(&live)?;
        if self.server.0 != is_running {
            self.server = (is_running, Instant::now());
        }
        if !is_running && self.server.1.elapsed() > SERVER_AWAY {
            let message = "No server has the database open, or its lock cannot be seen. Check that Kanidm runs.";
            return Err(Failure::new(Reason::PrimaryUnusable, message));
        }
        if !is_running || self.server.1.elapsed() < BOOT {
            return Ok(false);
        }
        let commit = Live::last_commit(&live);
        let is_queued = if commit.is_some() && commit == self.seen && self.recorder.is_fresh(now) {
            self.recorder.confirm(now);
            false
        } else {
            let Some(is_queued) = self.look(now)? else { return Ok(false) };
            self.seen = commit;
            is_queued
        };
        let Some(head) = &self.recorder.head else { return Ok(is_queued) };
        if is_queued || self.noted.is_none_or(|noted| noted.elapsed() >= NOTE_EVERY) {
            self.noted = Some(Instant::now());
            files::or_warn(position::write(&live, &head.position));
        }
        Ok(is_queued)
    }

    /// Nothing, while the server sets its database up or a swap has it.
    fn look(&mut self, now: Timestamp) -> Result<Option<bool>> {
        let queued = self.recorder.monitor.facts().backlog.bytes;
        if queued > self.most_queued {
            let message = format!(
                "{} wait to be stored, so no more is recorded until the destination is back. That time will be a gap.",
                size(queued)
            );
            return Err(Failure::new(Reason::DestinationUnreachable, message));
        }
        let file = self.recorder.live.clone();
        let Some(found) = files::metadata(file.path())? else { return Ok(None) };
        let database = file.open_beside_server().map_err(|error| file.failure("open", error))?;
        let begun = database
            .busy_timeout(Duration::ZERO)
            .and_then(|()| database.execute_batch("PRAGMA cache_size = -256; BEGIN"));
        let series = self.recorder.head.as_ref().map(|head| head.moment.series);
        // From its first read on it holds the lock, so the file stays the one that it is then.
        match begun.ok().and_then(|()| Moment::read(&database, series)) {
            Some(moment) if files::is_same_file(file.path(), &found)? => {
                self.recorder.look(&database, moment, found.ino(), now).map(Some)
            }
            _ => Ok(None),
        }
    }
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default()
}
