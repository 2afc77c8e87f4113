//! Queries: a list of backups, or one of their files.

use api::protocol::{Fetch, Report, Task, transfer::Header};
use kanidmd::Result;
use storage::{AsStored, Identities, Origin, Places, Source};

use crate::agent::{Member, Pod, member, transfer};

/// The list goes into the restore's status, which must stay small.
const LISTED: usize = 1000;

pub fn list(pod: &Pod, task: &Task, origin: &Origin) -> Result<Report> {
    let mut backups = with_source(pod, task, origin, |source| source.list_with_sizes())?;
    let total = u32::try_from(backups.len()).unwrap_or(u32::MAX);
    backups.truncate(LISTED);
    Ok(Report::Listed { backups, total })
}

pub fn fetch(pod: &Pod, task: &Task, fetch: &Fetch) -> Result<Report> {
    with_source(pod, task, &fetch.origin, |source| {
        let AsStored { backup, content, wal, warnings } = source.as_stored()?;
        let name = storage::base_name(&backup.name).to_owned();
        let wal = wal.map(|wal| (Header { name: format!("{name}-wal"), bytes: 0 }, wal));
        let files = [(Header { name, bytes: backup.bytes }, content)].into_iter().chain(wal);
        transfer::send(&fetch.transfer, files.collect())?;
        Ok(Report::Sent { backup, warnings })
    })
}

/// The member's volume, and the configuration on it, may be lost.
fn with_source<T>(pod: &Pod, task: &Task, origin: &Origin, read: impl FnOnce(&Source) -> Result<T>) -> Result<T> {
    let (places, own) = match task.has_volume {
        true => Member::new(pod, task).map(|member| (member.places(), member.own_line()))?,
        false => (Places::of_pod(pod.mounts()), member::own_line(task)),
    };
    read(&Source::open(origin, &places, &own, &Identities::none(storage::GIVE_IDENTITY))?)
}
