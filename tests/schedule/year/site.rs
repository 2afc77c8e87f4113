//! One cluster: its volume, its directory and its schedule. The planner and the storage code are the product's own.

use std::io::Cursor;

use api::*;
use directory::Census;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kanidm_restore_operator::plan::backup::schedule::{Step, plan};
use serde_json::json;
use storage::{
    Destination, Identities, OwnLine, Restores, Source, name_for,
    record::{Record, TakenBy, WRITER},
};
use uuid::Uuid;

use super::{Breach, bucket::Bucket};

#[derive(Clone)]
pub struct Site {
    pub volume: u32,
    pub volume_created: Timestamp,
    pub namespace: String,
    pub directory: Directory,
    pub restores: Restores,
    pub schedule: KanidmBackupSchedule,
    pub backups: Vec<KanidmBackup>,
    /// It still runs 43ae573.
    pub is_old_release: bool,
    /// How far its clocks are off.
    pub clock: SignedDuration,
    pub trouble: Option<Trouble>,
    /// When its trouble and its wrong clock end.
    pub mended_at: Timestamp,
    pub breach: Option<Breach>,
}

#[derive(Clone, Debug)]
pub struct Directory {
    pub installation: Uuid,
    pub installed_at: Timestamp,
    pub domain: String,
    pub people: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    BucketAway,
    BackupsHang,
    BackupsArePruned,
    FailsVerification,
}

/// What is true of a file, whatever its name and its record say.
#[derive(Clone, Debug)]
pub struct Truth {
    pub name: String,
    pub volume: u32,
    pub schedule: String,
    pub directory: Directory,
    pub at: Timestamp,
    pub is_good: bool,
    pub is_misdated: bool,
    pub is_of_old_release: bool,
}

