//! The agent's tasks, as `protocol::Work` describes them. Swap and revert are in [`super::swap`].

use std::rc::Rc;

use ::api::{
    BackupFile, BackupInfo, Failure, PodName, Reason, Uid,
    protocol::{
        self, BackedUp, DialError, FailedDial, Identity, Link, Origin, Peer, Report, Review, Reviewed, SealedIdentity,
        SealedWrites, Seed, Stage, Survey, Surveyed, Watermark, Work,
    },
};
use api::protocol::{Supply, TaskKind};
use kanidm_restore_operator::plan::world::Pod;
use uuid::Uuid;

use super::{
    Cluster, Errand,
    api::CLAIM_BYTES,
    disk::{Database, Disk, Health, Key, Lineage, Staged},
    kubelet::{Process, State},
    setup::BACKED_UP,
};
use crate::{
    clock::{SECOND, timestamp},
    promises::Promise,
    scenario::{Backup, Sharing},
};

pub(super) fn failed(reason: Reason, message: &str) -> Report {
    Report::Failed(Failure::new(reason, message))
}

fn bits(writes: u64) -> impl Iterator<Item = usize> {
    (0..64 - writes.leading_zeros() as usize).filter(move |bit| writes >> bit & 1 == 1)
}

impl Cluster {
    /// Does what a task does first, so that one that is killed leaves what it really would.
    pub(super) fn start_agent(&mut self, pod: &Pod, errand: &Errand, disk: Option<&Uid>) {
        self.note(format_args!("{} starts", pod.name));
        self.start_container(pod);
        let is_slow =
            self.scenario.large && matches!(errand.order.work, Work::Seed(Seed { supply: None, .. }) | Work::Backup(_));
        self.enter(pod, State::Working, if is_slow { 40 * SECOND } else { SECOND });
        let Some(disk) = disk else { return };
        let mounts = !matches!(errand.order.work, Work::Schedule | Work::Start);
        if self.scenario.sharing == Sharing::Selinux && mounts && self.is_open(disk) && !self.ledger.is_disturbed {
            self.ledger.breaks(Promise::StagedFirst, format!("{} relabelled the volume under a server", pod.name));
        }
        match &errand.order.work {
            Work::Stage(stage) if !stage.dry_run => {
                self.disks.get_mut(disk).unwrap().staging = [(errand.restore.clone(), None)].into();
            }
            Work::Seed(_) if self.disks[disk].seeded_by.as_ref() == Some(&errand.restore) => {}
            Work::Seed(_) | Work::Clear(_) => self.set_aside(errand, disk),
            Work::Supply(Supply::Copies) => {
                self.copies.extend(self.disks[disk].readable().map(|live| (pod.uid.clone(), live)))
            }
            _ => {}
        }
    }

    pub(super) fn run_agent(&mut self, pod: &Pod, process: &Process) {
        if !self.clock.reached(process.until) {
            return;
        }
        if let State::Reporting(report) = &process.state {
            let message = (**report).clone().message_within(Report::room(1));
            self.note(format_args!("{} reports {message:.150}", pod.name));
            self.end_container(pod, 0, message);
            return self.enter(pod, State::Exited, 0);
        }
        let (errand, disk) = (process.errand.as_ref().unwrap(), process.disk.as_ref());
        let report = match (&errand.order.work, disk) {
            (Work::Schedule | Work::Start, _) => Some(Report::Tidied),
            (Work::Selinux, _) => Some(Report::Selinux { own_level: self.scenario.sharing == Sharing::Selinux }),
            (Work::Ask(_), _) if self.is_serving(&errand.order.member) => Some(Report::Tidied),
            (Work::Ask(_), _) => Some(failed(Reason::BootFailed, "Kanidm does not answer.")),
            (Work::Locate, _) => unreachable!("no scenario has several PVCs"),
            (Work::Pull(_), _) => Some(self.pull()),
            (Work::Survey(survey), _) => Some(self.survey(errand, survey, disk)),
            (_, None) => Some(failed(Reason::VolumeUnusable, "The Job has no claim.")),
            (Work::Supply(_), Some(_)) => None,
            (Work::Follow(author), Some(disk)) => self.follow(*author, disk),
            (Work::Replay(replay), Some(disk)) => self.replay(pod, replay, disk),
            (Work::Stage(stage), Some(disk)) => Some(self.stage(pod, errand, stage, disk)),
            (Work::Swap(swap), Some(disk)) => self.swap(pod, &errand.restore, swap, disk),
            (Work::Revert(locking), Some(disk)) => self.revert(pod, &errand.restore, *locking, disk),
            (Work::Seed(seed), Some(disk)) => Some(self.seed(errand, seed, disk)),
            (Work::Discard | Work::Clear(_), Some(disk)) => {
                self.disks.get_mut(disk).unwrap().staging.remove(&errand.restore);
                Some(Report::Tidied)
            }
            (Work::Backup(_), Some(disk)) => Some(self.back_up(errand, disk)),
            (Work::Review(review), Some(disk)) => Some(self.review(errand, *review, disk)),
            (Work::List(_) | Work::Fetch(_) | Work::History(_), _) => unreachable!("no scenario lists backups"),
        };
        if let Some(report) = report {
            let lingering = if process.state == State::Armed { 3 * SECOND } else { 0 };
            self.enter(pod, State::Reporting(Rc::new(report)), lingering);
        }
    }

