//! Stores the queue. Storing a file twice does no harm, so it can be killed anywhere.

use std::{
    sync::{Arc, Mutex, mpsc::Receiver},
    thread,
};

use api::protocol::journal::Settings;
use kanidmd::{Config, Result};
use rusqlite::Connection;
use storage::{Destination, age::Recipients, repository::answer};
use tracing::debug;

use super::{
    RETRY,
    health::{Monitor, Part},
    locked,
    queue::{self, Batch},
    unwritable,
};
use crate::agent::{destination, member::Pod};

pub struct Uploader {
    pub settings: Settings,
    pub config: Config,
    pub pod: Pod,
    pub state: Arc<Mutex<Connection>>,
    pub monitor: Arc<Monitor>,
}

impl Uploader {
    pub fn run(&self, woken: &Receiver<()>) {
        loop {
            // It connects anew after a failure, since the Secret may have changed.
            let Err(failure) = self.serve(woken) else { return };
            self.monitor.report(Part::Storing, Err(&failure));
            thread::sleep(RETRY);
        }
    }

    fn serve(&self, woken: &Receiver<()>) -> Result<()> {
        let Settings { destination, server, .. } = &self.settings;
        let (to, folder) = destination::open(destination, &self.pod, &self.config, server)?;
        loop {
            let did_something = self.step(&to, &|bytes| destination::check_room(folder.as_deref(), bytes))?;
            self.monitor.report(Part::Storing, Ok(()));
            if !did_something && woken.recv().is_err() {
                return Ok(());
            }
        }
    }

    /// New segments come first.
    fn step(&self, to: &Destination, check_room: &dyn Fn(u64) -> Result<()>) -> Result<bool> {
        let (state, encryption) = (|| locked(&self.state), self.settings.encryption.as_ref());
        let store = |batch: &Batch, name: &str| -> Result<()> {
            let (plain, mut sealed) = (batch.read(&state())?, Vec::new());
            if let Some(encryption) = encryption {
                Recipients::read(encryption)?.encrypt(&plain[..], &mut sealed).map_err(unwritable)?;
            }
            check_room(plain.len() as u64)?;
            Ok(to.put(name, if encryption.is_some() { &sealed } else { &plain })?)
        };
        let unstored = queue::unstored(&state())?;
        if let Some(batch) = unstored {
            let name = batch.name(encryption.is_some());
            store(&batch, &name)?;
            let state = state();
            batch.stored(&state, &name)?;
            self.monitor.facts().backlog = queue::backlog(&state)?;
            return Ok(true);
        }
        let surplus = queue::surplus(&state())?;
        if let Some(name) = surplus {
            // With Object Lock, or no right to delete, it stays until retention gets to it.
            answer(to.remove(&name))?.unwrap_or_else(|error| debug!(?error, "a packed file stays"));
            return queue::forget(&state(), &name).map(|()| true);
        }
        let Some(pack) = queue::pack(&state())? else { return Ok(false) };
        let name = pack.name(encryption.is_some());
        if !queue::is_stored(&state(), &name)? {
            store(&pack, &name)?;
        }
        pack.packed(&state(), &name).map(|()| true)
    }
}
