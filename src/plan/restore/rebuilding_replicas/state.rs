//! How far the rebuild has come.

use api::{Member, MemberState};

use super::Context;
use crate::plan::restore::shared::{
    blockers::{self, Cleanup},
    members,
};

/// Whether the PVC that the member has now is one that this restore has filled or cleared.
pub fn is_rebuilt(context: &Context, member: &Member) -> bool {
    let claim = context.claim(member).filter(|claim| claim.deleted.is_none());
    context.progress.unfenced
        || claim.is_some_and(|claim| context.progress.rebuilt.get(&member.name) == Some(&claim.uid))
}

/// Whether nothing stale can come back under the member's name.
pub fn is_done(context: &Context, member: &Member) -> bool {
    let holds_nothing = || {
        members::claim_to_delete(context, member).is_none()
            && context.claim(member).is_none_or(|claim| claim.volume.is_none())
    };
    is_rebuilt(context, member) || (!members::is_seeded_by_us(context, member) && holds_nothing())
}

/// The supply Job starts while the stale PVCs go, and does not wait for one that is stuck.
pub fn needs_supply(context: &Context) -> bool {
    let is_next = |member: &Member| {
        let is_blocked = matches!(blockers::classify(context, member), Cleanup::Blocked);
        members::is_seeded_by_us(context, member) && !is_done(context, member) && !is_blocked
    };
    let is_up = context.progress.members.first().is_some_and(|primary| context.is_serving(&primary.name));
    context.progress.may_copy && is_up && context.others().iter().any(is_next)
}

pub fn state_of(context: &Context, member: &Member) -> MemberState {
    match blockers::classify(context, member) {
        _ if context.progress.unfenced => state_once_unfenced(context, member),
        _ if is_done(context, member) => state_once_rebuilt(context, member),
        Cleanup::Blocked => MemberState::Blocked,
        Cleanup::Complete if members::is_seeded_by_us(context, member) => MemberState::Seeding,
        Cleanup::Complete | Cleanup::Progressing => MemberState::Clearing,
    }
}

pub fn state_once_unfenced(context: &Context, member: &Member) -> MemberState {
    if context.is_serving(&member.name) { MemberState::Ready } else { state_once_rebuilt(context, member) }
}

fn state_once_rebuilt(context: &Context, member: &Member) -> MemberState {
    if members::is_seeded_by_us(context, member) { MemberState::Seeded } else { MemberState::Cleared }
}
