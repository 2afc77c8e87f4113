//! Kanidm: how a server boots or crashes, and what running members pull from each other.

use ::api::{PodName, Uid};
use kanidm_restore_operator::plan::world::{Pod, Purpose};
use uuid::Uuid;

use super::{
    Cluster,
    disk::{Database, Key},
    kubelet::{Process, State},
};
use crate::{clock::SECOND, promises::Promise};

/// A member whose server has its database open.
pub struct Server {
    pub member: PodName,
    pub disk: Uid,
    pub database: Database,
    pub ready: bool,
}

impl Cluster {
    pub fn servers(&self) -> impl Iterator<Item = Server> {
        self.pods.values().filter(|pod| pod.purpose == Purpose::Other).filter_map(|pod| {
            let disk = self.processes.get(&pod.uid).filter(|process| process.state == State::Open)?.disk.clone()?;
            Some(Server { member: self.member_of(pod), database: self.disks[&disk].live?, disk, ready: pod.ready })
        })
    }

    pub fn is_pinned(&self, member: &PodName, key: Key) -> bool {
        self.pins.get(member) == Some(&key)
    }

    pub(super) fn is_open(&self, disk: &Uid) -> bool {
        self.processes.values().any(|process| process.state == State::Open && process.disk.as_ref() == Some(disk))
    }

    pub(super) fn empty_database(&mut self) -> Database {
        let serial = self.serial();
        Database {
            lineage: None,
            domain: Uuid::from_u128(serial.into()),
            writes: 0,
            key: Key(serial),
            ..super::setup::BACKED_UP
        }
    }

    pub(super) fn start_server(&mut self, pod: &Pod, disk: &Uid) {
        self.start_container(pod);
        if !self.disks[disk].boots() {
            return self.crash(pod);
        }
        if self.is_open(disk) {
            // An agent that waits for the lock keeps newcomers out.
            if self.processes.values().any(|it| it.state == State::Armed && it.disk.as_ref() == Some(disk)) {
                return self.crash(pod);
            }
            if !self.ledger.overlap_is_users {
                self.ledger
                    .breaks(Promise::WholeDatabase, format!("{} shares its database with another server", pod.name));
            }
        }
        let database = self.disks[disk].live.unwrap_or_else(|| self.empty_database());
        let opened = self.disks.get_mut(disk).unwrap();
        (opened.live, opened.has_started) = (Some(database), true);
        self.note(format_args!("{} starts on {:?}, as {:?}", pod.name, database.lineage, database.key));
        self.enter(pod, State::Open, 2 * SECOND);
    }

    pub(super) fn crash(&mut self, pod: &Pod) {
        self.note(format_args!("{} crashes", pod.name));
        self.end_container(pod, 1, String::new());
        self.edit_pod(&pod.name).trouble = Some("container kanidm: exited with code 1 (Error)".to_owned());
        self.enter(pod, State::BackingOff, ((10 * SECOND) << pod.restarts.min(5)).min(300 * SECOND));
    }

    pub(super) fn run_server(&mut self, pod: &Pod, process: &Process) {
        let disk = process.disk.as_ref().unwrap();
        if process.state == State::BackingOff {
            let is_due = match self.disks[disk].boots() {
                true => self.clock.reached(process.until),
                false => self.clock.idly_reached(process.until),
            };
            if is_due {
                let pod = self.edit_pod(&pod.name);
                pod.restarts += 1;
                let pod = pod.clone();
                self.start_server(&pod, disk);
            }
        } else if !pod.ready && pod.termination.is_none() && self.clock.reached(process.until) && self.clock.acts() {
            self.note(format_args!("{} is ready", pod.name));
            self.edit_pod(&pod.name).ready = true;
            self.disks.get_mut(disk).unwrap().has_served = true;
            let member = self.member_of(pod);
            self.ledger.knocked_down.remove(&member);
            // The target's status follows, and with it its resourceVersion.
            self.edit_target();
        }
    }

    pub(super) fn replicate(&mut self) {
        let servers: Vec<_> = self.servers().collect();
        let is_managed = !self.target.paused && self.target.groups.iter().all(|group| !group.scaled_down);
        let newcomer = servers.iter().find(|server| is_managed && !self.pins.contains_key(&server.member));
        let peers = || servers.iter().filter(|server| self.is_pinned(&server.member, server.database.key));
        let pull = peers().find_map(|to| peers().find_map(|from| Some((to, self.pulled(to, from)?))));
        if newcomer.is_none() && pull.is_none() {
            self.next_pull = None;
            return;
        }
        let due = *self.next_pull.get_or_insert_with(|| self.clock.after(2 * SECOND));
        if !self.clock.reached(due) {
            return;
        }
        self.clock.stir();
        // Kaniop, or whoever scaled up, introduces a new member to its peers.
        self.pins.extend(newcomer.map(|server| (server.member.clone(), server.database.key)));
        if let Some((to, database)) = pull {
            self.note(format_args!(
                "{} pulls, and holds {:?} with writes {:b}",
                to.member, database.lineage, database.writes
            ));
            self.disks.get_mut(&to.disk).unwrap().live = Some(database);
        }
    }

    /// Replication knows nothing of lineages, which is how a stale member brings back what a restore removed.
    fn pulled(&self, to: &Server, from: &Server) -> Option<Database> {
        let (ours, theirs) = (to.database, from.database);
        let pulled = if ours.domain == theirs.domain {
            let attribute = if theirs.attribute > ours.attribute { theirs.attribute } else { ours.attribute };
            Database { writes: ours.writes | theirs.writes, changes: ours.changes | theirs.changes, attribute, ..ours }
        } else if ours.lineage.is_none() && from.member == self.primary {
            Database { key: ours.key, ..theirs }
        } else {
            ours
        };
        (pulled != ours).then_some(pulled)
    }
}
