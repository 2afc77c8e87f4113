//! A change that the secondaries pull, and the Jobs that follow it and make it again.

use api::{
    Reason, Uid,
    protocol::{Attributes, Author, Cid, Followed, Locking, Replay, Report, Time},
};
use kanidm_restore_operator::plan::world::Pod;
use uuid::Uuid;

use super::{
    Cluster,
    agent::failed,
    disk::{Attribute, Database, RESTORED},
};
use crate::clock::{SECOND, millis, timestamp};

pub fn the_attribute() -> Attributes {
    Attributes::These([1].into())
}

impl Cluster {
    fn bit_of(&mut self, author: Uuid) -> u64 {
        if !self.authors.contains(&author) {
            self.authors.push(author);
        }
        1 << self.authors.iter().position(|known| *known == author).unwrap()
    }

    /// `database` with the restored value, or without it, dated as the agent dates it.
    pub(super) fn change(&mut self, database: Database, author: Author, restores: bool) -> Database {
        let at = (database.attribute.at + 1).max(millis(author.since).min(self.clock.now));
        let values = database.attribute.values & !RESTORED | u64::from(restores);
        let attribute = Attribute { at, values, author: Some(author.server) };
        Database { changes: database.changes | self.bit_of(author.server), attribute, ..database }
    }

    pub(super) fn has_change(&mut self, database: Database, author: Author) -> bool {
        database.changes & self.bit_of(author.server) != 0
    }

    pub(super) fn follow(&mut self, author: Author, disk: &Uid) -> Option<Report> {
        let database = self.disks[disk].readable().filter(|it| self.is_open(disk) && self.has_change(*it, author))?;
        let has_lost = database.attribute.author == Some(author.server);
        let written = self.disks[disk].contested_at.filter(|at| *at >= millis(author.since) && !has_lost);
        Some(Report::Followed(Followed {
            at: self.clock.timestamp(),
            raced: written.map_or(Attributes::NONE, |_| the_attribute()),
            last_write: written.map(|at| Cid { at: Time(timestamp(at)), server: Uuid::nil() }),
            conflict: None,
        }))
    }

    pub(super) fn replay(&mut self, pod: &Pod, replay: &Replay, disk: &Uid) -> Option<Report> {
        let Some(live) = self.disks[disk].readable() else { return Some(failed(Reason::SwapFailed, "No live data.")) };
        let replayed = |at| Report::Replayed { at, changed: the_attribute(), warnings: Vec::new() };
        if self.has_change(live, replay.author) {
            return Some(replayed(Some(self.clock.timestamp())));
        }
        if replay.awaited.iter().any(|write| millis(write.at.0) > live.attribute.at) {
            return None;
        }
        if !pod.ready && live.attribute.values & RESTORED != 0 {
            return Some(replayed(None));
        }
        if !pod.ready && !self.clock.reached(live.attribute.at + i64::from(replay.quiet_seconds) * SECOND) {
            return None;
        }
        self.with_lock(pod, Locking::Online, disk, |cluster| {
            let changed = cluster.change(live, replay.author, true);
            cluster.exchange(disk, Some(changed));
            replayed(Some(cluster.clock.timestamp()))
        })
    }
}
