//! What a restore would do to the directory. No secret comes out.

mod access;
mod differences;
mod directory;
mod losses;
mod summary;
mod values;

use jiff::Timestamp;
use rusqlite::Connection;
use uuid::{Uuid, uuid};

pub(crate) use self::differences::differing;
use self::{
    access::Versions,
    directory::{Directory, Row, Side},
    summary::Summary,
    values::Changed,
};
use super::{attributes::Role, backup::entry::Entry, credentials, grant::Grant};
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
    compare_in_full(live, staged, Vec::new(), |_| Ok(()), |_| {})
}

/// Also gives `take` every change, and `grant` every piece of access. `notes` are those of the merge that made `staged`.
pub fn compare_in_full(
    live: &Connection,
    staged: &Connection,
    notes: Vec<DiffLine>,
    mut take: impl FnMut(DiffLine) -> Result<(), Failure>,
    mut grant: impl FnMut(Grant),
) -> Result<Preview, Failure> {
    let (live, staged) = (&Directory::read(live, Side::Live)?, &Directory::read(staged, Side::Staged)?);
    let allows_recovery = live.allows_recovery()? || staged.allows_recovery()?;
    let mut comparison = Comparison { live, staged, allows_recovery, summary: Summary::default() };
    let mut admin_changed = ADMINS.iter().any(|admin| live.find(*admin).is_none());

    let removed = live.rows().filter(|row| staged.find(row.uuid).is_none());
    let others = staged.rows().filter(|row| live.find(row.uuid).is_none_or(|current| current.digest != row.digest));
    for row in removed.chain(others) {
        let found = live.with(row.uuid, |current| {
            staged.with(row.uuid, |restored| Ok(comparison.describe(row, current, restored, &mut grant)))
        })?;
        let Some(entry) = found else { continue };
        admin_changed |=
            ADMINS.contains(&row.uuid) && entry.attributes.iter().any(|it| it.name == "primary_credential");
        let line = DiffLine::Entry(entry);
        comparison.summary.add(&line);
        take(line)?;
    }
    for note in notes {
        comparison.summary.add(&note);
        take(note)?;
    }
    Ok(Preview { changes: comparison.summary.finish(), admin_changed })
}

struct Comparison<'a> {
    live: &'a Directory<'a>,
    staged: &'a Directory<'a>,
    allows_recovery: bool,
    summary: Summary,
}

impl Comparison<'_> {
    /// Nothing, if the two differ only in bookkeeping.
    fn describe(
        &mut self,
        &Row { uuid, kind, .. }: &Row,
        current: Option<&Entry>,
        restored: Option<&Entry>,
        grant: &mut dyn FnMut(Grant),
    ) -> Option<EntryDiff> {
        let reopens = |name: &&str| {
            let (role, [old, new]) = (Role::of(name, None), [current, restored].map(|entry| entry?.json(name)));
            matches!(role, Role::Sessions | Role::ResetLinks)
                && !credentials::gained(role, old, new, Timestamp::now()).is_empty()
        };
        let reopened = differences::names(None, restored).into_iter().filter(reopens);
        let changed = differing(current, restored).into_iter().chain(reopened);
        let changed: Vec<_> = changed.map(|name| Changed::new(name, [current, restored])).collect();
        let name = restored.or(current).filter(|_| !changed.is_empty())?.name().unwrap_or_else(|| uuid.to_string());

        let entry = Versions { uuid, name: &name, kind, current, restored };
        let access = access::regained(&entry, &changed, self.staged, self.allows_recovery, grant);
        losses::of(&entry, &changed, self.live, |loss, text| self.summary.add_loss(loss, &text));
        let change = match (current, restored) {
            (_, None) => Change::Removed,
            (None, _) => Change::Revived,
            _ => Change::Modified,
        };
        let attributes = changed.iter().map(|attribute| attribute.diff(self.live, self.staged)).collect();
        Some(EntryDiff { name, uuid, kind, change, attributes, access })
    }
}
