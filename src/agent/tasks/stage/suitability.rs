//! Whether a backup suits this server: its domain, its series and its age.

use std::fmt::Display;

use directory::Series;
use jiff::Timestamp;
use kanidmd::Result;
use model::{BackupInfo, Failure, Period, Reason, clock};
use uuid::Uuid;

use crate::agent::Member;

pub fn check_domain(member: &Member, backup: &BackupInfo, installation: Uuid) -> Result<()> {
    let (BackupInfo { name, domain, .. }, served) = (backup, &member.config.domain);
    if domain.eq_ignore_ascii_case(served) {
        return Ok(());
    }
    let message = if member.installation().ok().flatten() == Some(installation) {
        format!(
            "{name} is a backup of this installation, whose domain has been renamed from {domain:?} to {served:?} since. \
             Choose a backup from after the rename. Or put the old domain and origin back in the server's configuration, \
             restore, and then rename it again with kanidmd domain rename."
        )
    } else {
        format!(
            "{name} is a backup of the domain {domain:?}, but this server's domain is {served:?}. \
             Choose a backup of this domain."
        )
    };
    Err(Failure::new(Reason::WrongDomain, message))
}

/// A server reads the backups of its own series only. `reader` is that of `spec.backupImage`.
pub fn check_backup_series(name: &str, written_by: &str, server: Series, reader: Option<Series>) -> Result<()> {
    let backup = Series::find_in(written_by);
    if backup == Some(server) {
        return Ok(());
    }
    let way_out = match (backup.filter(|backup| backup.next() == server), reader) {
        (Some(backup), None) => format!(
            "Set spec.backupImage to an image of Kanidm {backup}, which reads it for this server to migrate. \
             Leave the server's own image as it is."
        ),
        (Some(backup), Some(reader)) => {
            format!("spec.backupImage holds Kanidm {reader}: set it to an image of Kanidm {backup}.")
        }
        (None, _) => way_out(backup, server),
    };
    Err(wrong_version(name, written_by.escape_debug(), server, &way_out))
}

/// A server also opens a database of the series before its own, and migrates it.
pub fn check_database_series(name: &str, database: Option<Series>, server: Series) -> Result<()> {
    let Some(other) = database.filter(|it| *it != server && it.next() != server) else { return Ok(()) };
    Err(wrong_version(name, other, server, &way_out(database, server)))
}

fn way_out(data: Option<Series>, server: Series) -> String {
    if let Some(later) = data.filter(|data| *data > server) {
        return format!(
            "Kanidm never goes back a series: upgrade the server to {later} first, or choose an older backup."
        );
    }
    "Kanidm migrates one series at a time, so spec.backupImage reaches only the one before. Choose a newer backup, \
     or take this one through each series in between on another server."
        .to_owned()
}

fn wrong_version(name: &str, data: impl Display, server: Series, way_out: &str) -> Failure {
    let message = format!("{name} was written by Kanidm {data}, and this server is {server}. {way_out}");
    Failure::new(Reason::WrongVersion, message)
}

pub fn check_age(backup: &BackupInfo, last_change: Timestamp, limit: Period) -> Result<()> {
    let (name, taken_at) = (&backup.name, backup.taken_at.unwrap_or(last_change));
    if clock::is_after(taken_at, Timestamp::now()) {
        let message = format!(
            "{name} is dated {taken_at:.0}, which is in the future, so its age is unknown. Check the clocks, or leave out maxAge."
        );
        return Err(Failure::new(Reason::BackupTooOld, message));
    }
    let age = Period(Timestamp::now().duration_since(taken_at));
    // What the journal has brought forward is as old as the moment that it has reached.
    if backup.journal.map_or(age.0, |journal| Timestamp::now().duration_since(journal.at)) <= limit.0 {
        return Ok(());
    }
    let undated = " That is its last change: if nobody has logged in since, put a date in its name.";
    let undated = if taken_at == last_change { undated } else { "" };
    let message = format!(
        "{name} was taken at {taken_at:.0}, {age} ago, and maxAge is {limit}.{undated} Find out why there is no newer \
         backup, or raise maxAge."
    );
    Err(Failure::new(Reason::BackupTooOld, message))
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use model::JournalUse;

    use super::*;

    #[test]
    fn a_backup_that_the_journal_has_brought_forward_is_as_old_as_that_moment() {
        let ago = |hours| Timestamp::now() - SignedDuration::from_hours(hours);
        let is_fresh = |reached: Option<i64>| {
            let journal = reached.map(|hours| JournalUse { at: ago(hours), segments: 1 });
            let backup = BackupInfo { taken_at: Some(ago(20)), journal, ..BackupInfo::default() };
            check_age(&backup, ago(21), Period(SignedDuration::from_hours(2))).is_ok()
        };
        assert_eq!([None, Some(3), Some(1)].map(is_fresh), [false, false, true]);
    }
}
