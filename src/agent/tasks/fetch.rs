//! Sending a stored backup to the plugin.

use crate::{
    agent::{member::Member, transfer},
    kanidm::host::Result,
    protocol::{Fetch, Report, transfer::Header},
    storage::{self, AsStored},
};

pub fn run(member: &Member, fetch: &Fetch) -> Result<Report> {
    storage::as_stored(&fetch.origin, &member.places(), member.volume.live.path(), |stored| {
        let AsStored { backup, content, wal, warnings } = stored;
        let name = storage::base_name(&backup.name).to_owned();
        let wal = wal.map(|wal| (Header { name: format!("{name}-wal"), bytes: 0 }, wal));
        let files = [(Header { name, bytes: backup.bytes }, content)].into_iter().chain(wal);
        transfer::send(&fetch.transfer, files.collect())?;
        Ok(Report::Sent { backup, warnings })
    })
}
