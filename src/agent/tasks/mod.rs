//! Each kind of [`Work`], and the choice among them.

mod backup;
mod queries;
mod refresh;
mod replicating;
mod seed;
mod stage;
mod supply;
mod survey;
mod swap;

use std::{fs, net::SocketAddr, time::Duration};

use api::protocol::{Report, Task, TaskKind, Work, paths};
use kanidmd::{Config, Result, files, retry, status};
use model::{Failure, Reason};
use tracing::info;

pub use self::stage::prepare;
use crate::agent::{Member, Pod, Subfolder};

pub fn run(pod: &Pod, task: &Task) -> Result<Report> {
    info!(task = %TaskKind::from(&task.work), restore = task.restore.name, member = %task.member, "starting");
    files::remove(&pod.path(paths::ARMED))?;
    let member = || Member::new(pod, task);
    match &task.work {
        Work::Stage(stage) => stage::run(&member()?, stage),
        Work::Review(review) => stage::review::run(&member()?, *review),
        Work::History(task) => queries::history(&member()?, task),
        Work::List(origin) => queries::list(pod, task, origin),
        Work::Survey(survey) => survey::run(&member()?, survey),
        Work::Pull(pull) => refresh::pull(&member()?, pull),
        Work::Swap(swap) => swap::swap(&member()?, swap),
        Work::Revert(locking) => swap::revert(&member()?, *locking),
        Work::Discard => discard(&member()?),
        Work::Seed(seed) => seed::run(&member()?, seed),
        Work::Clear(aside) => seed::clear(&member()?, *aside),
        Work::Schedule | Work::Start => Ok(Report::Tidied),
        Work::Selinux => Ok(selinux_level(pod)),
        Work::Locate => Ok(Report::Located { database: Config::locate_database(&task.server)? }),
        Work::Backup(backup) => backup::run(&member()?, backup),
        Work::Fetch(fetch) => queries::fetch(pod, task, fetch),
        Work::Ask(server) => ask(*server),
        Work::Supply(supply) => supply::run(&member()?, *supply),
        Work::Follow(author) => replicating::follow(&member()?, *author),
        Work::Replay(replay) => replicating::replay(&member()?, replay),
    }
}

fn discard(member: &Member) -> Result<Report> {
    if let Some(folder) = member.volume.open(Subfolder::Staging)? {
        member.volume.discard(folder)?;
    }
    member.volume.remove_empty_folders();
    Ok(Report::Tidied)
}

/// The operator then asks again, at whatever address the member has by then.
const PATIENCE: Duration = Duration::from_secs(15);
const PAUSE: Duration = Duration::from_millis(100);

fn ask(server: SocketAddr) -> Result<Report> {
    retry(PAUSE, PATIENCE, || status::ask(server))
        .map_err(|cause| Failure::new(Reason::BootFailed, format!("Kanidm does not answer at {server}: {cause}.")))?;
    Ok(Report::Tidied)
}

fn selinux_level(pod: &Pod) -> Report {
    // The kernel has no such file, or refuses to read it, where no security module labels processes.
    let context = fs::read_to_string(pod.path(paths::SECURITY_CONTEXT)).unwrap_or_default();
    let parts: Vec<_> = context.split(':').collect();
    // A container's level has categories, as in `system_u:system_r:container_t:s0:c1,c2`. An unconfined one has a range.
    let own_level = matches!(parts[..], [_, _, _, sensitivity, categories] if !sensitivity.contains('-') && categories.starts_with('c'));
    Report::Selinux { own_level }
}
