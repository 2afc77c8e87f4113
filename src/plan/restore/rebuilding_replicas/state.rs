//! How far the rebuild has come.

use std::collections::BTreeMap;

use api::{Blocker, Member, MemberState, PodName, Supplier, Timeout, Uid, protocol::TaskKind};
use derive_more::{AsMut, AsRef};
use jiff::Timestamp;

use crate::plan::{
    restore::{
        context::Context,
        shared::{
            blockers::{self, Cleanup, Tense},
            fence::Fence,
            members,
        },
    },
    wait::Wait,
};

#[derive(Clone, Debug, PartialEq, AsRef, AsMut)]
pub struct RebuildingReplicas {
    pub fence: Fence,
    pub supplier: Supplier,
    /// When the last stale PVC was seen gone.
    pub cleaned_at: Option<Timestamp>,
    pub rebuild: Rebuild,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rebuild {
    /// With the PVC that each member has been seeded or cleared on.
    Fenced(BTreeMap<PodName, Uid>),
    /// Every member is rebuilt, and may start.
    Done,
}

impl RebuildingReplicas {
    pub fn mark_rebuilt(&mut self, member: &Member, claim: &Uid) {
        if let Rebuild::Fenced(rebuilt) = &mut self.rebuild {
            rebuilt.insert(member.name.clone(), claim.clone());
        }
    }

    /// Whether the PVC that the member has now is one that this restore has filled or cleared.
    fn is_rebuilt(&self, context: &Context, member: &Member) -> bool {
        let Rebuild::Fenced(rebuilt) = &self.rebuild else { return true };
        let claim = context.claim(member).filter(|claim| claim.deleted.is_none());
        claim.is_some_and(|claim| rebuilt.get(&member.name) == Some(&claim.uid))
    }

    /// Whether nothing stale can come back under the member's name.
    pub fn is_done(&self, context: &Context, member: &Member) -> bool {
        let holds_nothing = || {
            members::claim_to_delete(context, member).is_none()
                && context.claim(member).is_none_or(|claim| claim.volume.is_none())
        };
        self.is_rebuilt(context, member) || (!members::is_seeded_by_us(context, member) && holds_nothing())
    }

    /// The supply Job starts while the stale PVCs go, and does not wait for one that is stuck.
    pub fn needs_supply(&self, context: &Context) -> bool {
        let is_next = |member: &Member| {
            let is_blocked = matches!(blockers::classify(context, member), Cleanup::Blocked);
            members::is_seeded_by_us(context, member) && !self.is_done(context, member) && !is_blocked
        };
        let is_up = context.progress.members.first().is_some_and(|primary| context.is_serving(&primary.name));
        context.progress.may_copy && is_up && context.others().iter().any(is_next)
    }

    pub fn awaits(&self, context: &Context, task: TaskKind, member: &Member) -> bool {
        matches!(task, TaskKind::Seed | TaskKind::Clear) && !self.is_rebuilt(context, member)
    }

    /// The timeout that applies, and the time from which it counts.
    pub fn timeout(&self, context: &Context, wait: Option<&Wait>) -> (Timeout, Timestamp) {
        match self.cleaned_at {
            Some(cleaned) if !wait.is_some_and(|wait| wait.cause.is_cleanup()) => (Timeout::ReplicaSync, cleaned),
            _ => (Timeout::ReplicaCleanup, context.began),
        }
    }

    pub fn blockers(&self, context: &Context, tense: Tense) -> Vec<Blocker> {
        match self.rebuild {
            Rebuild::Fenced(_) => blockers::current(context, tense),
            Rebuild::Done => Vec::new(),
        }
    }

    pub fn state_of(&self, context: &Context, member: &Member) -> MemberState {
        match blockers::classify(context, member) {
            _ if self.rebuild == Rebuild::Done => state_once_unfenced(context, member),
            _ if self.is_done(context, member) => state_once_rebuilt(context, member),
            Cleanup::Blocked => MemberState::Blocked,
            Cleanup::Complete if members::is_seeded_by_us(context, member) => MemberState::Seeding,
            Cleanup::Complete | Cleanup::Progressing => MemberState::Clearing,
        }
    }
}

pub fn state_once_unfenced(context: &Context, member: &Member) -> MemberState {
    if context.is_serving(&member.name) { MemberState::Ready } else { state_once_rebuilt(context, member) }
}

fn state_once_rebuilt(context: &Context, member: &Member) -> MemberState {
    if members::is_seeded_by_us(context, member) { MemberState::Seeded } else { MemberState::Cleared }
}
