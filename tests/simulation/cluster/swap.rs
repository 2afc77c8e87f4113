//! Exchanging the primary's database, forwards or back. Each reads the disk again at every turn.

use ::api::{
    Data, Reason, Uid,
    protocol::{IdentityChoice, Locking, Report, Swap},
};
use api::protocol::Author;
use kanidm_restore_operator::plan::world::Pod;

use super::{
    Cluster,
    agent::failed,
    disk::{Database, Kept},
    kubelet::State,
};
use crate::{clock::SECOND, promises::Promise, scenario::Sharing};

enum Lock {
    Held,
    Awaited,
    /// The server should have been stopped, and is not.
    Denied,
}

impl Cluster {
    /// Nothing, while it waits for the lock.
    pub(super) fn swap(&mut self, pod: &Pod, restore: &Uid, swap: &Swap, disk: &Uid) -> Option<Report> {
        let swap = &if swap.stands_by { self.released.get(&pod.uid)? } else { swap }.clone();
        let volume = &self.disks[disk];
        if let Some(kept) = volume.previous.iter().find(|kept| kept.restore == *restore) {
            return Some(Report::Swapped { at: kept.at, outcome: None });
        }
        let staged = volume.staging.get(restore).copied().flatten().filter(|_| !volume.rejected.contains_key(restore));
        let Some(staged) = staged else { return Some(failed(Reason::SwapFailed, "Nothing is staged.")) };
        self.with_lock(pod, swap.locking, disk, |cluster| {
            let key = if swap.identity == IdentityChoice::Own { staged.database.key } else { staged.carried };
            let mut database = Database { key, ..staged.database };
            let secrets = cluster.secrets.values().flat_map(|secrets| &secrets.last_writes);
            let handed_over = secrets.filter(|(member, _)| swap.last_writes.contains(member));
            let last_writes = handed_over.fold(0, |all, (_, writes)| all | writes);
            if staged.is_partial {
                let Some(live) = cluster.disks[disk].readable() else {
                    return failed(Reason::SwapFailed, "No live data.");
                };
                database.writes = live.writes | last_writes;
                if let Some(author) = swap.author {
                    database = cluster.change(Database { health: database.health, ..live }, author, true);
                    cluster.ledger.of(restore).staged = live.lineage;
                }
            }
            let (at, replaced) = (cluster.clock.timestamp(), cluster.exchange(disk, Some(database)));
            let volume = cluster.disks.get_mut(disk).unwrap();
            volume.staging.remove(restore);
            volume.previous.push(Kept {
                restore: restore.clone(),
                at,
                database: replaced,
                last_writes,
                author: swap.author,
            });
            cluster.ledger.was_rebuilt |= swap.author.is_none();
            cluster.ledger.of(restore).data = Data::Restored;
            Report::Swapped { at, outcome: None }
        })
    }

    pub(super) fn revert(&mut self, pod: &Pod, restore: &Uid, locking: Locking, disk: &Uid) -> Option<Report> {
        let volume = self.disks.get_mut(disk).unwrap();
        volume.staging.remove(restore);
        match volume.previous.iter().rev().position(|kept| kept.restore == *restore) {
            None => Some(Report::Reverted { at: volume.rejected.get(restore).copied() }),
            Some(1..) => Some(failed(Reason::SwapFailed, "Another restore has replaced the database since.")),
            Some(0) => self.with_lock(pod, locking, disk, |cluster| {
                let (at, volume) = (cluster.clock.timestamp(), cluster.disks.get_mut(disk).unwrap());
                volume.rejected.insert(restore.clone(), at);
                let kept = volume.previous.pop().unwrap();
                let (live, has_started) = (volume.readable(), volume.has_started);
                let database = match live.zip(kept.author) {
                    Some((live, author)) if has_started => Some(cluster.change(
                        live,
                        Author { server: uuid::Uuid::from_u128(!author.server.as_u128()), ..author },
                        false,
                    )),
                    _ => kept.database,
                };
                cluster.exchange(disk, database);
                cluster.ledger.of(restore).data = Data::RolledBack;
                Report::Reverted { at: Some(at) }
            }),
        }
    }

    pub(super) fn with_lock(
        &mut self,
        pod: &Pod,
        locking: Locking,
        disk: &Uid,
        work: impl FnOnce(&mut Self) -> Report,
    ) -> Option<Report> {
        match self.lock(pod, locking, disk) {
            Lock::Held => Some(work(self)),
            Lock::Awaited => None,
            Lock::Denied => Some(failed(Reason::SwapFailed, "A process still has the database open.")),
        }
    }

    fn lock(&mut self, pod: &Pod, locking: Locking, disk: &Uid) -> Lock {
        let is_taken = self.is_open(disk) && self.scenario.sharing != Sharing::UnseenLocks;
        let is_armed = self.processes[&pod.uid].state == State::Armed;
        match (is_taken, locking) {
            (true, Locking::Stopped) => return Lock::Denied,
            (true, Locking::Online) if is_armed => {}
            (true, Locking::Online) => {
                self.note(format_args!("{} waits for the lock", pod.name));
                self.edit_pod(&pod.name).ready = true;
                self.enter(pod, State::Armed, 0);
            }
            (false, _) if is_armed && self.races_to_lose > 0 => {
                self.note(format_args!("{} misses its moment", pod.name));
                self.races_to_lose -= 1;
                self.ledger.spoiled_restarts += 1;
                self.enter(pod, State::Armed, 5 * SECOND);
            }
            (false, _) => return Lock::Held,
        }
        Lock::Awaited
    }

    pub(super) fn exchange(&mut self, disk: &Uid, database: Option<Database>) -> Option<Database> {
        let lineage = database.and_then(|database| database.lineage);
        self.note(format_args!("the primary's disk now holds {lineage:?}"));
        if self.is_open(disk) && !self.ledger.fence_lost {
            self.ledger.breaks(Promise::WholeDatabase, "the files were exchanged under a running server".to_owned());
        }
        if lineage.is_none() {
            self.ledger.emptied.insert(self.primary.clone());
        } else if self.is_lasting(disk) {
            self.ledger.emptied.remove(&self.primary);
        }
        self.disks.get_mut(disk).unwrap().replace(database)
    }
}
