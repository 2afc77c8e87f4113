//! What every task starts from.

use super::{pod::Pod, volume::Volume};
use crate::{
    kanidm::{
        config::Config,
        database::DbFile,
        host::{Result, Scratch},
        kanidmd::Kanidmd,
    },
    model::KeyRef,
    protocol::{Task, paths},
    storage::{self, Identities, Mounts, Places},
};

/// The member whose volume this Job has mounted.
pub struct Member<'a> {
    pub pod: &'a Pod,
    pub task: &'a Task,
    pub config: Config,
    pub volume: Volume,
    pub scratch: Scratch,
}

impl<'a> Member<'a> {
    pub fn new(pod: &'a Pod, task: &'a Task) -> Result<Self> {
        let config = Config::load(&task.server)?;
        let volume = Volume::new(DbFile::new(&config.db_path), task.restore.clone());
        Ok(Self { pod, task, config, volume, scratch: pod.scratch()? })
    }

    pub fn kanidmd(&self) -> Result<Kanidmd<'_>> {
        Kanidmd::find(self.task.server.program.as_deref(), &self.config, &self.scratch, paths::TASK_VARIABLE)
    }

    /// The age keys in this Secret, which the Job has mounted.
    pub fn keys(&self, secret: Option<&KeyRef>) -> Result<Identities> {
        let Some(secret) = secret else { return Ok(Identities::none(storage::GIVE_IDENTITY)) };
        let source = format!("Key {:?} of Secret {:?}", secret.identity_key(), secret.name);
        Identities::read(&self.pod.path(paths::AGE_IDENTITY), source)
    }

    /// Where backups, and the means to read them, may be.
    pub fn places(&self) -> Places {
        let mounts = Mounts {
            claim: self.pod.path(paths::SOURCE_CLAIM),
            credentials: self.pod.path(paths::S3_CREDENTIALS),
            ca: self.pod.path(paths::S3_CA),
            encryption_key: self.pod.path(paths::ENCRYPTION_KEY),
        };
        Places::of_member(self.config.online_backups.clone(), &self.config.db_path, &self.task.server, mounts)
    }
}
