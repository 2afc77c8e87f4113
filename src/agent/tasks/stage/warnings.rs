//! What a user should know about the staged data, although it does not stop the restore.

use api::protocol::Surveyed;

use directory::Series;
use kanidmd::{database::DbFile, host::Result, migrations};
use model::text::some_of;

use super::verification::Unverified;
use crate::agent::{member::Member, volume::Kept};

pub fn untested_series(server: Series) -> Option<String> {
    (server > Series::NEWEST_TESTED).then(|| {
        format!(
            "Kanidm {server} is newer than any that this operator was tested with ({}). Check the result with care.",
            Series::NEWEST_TESTED
        )
    })
}

pub fn entry_migrations(member: &Member, server: Series, database: &DbFile) -> Result<Option<String>> {
    let Some(folder) = member.config.migrations(server) else { return Ok(None) };
    let pending = database.open_alone().and_then(|connection| migrations::pending(&folder, &connection));
    let files = pending.map_err(|error| database.failure("read", error))?;
    Ok((!files.is_empty()).then(|| {
        format!(
            "Kanidm applies these entry migrations to the restored data: {}. The preview includes what they do. To \
             restore without one, take it out of {folder:?} first.",
            some_of(files.iter().map(|name| format!("{name:?}")), 10)
        )
    }))
}

pub fn early_deletion(kept: &Kept, is_by_count: bool) -> Option<String> {
    let (name, why) =
        (&kept.record.restore.name, if is_by_count { "keepPrevious is set" } else { "the volume is short of space" });
    let warning = format!(
        "The database that restore {name} replaced is recent, or may be the only copy of some writes. It is deleted at the swap, because {why}."
    );
    kept.is_precious().then_some(warning)
}

pub fn other_installation(unverified: &Unverified, primary: &Surveyed) -> Option<String> {
    primary.domain_uuid.filter(|live| *live != unverified.domain_uuid).map(|live| {
        format!(
            "The backup is from another installation of this domain: its domain UUID is {}, \
             and the live one is {live}.",
            unverified.domain_uuid
        )
    })
}
