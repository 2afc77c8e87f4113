//! What a merge warns of, and why it refuses.

use directory::{
    Snapshot,
    policy::{Merged, Notes},
    report,
};
use jiff::Timestamp;
use kanidmd::Result;
use model::{
    Failure, Reason, Selection,
    text::{private, some_of},
};

use crate::agent::LiveCopy;

pub fn warnings(
    merged: &Merged,
    selection: &Selection,
    today: Option<&LiveCopy>,
    journal: Option<Timestamp>,
) -> Vec<String> {
    let mut warnings = Vec::new();
    if selection.keep_credentials && !merged.keeps_credentials {
        let cause = today.map_or("is missing or damaged", |_| "is of another installation or a later Kanidm");
        let whose = match journal {
            Some(end) => format!("as the journal last had them, at {end:.0}"),
            None => "the backup's: what was revoked or locked since works again".to_owned(),
        };
        warnings.push(format!(
            "The live database {cause}, so the credentials are {whose}. Every session and reset link has been ended."
        ));
    }
    if merged.keeps_credentials && (merged.unreadable > 0 || today.is_some_and(|today| !today.is_intact)) {
        warnings.push(format!(
            "The live database is damaged. Today's credentials have been taken from it, but for {} entries that cannot be read.",
            merged.unreadable
        ));
    }
    for agreement in merged.resynced.iter().map(|it| private(it)) {
        warnings.push(format!(
            "The next sync of {agreement} runs in full. It deletes again any restored entry that its source no longer has."
        ));
    }
    warnings
}

pub fn verifies_worse(finding: &str) -> Failure {
    let way_out = "Choose another backup, or restore this one whole.";
    let message = format!("The merged database verifies worse than the live one. {finding} {way_out}");
    Failure::new(Reason::FailedVerify, message)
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
    let kept =
        " Passwords, keys, tokens and locks stay as they are today: for the backup's, set spec.keepCredentials: false.";
    let credentials = if selection.keep_credentials { kept } else { "" };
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
