//! What every task starts from.

use api::protocol::{AgeKeys, Task, paths};
use kanidmd::{
    command::Kanidmd,
    config::Config,
    database::{DbFile, Live},
    host::{Result, Scratch},
};
use storage::{self, Identities, OwnLine, Places};

use super::{pod::Pod, transfer::PluginKeys, volume::Volume};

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

    pub fn keys(&self, keys: Option<&AgeKeys>) -> Result<Identities> {
        match keys {
            None => Ok(Identities::none(storage::GIVE_IDENTITY)),
            Some(AgeKeys::Plugin(transfer)) => {
                Ok(Identities::elsewhere(PluginKeys::new(transfer), "The --identity file"))
            }
            Some(AgeKeys::Secret(secret)) => {
                let source = format!("Key {:?} of Secret {:?}", secret.identity_key(), secret.name);
                Identities::read(&self.pod.path(paths::AGE_IDENTITY), source)
            }
        }
    }

    /// Where backups, and the means to read them, may be.
    pub fn places(&self) -> Places {
        Places::of_member(
            self.config.online_backups.clone(),
            &self.config.db_path,
            &self.task.server,
            self.pod.mounts(),
        )
    }

    /// What cannot be read leaves fewer backups that count as its own.
    pub fn own_line(&self) -> OwnLine {
        OwnLine {
            domain: Some(self.config.domain.clone()),
            installation: Live::installation(&self.volume.live, &self.scratch).ok().flatten(),
            database: Some(self.volume.live.path().to_owned()),
            restored_from: self.volume.restores().map(|past| past.ancestors()).unwrap_or_default(),
            ..own_line(self.task)
        }
    }
}

/// As much as is known without the member's volume.
pub fn own_line(Task { namespace, target, claim, .. }: &Task) -> OwnLine {
    OwnLine { namespace: namespace.clone(), target: target.clone(), claim: claim.clone(), ..OwnLine::default() }
}
