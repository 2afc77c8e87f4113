//! What a merge warns of, and why it refuses.

use directory::{
    Snapshot,
    policy::{Merged, Notes},
    report,
};
use jiff::Timestamp;
use kanidmd::host::Result;
use model::{
    Failure, Reason, Selection,
    text::{private, some_of},
};

use crate::agent::member::LiveCopy;

pub fn warnings(
    merged: &Merged,
    selection: &Selection,
    today: Option<&LiveCopy>,
    journal: Option<Timestamp>,
) -> Vec<String> {
    let cause = match today {
        None => "is missing or damaged",
        Some(_) => "is of another installation or a later Kanidm",
    };
    let is_lost = selection.keep_credentials && !merged.keeps_credentials;
    let lost = is_lost.then(|| {
        let whose = journal.map_or("the backup's: what was revoked or locked since works again".to_owned(), |end| {
            format!("as the journal last had them, at {end:.0}")
        });
        format!(
            "The live database {cause}, so the credentials are {whose}. Every session and reset link has been ended."
        )
    });
    let is_damaged = merged.keeps_credentials && (merged.unreadable > 0 || today.is_some_and(|today| !today.is_intact));
    let damaged = is_damaged.then(|| {
        format!(
            "The live database is damaged. Today's credentials have been taken from it, but for {} entries that cannot be read.",
            merged.unreadable
        )
    });
    let resynced = merged.resynced.iter().map(|agreement| {
        format!(
            "The next sync of {} runs in full. It deletes again any restored entry that its source no longer has.",
            private(agreement)
        )
    });
    lost.into_iter().chain(damaged).chain(resynced).collect()
}

pub fn verifies_worse(finding: &str) -> Failure {
    let way_out = "Choose another backup, or restore this one whole.";
    Failure::new(
        Reason::FailedVerify,
        format!("The merged database verifies worse than the live one. {finding} {way_out}"),
    )
}

pub fn changes_something(today: &Snapshot, merged: &Snapshot, selection: &Selection, notes: &Notes) -> Result<()> {
    if !report::compare(today, merged)?.changes.is_empty() {
        return Ok(());
    }
    if !notes.conflicts.is_empty() || selection.only.is_none() || selection.revert.is_some() {
        let why = match &notes.conflicts[..] {
            [] => "they have been taken back already".to_owned(),
            conflicts => some_of(conflicts.iter().map(|it| private(it)), 5),
        };
        return Err(Failure::new(Reason::NothingToRestore, format!("None of these changes can be taken back: {why}.")));
    }
    let credentials = match selection.keep_credentials {
        true => {
            " Passwords, keys, tokens and locks stay as they are today: for the backup's, set spec.keepCredentials: false."
        }
        false => "",
    };
    let message = format!(
        "This selection changes nothing: what it chooses is as the backup has it, or is left as it is.{credentials} \
         A membership belongs to its group, and a scope map to its OAuth2 client, so name those. \
         Or choose a backup from before the mistake."
    );
    Err(Failure::new(Reason::NothingToRestore, message))
}

pub fn no_live_data() -> Failure {
    let message = "A partial restore, a revert and their undo build on the live database, which is missing or damaged. \
                   Restore the whole backup, and name no entries.";
    Failure::new(Reason::PrimaryUnusable, message)
}

pub fn purged_since() -> Failure {
    let message = "An entry that was to come back has left the recycle bin since the preview, or is about to, so the \
                   secondaries would not take it. Restore again, which rebuilds them.";
    Failure::new(Reason::PreviewOutdated, message)
}
