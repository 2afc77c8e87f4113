//! Queries: an entry's history, a list of backups, or one of their files.

use api::protocol::{self, Fetch, Report, Task, transfer::Header};
use directory::{
    Tables,
    backup::Problem,
    report::{History, Version},
};
use kanidmd::{database::Live, host::Result};
use model::{Failure, Reason, text::private};
use storage::{self, AsStored, Identities, Origin, Places, Source};

use crate::agent::{
    member::{self, Member, Pod},
    transfer,
};

const MOST_WARNINGS: usize = 10;

pub fn history(member: &Member, task: &protocol::History) -> Result<Report> {
    let (mut history, mut warnings, mut count) = (History::of(&task.name, &member.config.domain), Vec::new(), 0);
    // Today's name leads to the UUID, by which a backup from before a rename has the entry.
    live_version(member, &mut history)?;
    let (keys, own) = (member.keys(task.age_keys.as_ref())?, member.own_line());
    let mixed = Source::open(&task.origin, &member.places(), &own, &keys)?.for_each(
        member.scratch.path(),
        |backup, read| {
            let mut version = Version::default();
            let found =
                read(&mut |entry| history.look_at(entry, &mut version).map_err(|it| Problem::damaged(it.to_string())));
            match found {
                Ok(found) if found.domain.eq_ignore_ascii_case(&member.config.domain) => {
                    let added = history.add(version, Some(&backup));
                    warnings.extend(added.err().map(|error| format!("Left out {:?}: {error}.", backup.name)));
                    count += 1;
                }
                Ok(found) => {
                    warnings.push(format!("Left out {:?}, a backup of the domain {:?}.", backup.name, found.domain))
                }
                Err(failure) => warnings.push(format!("Left out a backup. {failure}")),
            }
        },
    )?;
    let more = warnings.drain(MOST_WARNINGS.min(warnings.len())..).count();
    warnings.extend((more > 0).then(|| format!("{more} more backups were left out.")));
    warnings.extend(mixed);
    match live_version(member, &mut history)? {
        Some(version) => history.add(version, None)?,
        None => warnings.push("The live database cannot be read, so the history ends with the last backup.".to_owned()),
    }
    if !history.revisions.is_empty() {
        return Ok(Report::Traced { revisions: history.revisions, warnings });
    }
    let (name, nearest) = (private(&history.wanted.text), history.wanted.suggestion());
    let missing = format!("{name} is neither in the live data nor in any of {count} backups.{nearest}");
    Err(Failure::new(Reason::EntryNotFound, [vec![missing], warnings].concat().join(" ")))
}

fn live_version(member: &Member, history: &mut History) -> Result<Option<Version>> {
    let (live, mut version) = (Live::read(&member.volume.live, &member.scratch)?, Version::default());
    let mut is_whole = true;
    let read =
        live.connection().map(|live| live.for_each_entry(|it| is_whole &= history.look_at(it, &mut version).is_ok()));
    Ok((is_whole && matches!(read, Some(Ok(())))).then_some(version))
}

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
