//! The machine that kanidmd runs on: its files, a scratch folder, waiting, and cleaning up on a signal.

pub mod files;
pub mod shutdown;

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    thread::sleep,
    time::{Duration, Instant},
};

use model::Failure;

use crate::DbFile;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Tries again after each `pause`. Once `patience` has run out, it returns the last error.
pub fn retry<T, E>(pause: Duration, patience: Duration, mut attempt: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    let began = Instant::now();
    loop {
        match attempt() {
            Err(_) if began.elapsed() < patience => sleep(pause),
            outcome => return outcome,
        }
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A private folder off the member's volume, removed when dropped: it can hold copies of a database.
pub struct Scratch(PathBuf);

impl Scratch {
    /// Removes whatever an earlier run left at `path`.
    pub fn create(path: PathBuf) -> Result<Self> {
        files::remove_tree(&path)?;
        files::create_folder(&path)?;
        let to_remove = path.clone();
        shutdown::on_stop(move || files::remove_tree(&to_remove));
        Ok(Self(path))
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn database(&self, name: &str) -> DbFile {
        DbFile::new(self.join(name))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        files::or_warn(files::remove_tree(&self.0));
    }
}
