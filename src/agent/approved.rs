//! The access that a preview has shown. The live data goes on changing, and the restore must grant no more than that.

use directory::{
    Snapshot, policy,
    report::{self, Grant, Preview},
};
use kanidmd::Result;
use model::{
    DiffLine, Failure, Reason,
    text::{private, some_of},
};
use serde::{Deserialize, Serialize};

const MOST_SHOWN: usize = 8;

/// The digest of each grant, in order.
#[derive(Serialize, Deserialize)]
pub struct Approved(Vec<u64>);

impl Approved {
    /// The preview, and what approving it approves.
    pub fn preview(
        today: &Snapshot,
        staged: &Snapshot,
        notes: Vec<DiffLine>,
        take: impl FnMut(DiffLine) -> Result<()>,
    ) -> Result<(Preview, Self)> {
        let mut shown = Vec::new();
        let preview = report::compare_in_full(today, staged, notes, take, |it| shown.push(it.digest(it.privileged)))?;
        shown.sort_unstable();
        Ok((preview, Self(shown)))
    }

    /// Leaves any other access out of `staged`. Returns what is left of the changes, and a warning if it had to.
    pub fn enforce(
        &self,
        today: &Snapshot,
        staged: &mut Snapshot,
        notes: &[DiffLine],
    ) -> Result<(Preview, Option<String>)> {
        let (preview, unapproved) = self.compare(today, staged, notes)?;
        if unapproved.is_empty() {
            return Ok((preview, None));
        }
        directory::apply(staged, &policy::withhold(today, staged, &unapproved)?, &staged.database)?;
        staged.refresh()?;
        let (preview, remaining) = self.compare(today, staged, notes)?;
        if !remaining.is_empty() {
            let message = format!(
                "The live data has changed since the preview, and the restore would now also do this: {}. Restore again, for a new preview.",
                listed(&remaining)
            );
            return Err(Failure::new(Reason::PreviewOutdated, message));
        }
        let warning = format!(
            "The live data has changed since the preview, which did not show this, so it was left out: {}. To have it after all, restore again.",
            listed(&unapproved)
        );
        Ok((preview, Some(warning)))
    }

    fn compare(&self, today: &Snapshot, staged: &Snapshot, notes: &[DiffLine]) -> Result<(Preview, Vec<Grant>)> {
        let mut unapproved = Vec::new();
        let note = |grant: Grant| unapproved.extend((!self.covers(&grant)).then_some(grant));
        Ok((report::compare_in_full(today, staged, notes.to_vec(), |_| Ok(()), note)?, unapproved))
    }

    /// One that has become privileged since, through its group, is not what was shown.
    fn covers(&self, grant: &Grant) -> bool {
        [grant.privileged, true].iter().any(|privileged| self.0.binary_search(&grant.digest(*privileged)).is_ok())
    }
}

fn listed(grants: &[Grant]) -> String {
    let mut messages: Vec<_> = grants.iter().map(|grant| (!grant.privileged, &grant.message)).collect();
    messages.sort_unstable();
    messages.dedup();
    some_of(messages.into_iter().map(|(_, message)| private(message)), MOST_SHOWN)
}
