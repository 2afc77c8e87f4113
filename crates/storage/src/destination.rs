//! Stores one of our backups with its record, and deletes what its schedule no longer keeps.

use std::{collections::BTreeMap, io::Cursor, path::Path};

use directory::{
    Census,
    backup::{Hashed, Problem},
};
use itertools::Itertools;
use kanidmd::{Server, files};
use model::{
    AvailableBackup, ClaimDestination, Failure, Pin, Reason, Rotation, S3Source, Zone, is_default, text::some_of,
};
use tracing::{debug, info};

use super::{
    Places,
    folder::Folders,
    journal::{self, Owner},
    names::{base_name, beside},
    record::{self, Record},
    repository::{Attempt, Found, Object, Repository, RequestError, Rewindable, answer},
    retention::{Newest, Verdict},
    retrying::Retrying,
    s3::{Bucket, Role},
};

/// So many failures in a row are no fault of single files.
const MOST_FAILURES: usize = 5;
const MOST_NAMESAKES: usize = 3;

pub struct Destination<'a> {
    repository: Retrying<'a>,
    is_local: bool,
}

/// What a destination held before the backup.
#[derive(Default)]
pub struct Inventory {
    backups: Vec<(Record, Object)>,
    /// Records whose files are not there.
    orphans: Vec<(Record, Object)>,
    unreadable: Vec<Failure>,
}

#[derive(Debug, Default)]
pub struct Stored {
    /// What a source calls it.
    pub name: String,
    pub deleted: u32,
    /// Why retention has not done all that it should.
    pub trouble: Option<String>,
    pub pinned: Vec<Pin>,
    /// What earlier KanidmBackups of the same name stored, the first first.
    pub namesakes: Vec<AvailableBackup>,
}

impl<'a> Destination<'a> {
    pub fn new(repository: impl Repository + 'a) -> Self {
        Self { repository: Retrying(Box::new(repository)), is_local: false }
    }

    /// Each of these two also returns its folder.
    pub fn on_volume(
        places: &Places,
        online_backups: Option<&Path>,
        server: &Server,
    ) -> Result<(Self, Box<Path>), Failure> {
        let folders = Folders::to_volume(places, online_backups, server)?;
        let folder = folders.own_folder().into();
        Ok((Self { is_local: true, ..Self::new(folders) }, folder))
    }

    pub fn on_claim(mount: &Path, claim: &ClaimDestination) -> Result<(Self, Box<Path>), Failure> {
        let folders = Folders::to_pvc(mount, claim)?;
        let folder = folders.own_folder().into();
        Ok((Self::new(folders), folder))
    }

    pub fn in_bucket(s3: &S3Source, places: &Places) -> Result<Self, Failure> {
        Bucket::connect(s3, Role::Destination, places).map(Self::new)
    }

    /// Stores a file of the journal, with one try: its writer has a queue.
    pub fn put(&self, name: &str, content: &[u8]) -> Attempt<()> {
        self.repository.0.write(name, &mut Cursor::new(content)).map(drop)
    }

    pub fn remove(&self, name: &str) -> Attempt<()> {
        self.repository.0.remove(&self.repository.0.key(name))
    }

    pub fn try_writing(&self) -> Attempt<()> {
        self.repository.try_writing()
    }

    /// It fails only if the destination is away. The right to write is enough for a backup.
    pub fn inventory(&self) -> Attempt<Inventory> {
        let mut inventory = Inventory::default();
        let objects = match answer(self.repository.find(None))? {
            Ok(Found::Many(files)) => files.objects,
            Ok(Found::One(..)) => Vec::new(),
            Err(failure) => return Ok(Inventory { unreadable: vec![failure], ..inventory }),
        };
        let (records, others): (Vec<_>, Vec<_>) =
            objects.into_iter().filter(|it| !it.is_nested).partition(|it| it.key.ends_with(record::ENDING));
        let mut by_record: BTreeMap<_, _> = others.into_iter().map(|it| (record::name_for(&it.key), it)).collect();
        for (reading, beside) in Record::read_all(&self.repository, &records)?.into_iter().zip(records) {
            match (reading, by_record.remove(&beside.key)) {
                // A copy under another name is its maker's.
                (Ok(Some(record)), _) if record::name_for(&record.file.name) != base_name(&beside.key) => {}
                (Ok(Some(record)), Some(file)) => inventory.backups.push((record, file)),
                (Ok(Some(record)), None) => inventory.orphans.push((record, beside)),
                (Err(failure), Some(_)) => inventory.unreadable.push(failure),
                (Ok(None) | Err(_), _) => {}
            }
        }
        Ok(inventory)
    }

    /// Stores the file, and gives `record` its pins. Returns what a source calls it.
    ///
    /// The record goes first: one without its file is harmless, and a file without one would never be deleted.
    pub fn store(
        &self,
        content: &mut dyn Rewindable,
        record: &mut Record,
        census: &Census,
        inventory: &Inventory,
    ) -> Attempt<String> {
        record.pins = self.newest(record, inventory).pins(census);
        self.write_record(record)?;
        self.repository.write(&record.file.name, content)
    }

