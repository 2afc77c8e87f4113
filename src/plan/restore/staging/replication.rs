//! Whether the members replicate well enough to pass a change on, and from when that change is dated.

use api::{
    Member, Replication,
    protocol::{DialError, Identity, Surveyed, TaskKind},
};

use super::{Check, Context, Progress, TargetContext, findings::Findings};
use crate::plan::restore::{preflight::forecast, shared::following};

/// Otherwise the secondaries are rebuilt, and so are surveyed again, for their identities.
pub fn check(context: &TargetContext, found: &Findings) -> Check {
    let follows = |member: &Member| {
        let survey = context.progress.survey_of(&member.name);
        context.is_serving(&member.name) && survey.is_some_and(|survey| are_peers(found.primary, survey) == Some(true))
    };
    if !context.replicates() || (found.primary.lock_seen && context.secondaries().all(follows)) {
        return Ok(());
    }
    Err(context.save(|progress| {
        forecast::rebuild_instead(context, progress);
        for member in context.others() {
            progress.surveys.remove(&member.name);
        }
        for member in context.secondaries() {
            progress.attempts.add(TaskKind::Survey, &member.name, "it has to be rebuilt", context.now);
        }
    }))
}

fn are_peers(primary: &Surveyed, secondary: &Surveyed) -> Option<bool> {
    let (Identity::Found(ours), Identity::Found(theirs)) = (&primary.identity, &secondary.identity) else {
        return None;
    };
    let (ours, theirs) = (ours.fingerprint(), theirs.fingerprint());
    let is_refused =
        secondary.failed_dials.iter().any(|it| it.pin == ours && matches!(it.error, DialError::Refused(_)));
    let pulls = secondary.pulls_from(&ours) && primary.supplies(&theirs) && !is_refused;
    let passes_on = secondary.is_read_only || (primary.pulls_from(&theirs) && secondary.supplies(&ours));
    Some(pulls && passes_on && secondary.lock_seen && secondary.domain_uuid? == primary.domain_uuid?)
}

pub fn begin(context: &Context, found: &Findings, progress: &mut Progress) {
    let times = found.others.iter().flat_map(|(_, survey)| [survey.compared_at, survey.unreplicated_since]).flatten();
    progress.replication =
        Some(Replication { author: Some(following::author(context, 0, times)), ..Default::default() });
}
