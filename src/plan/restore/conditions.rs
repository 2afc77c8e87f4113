//! `status.conditions`, which follow from the rest of the status.

use api::{Blocker, ConditionType, KanidmRestoreStatus, Phase, Reason};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::sequence::purpose;
use crate::plan::conditions::Conditions;

/// Whole diagnoses of so many PVCs are well within the 32,768 bytes that a condition's message holds.
const MOST_DIAGNOSES: usize = 12;

/// `cleaned`: whether the stale PVCs have gone, once the rebuild has begun.
pub fn of(status: &KanidmRestoreStatus, cleaned: Option<bool>, now: Timestamp) -> Vec<Condition> {
    let saved = Conditions { saved: &status.conditions, generation: status.observed_generation, now };
    let condition = |kind, holds, reason, message: &str| saved.of(kind, holds, reason, message);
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
        condition(ConditionType::Reconciling, running, phase, purpose(status.phase, status.members.len() == 1)),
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
