//! What a backup's name says, and which names are near a wrong one.

use std::cmp::Reverse;

use jiff::Timestamp;

use crate::model::{Failure, Reason};

/// Says that `wanted` is not in `place`, and offers the nearest of `names`.
pub fn not_found(wanted: &str, place: &str, mut names: Vec<String>) -> Failure {
    let folded = wanted.to_lowercase();
    names.sort_by_cached_key(|name| {
        let distance = strsim::levenshtein(base_name(&folded), &base_name(name).to_lowercase());
        (distance, strsim::levenshtein(wanted, name), Reverse(name.clone()))
    });
    let nearest: Vec<_> = names.iter().take(3).map(|name| format!("{name:?}")).collect();
    let way_out = match nearest.as_slice() {
        [] => "No backup was seen there. Check the path, or copy the backup there first.".to_owned(),
        _ => format!("The nearest are {}. Give one of those, or no name for the newest.", nearest.join(", ")),
    };
    Failure::new(Reason::BackupNotFound, format!("{wanted:?} is not in {place}. {way_out}"))
}

pub fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// The UTC time in a name such as `backup-2026-12-25T10:00:00.5Z.json`, whatever its colons were turned into.
pub fn time_in_name(path: &str) -> Option<Timestamp> {
    let name = base_name(path).to_uppercase().replace("%3A", ":");
    name.match_indices('T').find_map(|(at, _)| {
        let date = name.get(at.checked_sub(10)?..at)?;
        let (clock, _) = name.get(at + 1..)?.split_once('Z')?;
        let digits: String = clock.chars().filter(char::is_ascii_digit).collect();
        let (seconds, fraction) = digits.split_at_checked(6)?;
        // An offset such as +02:00 before the Z would be read as a fraction.
        let is_plain = !clock.contains(|c: char| c.is_ascii_alphabetic() || c == '+');
        format!("{date}T{seconds}.{fraction:0<1}Z").parse().ok().filter(|_| is_plain)
    })
}
