//! What a user should know about the staged data, although it does not stop the restore.

use api::protocol::Surveyed;
use bytesize::MIB;
use directory::Series;
use kanidmd::{database::DbFile, host::Result, migrations};
use model::text::{size, some_of};

use super::verification::Unverified;
use crate::agent::{member::Member, volume::Kept};

/// The most that Kanidm sends in one refresh.
const REFRESH_LIMIT: u64 = 256 * MIB;
const LARGE_REFRESH: u64 = REFRESH_LIMIT / 4;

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

pub fn about_the_data(unverified: &Unverified, primary: &Surveyed) -> Vec<String> {
    let other_install = primary.domain_uuid.filter(|live| *live != unverified.domain_uuid).map(|live| {
        format!(
            "The backup is from another installation of this domain: its domain UUID is {}, \
             and the live one is {live}.",
            unverified.domain_uuid
        )
    });
    let large = (unverified.plain_bytes > LARGE_REFRESH && !primary.peers.is_empty()).then(|| {
        format!(
            "The data is about {}. Kanidm sends it to each secondary in one piece, which must be under {} \
             and arrive within 5 s, so rebuilding them may fail.",
            size(unverified.plain_bytes),
            size(REFRESH_LIMIT)
        )
    });
    other_install.into_iter().chain(large).collect()
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;
    use directory::Certificate;
    use kanidmd::{Link, Peer};

    #[test]
    fn another_installation_and_a_refresh_near_its_limit_are_warned_of() {
        let unverified = |plain_bytes| Unverified {
            info: Default::default(),
            domain_uuid: Uuid::nil(),
            identity: None,
            plain_bytes,
            is_copy: false,
            warnings: Vec::new(),
            undoes: None,
            descent: Default::default(),
        };
        let pin = Certificate(String::new()).fingerprint();
        let peers = vec![Peer { url: "repl://idm-1".parse().unwrap(), pin, link: Link::MutualPull, certificate: None }];
        let alone = Surveyed { domain_uuid: Some(Uuid::nil()), ..Surveyed::default() };
        let replicated = Surveyed { peers, ..alone.clone() };
        let reinstalled = Surveyed { domain_uuid: Some(Uuid::max()), ..alone.clone() };

        assert_eq!(about_the_data(&unverified(200 * MIB), &alone), [""; 0]);
        assert_eq!(about_the_data(&unverified(36 * MIB), &replicated), [""; 0]);
        assert!(about_the_data(&unverified(200 * MIB), &replicated)[0].contains(&size(200 * MIB)));
        assert!(about_the_data(&unverified(MIB), &reinstalled)[0].contains("another installation"));
    }
}