    fn back_up(&mut self, errand: &Errand, disk: &Uid) -> Report {
        if self.disks[disk].readable().is_none() {
            return failed(Reason::PrimaryUnusable, "There is no database.");
        }
        self.ledger.backed_up.insert(errand.restore.clone());
        let file = BackupFile {
            name: "backup".to_owned(),
            bytes: 1,
            taken_at: self.clock.timestamp(),
            entries: 300,
            verified: true,
            ..BackupFile::default()
        };
        let watermark = self.disks[disk].readable().map(|live| self.watermark(live));
        Report::BackedUp(Box::new(BackedUp { file, watermark, ..BackedUp::default() }))
    }

    fn describe(&self, member: &PodName, disk: Option<&Uid>) -> Surveyed {
        let url = |member: &PodName| format!("repl://{member}.idm:8444").parse().unwrap();
        let database = disk.and_then(|disk| self.disks[disk].readable());
        let peers = self.pins.iter().filter(|(peer, _)| *peer != member);
        Surveyed {
            poll_seconds: Some(1),
            https_port: Some(8443),
            replication_port: Some(8444),
            origin: Some(url(member)),
            peers: peers
                .map(|(peer, key)| Peer {
                    url: url(peer),
                    pin: key.certificate().fingerprint(),
                    link: Link::MutualPull,
                    certificate: Some(key.certificate()),
                })
                .collect(),
            domain_uuid: database.map(|database| database.domain),
            identity: database.map_or(Identity::Missing, |database| Identity::Found(database.key.certificate())),
            lock_seen: self.scenario.sharing != Sharing::UnseenLocks && disk.is_some_and(|disk| self.is_open(disk)),
            ..Surveyed::default()
        }
    }

    /// Each write counts as a server of its own.
    fn watermark(&self, database: Database) -> Watermark {
        let writes = bits(database.writes).map(|bit| (Uuid::from_u128(bit as u128), timestamp(self.written_at[bit])));
        Watermark { domain_uuid: database.domain, read_at: self.clock.timestamp(), newest: writes.collect() }
    }

    fn pull(&self) -> Report {
        let Some(primary) = self.servers().find(|server| server.member == self.primary) else {
            return failed(Reason::ReplicationFailed, "It cannot pull from the primary.");
        };
        let (watermark, described) =
            (Some(self.watermark(primary.database)), self.describe(&self.primary, Some(&primary.disk)));
        Report::Surveyed { member: Box::new(Surveyed { watermark, peers: Vec::new(), ..described }), sealed: None }
    }

