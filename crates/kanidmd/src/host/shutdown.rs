//! SIGTERM. As PID 1 the agent would ignore it, and be killed later with plaintext on the disk.

use std::{
    mem, process,
    sync::{Mutex, MutexGuard},
    thread,
};

use model::{Failure, Reason};
use nix::sys::signal::{SigSet, Signal};
use tracing::info;

use super::{Result, files, locked};

const STOPPED: i32 = 128 + Signal::SIGTERM as i32;

type Cleanup = Box<dyn FnOnce() -> Result<()> + Send>;

/// They run newest first.
static CLEANUPS: Mutex<Vec<Cleanup>> = Mutex::new(Vec::new());

/// Call it before any other thread starts, so that all inherit the mask.
pub fn listen() -> Result<()> {
    let stopping: SigSet = [Signal::SIGTERM, Signal::SIGINT].into_iter().collect();
    // SIGIO announces a broken lease, and would end the process.
    (stopping | Signal::SIGIO)
        .thread_block()
        .map_err(|error| Failure::new(Reason::JobFailed, format!("The agent cannot handle signals: {error}.")))?;
    thread::spawn(move || {
        let Ok(signal) = stopping.wait() else { return };
        let mut postponed = postpone();
        info!(%signal, "stopping without a report");
        postponed.drain(..).rev().for_each(|cleanup| files::or_warn(cleanup()));
        process::exit(STOPPED);
    });
    Ok(())
}

/// While the guard lives, a signal waits. Once a signal is being handled, this blocks until the exit.
pub fn postpone() -> MutexGuard<'static, Vec<Cleanup>> {
    locked(&CLEANUPS)
}

pub fn on_stop(cleanup: impl FnOnce() -> Result<()> + Send + 'static) {
    postpone().push(Box::new(cleanup));
}

/// The task is over. From here on a signal must not undo what the report will promise.
pub fn postpone_for_good() {
    mem::forget(postpone());
}
