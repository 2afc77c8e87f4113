//! A file has successive segments of one chain, and its name says which.

use jiff::Timestamp;

use crate::{age, base_name, repository::Object};

const ENDING: &str = ".journal";
const TIME: &str = "%Y%m%dT%H%M%S%.9fZ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub chain: Timestamp,
    pub first: u64,
    pub last: u64,
    /// The time of the last.
    pub at: Timestamp,
}

impl Span {
    pub fn name(&self, is_encrypted: bool) -> String {
        let (Self { chain, first, last, at }, age) = (self, if is_encrypted { age::ENDING } else { "" });
        format!("{}_{first:09}_{last:09}_{}{ENDING}{age}", chain.strftime(TIME), at.strftime(TIME))
    }

    pub fn of(key: &str) -> Option<Self> {
        let stem = base_name(key).trim_end_matches(age::ENDING).strip_suffix(ENDING)?;
        let [chain, first, last, at] = Vec::from_iter(stem.split('_'))[..] else { return None };
        let (first, last) = (first.parse().ok()?, last.parse().ok()?);
        (first <= last).then_some(Self { chain: chain.parse().ok()?, first, last, at: at.parse().ok()? })
    }
}

/// Those that are the journal's, in order.
pub(super) fn sorted(objects: Vec<Object>) -> Vec<(Span, Object)> {
    let mut files: Vec<_> = objects.into_iter().filter_map(|file| Some((Span::of(&file.key)?, file))).collect();
    files.sort_by_key(|(span, _)| *span);
    files
}
