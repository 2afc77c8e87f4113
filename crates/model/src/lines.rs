//! Which line of backups "the newest" is taken from. A Job decides that within one source, and the plugin across several.

use jiff::Timestamp;

use super::{AvailableBackup, Failure, Reason, clock::days, text::line};

/// A directory with no more live entries than this is nearly empty.
const NEARLY_EMPTY: u32 = 10;
/// For this long a smaller directory may be a reinstall that Git has filled in part.
const FRESH_DAYS: i64 = 30;
const MOST_LISTED: usize = 10;

impl AvailableBackup {
    /// One whose line cannot be told may be of any.
    pub fn may_share_line_with(&self, other: &Self) -> bool {
        self.line.is_none() || self.shares_line_with(other)
    }

    fn shares_line_with(&self, other: &Self) -> bool {
        self.own_line == other.own_line && (self.own_line || self.line == other.line)
    }

    pub fn is_before(&self, limit: Option<Timestamp>) -> bool {
        limit.is_none_or(|limit| self.taken_at < limit)
    }

    pub fn size_in_words(&self) -> String {
        match self.live_entries {
            Some(1) => "1 live entry".to_owned(),
            Some(count) => format!("{count} live entries"),
            None => "size unknown".to_owned(),
        }
    }

    /// Enough to tell it from the newest of other lines.
    pub fn in_words(&self) -> String {
        let whose = match &self.line {
            _ if self.own_line => "This target's own line".to_owned(),
            Some(id) => format!("Line {}", line(id.as_str(), 64)),
            None => "A backup".to_owned(),
        };
        format!("{whose}, as of {:.0}, {}", self.taken_at, self.size_in_words())
    }
}

/// The newest of each line. Here and below, `backups` has the newest first.
pub fn newest_of_each(backups: &[AvailableBackup], before: Option<Timestamp>) -> Vec<&AvailableBackup> {
    let mut newest: Vec<&AvailableBackup> = Vec::new();
    for backup in backups.iter().filter(|it| it.line.is_some() && !it.only_by_name && it.is_before(before)) {
        if !newest.iter().any(|known| known.shares_line_with(backup)) {
            newest.push(backup);
        }
    }
    newest
}

/// The newest of the line to restore from. Nothing, if no backup's line can be told.
pub fn choose(
    backups: &[AvailableBackup],
    before: Option<Timestamp>,
    now: Timestamp,
) -> Result<Option<&AvailableBackup>, Failure> {
    let lines = newest_of_each(backups, before);
    let own = lines.iter().copied().chain(newest_of_each(backups, None)).find(|it| it.own_line);
    let is_fresh = own.is_some_and(|own| lines.iter().any(|other| is_fresh_beside(own, other, backups, now)));
    let cause = match (own, lines.as_slice()) {
        (_, []) => return Ok(None),
        (Some(own), _) if own.is_before(before) && !is_fresh => return Ok(Some(own)),
        (_, [only]) if own.is_none() || is_fresh => return Ok(Some(only)),
        (None, _) => "These backups are of several lines, and none is this target's own.",
        _ if is_fresh => {
            "This target's own backups are of a fresh directory, as after a reinstall, and others hold more."
        }
        _ => "This target's own line has no backup from before that time, and another has.",
    };
    let choices = lines.into_iter().take(MOST_LISTED).cloned().collect();
    Err(Failure { choices, ..Failure::new(Reason::AmbiguousBackup, format!("{cause} Name the backup that you mean.")) })
}

fn is_fresh_beside(own: &AvailableBackup, other: &AvailableBackup, all: &[AvailableBackup], now: Timestamp) -> bool {
    let began = |line: &AvailableBackup| all.iter().rfind(|it| it.shares_line_with(line)).map(|it| it.taken_at);
    let is_clone = own.domain_uuid.is_some() && own.domain_uuid == other.domain_uuid;
    let Some(size) = own.live_entries.filter(|_| !other.own_line && !is_clone) else { return false };
    let is_successor =
        began(other) < began(own) && began(own).is_some_and(|began| now.duration_since(began) < days(FRESH_DAYS));
    let others = other.live_entries.unwrap_or(u32::MAX);
    size < others && (is_successor || size <= NEARLY_EMPTY.min(others / 2))
}
