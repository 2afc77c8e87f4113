//! Takes the newest of many, and says what it has passed over.

use jiff::Timestamp;

use super::{
    Error, Identities, Request, age,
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
    keys: &Identities,
) -> Result<(Loaded, Vec<String>), Error> {
    listing.narrow(request.domain);
    let mut nothing = listing.nothing_found(before);
    let (mut warnings, mut passed) = (std::mem::take(&mut listing.warnings), std::mem::take(&mut listing.passed_over));
    passed.retain(|file| before.is_none_or(|limit| file.time < limit));
    let (mut unfinished, mut encrypted, recorded) = (None, None, std::mem::take(&mut listing.recorded));
    let candidates = listing.newest_first(before);
    for (index, candidate) in candidates.iter().enumerate() {
        let older = &candidates[index + 1..];
        let is_ours = recorded.contains(&candidate.name);
        if is_ours && store.record(candidate).is_some_and(|record| record.safety) {
            passed.push(candidate.passed_over(Why::OwnSafetyBackup));
            continue;
        }
        match load(store, candidate, request, keys) {
            Ok(loaded) => {
                passed.retain(|file| file.time >= candidate.time());
                warnings.extend(passed_over::warnings(passed, "the newer backup"));
                warnings.extend(installations::warning(store, keys, loaded.inspection.domain_uuid, older));
                return Ok((loaded, warnings));
            }
            Err(Refusal::Backup(problem)) if problem.is_unfinished() => {
                passed.push(candidate.passed_over(Why::Unfinished));
                unfinished.get_or_insert_with(|| problem.failure(&candidate.name));
            }
            Err(Refusal::Backup(Problem::Foreign(_))) if !candidate.is_named_as_backup() => {
                passed.push(candidate.passed_over(Why::Unusable));
            }
            // Someone's encrypted copy, which may lie beside the plain backup that it was made from.
            Err(Refusal::Backup(Problem::Source(failure)))
                if candidate.name.ends_with(age::ENDING) && !is_ours && !keys.are_given() =>
            {
                passed.push(candidate.passed_over(Why::Encrypted));
                encrypted.get_or_insert(failure);
            }
            Err(refusal) => return Err(with_next_older(refusal.error(&candidate.name), older.first())),
        }
    }
    if let Some(failure) = encrypted {
        return Err(failure.into());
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
