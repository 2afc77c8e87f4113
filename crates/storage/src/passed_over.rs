//! Files that are not chosen unasked, and that the user may have meant. Each newer one is named.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::names::base_name;

/// How many get a warning each.
const NAMED: usize = 3;
/// What the names of backups, archives and encrypted files have in them.
const HINTS: [&str; 15] = [
    "backup", "dump", "snapshot", ".db", ".sqlite", ".gz", ".zst", ".xz", ".bz2", ".tar", ".tgz", ".zip", ".age",
    ".gpg", ".enc",
];
/// Files that lie beside a backup or a database.
const COMPANIONS: [&str; 11] =
    ["-wal", "-shm", "-journal", ".sha256", ".sha512", ".md5", ".sig", ".log", ".txt", ".lock", ".sh"];

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Why {
    #[strum(to_string = "it is unfinished")]
    Unfinished,
    #[strum(to_string = "it cannot be read as a Kanidm backup. Name it to see why")]
    Unusable,
    #[strum(to_string = "it is in a subfolder. Name it to use it")]
    Subfolder,
    #[strum(to_string = "it is a SQLite database. Name it to use it")]
    Database,
    #[strum(to_string = "it is of another domain")]
    OtherDomain,
    #[strum(to_string = "Kaniop took it before a restore, of the data that was then replaced. Name it to use it")]
    SafetyBackup,
    #[strum(to_string = "it is a restore's safety backup, of the data that was then replaced. Name it to use it")]
    OwnSafetyBackup,
    #[strum(to_string = "it is encrypted with age. Set spec.ageIdentitySecretRef to use it")]
    Encrypted,
    #[strum(to_string = "it is dated in the future, so some clock is or was wrong. Name it to use it")]
    Future,
    #[strum(to_string = "it is of another line: a clone's, or another installation's. Name it to use it")]
    OtherLine,
}

pub struct PassedOver {
    pub name: String,
    pub time: Timestamp,
    pub why: Why,
}

/// Whether someone could take a file of this name for a backup.
pub fn may_be_meant(path: &str) -> bool {
    let name = base_name(path).to_lowercase();
    let stem = name.trim_end_matches(".gz").trim_end_matches(".zst");
    let is_hinted = HINTS.iter().any(|hint| name.contains(hint)) || (name.contains("kanidm") && name.contains(".json"));
    is_hinted && !COMPANIONS.iter().any(|ending| stem.ends_with(ending))
}

/// `kind` comes before each name.
pub fn warnings(mut files: Vec<PassedOver>, kind: &str) -> Vec<String> {
    files.sort_by_key(|file| Reverse(file.time));
    let unnamed = files.len().saturating_sub(NAMED);
    let named = files.into_iter().take(NAMED).map(|file| format!("Skipped {kind} {:?}: {}.", file.name, file.why));
    named.chain((unnamed > 0).then(|| format!("Skipped {unnamed} more."))).collect()
}
