//! Deletes what no backup that is left can build on.

use jiff::Timestamp;
use tracing::info;

use super::{Owner, Span, file};
use crate::{
    names::beside,
    record::Record,
    repository::{Attempt, RequestError},
    retrying::{self, Retrying},
};

/// `kept` are the records of all the backups beside the file `key`.
pub fn prune(repository: &Retrying, key: &str, owner: &Owner, kept: &[&Record]) -> Attempt<()> {
    let files = match repository.list(&beside(key, &owner.folder())) {
        // A policy need not allow for a journal that nobody keeps.
        Err(RequestError::Final(_)) if kept.iter().all(|record| record.journal.is_none()) => return Ok(()),
        listed => file::sorted(listed?),
    };
    let is_needed_by = |record: &Record, span: &Span| match &record.journal {
        Some(position) => span.at > position.at,
        // It has to go by the chain's own first segment.
        None => span.at >= began_before(&files, record.file.taken_at),
    };
    let ours = || kept.iter().filter(|record| record.journal_owner(owner) == *owner);
    let surplus = files.iter().take_while(|(span, _)| !ours().any(|record| is_needed_by(record, span)));
    let surplus: Vec<_> = surplus.map(|(_, file)| &file.key).collect();
    retrying::for_each(&surplus, |key| repository.remove(key))?;
    if !surplus.is_empty() {
        info!(files = surplus.len(), "deleted the journal from before the oldest backup");
    }
    Ok(())
}

fn began_before<T>(files: &[(Span, T)], time: Timestamp) -> Timestamp {
    let begun = files.partition_point(|(span, _)| span.chain <= time);
    files[..begun].last().map_or(time, |(span, _)| span.chain)
}
