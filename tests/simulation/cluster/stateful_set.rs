//! The StatefulSet controller.

use ::api::PodName;
use kanidm_restore_operator::{
    plan::world::{Owner, Pod, Purpose},
    target::Group,
};

use super::{Cluster, claim_of, kubelet::Process};
use crate::promises::Promise;

#[derive(PartialEq)]
enum Replica {
    Ready,
    NotReady,
    /// Its pod could not be created, which ends the controller's pass.
    Refused,
}

/// A StatefulSet may own a placeholder too, but does not select it.
pub(super) fn controls(group: &Group, pod: &Pod) -> bool {
    pod.purpose == Purpose::Other && pod.is_owned_by(&group.uid)
}

impl Cluster {
    pub(super) fn run_stateful_sets(&mut self) {
        for group in &self.target.snapshot().groups {
            let mut surplus = Vec::new();
            for pod in self.pods.snapshot().values().filter(|pod| controls(group, pod)) {
                let ordinal = group.ordinal_of(pod.name.as_str()).unwrap();
                let tie = (pod.uid.clone(), pod.name.clone());
                if ordinal >= group.replicas && group.deletes_when_scaled {
                    self.condemned.insert(tie);
                } else {
                    self.condemned.remove(&tie);
                }
                if ordinal >= group.replicas {
                    surplus.push((ordinal, pod.name.clone(), pod.termination.is_some()));
                }
            }
            if !self.fill(group) {
                continue;
            }
            if surplus.is_empty() {
                self.roll(group);
            }
            surplus.sort();
            let at_once = if self.scenario.parallel { surplus.len() } else { 1 };
            for (_, name, terminating) in surplus.into_iter().rev().take(at_once) {
                if !terminating && self.clock.acts() {
                    self.delete_pod(&name, None);
                }
            }
        }
        self.collect_condemned_claims();
    }

    /// Replaces one outdated pod at a time, from the last, while all are ready.
    fn roll(&mut self, group: &Group) {
        let members = || (0..group.replicas).rev().map(|position| group.member(position));
        let next = members().find(|name| self.pods.get(name).is_some_and(|pod| self.outdated.contains(&pod.uid)));
        let Some(name) =
            next.filter(|_| !group.rollouts.held && members().all(|name| self.is_serving(&name)) && self.clock.acts())
        else {
            return;
        };
        self.note(format_args!("a rollout replaces {name}"));
        if group.scaled_down {
            self.ledger.breaks(Promise::OneRestart, format!("a rollout stopped {name}, which served alone"));
        }
        self.delete_pod(&name, None);
        self.ledger.knocked_down.insert(name);
    }

    /// Whether the controller gets as far as scaling down.
    fn fill(&mut self, group: &Group) -> bool {
        if !self.scenario.parallel {
            return (0..group.replicas).all(|position| self.replica(group, position) == Replica::Ready);
        }
        // Batches of 1, 2, 4 and so on. A refusal ends the pass, but not the rest of its own batch.
        let mut first = 0;
        while first < group.replicas {
            let batch = first..group.replicas.min(2 * first + 1);
            first = batch.end;
            if batch.filter(|position| self.replica(group, *position) == Replica::Refused).count() > 0 {
                return false;
            }
        }
        true
    }

    fn replica(&mut self, group: &Group, position: u32) -> Replica {
        let name = group.member(position);
        let own = self.pods.get(&name).filter(|pod| controls(group, pod));
        let is_unscheduled = match own {
            Some(pod) if pod.is_serving() => return Replica::Ready,
            Some(pod) if pod.node.is_some() => return Replica::NotReady,
            own => own.is_some(),
        };
        // The claim comes first, even if the pod then cannot be made.
        let claim = claim_of(&name);
        if !self.claims.contains_key(&claim) && self.clock.acts() {
            self.create_claim(&name);
        }
        if is_unscheduled {
            return Replica::NotReady;
        }
        let has_claim = self.claims.get(&claim).is_some_and(|claim| claim.deleted.is_none());
        if !has_claim || self.pods.contains_key(&name) || !self.admits_member() || !self.clock.acts() {
            return Replica::Refused;
        }
        self.note(format_args!("pod {name} is made"));
        let owner = Owner { kind: "StatefulSet".to_owned(), name: group.name.to_string(), uid: group.uid.clone() };
        let pod = self.create_pod(Pod { name, owner: Some(owner), claims: vec![claim], ..Pod::default() });
        self.processes.insert(pod, Process::new(None, self.clock.after(1000)));
        Replica::NotReady
    }

    fn collect_condemned_claims(&mut self) {
        let is_gone = |(uid, name): &(_, PodName)| self.pods.get(name).is_none_or(|pod| pod.uid != *uid);
        let gone: Vec<_> = self.condemned.extract_if(.., is_gone).collect();
        for (_, member) in gone {
            if self.members.contains(&member) {
                self.ledger.breaks(Promise::Deletions, format!("whenScaled: Delete took the claim of {member}"));
            }
            if self.claims.contains_key(&claim_of(&member)) {
                self.delete_claim(&claim_of(&member));
                self.ledger.emptied.insert(member);
                self.clock.stir();
            }
        }
    }
}
