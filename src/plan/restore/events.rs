//! The events that tell a restore's story.

use api::{KanidmRestoreStatus, Phase, Reason, history};
use model::text::size;

use super::sequence::purpose;
use crate::plan::{Action, Event, Eviction, Severity};

impl Event {
    /// What is new in `after`.
    pub fn of_change(before: &KanidmRestoreStatus, after: &KanidmRestoreStatus) -> Vec<Self> {
        let action = action_of(if after.phase.is_finished() { before.phase } else { after.phase });
        let mut events = Vec::new();
        let warnings = after.warnings.iter().filter(|warning| !before.warnings.contains(warning));
        // Only a dry run has blockers this early. They are its forecast.
        let is_forecast = before.blockers.is_empty() && matches!(after.phase, Phase::Validating | Phase::Staging);
        let forecast = after.blockers.iter().filter(|_| is_forecast).map(|blocker| &blocker.message);
        events.extend(warnings.chain(forecast).map(|warning| Self::new(Severity::Warning, "Caution", action, warning)));

        let reason = after.reason.unwrap_or(Reason::Starting);
        match after.phase {
            phase if phase == before.phase => {}
            Phase::Failed => events.push(Self::new(Severity::Warning, reason, action, &after.message)),
            Phase::RollingBack => events.push(Self::new(Severity::Warning, after.phase, action, &after.message)),
            Phase::Completed => events.push(Self::new(Severity::Normal, after.phase, action, &after.message)),
            phase => events.push(Self::new(Severity::Normal, phase, action, purpose(phase, after.members.len() == 1))),
        }
        let is_blocker = matches!(reason, Reason::ReplicaCleanupBlocked | Reason::ClaimUnbound);
        if !after.phase.is_finished() && reason.needs_attention() && !is_blocker && after.reason != before.reason {
            events.push(Self::new(Severity::Warning, reason, action, &after.message));
        }
        if reason == Reason::AwaitingApproval && after.reason != before.reason {
            events.push(Self::new(Severity::Normal, reason, action, &after.message));
        }
        let known = Self::of_blockers(before);
        events.extend(Self::of_blockers(after).into_iter().filter(|event| !known.contains(event)));
        events
    }

    /// One for each blocked PVC, so that none is cut off.
    pub fn of_blockers(status: &KanidmRestoreStatus) -> Vec<Self> {
        let (reason, action) = (Reason::ReplicaCleanupBlocked, action_of(status.phase));
        history::blocking(status).iter().map(|it| Self::new(Severity::Warning, reason, action, &it.message)).collect()
    }

    /// What a remedy has done, or a write to something that is not the restore's own.
    pub fn of_action(action: &Action, phase: Phase) -> Option<Self> {
        let (reason, note) = match action {
            Action::DeletePod { name, why: Eviction::Release(claim), .. } => ("ReleasedFinishedPod", format!("Deleted the finished pod {name}, which used PVC {claim}.")),
            Action::SetFinalizers { claim, remove, .. } => ("RemovedFinalizers", format!("Removed {} from PVC {claim}.", remove.join(", "))),
            Action::RetainVolume { volume, member, .. } => ("RetainedVolume", format!("Volume {volume}, with the old data of {member}, is kept and labelled. Delete it when it is no longer needed.")),
            Action::GrowClaim { claim, bytes, .. } => ("ExpandedClaim", format!("Asked PVC {claim} to grow to {}.", size(*bytes))),
            Action::SetExpandSecret { volume, secret, .. } => ("SetExpandSecret", format!("Volume {volume} now names its class's expansion Secret, {}/{}.", secret.namespace, secret.name)),
            Action::PublishCertificate { member, .. } => ("PublishedCertificate", format!("Gave Kaniop the replication certificate of {member}.")),
            Action::DeleteAdminSecret => ("DeletedAdminSecret", "The restored admin credentials differ from Kaniop's, so its Secret was deleted. Kaniop makes new ones.".to_owned()),
            _ => return None,
        };
        Some(Self::new(Severity::Normal, reason, action_of(phase), &note))
    }
}

fn action_of(phase: Phase) -> &'static str {
    match phase {
        Phase::Pending | Phase::Validating => "Validate",
        Phase::Staging => "Stage",
        Phase::Quiescing => "Quiesce",
        Phase::RestoringPrimary => "RestorePrimary",
        Phase::Verifying => "Verify",
        Phase::Replicating => "Replicate",
        Phase::RebuildingReplicas => "RebuildReplicas",
        Phase::Resuming | Phase::Completed => "Resume",
        Phase::RollingBack | Phase::Failed => "RollBack",
    }
}
