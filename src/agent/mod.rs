//! What runs in Jobs, in place of kanidmd: it does one task on a member's volume and reports.

mod approved;
mod destination;
mod journal;
mod last_writes;
mod member;
mod merging;
mod records;
mod tasks;
mod timeline;
mod transfer;
mod volume;

use std::{
    env,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use api::protocol::{Report, Task, paths};
use clap::Subcommand;
use kanidmd::{PathContext, Result, files, retry, shutdown};
use model::{Failure, Period, Reason, text::without_private};
use tracing::{error, info};

use self::{
    member::{LiveCopy, Member, Pod},
    merging::{Changing, Merging},
    records::StagedRecord,
    volume::{Access, Folder, Kept, Limits, Subfolder, Volume, space, space::Space},
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Do the task in RESTORE_TASK, and write the report to the termination message.
    Run(Pod),
    /// Restore the backup of the task in RESTORE_TASK with this image's kanidmd, for a later `run`.
    Prepare(Pod),
    /// Copy this program to where the Job's main container runs it.
    Install(Pod),
    /// Keep the journal, as a sidecar of the server.
    Journal(journal::Args),
    /// Succeed once a swap is waiting for the database's lock.
    Armed {
        #[command(flatten)]
        pod: Pod,
        /// How long to wait for that. A probe that waits logs no failure while the swap gets ready.
        #[arg(long, default_value = "90s", value_name = "PERIOD")]
        patience: Period,
    },
}

pub fn main(command: Command) -> ExitCode {
    let succeeded = match command {
        Command::Run(pod) => run(&pod),
        Command::Prepare(pod) => is_done(with_task(&pod, tasks::prepare)),
        Command::Install(pod) => is_done(install(&pod)),
        Command::Journal(args) => journal::run(args),
        Command::Armed { pod, patience } => {
            retry(Duration::from_millis(10), patience.0.unsigned_abs(), || fs::metadata(pod.path(paths::ARMED))).is_ok()
        }
    };
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn is_done(result: Result<()>) -> bool {
    result.inspect_err(|failure| error!("{}", without_private(&failure.message))).is_ok()
}

fn with_task<T>(pod: &Pod, work: impl FnOnce(&Pod, &Task) -> Result<T>) -> Result<T> {
    let outcome = shutdown::listen().and_then(|()| work(pod, &read_task(pod)?));
    shutdown::postpone_for_good();
    outcome
}

fn run(pod: &Pod) -> bool {
    let report = with_task(pod, tasks::run).unwrap_or_else(Report::Failed);
    let succeeded = if let Report::Failed(failure) | Report::Unreachable(failure) = &report {
        error!(reason = %failure.reason, "{}", without_private(&failure.message));
        false
    } else {
        info!("the task is done");
        true
    };
    let path = pod.path(paths::REPORT);
    let room = env::var(paths::REPORT_BYTES_VARIABLE).ok().and_then(|bytes| bytes.parse().ok());
    let (message, log) = report.deliver(room.unwrap_or(Report::room(1)));
    log.iter().for_each(|line| println!("{line}"));
    is_done(fs::write(&path, message).context("write", &path)) && succeeded
}

fn read_task(pod: &Pod) -> Result<Task> {
    let unreadable = |cause: String| {
        let variable = paths::TASK_VARIABLE;
        let advice = "The operator and its Jobs must run the same image.";
        Failure::new(Reason::JobFailed, format!("The agent cannot read its task from {variable}: {cause}. {advice}"))
    };
    let text = env::var(paths::TASK_VARIABLE).map_err(|error| unreadable(error.to_string()))?;
    let task: Task = serde_json::from_str(&text).map_err(|error| unreadable(error.to_string()))?;
    Ok(Task { server: task.server.with_command(&pod.server_command), ..task })
}

fn install(pod: &Pod) -> Result<()> {
    let program = env::current_exe().unwrap_or_else(|_| PathBuf::from(paths::OPERATOR));
    let target = pod.path(paths::AGENT);
    let partial = target.with_extension("part");
    fs::copy(&program, &partial).context("write", &partial)?;
    fs::set_permissions(&partial, Permissions::from_mode(0o755)).context("set the mode of", &partial)?;
    files::rename(&partial, &target)
}
