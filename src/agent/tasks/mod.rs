//! Each kind of [`Work`], and the choice among them.

mod ask;
mod backup;
mod clear;
mod history;
mod list;
mod pull;
mod refresh;
mod seed;
mod selinux;
mod stage;
mod staged_record;
mod survey;
mod swap;

use api::protocol::{Report, Task, TaskKind, Work, paths};
use kanidmd::{
    config::Config,
    host::{Result, files},
};
use tracing::info;

use super::{member::Member, pod::Pod, volume::Subfolder};

pub fn run(pod: &Pod, task: &Task) -> Result<Report> {
    info!(task = %TaskKind::from(&task.work), restore = task.restore.name, member = %task.member, "starting");
    files::remove(&pod.path(paths::ARMED))?;
    let member = || Member::new(pod, task);
    match &task.work {
        Work::Stage(stage) => stage::run(&member()?, stage),
        Work::Review(review) => stage::review::run(&member()?, *review),
        Work::History(task) => history::run(&member()?, task),
        Work::List(origin) => list::list(pod, task, origin),
        Work::Survey(survey) => survey::run(&member()?, survey),
        Work::Pull(pull) => pull::run(&member()?, pull),
        Work::Swap(swap) => swap::swap(&member()?, swap),
        Work::Revert(locking) => swap::revert(&member()?, *locking),
        Work::Discard => discard(&member()?),
        Work::Seed(seed) => seed::run(&member()?, seed),
        Work::Clear(aside) => clear::run(&member()?, *aside),
        Work::Schedule | Work::Start => Ok(Report::Tidied),
        Work::Selinux => Ok(selinux::run(pod)),
        Work::Locate => Ok(Report::Located { database: Config::locate_database(&task.server)? }),
        Work::Backup(backup) => backup::run(&member()?, backup),
        Work::Fetch(fetch) => list::fetch(pod, task, fetch),
        Work::Ask(server) => ask::run(*server),
    }
}

/// The part of a task that needs `spec.backupImage`.
pub fn prepare(pod: &Pod, task: &Task) -> Result<()> {
    match &task.work {
        Work::Stage(stage) => stage::prepare(pod, task, stage),
        _ => Ok(()),
    }
}

fn discard(member: &Member) -> Result<Report> {
    if let Some(folder) = member.volume.open(Subfolder::Staging)? {
        member.volume.discard(folder)?;
    }
    member.volume.remove_empty_folders();
    Ok(Report::Tidied)
}
