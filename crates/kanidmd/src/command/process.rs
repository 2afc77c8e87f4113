//! A kanidmd that never outlives the agent.

use std::{
    io::{self, BufRead, BufReader},
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, MutexGuard},
    thread::{self, JoinHandle},
};

use nix::{
    sys::{
        prctl,
        signal::{Signal, killpg},
    },
    unistd::Pid,
};

use super::log::Log;
use crate::{locked, shutdown};

pub const OUT_OF_MEMORY: &str = "It was killed, most likely for lack of memory. Raise the memory limit of the server's \
                                 container, which Jobs share, or free memory on its node.";

/// Killed when dropped. SIGTERM can hang kanidmd, and SQLite loses nothing to SIGKILL.
pub struct Process {
    child: Arc<Mutex<Child>>,
    log: Arc<Mutex<Log>>,
    reader: Option<JoinHandle<()>>,
    status: Option<ExitStatus>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let (output, input) = io::pipe()?;
        command.stdout(input.try_clone()?).stderr(input);
        // The program may be a script that runs kanidmd as its child.
        command.process_group(0);
        #[expect(unsafe_code, reason = "only the child can ask to die with its parent")]
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe {
            command.pre_exec(|| Ok(prctl::set_pdeathsig(Signal::SIGKILL)?));
        }
        let mut postponed = shutdown::postpone();
        let child = Arc::new(Mutex::new(command.spawn()?));
        // The command keeps its copies of the pipe, and the reader would never see the end.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let to_kill = Arc::clone(&child);
        postponed.push(Box::new(move || {
            kill(&to_kill);
            Ok(())
        }));

        let log = Arc::new(Mutex::new(Log::default()));
        let written = Arc::clone(&log);
        let reader = thread::spawn(move || {
            for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
                locked(&written).note(&String::from_utf8_lossy(&line));
            }
        });
        Ok(Self { child, log, reader: Some(reader), status: None })
    }

    /// Once this is false, the log is complete.
    pub fn is_running(&mut self) -> bool {
        // A child that a signal's cleanup has killed must not be taken for one that failed.
        drop(shutdown::postpone());
        let ended = locked(&self.child).try_wait();
        if let Ok(None) = ended {
            return true;
        }
        self.status = ended.ok().flatten();
        self.reader.take().map(JoinHandle::join);
        false
    }

    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    pub fn was_killed(&self) -> bool {
        self.status.is_some_and(|status| status.signal().is_some()) || self.lacked_memory()
    }

    pub fn lacked_memory(&self) -> bool {
        self.status.is_some_and(|status| got_sigkill(status) || (!status.success() && self.log().allocation_failed))
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        locked(&self.log)
    }

    /// How it ended and what it complained of, in whole sentences.
    pub fn diagnosis(&self) -> String {
        if self.lacked_memory() {
            return OUT_OF_MEMORY.to_owned();
        }
        let ending = self.status.filter(|status| !status.success()).map(|status| format!("It ended with {status}. "));
        format!("{}{}", ending.unwrap_or_default(), self.log().quote())
    }

    /// The diagnosis, and `advice` unless memory was the cause.
    pub fn diagnosis_with(&self, advice: &str) -> String {
        if self.lacked_memory() { self.diagnosis() } else { format!("{} {advice}", self.diagnosis()) }
    }
}

/// A script that runs kanidmd as its child passes the signal on as an exit code.
pub fn got_sigkill(status: ExitStatus) -> bool {
    status.signal() == Some(libc::SIGKILL) || status.code() == Some(128 + libc::SIGKILL)
}

impl Drop for Process {
    fn drop(&mut self) {
        kill(&self.child);
        // The pipe closes when the last of the group has died, and so has let go of the database.
        self.reader.take().map(JoinHandle::join);
    }
}

fn kill(child: &Mutex<Child>) {
    let mut child = locked(child);
    // Once it is reaped, its number may be another's.
    if !matches!(child.try_wait(), Ok(None)) {
        return;
    }
    let killed = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL).map_err(io::Error::from);
    if let Err(error) = killed.and_then(|()| child.wait()) {
        tracing::warn!(%error, "cannot stop kanidmd");
    }
}
