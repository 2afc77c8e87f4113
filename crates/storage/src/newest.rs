//! Takes the newest backup of the right line, and says what it has passed over.

use directory::{Census, backup::Problem};
use model::{AvailableBackup, Failure, Reason, lines, total};

use super::{
    Error, Source, age,
    candidate::Candidate,
    catalog::Listing,
    load::Refusal,
    passed_over::{self, Why},
};

impl Source<'_> {
    /// Gives `take` the newest, and then the next for as long as they prove unfinished. Also returns warnings.
    ///
    /// A damaged backup stops the search: going further back loses data unasked.
    pub(super) fn take_newest<T>(
        &self,
        mut listing: Listing,
        mut take: impl FnMut(&Candidate) -> Result<T, Refusal>,
    ) -> Result<(T, Vec<String>), Error> {
        self.keep_one_line(&mut listing.candidates)?;
        let mut nothing = self.nothing_in(&listing);
        let Listing { mut candidates, passed_over: mut passed, mut warnings, .. } = listing;
        passed.extend(candidates.iter().filter_map(|it| Some(it.passed_over(it.skip?))));
        passed.retain(|file| self.before.is_none_or(|limit| file.time < limit));
        candidates.retain(|it| it.skip.is_none() && it.is_before(self.before));

        let (mut unfinished, mut encrypted) = (None, None);
        for (index, candidate) in candidates.iter().enumerate() {
            match take(candidate) {
                Ok(taken) => {
                    passed.retain(|file| file.time >= candidate.time());
                    warnings.extend(passed_over::warnings(passed, "the newer backup"));
                    return Ok((taken, warnings));
                }
                Err(Refusal::Backup(problem)) if problem.is_unfinished() => {
                    passed.push(candidate.passed_over(Why::Unfinished));
                    unfinished.get_or_insert_with(|| problem.failure(candidate.name()));
                }
                Err(Refusal::Backup(Problem::Foreign(_))) if !candidate.is_named_as_backup() => {
                    passed.push(candidate.passed_over(Why::Unusable));
                }
                // Someone's encrypted copy, which may lie beside the plain backup that it was made from.
                Err(Refusal::Backup(Problem::Source(failure)))
                    if failure.reason == Reason::WrongEncryptionKey && self.is_strangers_copy(candidate) =>
                {
                    passed.push(candidate.passed_over(Why::Encrypted));
                    encrypted.get_or_insert(failure);
                }
                Err(refusal) => {
                    return Err(with_next_older(refusal.error(candidate.name()), candidates.get(index + 1)));
                }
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

    fn is_strangers_copy(&self, file: &Candidate) -> bool {
        file.name().ends_with(age::ENDING) && file.record.is_none() && file.line.is_none() && !self.keys.are_given()
    }

    /// Marks those of every line but the one to restore from.
    pub(super) fn keep_one_line(&self, candidates: &mut [Candidate]) -> Result<(), Failure> {
        let mut backups = summaries(candidates);
        let is_needed = lines::newest_of_each(&backups, None).len() > 1;
        if is_needed {
            self.measure_lines(candidates);
            backups = summaries(candidates);
        }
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
            let plain = self.content(candidate).and_then(|content| self.keys.open(content, candidate.name()));
            match plain.and_then(Census::of_backup) {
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

fn with_next_older(mut error: Error, older: Option<&Candidate>) -> Error {
    if let (Error::Failed(failure @ Failure { reason: Reason::BackupInvalid, .. }), Some(older)) = (&mut error, older) {
        failure.message += &format!(" The next older one is {:?}.", older.name());
    }
    error
}
