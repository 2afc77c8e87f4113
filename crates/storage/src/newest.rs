//! Takes the newest backup of the right line, and says what it has passed over.

use std::cmp::Reverse;

use directory::{Census, backup::Problem};
use model::{AvailableBackup, Failure, Reason, lines, total};

use super::{
    Source, age,
    candidate::{Candidate, PassedOver, Why},
    catalog::Listing,
};

/// How many files that were passed over get a warning each.
const NAMED: usize = 3;

impl Source<'_> {
    /// Gives `take` the one that is named. Or else the newest, and then the next for as long as they prove unfinished.
    /// Also returns warnings.
    ///
    /// A damaged backup stops the search: going further back loses data unasked.
    pub(super) fn choose<T>(
        &self,
        mut listing: Listing,
        take: impl Fn(&Candidate) -> Result<T, Problem>,
    ) -> Result<(Candidate, T, Vec<String>), Failure> {
        if let Some(named) = listing.candidates.pop_if(|_| listing.is_named) {
            let taken = take(&named).map_err(|problem| problem.failure(named.name()))?;
            return Ok((named, taken, listing.warnings));
        }
        self.keep_one_line(&mut listing.candidates)?;
        let mut nothing = self.nothing_in(&listing);
        let Listing { candidates, passed_over: mut passed, mut warnings, .. } = listing;
        passed.extend(candidates.iter().filter_map(|it| Some(it.passed_over(it.skip?))));
        passed.retain(|file| self.before.is_none_or(|limit| file.time < limit));

        let (mut unfinished, mut encrypted) = (None, None);
        let mut eligible = candidates.into_iter().filter(|it| it.skip.is_none() && it.is_before(self.before));
        while let Some(candidate) = eligible.next() {
            let why = match take(&candidate) {
                Ok(taken) => {
                    passed.retain(|file| file.time >= candidate.time());
                    warnings.extend(skipped(passed, "the newer backup"));
                    return Ok((candidate, taken, warnings));
                }
                Err(problem) if problem.is_unfinished() => {
                    unfinished.get_or_insert_with(|| problem.failure(candidate.name()));
                    Why::Unfinished
                }
                Err(Problem::Foreign(_)) if !candidate.is_named_as_backup() => Why::Unusable,
                // Someone's encrypted copy, which may lie beside the plain backup that it was made from.
                Err(Problem::Source(failure))
                    if failure.reason == Reason::WrongEncryptionKey && self.is_strangers_copy(&candidate) =>
                {
                    encrypted.get_or_insert(failure);
                    Why::Encrypted
                }
                Err(problem) => {
                    let mut failure = problem.failure(candidate.name());
                    if let Some(older) = eligible.next().filter(|_| failure.reason == Reason::BackupInvalid) {
                        failure.message += &format!(" The next older one is {:?}.", older.name());
                    }
                    return Err(failure);
                }
            };
            passed.push(candidate.passed_over(why));
        }
        let unfinished = unfinished.map(|it| Failure::new(it.reason, format!("There is no finished backup. {it}")));
        nothing.message.extend(skipped(passed, "the file").iter().map(|warning| format!(" {warning}")));
        Err(encrypted.or(unfinished).unwrap_or(nothing))
    }

    fn is_strangers_copy(&self, file: &Candidate) -> bool {
        file.name().ends_with(age::ENDING) && file.record.is_none() && file.line.is_none() && !self.keys.are_given()
    }

    /// Marks those of every line but the one to restore from.
    pub(super) fn keep_one_line(&self, candidates: &mut [Candidate]) -> Result<(), Failure> {
        if lines::newest_of_each(&summaries(candidates), None).len() > 1 {
            self.measure_lines(candidates);
        }
        let backups = summaries(candidates);
        if let Some(chosen) = lines::choose(&backups, self.before, self.now)? {
            let others = candidates.iter_mut().zip(&backups).filter(|(_, backup)| !backup.may_share_line_with(chosen));
            others.for_each(|(candidate, _)| candidate.skip = candidate.skip.or(Some(Why::OtherLine)));
        }
        Ok(())
    }

    /// Counts the live entries of each line's newest, where no record has them.
    pub(super) fn measure_lines(&self, candidates: &mut [Candidate]) {
        let mut tried = Vec::new();
        loop {
            let backups = summaries(candidates);
            let mut newest = lines::newest_of_each(&backups, self.before).into_iter();
            let next = newest.find(|it| it.live_entries.is_none() && !tried.contains(&it.name));
            let Some(candidate) = next.and_then(|next| candidates.iter_mut().find(|it| it.name() == next.name)) else {
                return;
            };
            tried.push(candidate.name().to_owned());
            match self.plain(candidate).and_then(Census::of_backup) {
                Ok((_, census)) => candidate.live_entries = Some(total(&census.live)),
                Err(problem) if problem.is_unfinished() => candidate.skip = Some(Why::Unfinished),
                Err(_) => {}
            }
        }
    }

    fn nothing_in(&self, Listing { place, candidates, .. }: &Listing) -> Failure {
        let message = match self.before.zip(candidates.iter().rfind(|it| it.skip.is_none())) {
            Some((limit, oldest)) => format!(
                "There is no backup from before {limit} in {place}. The oldest is {:?}, from {}. Give a later time.",
                oldest.name(),
                oldest.time()
            ),
            None => format!("There is no backup in {place}. Give the path of one, or of the folder that holds them."),
        };
        Failure::new(Reason::BackupNotFound, message)
    }
}

fn summaries(candidates: &[Candidate]) -> Vec<AvailableBackup> {
    candidates.iter().map(Candidate::summary).collect()
}

/// `kind` comes before each name.
fn skipped(mut files: Vec<PassedOver>, kind: &str) -> Vec<String> {
    files.sort_by_key(|file| Reverse(file.time));
    let unnamed = files.len().saturating_sub(NAMED);
    let named = files.into_iter().take(NAMED).map(|file| format!("Skipped {kind} {:?}: {}.", file.name, file.why));
    named.chain((unnamed > 0).then(|| format!("Skipped {unnamed} more."))).collect()
}