pub fn schedule(
    namespace: &str,
    name: &str,
    uid: u32,
    created: Timestamp,
    retention: Retention,
) -> KanidmBackupSchedule {
    let metadata = json!({"name": name, "namespace": namespace, "uid": uid.to_string(), "creationTimestamp": created});
    let template = json!({"targetRef": {"name": "idm"}, "destination": {"s3": {"bucket": "b"}}});
    let spec = json!({"schedule": "0 2 * * *", "template": template, "retention": retention});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

impl Site {
    pub fn schedule_name(&self) -> String {
        format!("{}/{}", self.namespace, self.schedule.metadata.name.as_deref().unwrap())
    }

    fn own_line(&self) -> OwnLine {
        let uid = if self.breach == Some(Breach::VolumesAlike) { 0 } else { self.volume };
        OwnLine {
            namespace: self.namespace.clone(),
            claim: Some(ClaimId { uid: uid.to_string().into(), created: self.volume_created }),
            domain: Some(self.directory.domain.clone()),
            installation: Some(self.directory.installation),
            restored_from: self.restores.ancestors(),
            ..OwnLine::default()
        }
    }

    /// What a restore that names no file would take.
    pub fn newest(&self, bucket: &Bucket) -> Result<AvailableBackup, Failure> {
        let (own, keys) = (self.own_line(), Identities::none(""));
        let mut source = Source::new(bucket, &own, &keys);
        source.now = bucket.state().now + self.clock;
        match source.list()?.into_iter().next().filter(|_| self.breach == Some(Breach::IgnoresLines)) {
            Some(newest) => Ok(newest),
            None => source.as_stored().map(|stored| stored.backup),
        }
    }

    /// Carries out the schedule's steps at this moment. Returns the backup that was stored, if any.
    pub fn settle(&mut self, bucket: &Bucket) -> Option<Truth> {
        let (now, mut stored) = (bucket.state().now + self.clock, None);
        if self.trouble != Some(Trouble::BackupsHang) {
            let hung = self.backups.iter_mut().filter_map(|it| it.status.as_mut()).filter(|it| !it.phase.is_finished());
            hung.for_each(|status| status.phase = BackupPhase::Failed);
        }
        for _ in 0..40 {
            match plan(&self.schedule, self.backups.clone().iter(), None, now) {
                Step::Sleep(_) if self.trouble == Some(Trouble::BackupsArePruned) && !self.backups.is_empty() => {
                    self.backups.clear()
                }
                Step::Sleep(_) => return stored,
                Step::Save(status) if self.breach == Some(Breach::StaysReady) && !status.is_ready() => return stored,
                Step::Save(status) => self.schedule.status = Some(*status),
                Step::Delete(old) => self.backups.retain(|backup| backup != old),
                Step::Create(mut backup) => {
                    assert!(
                        self.backups.iter().all(|it| it.metadata.name != backup.metadata.name),
                        "its name is taken"
                    );
                    backup.metadata.creation_timestamp = Some(Time(now));
                    let (status, truth) = self.back_up(&backup, bucket, now);
                    (backup.status, stored) = (Some(status), truth.or(stored));
                    self.backups.push(*backup);
                }
            }
        }
        panic!("it does not settle")
    }

    fn back_up(&self, backup: &KanidmBackup, bucket: &Bucket, now: Timestamp) -> (KanidmBackupStatus, Option<Truth>) {
        let in_phase = |phase| KanidmBackupStatus { phase, ..KanidmBackupStatus::default() };
        match self.trouble {
            Some(Trouble::BucketAway) => return (in_phase(BackupPhase::Failed), None),
            Some(Trouble::BackupsHang | Trouble::BackupsArePruned) => return (in_phase(BackupPhase::Running), None),
            Some(Trouble::FailsVerification) | None => {}
        }
        let rotation: Rotation =
            serde_json::from_str(&backup.metadata.annotations.as_ref().unwrap()[keys::RETENTION]).unwrap();
        let (Directory { installation, installed_at, domain, people }, own) = (self.directory.clone(), self.own_line());
        let people = if self.breach == Some(Breach::CountsDeleted) { 100 } else { people };
        let (line, content) = (own.line(installation), format!("{} {now}", self.volume).into_bytes());
        let census = Census { live: [(EntryKind::Person, people)].into(), ..Census::default() };
        let file = BackupFile {
            name: name_for(now + SignedDuration::from_nanos(self.volume.into()), &line, false),
            bytes: content.len() as u64,
            sha256: digest(&content),
            taken_at: now + SignedDuration::from_nanos(self.volume.into()),
            domain,
            verified: self.trouble.is_none(),
            line: Some(line),
            live: Some(census.live.clone()),
            ..BackupFile::default()
        };
        let mut record = Record {
            format: Format,
            writer: WRITER.to_owned(),
            schedule: Some(rotation.schedule.clone()),
            safety: false,
            domain_uuid: installation,
            target: None,
            journal: None,
            taken_by: Some(TakenBy { namespace: self.namespace.clone(), name: now.to_string(), uid: "".into() }),
            original: self.restores.is_original(own.claim.as_ref(), Some(installed_at)),
            pins: Vec::new(),
            file,
        };
        if self.is_old_release {
            record.file =
                BackupFile { name: format!("backup-{now:.9}.json.gz"), line: None, live: None, ..record.file };
            (record.taken_by, record.original) = (None, false);
        }
        let (file, destination) = (record.file.clone(), Destination::new(bucket));
        let (inventory, rotation) =
            (destination.inventory().unwrap(), Some(&rotation).filter(|_| !self.is_old_release));
        let name = destination.store(&mut Cursor::new(content), &mut record, &census, &inventory).unwrap();
        let stored = destination.conclude(name, record, inventory, rotation).unwrap();
        let truth = Truth {
            name: stored.name,
            volume: self.volume,
            schedule: self.schedule_name(),
            directory: self.directory.clone(),
            at: bucket.state().now,
            is_good: file.verified,
            is_misdated: !self.clock.is_zero(),
            is_of_old_release: self.is_old_release,
        };
        let phase = if file.verified { BackupPhase::Completed } else { BackupPhase::Failed };
        let (backup, completion_time, retention_error) = (Some(file), Some(now), stored.trouble);
        (
            KanidmBackupStatus { backup, completion_time, pinned: stored.pinned, retention_error, ..in_phase(phase) },
            Some(truth),
        )
    }
}
