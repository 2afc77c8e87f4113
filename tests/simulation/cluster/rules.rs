//! What the namespace and the nodes do not allow: a quota, an admission policy, and a node that takes no more pods.

use ::api::{PodName, protocol::Work};
use kanidm_restore_operator::{
    jobs::{JobOrder, Placement},
    plan::{
        Action, Trial,
        world::{Answers, Limit, Pod, Purpose},
    },
};

use super::{Cluster, claim_of};
use crate::scenario::{Forbidden, Rule};

impl Cluster {
    pub fn admits(&self, action: &Action) -> bool {
        let makes_pod = matches!(action, Action::CreatePlaceholder(_) | Action::CreateJob(_));
        !self.forbids(action) && (!makes_pod || self.has_room())
    }

    pub(super) fn admits_member(&self) -> bool {
        self.rule != Some(Rule::Policy(Forbidden::MemberPods)) && self.has_room()
    }

    pub(super) fn has_room(&self) -> bool {
        let Some(Rule::Quota { pods }) = self.rule else { return true };
        self.pods.values().filter(|pod| !pod.is_finished()).count() < pods
    }

    /// As `operator::trial` answers.
    pub fn try_writes(&self, trials: &[Trial]) -> Answers {
        let is_refused = |trial: &Trial| match trial {
            Trial::Own(action) => self.forbids(action),
            Trial::MemberPod(_) => self.rule == Some(Rule::Policy(Forbidden::MemberPods)),
        };
        let makes_pod = |trial: &Trial| {
            matches!(trial, Trial::MemberPod(_) | Trial::Own(Action::CreatePlaceholder(_) | Action::CreateJob(_)))
        };
        let is_foreign = |pod: &&Pod| pod.purpose == Purpose::Other && !self.is_member_pod(pod) && !pod.is_finished();
        let mut limits = Vec::new();
        if let Some(Rule::Quota { pods }) = self.rule {
            limits.push(Limit {
                quota: "few".to_owned(),
                resource: "pods".to_owned(),
                hard: pods as f64,
                others: self.pods.values().filter(is_foreign).count() as f64,
                costs: trials.iter().map(|trial| makes_pod(trial).into()).collect(),
            });
        }
        let refusals = trials.iter().map(|trial| is_refused(trial).then(|| "the policy denies it".to_owned()));
        Answers { refusals: refusals.collect(), limits: Some(limits) }
    }

    /// Whether the pod is tied to the cordoned node: by the volume that its member first had, or by that member's pod.
    pub(super) fn has_no_node(&self, pod: &Pod, order: Option<&JobOrder>) -> bool {
        let Some(member) = self.cordoned_member() else { return false };
        let claim = claim_of(member);
        let is_on_old_volume = self.claims.get(&claim).is_some_and(|claim| self.first_claims.contains(&claim.uid));
        let joins = order.is_some_and(|order| order.placement == Placement::WithMember && order.member == *member);
        is_on_old_volume && (joins || pod.claims.contains(&claim))
    }

    fn cordoned_member(&self) -> Option<&PodName> {
        match self.rule? {
            Rule::Cordon { of_primary: true } => self.members.first(),
            Rule::Cordon { of_primary: false } => self.members.get(1),
            Rule::Quota { .. } | Rule::Policy(_) => None,
        }
    }

    fn forbids(&self, action: &Action) -> bool {
        let Some(Rule::Policy(forbidden)) = self.rule else { return false };
        match (forbidden, action) {
            (Forbidden::Seeds, Action::CreateJob(order)) => matches!(order.work, Work::Seed(_)),
            (Forbidden::Placeholders, Action::CreatePlaceholder(_))
            | (Forbidden::ClaimDeletions, Action::DeleteClaim { .. }) => true,
            _ => false,
        }
    }
}