    /// Records whether the stored file `name` has been verified, and applies retention.
    ///
    /// A failure of retention leaves the backup as good as it was, and so is only reported.
    pub fn conclude(
        &self,
        name: String,
        record: Record,
        inventory: Inventory,
        rotation: Option<&Rotation>,
    ) -> Attempt<Stored> {
        if record.file.verified {
            self.write_record(&record)?;
        }
        let in_force = record.pins.iter().filter(|pin| record.file.taken_at < pin.until);
        let pinned = in_force.map(|pin| Pin { backup: beside(&name, &pin.backup), ..pin.clone() }).collect();
        let mut stored = Stored { namesakes: inventory.namesakes(&record), pinned, name, ..Stored::default() };
        let Some(rotation) = rotation.filter(|it| record.file.verified && !is_default(&it.retention)) else {
            return Ok(stored);
        };
        let is_own = |it: &Record| it.schedule == record.schedule && it.file.line == record.file.line;
        let mut failures = inventory.unreadable.clone();
        let altered = inventory.backups.iter().filter(|it| !is_whole(it) && is_own(&it.0));
        failures.extend(altered.map(|(_, file)| no_longer_ours(file)));
        match Zone::named(&rotation.time_zone) {
            Some(zone) => {
                let verdicts = self.newest(&record, &inventory).judge(&rotation.retention, &zone);
                let deleted = self.prune(verdicts, &inventory, &mut failures);
                stored.deleted = deleted.len().try_into().unwrap_or(u32::MAX);
                let kept = inventory.backups.iter().map(|(it, _)| it).filter(|it| !deleted.contains(&&it.file.name));
                // A backup whose record cannot be read may build on any of it.
                if let Some(target) = record.target.clone().filter(|_| inventory.unreadable.is_empty()) {
                    let namespace = record.namespace().unwrap_or_default().to_owned();
                    let owner = record.journal_owner(&Owner { namespace, target, domain_uuid: record.domain_uuid });
                    let (key, kept) = (self.repository.0.key(&record.file.name), Vec::from_iter(kept.chain([&record])));
                    failures.extend(journal::prune(&self.repository, &key, &owner, &kept).err().map(Failure::from));
                }
            }
            None => failures
                .push(Failure::new(Reason::InvalidSpec, format!("The time zone {:?} is unknown.", rotation.time_zone))),
        }
        let mut orphans = inventory.orphans.iter().filter(|(it, _)| is_own(it));
        files::or_warn(orphans.try_for_each(|(_, file)| Ok(self.repository.remove(&file.key)?)));
        stored.trouble =
            (!failures.is_empty()).then(|| format!("Some old backups were not deleted. {}", some_of(failures, 1)));
        Ok(stored)
    }

    fn newest<'r>(&self, record: &'r Record, inventory: &'r Inventory) -> Newest<'r> {
        let earlier = inventory.backups.iter().filter(is_whole).map(|(record, _)| record).collect();
        Newest { record, is_local: self.is_local, earlier }
    }

    /// It takes the place of any earlier one.
    fn write_record(&self, record: &Record) -> Attempt<()> {
        let text =
            serde_json::to_vec_pretty(record).map_err(|error| Failure::new(Reason::BackupFailed, error.to_string()))?;
        self.repository.write(&record::name_for(&record.file.name), &mut Cursor::new(text)).map(drop)
    }

    /// Returns the names of those that it has deleted.
    fn prune<'r>(
        &self,
        verdicts: Vec<(&'r Record, Verdict)>,
        inventory: &Inventory,
        failures: &mut Vec<Failure>,
    ) -> Vec<&'r String> {
        let by_name: BTreeMap<_, _> =
            inventory.backups.iter().filter(is_whole).map(|(it, file)| (&it.file.name, file)).collect();
        let (mut deleted, mut in_a_row) = (Vec::new(), 0);
        for (record, verdict) in verdicts {
            debug!(file = record.file.name, ?verdict, "retention");
            let Some(file) = by_name.get(&record.file.name).filter(|_| verdict == Verdict::Delete) else { continue };
            match self.delete(record, file) {
                Ok(()) => {
                    deleted.push(&record.file.name);
                    in_a_row = 0;
                }
                Err(error) => {
                    in_a_row += usize::from(matches!(error, RequestError::Transient(_)));
                    failures.push(error.into());
                }
            }
            if in_a_row >= MOST_FAILURES {
                break;
            }
        }
        deleted
    }

    fn delete(&self, record: &Record, file: &Object) -> Attempt<()> {
        let sha256 = match self.repository.open(&file.key) {
            Ok(Some(it)) => Some(Hashed::new(it.body).finish().map_err(|it| Problem::from(it).failure(&file.name))?),
            // Its size has to stand for it.
            Ok(None) | Err(RequestError::Archived(_)) => None,
            Err(error) => return Err(error),
        };
        if sha256.is_some_and(|sum| sum != record.file.sha256) {
            return Err(no_longer_ours(file).into());
        }
        self.repository.remove(&file.key)?;
        info!(file = file.name, "deleted by retention");
        self.repository.remove(&record::name_for(&file.key))
    }
}

impl Inventory {
    fn namesakes(&self, new: &Record) -> Vec<AvailableBackup> {
        let is_namesake = |record: &Record| {
            let both = record.taken_by.as_ref().zip(new.taken_by.as_ref()).filter(|_| record.safety == new.safety);
            both.is_some_and(|(old, new)| {
                (&old.namespace, &old.name) == (&new.namespace, &new.name) && old.uid != new.uid
            })
        };
        let found = self.backups.iter().filter(|(it, _)| is_namesake(it)).sorted_by_key(|(it, _)| it.file.taken_at);
        let first = found.take(MOST_NAMESAKES);
        first.map(|(record, file)| AvailableBackup { name: file.name.clone(), ..record.file.available() }).collect()
    }
}

/// One that has been cut short or overwritten must not take the place of a good one.
fn is_whole((record, file): &&(Record, Object)) -> bool {
    record.file.bytes == file.bytes
}

fn no_longer_ours(file: &Object) -> Failure {
    let message = format!("{:?} is no longer the file that was stored. Move or delete it, and its record.", file.name);
    Failure::new(Reason::ChecksumMismatch, message)
}
