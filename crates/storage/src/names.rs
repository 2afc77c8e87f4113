//! What a backup's name says, and which names are near a wrong one.

use std::cmp::Reverse;

use itertools::Itertools;
use jiff::Timestamp;
use model::{Failure, Line, Reason};

use super::age;

/// Kanidm's rotation deletes any file whose name starts with `backup-` and a time.
const OURS: &str = "kanidm-backup-";
/// What the names of backups, archives and encrypted files have in them.
const HINTS: [&str; 15] = [
    "backup", "dump", "snapshot", ".db", ".sqlite", ".gz", ".zst", ".xz", ".bz2", ".tar", ".tgz", ".zip", ".age",
    ".gpg", ".enc",
];
/// Files that lie beside a backup or a database.
const COMPANIONS: [&str; 11] =
    ["-wal", "-shm", "-journal", ".sha256", ".sha512", ".md5", ".sig", ".log", ".txt", ".lock", ".sh"];

pub fn name_for(taken_at: Timestamp, line: &Line, is_encrypted: bool) -> String {
    format!("{OURS}{taken_at:.9}-{line}.json.gz{}", if is_encrypted { age::ENDING } else { "" })
}

pub fn line_in_name(path: &str) -> Option<Line> {
    let (_, rest) = base_name(path).strip_prefix(OURS)?.split_once("Z-")?;
    rest.split('.').next().filter(|digits| digits.len() == Line::DIGITS).map(Line::from)
}

/// If such a file proves not to be a backup, that is an error. Any other is skipped.
pub fn is_named_as_backup(path: &str) -> bool {
    let name = base_name(path).to_lowercase();
    let stem = name.trim_end_matches(age::ENDING).trim_end_matches(".gz").trim_end_matches(".zst");
    (stem.starts_with("backup") || stem.starts_with(OURS)) && stem.ends_with(".json")
}

/// Whether someone could take a file of this name for a backup.
pub fn may_be_meant(path: &str) -> bool {
    let name = base_name(path).to_lowercase();
    let stem = name.trim_end_matches(".gz").trim_end_matches(".zst");
    let is_hinted = HINTS.iter().any(|hint| name.contains(hint)) || (name.contains("kanidm") && name.contains(".json"));
    is_hinted && !COMPANIONS.iter().any(|ending| stem.ends_with(ending))
}

/// The key of the file called `name` in the same folder.
pub fn beside(key: &str, name: &str) -> String {
    format!("{}{name}", key.strip_suffix(base_name(key)).unwrap_or_default())
}

/// Says that `wanted` is not in `place`, and offers the nearest of `names`.
pub fn not_found(wanted: &str, place: &str, mut names: Vec<String>) -> Failure {
    let folded = wanted.to_lowercase();
    names.sort_by_cached_key(|name| {
        let distance = strsim::levenshtein(base_name(&folded), &base_name(name).to_lowercase());
        (distance, strsim::levenshtein(wanted, name), Reverse(name.clone()))
    });
    let way_out = match names.iter().take(3).map(|name| format!("{name:?}")).join(", ").as_str() {
        "" => "No backup was seen there. Check the path, or copy the backup there first.".to_owned(),
        nearest => format!("The nearest are {nearest}. Give one of those, or no name for the newest."),
    };
    Failure::new(Reason::BackupNotFound, format!("{wanted:?} is not in {place}. {way_out}"))
}

pub fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}
