//! Takes the newest of many, and says what it has passed over.

use jiff::Timestamp;

use super::{
    Error, Request,
    candidate::{Candidate, Listing},
    installations,
    load::{Loaded, Refusal, load},
    passed_over::{self, Why},
    store::Store,
};
use crate::{
    kanidm::backup::Problem,
    model::{Failure, Reason},
};

/// A damaged backup stops the search: going further back loses data unasked.
pub fn load_newest(
    store: &dyn Store,
    mut listing: Listing,
    before: Option<Timestamp>,
    request: &Request,
) -> Result<(Loaded, Vec<String>), Error> {
    listing.narrow(request.domain);
    let mut nothing = listing.nothing_found(before);
    let (mut warnings, mut passed) = (std::mem::take(&mut listing.warnings), std::mem::take(&mut listing.passed_over));
    passed.retain(|file| before.is_none_or(|limit| file.time < limit));
    let mut unfinished = None;
    let candidates = listing.newest_first(before);
    for (index, candidate) in candidates.iter().enumerate() {
        let older = &candidates[index + 1..];
        match load(store, candidate, request) {
            Ok(loaded) => {
                passed.retain(|file| file.time >= candidate.time());
                warnings.extend(passed_over::warnings(passed, "the newer backup"));
                warnings.extend(installations::warning(store, loaded.inspection.domain_uuid, older));
                return Ok((loaded, warnings));
            }
            Err(Refusal::Backup(problem)) if problem.is_unfinished() => {
                passed.push(candidate.passed_over(Why::Unfinished));
                unfinished.get_or_insert_with(|| problem.failure(&candidate.name));
            }
            Err(Refusal::Backup(Problem::Foreign(_))) if !candidate.is_named_as_backup() => {
                passed.push(candidate.passed_over(Why::Unusable));
            }
            Err(refusal) => return Err(with_next_older(refusal.error(&candidate.name), older.first())),
        }
    }
    if let Some(failure) = unfinished {
        return Err(Failure::new(failure.reason, format!("There is no finished backup. {failure}")).into());
    }
    nothing.message.extend(passed_over::warnings(passed, "the file").iter().map(|warning| format!(" {warning}")));
    Err(nothing.into())
}

fn with_next_older(mut error: Error, older: Option<&Candidate>) -> Error {
    if let (Error::Failed(failure @ Failure { reason: Reason::BackupInvalid, .. }), Some(older)) = (&mut error, older) {
        failure.message += &format!(" The next older one is {:?}.", older.name);
    }
    error
}
