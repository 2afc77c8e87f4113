//! What a backup's name says, and which names are near a wrong one.

use std::cmp::Reverse;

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
