//! Queries: a list of backups, one of their files, the log, or the history of one entry.

use api::{
    AvailableBackup, EntryEvent, Revision,
    protocol::{Fetch, History, Report, Task, transfer::Header},
};
use directory::log::{self, Logged, Picker};
use kanidmd::Result;
use model::{DiffWriter, LogLine};
use storage::{AsStored, Identities, Origin, Places, Source};

use super::stage::comparison::{deliver, unwritable};
use crate::agent::{
    Member, Pod, member,
    timeline::{self, Read, Reading},
    transfer,
};

/// The list goes into the restore's status, which must stay small.
const LISTED: usize = 1000;

pub fn list(pod: &Pod, task: &Task, origin: &Origin) -> Result<Report> {
    let (mut backups, installation) =
        with_source(pod, task, origin, |source| Ok((source.list_with_sizes()?, source.own.installation)))?;
    let total = u32::try_from(backups.len()).unwrap_or(u32::MAX);
    backups.truncate(LISTED);
    Ok(Report::Listed { backups, total, installation })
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

pub fn history(member: &Member, task: &History) -> Result<Report> {
    let History { origin, selection, log: asked, .. } = task;
    let (places, age_keys, window) = (&member.places(), task.age_keys.as_ref(), &asked.window);
    let reading =
        Reading { origin, places, age_keys, window, selection, only_privileged: asked.privileged, is_strict: false };
    let (mut writer, mut written, mut revisions, mut last_backup) = (DiffWriter::default(), Ok(()), Vec::new(), None);
    let take = |events: Vec<Logged>, backup: Option<&AvailableBackup>, picker: &Picker| {
        let lines: Vec<_> = events.into_iter().map(|it| it.line).collect();
        let own = lines.iter().filter(|line| task.revisions && picker.names(line.uuid));
        revisions.extend(revisions_in(own, backup, last_backup.take()));
        last_backup = backup.map(|backup| backup.name.clone());
        let lines = if asked.unfolded { lines } else { log::fold(lines) };
        if written.is_ok() {
            written = lines.iter().try_for_each(|line| writer.add(line));
        }
    };
    let Read { milestones, warnings, .. } = timeline::read(member, &reading, take)?;
    let written = written.and_then(|()| milestones.iter().try_for_each(|line| writer.add(line)));
    let packed = written.and_then(|()| writer.finish()).map_err(unwritable)?;
    let diff = task.diff.as_ref().map(|to| deliver(packed, to)).transpose()?.flatten();
    Ok(Report::Traced { revisions, diff, warnings })
}

/// `lines` have led from the backup `before` to `backup`.
fn revisions_in<'a>(
    lines: impl Iterator<Item = &'a LogLine>,
    backup: Option<&AvailableBackup>,
    before: Option<String>,
) -> Vec<Revision> {
    let mut all = Vec::<Revision>::new();
    for LogLine { name, uuid, event, attribute, .. } in lines {
        let is_new = all.iter().any(|it| it.uuid == *uuid && it.event == EntryEvent::Appears);
        match (all.iter_mut().rfind(|it| it.uuid == *uuid), event) {
            (Some(known), EntryEvent::Changes) if known.event == EntryEvent::Changes => {
                known.attributes.extend(attribute.clone());
                known.attributes.sort();
                known.attributes.dedup();
            }
            (Some(_), EntryEvent::Changes) => {}
            _ => {
                all.retain(|it| it.uuid != *uuid || it.event != EntryEvent::Changes);
                all.push(Revision {
                    backup: backup.map(|backup| backup.name.clone()),
                    taken_at: backup.map(|backup| backup.taken_at),
                    event: *event,
                    name: name.clone(),
                    uuid: *uuid,
                    attributes: attribute.iter().cloned().collect(),
                    restore_from: before.clone().filter(|_| !is_new && *event != EntryEvent::Appears),
                });
            }
        }
    }
    all
}
