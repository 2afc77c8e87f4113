//! What a restore would do to the directory. No secret comes out.

mod access;
mod attributes;
mod directory;
mod summary;
mod values;

use jiff::Timestamp;
use rusqlite::Connection;
use uuid::{Uuid, uuid};

pub(crate) use self::attributes::differing;
use self::{
    access::Versions,
    directory::{Directory, Row, Side},
    summary::Summary,
};
use super::backup::entry::Entry;
use crate::model::{Change, Changes, DiffLine, EntryDiff, Failure};

const ADMINS: [Uuid; 2] = [Uuid::nil(), uuid!("00000000-0000-0000-0000-000000000018")];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preview {
    pub changes: Changes,
    /// The credentials of `admin` or `idm_admin` differ.
    pub admin_changed: bool,
}

/// Compares two databases. It holds 32 bytes for each entry of each, and two whole entries at a time.
pub fn compare(live: &Connection, staged: &Connection) -> Result<Preview, Failure> {
    compare_in_full(live, staged, Vec::new(), |_| Ok(()))
}

/// Also gives `take` every change. `dropped` are the references that a merge has left out of `staged`.
pub fn compare_in_full(
    live: &Connection,
    staged: &Connection,
    dropped: Vec<String>,
    mut take: impl FnMut(DiffLine) -> Result<(), Failure>,
) -> Result<Preview, Failure> {
    let (live, staged) = (Directory::read(live, Side::Live)?, Directory::read(staged, Side::Staged)?);
    let (mut summary, now) = (Summary::default(), Timestamp::now());
    let mut admin_changed = ADMINS.iter().any(|admin| live.find(*admin).is_none());

    let removed = live.rows().filter(|row| staged.find(row.uuid).is_none());
    let others = staged.rows().filter(|row| live.find(row.uuid).is_none_or(|current| current.digest != row.digest));
    for row in removed.chain(others) {
        let describe = |current: Option<&Entry>, restored: Option<&Entry>| {
            Ok(describe(row, &Versions { current, restored, now }, &live, &staged))
        };
        let found = live.with(row.uuid, |current| staged.with(row.uuid, |restored| describe(current, restored)))?;
        let Some(entry) = found else { continue };
        admin_changed |=
            ADMINS.contains(&row.uuid) && entry.attributes.iter().any(|it| it.name == "primary_credential");
        summary.add(&entry);
        take(DiffLine::Entry(entry))?;
    }
    for reference in dropped {
        summary.add_dropped(&reference);
        take(DiffLine::Dropped(reference))?;
    }
    Ok(Preview { changes: summary.finish(), admin_changed })
}

/// Nothing, if the two differ only in bookkeeping.
fn describe(row: &Row, versions: &Versions, live: &Directory, staged: &Directory) -> Option<EntryDiff> {
    let &Versions { current, restored, .. } = versions;
    let name = restored.or(current)?.name().unwrap_or_else(|| row.uuid.to_string());
    let change = match (current, restored) {
        (_, None) => Change::Removed,
        (None, _) => Change::Revived,
        _ => Change::Modified,
    };
    let changed = differing(current, restored).into_iter().chain(versions.reopened().map(|(attribute, _)| attribute));
    let attributes: Vec<_> = changed.map(|name| values::diff(name, [current, restored], [live, staged])).collect();
    let access = access::regained(&name, row.kind, versions, &attributes, staged);
    (!attributes.is_empty()).then_some(EntryDiff { name, uuid: row.uuid, kind: row.kind, change, attributes, access })
}
