//! Reads restores as a record of what happened, for the metrics, the drills and the plugin.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use super::{Blocker, KanidmRestore, KanidmRestoreStatus, Phase, keys::DRILL};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Category {
    Restore,
    DryRun,
    Drill,
}

pub fn category(restore: &KanidmRestore) -> Category {
    if restore.spec.mode().holds_target() {
        Category::Restore
    } else if restore.labels().contains_key(DRILL) {
        Category::Drill
    } else {
        Category::DryRun
    }
}

pub fn phase(restore: &KanidmRestore) -> Phase {
    restore.status.as_ref().map(|status| status.phase).unwrap_or_default()
}

pub fn created_at(restore: &KanidmRestore) -> Timestamp {
    restore.metadata.creation_timestamp.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0)
}

/// When it entered the phase that it is in.
pub fn moved_at(restore: &KanidmRestore) -> Timestamp {
    let written = restore.status.as_ref().and_then(|status| status.phase_timestamps.get(&status.phase));
    written.copied().unwrap_or_else(|| created_at(restore))
}

/// The one that matters now: the furthest along of those running, else the last to finish.
///
/// The newest would be wrong: a second restore that is refused as busy must not hide the first.
pub fn current<'a>(restores: impl Iterator<Item = &'a KanidmRestore>) -> Option<&'a KanidmRestore> {
    restores.max_by_key(|restore| {
        let running = Some(phase(restore)).filter(|phase| !phase.is_finished());
        (running, moved_at(restore), restore.name_any())
    })
}

/// The time spent in one phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub phase: Phase,
    pub start: Timestamp,
    /// Nothing for Completed and Failed, which do not end.
    pub length: Option<SignedDuration>,
}

/// Every phase entered, in order. One that is still running lasts until `now`.
pub fn timeline(status: &KanidmRestoreStatus, now: Timestamp) -> Vec<Span> {
    let mut starts: Vec<_> = status.phase_timestamps.iter().map(|(&phase, &start)| (start, phase)).collect();
    starts.sort();
    let ends = starts.iter().skip(1).map(|&(start, _)| start).chain([now]);
    let span = |(&(start, phase), end): (&(Timestamp, Phase), Timestamp)| Span {
        phase,
        start,
        length: (!phase.is_finished()).then(|| since(start, end)),
    };
    starts.iter().zip(ends).map(span).collect()
}

/// How long the primary was down, or has been so far. Nothing, if a finished restore never saw it come back.
pub fn outage(status: &KanidmRestoreStatus, now: Timestamp) -> Option<SignedDuration> {
    let outage = status.outage?;
    outage.duration().or_else(|| (!status.phase.is_finished()).then(|| outage.until(now)))
}

/// The blockers that it waits on now. In any other phase the list is a forecast or a record.
pub fn blocking(status: &KanidmRestoreStatus) -> &[Blocker] {
    if status.phase == Phase::RebuildingReplicas { &status.blockers } else { &[] }
}

/// The time from `start` to `end`. Clocks differ between machines, so it stops at zero.
pub fn since(start: Timestamp, end: Timestamp) -> SignedDuration {
    end.duration_since(start).max(SignedDuration::ZERO)
}
