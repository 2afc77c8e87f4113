//! What a folder and a bucket can both do.

use std::io::{Read, Seek};

use jiff::Timestamp;
use model::Failure;

use super::candidate::PassedOver;

/// A place that holds files. It knows nothing of what they are, and tries each request once.
pub trait Repository: Sync {
    /// The file at `path`, or those under it. With no path, those in its own folder, which need not exist.
    fn find(&self, path: Option<&str>) -> Attempt<Found>;

    /// The files of the folder that has this key, which need not exist.
    fn list(&self, folder: &str) -> Attempt<Vec<Object>>;

    /// The key of a file in its own folder.
    fn key(&self, name: &str) -> String;

    fn read(&self, key: &str, part: Part) -> Attempt<Content<'_>>;

    /// Puts a file in its own folder, where it has its name only once it is whole. Returns its [`Object::name`].
    fn write(&self, name: &str, content: &mut dyn Rewindable) -> Attempt<String>;

    /// Fails as `write` would, and leaves no file.
    fn try_writing(&self) -> Attempt<()>;

    fn remove(&self, key: &str) -> Attempt<()>;

    fn is_growing(&self, _file: &Object) -> bool {
        false
    }
}

#[derive(Clone, Debug, Default)]
pub struct Object {
    /// What a user calls it.
    pub name: String,
    /// What its repository calls it. Those of one folder differ only after the last slash.
    pub key: String,
    pub bytes: u64,
    pub modified: Timestamp,
    /// It is taken for a database by its name, and is not opened to see.
    pub is_database: bool,
    /// It lies deeper than the folder that was asked for.
    pub is_nested: bool,
}

pub enum Found {
    /// With any warning.
    One(Object, Option<String>),
    Many(Files),
}

#[derive(Default)]
pub struct Files {
    /// Where these are, in words that follow "in".
    pub place: String,
    pub objects: Vec<Object>,
    pub passed_over: Vec<PassedOver>,
}

#[derive(Clone, Copy)]
pub enum Part {
    From(u64),
    /// At least so many bytes are wanted.
    First(u64),
}

pub struct Content<'a> {
    /// Of the whole file.
    pub bytes: u64,
    /// It changes when the file is overwritten.
    pub version: String,
    pub body: Box<dyn Read + 'a>,
}

pub trait Rewindable: Read + Seek {}
impl<T: Read + Seek> Rewindable for T {}

pub type Attempt<T> = Result<T, RequestError>;

#[derive(Clone, Debug)]
pub enum RequestError {
    /// Another try may succeed.
    Transient(Failure),
    /// The file is there, in cold storage.
    Archived(Failure),
    Final(Failure),
}

/// Fails only where another try may succeed. Any other failure is the repository's answer.
pub fn answer<T>(attempt: Attempt<T>) -> Attempt<Result<T, Failure>> {
    match attempt {
        Err(error @ RequestError::Transient(_)) => Err(error),
        other => Ok(other.map_err(Failure::from)),
    }
}

impl From<Failure> for RequestError {
    fn from(failure: Failure) -> Self {
        Self::Final(failure)
    }
}

impl From<RequestError> for Failure {
    fn from(error: RequestError) -> Self {
        let (RequestError::Transient(failure) | RequestError::Archived(failure) | RequestError::Final(failure)) = error;
        failure
    }
}