    fn survey(&mut self, errand: &Errand, survey: &Survey, disk: Option<&Uid>) -> Report {
        let mut found = self.describe(&errand.order.member, disk);
        let database = disk.and_then(|disk| match survey.of_replaced {
            true => self.disks[disk].replaced_by(&errand.restore),
            false => self.disks[disk].readable(),
        });
        if let Some(own) = database.map(|database| self.watermark(database)) {
            found.unreplicated_since = survey.compare_with.as_ref().and_then(|primary| {
                own.newest.iter().filter(|(server, _)| !primary.newest.contains_key(server)).map(|(_, at)| *at).min()
            });
            found.compared_at = survey.compare_with.as_ref().map(|_| self.clock.timestamp());
            // A write to the attribute is one like any other.
            let contested = disk.and_then(|disk| self.disks[disk].contested_at).filter(|at| {
                self.disk_of(&self.primary).and_then(Disk::readable).is_some_and(|it| it.attribute.at < *at)
            });
            found.compared_at = found.compared_at.map(|at| contested.map_or(at, timestamp));
            let handed_over = database.filter(|_| survey.hand_over && found.unreplicated_since.is_some());
            found.last_writes = handed_over.map(|database| SealedWrites(database.writes.to_string()));
            found.watermark = survey.report_watermark.then_some(own);
        } else if survey.make_identity {
            found.identity = Identity::Made(Key(self.serial()).certificate());
        }
        if survey.try_supply.is_some() && self.supply_pod().is_none() {
            found.supply_error = Some("it timed out".to_owned());
        }
        if survey.dial {
            found.failed_dials.extend(self.dial(&errand.order.member, &found));
        }
        let sealed = found.identity.certificate().zip(self.sealing_key(errand)).filter(|_| survey.seal);
        let sealed = sealed.map(|(certificate, key)| SealedIdentity(format!("{key}/{}", certificate.0)));
        Report::Surveyed { member: Box::new(found), sealed }
    }

    /// The handshake with a primary that runs, and does not trust this member.
    fn dial(&self, member: &PodName, found: &Surveyed) -> Option<FailedDial> {
        let primary = self.servers().find(|server| server.member == self.primary)?.database.key.certificate();
        let peer = found.peers.iter().find(|peer| peer.pin == primary.fingerprint())?;
        let error = DialError::Refused("unknown certificate".to_owned());
        let is_trusted = self.is_pinned(member, Key::of(&found.identity.certificate()?.0));
        (!is_trusted).then(|| FailedDial { url: peer.url.clone(), pin: peer.pin.clone(), error })
    }

    /// One that runs, and can be reached.
    fn supply_pod(&self) -> Option<&Pod> {
        let is_one = |pod: &&Pod| pod.assignment().is_some_and(|job| job.task == TaskKind::Supply);
        self.pods.values().filter(is_one).find(|pod| pod.running_since().is_some() && !self.scenario.closed_link)
    }

    fn sealing_key(&self, errand: &Errand) -> Option<u64> {
        self.secrets.get(&errand.target)?.sealing_key
    }

    fn stage(&mut self, pod: &Pod, errand: &Errand, stage: &Stage, disk: &Uid) -> Report {
        self.disks.get_mut(disk).unwrap().staging.remove(&errand.restore);
        let has_grown = self.claims.get(&pod.claims[0]).is_some_and(|claim| claim.capacity_bytes > CLAIM_BYTES);
        if self.scenario.cramped && !has_grown {
            return Report::OutOfSpace { needed: 200 << 20, available: 100 << 20 };
        }
        let source = match self.fetch(&stage.origin, disk) {
            Ok(source) => source,
            Err(reason) => return failed(reason, "The source cannot be restored."),
        };
        if stage.selection.names_entries() && self.disks[disk].readable().is_none() {
            return failed(Reason::PrimaryUnusable, "There is no live data.");
        }
        let (primary, key) = self.try_out(errand, stage.ask.is_some(), disk);
        if !stage.dry_run {
            let staged = Staged {
                database: Database { key, ..source },
                carried: source.key,
                is_partial: stage.selection.only.is_some(),
            };
            self.disks.get_mut(disk).unwrap().staging.insert(errand.restore.clone(), Some(staged));
        }
        self.ledger.of(&errand.restore).staged = source.lineage;
        let entries = if self.scenario.large { 20_000 } else { 300 };
        Report::Staged(Box::new(protocol::Staged {
            primary,
            backup: BackupInfo { name: "backup".to_owned(), entries, ..BackupInfo::default() },
            domain_uuid: source.domain,
            backup_identity: Some(source.key.certificate().fingerprint()),
            changes: None,
            admin_changed: true,
            data_bytes: if self.scenario.large { 60 << 20 } else { 1 << 20 },
            credentials: None,
            verified_by: None,
            diff: None,
            is_partial: stage.selection.is_partial(),
            can_replicate: stage.selection.is_partial() && !self.scenario.purged,
            deletes_previous: Vec::new(),
            warnings: Vec::new(),
        }))
    }

