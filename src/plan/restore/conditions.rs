//! `status.conditions`, which follow from the rest of the status.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::sequence::purpose;
use crate::{
    api::{Blocker, ConditionType, KanidmRestoreStatus, Phase, Reason},
    plan::time::whole_second,
};

/// Whole diagnoses of so many PVCs are well within the 32,768 bytes that a condition's message holds.
const MOST_DIAGNOSES: usize = 12;

/// `cleaned`: whether the stale PVCs have gone, once the rebuild has begun.
pub fn of(status: &KanidmRestoreStatus, cleaned: Option<bool>, now: Timestamp) -> Vec<Condition> {
    let condition = |kind: ConditionType, holds: bool, reason: &str, message: &str| {
        let (kind, value) = (kind.to_string(), if holds { "True" } else { "False" });
        let unchanged = status.conditions.iter().find(|old| old.type_ == kind && old.status == value);
        Condition {
            last_transition_time: unchanged.map_or(Time(whole_second(now)), |old| old.last_transition_time.clone()),
            observed_generation: status.observed_generation,
            type_: kind,
            status: value.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
        }
    };
    let phase: &str = status.phase.into();
    let reason = status.reason.map_or(phase, <&str>::from);
    let (failed, running) = (status.phase == Phase::Failed, !status.phase.is_finished());
    let (ready_message, stalled_message) = match status.phase {
        Phase::Completed => (status.message.as_str(), ""),
        Phase::Failed => ("See the Stalled condition.", status.message.as_str()),
        _ => ("", ""),
    };
    let mut conditions = vec![
        condition(ConditionType::Ready, status.phase == Phase::Completed, reason, ready_message),
        condition(ConditionType::Reconciling, running, phase, purpose(status.phase)),
        condition(ConditionType::Stalled, failed, if failed { reason } else { phase }, stalled_message),
    ];
    if let Some(cleaned) = cleaned {
        let blocked = !status.blockers.is_empty();
        let reason = match (blocked, cleaned) {
            (true, _) => Reason::ReplicaCleanupBlocked.into(),
            (false, false) => "Progressing",
            (false, true) => "Complete",
        };
        conditions.push(condition(ConditionType::ReplicaCleanupBlocked, blocked, reason, &diagnoses(&status.blockers)));
    }
    conditions
}

fn diagnoses(blockers: &[Blocker]) -> String {
    let rest = blockers.len().saturating_sub(MOST_DIAGNOSES);
    let rest = (rest > 0).then(|| format!("{rest} more PVCs are in status.blockers."));
    let shown = blockers.iter().take(MOST_DIAGNOSES).map(|blocker| blocker.message.clone());
    shown.chain(rest).collect::<Vec<_>>().join("\n")
}
