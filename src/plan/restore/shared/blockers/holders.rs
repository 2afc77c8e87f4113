//! Other people's pods that reference a PVC, and who is behind them.

use api::{Holder, HolderState};
use jiff::Timestamp;

use crate::plan::{
    after,
    restore::Context,
    world::{Claim, Owner, OwnerFate, Pod},
};

/// A kubelet that is alive confirms a pod's end well within this.
const STUCK_SECONDS: i64 = 10;
/// Deeper than any real chain, and an end to a loop of owners.
const DEEPEST_OWNER: usize = 5;

pub struct PodHolder<'a> {
    pub pod: &'a Pod,
    pub state: HolderState,
    /// The end of the pod's chain of owners.
    pub top: Option<&'a Owner>,
    pub top_is_gone: bool,
}

/// The most pressing first.
pub fn of<'a>(context: &Context<'a>, claim: &Claim) -> Vec<PodHolder<'a>> {
    let foreign = context.world.pods.values().filter(|pod| context.world.is_foreign(pod));
    let mut holders: Vec<_> =
        foreign.filter(|pod| pod.claims.contains(&claim.name)).map(|pod| PodHolder::new(context, pod)).collect();
    holders.sort_by_key(|holder| holder.state);
    holders
}

impl<'a> PodHolder<'a> {
    fn new(context: &Context<'a>, pod: &'a Pod) -> Self {
        let fate = |owner: &Owner| context.world.owners.get(&owner.uid);
        let chain = std::iter::successors(pod.owner.as_ref(), |owner| match fate(owner) {
            Some(OwnerFate::Exists { owner }) => owner.as_ref(),
            Some(OwnerFate::Gone) | None => None,
        });
        let top = chain.take(DEEPEST_OWNER).last();
        let state = match pod.termination {
            _ if pod.node.is_none() => HolderState::Unscheduled,
            Some(termination) if context.now >= after(termination.due, STUCK_SECONDS) => HolderState::StuckTerminating,
            Some(_) => HolderState::Terminating,
            None if pod.is_finished() => HolderState::Finished,
            None => HolderState::Running,
        };
        Self { pod, state, top, top_is_gone: top.is_some_and(|top| fate(top) == Some(&OwnerFate::Gone)) }
    }

    pub fn blocks(&self) -> bool {
        self.state != HolderState::Unscheduled
    }

    pub fn stuck_at(&self) -> Option<Timestamp> {
        self.pod.termination.map(|termination| after(termination.due, STUCK_SECONDS))
    }

    /// The top owner, when it is not the pod's own.
    pub fn distant_owner(&self) -> Option<&'a Owner> {
        self.top.filter(|top| !self.pod.is_owned_by(&top.uid))
    }

    pub fn summary(&self) -> Holder {
        Holder {
            name: self.pod.name.clone(),
            phase: self.pod.phase,
            state: self.state,
            owner: self.pod.owner.as_ref().map(Owner::to_string),
            top_owner: self.distant_owner().map(Owner::to_string),
        }
    }
}