    /// The primary, and the identity that the staged database gets.
    fn try_out(&mut self, errand: &Errand, asks: bool, disk: &Uid) -> (Surveyed, Key) {
        let mut primary = self.describe(&errand.order.member, Some(disk));
        primary.watermark = self.disks[disk].readable().map(|live| self.watermark(live));
        primary.answered = asks && self.is_open(disk);
        let key = self.disks[disk].readable().map(|live| live.key).unwrap_or_else(|| {
            let made = Key(self.serial());
            primary.identity = Identity::Made(made.certificate());
            made
        });
        let deeds = self.ledger.of(&errand.restore);
        deeds.found_primary_lost = self.disks[disk].lineage().is_none();
        deeds.missed_lock |= !primary.lock_seen;
        (primary, key)
    }

    fn review(&mut self, errand: &Errand, review: Review, disk: &Uid) -> Report {
        let (primary, key) = self.try_out(errand, review.ask.is_some(), disk);
        let Some(Some(staged)) = self.disks.get_mut(disk).unwrap().staging.get_mut(&errand.restore) else {
            return failed(Reason::RestoreFailed, "The staged database has gone.");
        };
        staged.database.key = key;
        Report::Reviewed(Box::new(Reviewed { primary, changes: None, admin_changed: true, warnings: Vec::new() }))
    }

    fn fetch(&mut self, origin: &Origin, disk: &Uid) -> Result<Database, Reason> {
        let Origin::Local(local) = origin else {
            let kept = self.disks[disk].previous.last().ok_or(Reason::BackupNotFound)?.for_undo();
            let is_usable = |kept: &Database| kept.health != Health::Damaged && kept.lineage.is_some();
            return kept.filter(is_usable).ok_or(Reason::BackupInvalid);
        };
        let is = |backup: Backup| local.file_name == Some(backup.file_name());
        if is(Backup::Invalid) {
            return Err(Reason::BackupInvalid);
        }
        let health = if is(Backup::Unbootable) { Health::Unbootable } else { Health::Sound };
        Ok(Database { lineage: Some(Lineage(self.serial())), health, ..BACKED_UP })
    }

    fn set_aside(&mut self, errand: &Errand, disk: &Uid) {
        let member = &errand.order.member;
        if *member == self.primary || (self.is_open(disk) && !self.ledger.fence_lost) {
            let what = format!("the database of {member}, which is the primary or is running, was moved aside");
            self.ledger.breaks(Promise::WholeDatabase, what);
        }
        self.ledger.was_rebuilt = true;
        let disk = self.disks.get_mut(disk).unwrap();
        disk.replace(None);
        disk.seeded_by = None;
    }

    fn seed(&mut self, errand: &Errand, seed: &Seed, disk: &Uid) -> Report {
        if self.disks[disk].seeded_by.as_ref() == Some(&errand.restore) {
            return Report::Seeded;
        }
        let member = &errand.order.member;
        let sealed = self.secrets.get(&errand.target).and_then(|secrets| secrets.identities.get(member));
        let opened =
            sealed.zip(self.sealing_key(errand)).and_then(|(sealed, key)| sealed.strip_prefix(&format!("{key}/")));
        let Some(key) = opened.map(Key::of) else {
            return failed(Reason::LostIdentity, "The saved identity was not sealed with this key.");
        };
        let supplies = |theirs: &Database| {
            self.is_pinned(member, key)
                && self.is_pinned(&self.primary, theirs.key)
                && theirs.key.certificate().fingerprint() == seed.primary
                && theirs.domain == seed.domain_uuid
        };
        let primary = self.servers().find(|server| server.member == self.primary).map(|server| server.database);
        let Some(theirs) = primary.filter(supplies) else {
            return failed(Reason::ReplicationFailed, "It cannot pull from the primary.");
        };
        let copy = seed.supply.map(|_| self.supply_pod().and_then(|pod| self.copies.get(&pod.uid)).copied());
        let Some(theirs) = copy.unwrap_or(Some(theirs)) else {
            return Report::Unreachable(Failure::new(Reason::ReplicationFailed, "It got no copy."));
        };
        self.set_aside(errand, disk);
        let filled = self.disks.get_mut(disk).unwrap();
        (filled.live, filled.seeded_by) = (Some(Database { key, ..theirs }), Some(errand.restore.clone()));
        self.ledger.of(&errand.restore).seeded.insert(member.clone());
        if theirs.lineage.is_none() {
            self.ledger.emptied.insert(member.clone());
        } else if self.is_lasting(disk) {
            self.ledger.emptied.remove(member);
        }
        Report::Seeded
    }

    pub(super) fn is_lasting(&self, disk: &Uid) -> bool {
        self.claims.values().any(|claim| claim.uid == *disk && claim.deleted.is_none())
    }
}
