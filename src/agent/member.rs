//! What every task starts from.

use std::{path::PathBuf, sync::OnceLock};

use api::protocol::{AgeKeys, SealingKey, Task, paths};
use directory::Tables;
use kanidmd::{Config, DbFile, Kanidmd, Live, Result, Scratch, files};
use model::{Failure, Reason};
use storage::{Identities, Mounts, OwnLine, Places};
use uuid::Uuid;

use super::{Volume, journal::position, transfer::PluginKeys};

/// The member whose volume this Job has mounted.
pub struct Member<'a> {
    pub pod: &'a Pod,
    pub task: &'a Task,
    pub config: Config,
    pub volume: Volume,
    pub scratch: Scratch,
    installation: OnceLock<Option<Uuid>>,
}

impl<'a> Member<'a> {
    pub fn new(pod: &'a Pod, task: &'a Task) -> Result<Self> {
        let config = Config::load(&task.server)?;
        let volume = Volume::new(DbFile::new(&config.db_path), task.restore.clone());
        let scratch = Scratch::create(pod.path(paths::SCRATCH).join("work"))?;
        Ok(Self { pod, task, config, volume, scratch, installation: OnceLock::new() })
    }

    pub fn kanidmd(&self) -> Result<Kanidmd<'_>> {
        Kanidmd::find(self.task.server.program.as_deref(), &self.config, &self.scratch, paths::TASK_VARIABLE)
    }

    pub fn live(&self) -> Result<Live> {
        let live = Live::read(&self.volume.live, &self.scratch)?;
        self.installation.get_or_init(|| live.domain_uuid());
        Ok(live)
    }

    /// The live database's domain UUID, if it was sound when first read. Each such check reads the whole file.
    pub fn installation(&self) -> Result<Option<Uuid>> {
        self.installation.get().map_or_else(|| Ok(self.live()?.domain_uuid()), |known| Ok(*known))
    }

    /// Where a copy of the live database goes. Each replaces the last, which saves room in the scratch folder.
    pub fn today(&self) -> DbFile {
        self.scratch.database("today.db")
    }

    /// Nothing, if the database is missing or its entries cannot be read.
    pub fn live_copy(&self) -> Result<Option<LiveCopy>> {
        let (live, file) = (&self.volume.live, self.today());
        if live.is_blank()? {
            return Ok(None);
        }
        // A full scratch folder is no reason to grow the member's volume.
        let copied = files::create(file.path()).and_then(|_| live.copy_live(&file));
        copied.map_err(|failure| Failure::new(Reason::VolumeUnusable, failure.message))?;
        let readable = file.open_alone().ok().filter(|database| database.domain_if_readable().is_some());
        Ok(readable.map(|database| LiveCopy { file, is_intact: database.domain_if_intact().is_some() }))
    }

    pub fn sealing_key(&self) -> Result<SealingKey> {
        SealingKey::read(&self.pod.path(paths::SEALING_KEY))
    }

    pub fn keys(&self, keys: Option<&AgeKeys>) -> Result<Identities> {
        match keys {
            None => Ok(Identities::none(storage::GIVE_IDENTITY)),
            Some(AgeKeys::Plugin(plugin)) => Ok(Identities::elsewhere(PluginKeys::new(plugin), "The --identity file")),
            Some(AgeKeys::Secret(secret)) => {
                let source = format!("Key {:?} of Secret {:?}", secret.identity_key(), secret.name);
                Identities::read(&self.pod.path(paths::AGE_IDENTITY), source)
            }
        }
    }

    /// Where backups, and the means to read them, may be.
    pub fn places(&self) -> Places {
        let Config { online_backups, db_path, .. } = &self.config;
        Places::of_member(online_backups.clone(), db_path, &self.task.server, self.pod.mounts())
    }

    /// What cannot be read leaves fewer backups that count as its own.
    pub fn own_line(&self) -> OwnLine {
        let journal = position::read(&self.volume.live);
        // A journal stands in for a database that is damaged, which a server may go on holding. Only a full look shows that.
        let installation = match Live::glance(&self.volume.live).filter(|_| journal.is_none()) {
            Some(database) => database.domain_uuid().ok().flatten(),
            None => self.installation().ok().flatten(),
        };
        OwnLine {
            domain: Some(self.config.domain.clone()),
            installation,
            database: Some(self.volume.live.path().to_owned()),
            restored_from: self.volume.restores().map(|past| past.ancestors()).unwrap_or_default(),
            journal,
            ..own_line(self.task)
        }
    }
}

/// As much as is known without the member's volume.
pub fn own_line(Task { namespace, target, target_name, claim, .. }: &Task) -> OwnLine {
    OwnLine {
        namespace: namespace.clone(),
        target: target.clone(),
        name: target_name.clone(),
        claim: claim.clone(),
        ..OwnLine::default()
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct Pod {
    /// Look for the pod's fixed paths under this folder.
    #[arg(long, default_value = "/", value_name = "FOLDER")]
    root: PathBuf,
    /// The server's command line, for the kubelet to expand as it does for the server.
    #[arg(last = true, value_name = "COMMAND")]
    pub(super) server_command: Vec<String>,
}

impl Pod {
    /// Where one of [`paths`] is.
    pub(super) fn path(&self, fixed: &str) -> PathBuf {
        self.root.join(fixed.trim_start_matches('/'))
    }

    pub(super) fn mounts(&self) -> Mounts {
        Mounts {
            claim: self.path(paths::SOURCE_CLAIM),
            credentials: self.path(paths::S3_CREDENTIALS),
            ca: self.path(paths::S3_CA),
            encryption_key: self.path(paths::ENCRYPTION_KEY),
        }
    }
}

/// Our own copy of the live database. A merge and its preview must see the same moment of it.
pub struct LiveCopy {
    /// In the scratch folder, so that a whole restore needs no room for it on the volume.
    pub file: DbFile,
    /// Otherwise only its entries can be relied on.
    pub is_intact: bool,
}
