//! The journal's files. Each has successive segments of one chain, and its name says which.

use itertools::Itertools;
use jiff::Timestamp;
use tracing::info;

use super::Owner;
use crate::{
    age,
    names::{base_name, beside},
    record::Record,
    repository::{Attempt, Object, RequestError},
    retrying::{self, Retrying},
};

const ENDING: &str = ".journal";
const TIME: &str = "%Y%m%dT%H%M%S%.9fZ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub chain: Timestamp,
    pub first: u64,
    pub last: u64,
    /// The time of the last.
    pub at: Timestamp,
}

impl Span {
    pub fn name(&self, is_encrypted: bool) -> String {
        let (Self { chain, first, last, at }, age) = (self, if is_encrypted { age::ENDING } else { "" });
        format!("{}_{first:09}_{last:09}_{}{ENDING}{age}", chain.strftime(TIME), at.strftime(TIME))
    }

    pub fn of(key: &str) -> Option<Self> {
        let stem = base_name(key).trim_end_matches(age::ENDING).strip_suffix(ENDING)?;
        let (chain, first, last, at) = stem.split('_').collect_tuple()?;
        let (first, last) = (first.parse().ok()?, last.parse().ok()?);
        (first <= last).then_some(Self { chain: chain.parse().ok()?, first, last, at: at.parse().ok()? })
    }
}

/// Those that are the journal's, in order.
pub(super) fn list(repository: &Retrying, folder: &str) -> Attempt<Vec<(Span, Object)>> {
    let files = repository.list(folder)?.into_iter().filter_map(|file| Some((Span::of(&file.key)?, file)));
    Ok(files.sorted_by_key(|(span, _)| *span).collect())
}

/// Deletes what no backup that is left can build on. `kept` are the records of all those beside the file `key`.
pub fn prune(repository: &Retrying, key: &str, owner: &Owner, kept: &[&Record]) -> Attempt<()> {
    let files = match list(repository, &beside(key, &owner.folder())) {
        // A policy need not allow for a journal that nobody keeps.
        Err(RequestError::Final(_)) if kept.iter().all(|record| record.journal.is_none()) => return Ok(()),
        listed => listed?,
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

fn began_before(files: &[(Span, Object)], time: Timestamp) -> Timestamp {
    let begun = files.partition_point(|(span, _)| span.chain <= time);
    files[..begun].last().map_or(time, |(span, _)| span.chain)
}
