//! A bucket in memory, which knows who really wrote each file, and notes each deletion.

use std::{
    collections::BTreeMap,
    io::Cursor,
    sync::{Mutex, MutexGuard},
};

use api::{Failure, Reason};
use jiff::Timestamp;
use storage::repository::{Attempt, Content, Files, Found, Object, Part, Repository, RequestError, Rewindable};

#[derive(Default)]
pub struct Bucket(Mutex<State>);

#[derive(Default)]
pub struct State {
    /// Its clock is always right.
    pub now: Timestamp,
    pub files: BTreeMap<String, File>,
    pub denies_deletion: bool,
    pub deleted: Vec<String>,
}

pub struct File {
    pub content: Vec<u8>,
    pub modified: Timestamp,
    pub is_archived: bool,
}

impl Bucket {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl State {
    pub fn put(&mut self, name: &str, content: Vec<u8>) {
        self.files.insert(name.to_owned(), File { content, modified: self.now, is_archived: false });
    }
}

impl Repository for &Bucket {
    fn find(&self, _: Option<&str>) -> Attempt<Found> {
        let object = |(key, file): (&String, &File)| Object {
            name: key.clone(),
            key: key.clone(),
            bytes: file.content.len() as u64,
            modified: file.modified,
            ..Object::default()
        };
        Ok(Found::Many(Files { objects: self.state().files.iter().map(object).collect(), ..Files::default() }))
    }

    fn list(&self, _: &str) -> Attempt<Vec<Object>> {
        Ok(Vec::new())
    }

    fn key(&self, name: &str) -> String {
        name.to_owned()
    }

    fn read(&self, key: &str, _: Part) -> Attempt<Content<'_>> {
        match self.state().files.get(key) {
            None => Err(Failure::new(Reason::BackupNotFound, key).into()),
            Some(file) if file.is_archived => Err(RequestError::Archived(Failure::new(Reason::AccessDenied, key))),
            Some(File { content, .. }) => Ok(Content {
                bytes: content.len() as u64,
                version: String::new(),
                body: Box::new(Cursor::new(content.clone())),
            }),
        }
    }

    fn write(&self, name: &str, content: &mut dyn Rewindable) -> Attempt<String> {
        let mut bytes = Vec::new();
        content.read_to_end(&mut bytes).unwrap();
        self.state().put(name, bytes);
        Ok(name.to_owned())
    }

    fn try_writing(&self) -> Attempt<()> {
        Ok(())
    }

    fn remove(&self, key: &str) -> Attempt<()> {
        let mut state = self.state();
        if state.denies_deletion {
            return Err(Failure::new(Reason::AccessDenied, key).into());
        }
        state.files.remove(key);
        state.deleted.push(key.to_owned());
        Ok(())
    }
}
