//! Puts changes into words, for the preview and the diff. No secret comes out.

mod access;
mod summary;
pub(crate) mod wording;

use model::{Changes, DiffLine, EntryDiff, Failure, Reason};
use uuid::{Uuid, uuid};

pub use self::access::{Grant, Part};
use self::{access::Findings, summary::Summary, wording::Changed};
use crate::{Change, Edit, Effect, Entry, Error, Result, Role, Row, Snapshot};

const ADMINS: [Uuid; 2] = [Uuid::nil(), uuid!("00000000-0000-0000-0000-000000000018")];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preview {
    pub changes: Changes,
    /// The credentials of `admin` or `idm_admin` differ.
    pub admin_changed: bool,
}

/// It holds two whole entries at a time.
pub fn compare(live: &Snapshot, staged: &Snapshot) -> Result<Preview, Failure> {
    compare_in_full(live, staged, Vec::new(), |_| Ok(()), |_| {})
}

/// Also gives `take` every change, and `grant` every piece of access. `notes` are those of the merge that made `staged`.
pub fn compare_in_full(
    live: &Snapshot,
    staged: &Snapshot,
    notes: Vec<DiffLine>,
    mut take: impl FnMut(DiffLine) -> Result<(), Failure>,
    mut grant: impl FnMut(Grant),
) -> Result<Preview, Failure> {
    let [of_live, of_staged] = ["live", "staged"].map(|side| {
        move |error: Error| {
            let message = format!("The {side} database cannot be read for the preview: {error}.");
            Failure::new(Reason::ComparisonFailed, message)
        }
    });
    let (live, staged) = (live.whole().map_err(of_live)?, staged.whole().map_err(of_staged)?);
    let (mut summary, mut admin_changed) = (Summary::default(), ADMINS.iter().any(|admin| !live.is_live(*admin)));
    let digest_in = |side: &Snapshot, row: &Row| side.rows.find(row.uuid).and_then(|it| it.kind.and(Some(it.digest)));
    let removed = live.rows.iter().filter(|row| digest_in(staged, row).is_none());
    for row in removed.chain(staged.rows.iter().filter(|row| digest_in(live, row) != Some(row.digest))) {
        let Some(kind) = row.kind else { continue };
        let version = |side: &Snapshot, other| match (digest_in(side, row), digest_in(other, row)) {
            (None, _) => Ok(None),
            (_, None) => side.get(row.uuid),
            _ => side.get_beside(row.uuid, other),
        };
        let (current, restored) = (version(live, staged).map_err(of_live)?, version(staged, live).map_err(of_staged)?);
        let (current, restored) = (current.as_ref(), restored.as_ref());
        let Some(change) = Change::between(current, restored).map_err(of_staged)? else { continue };
        let opens =
            |edit: &&Edit| matches!(edit.role(), Role::Sessions | Role::ResetLinks) && !edit.gained().is_empty();
        let edits = change.deliberate().chain(change.edits.iter().filter(opens));
        let changed: Vec<_> = edits.map(|edit| Changed::new(edit, [current, restored])).collect();
        let Some(entry) = restored.or(current).filter(|_| !changed.is_empty()) else { continue };

        let (uuid, name, privileged) = (row.uuid, entry.label(), restored.is_some_and(Entry::is_privileged));
        let findings =
            Findings { uuid, name: &name, kind, current, restored, staged, privileged, take: &mut grant, list: vec![] };
        let access = findings.regained(&changed, live.domain.allows_recovery || staged.domain.allows_recovery);
        current.zip(restored).into_iter().for_each(|both| summary.add_losses(both, &changed, live));
        admin_changed |= ADMINS.contains(&row.uuid) && changed.iter().any(|it| it.name == "primary_credential");
        let change = match change.effect {
            Effect::Removes => model::Change::Removed,
            Effect::Adds { .. } => model::Change::Revived,
            Effect::Edits => model::Change::Modified,
        };
        let attributes = changed.iter().map(|attribute| attribute.diff(live, staged)).collect();
        let line = DiffLine::Entry(EntryDiff { name, uuid, kind, change, attributes, access });
        summary.add(&line);
        take(line)?;
    }
    for note in notes {
        summary.add(&note);
        take(note)?;
    }
    Ok(Preview { changes: summary.finish(), admin_changed })
}
