//! The Deployment controller, and its ReplicaSet, which does not wait for a terminating pod.

use kanidm_restore_operator::plan::world::{Owner, Pod};

use super::{Cluster, claim_of, kubelet::Process};
use crate::promises::Promise;

impl Cluster {
    pub(super) fn run_deployment(&mut self) {
        let group = self.target.groups[0].clone();
        if self.replica_set != group.replicas && self.clock.acts() {
            self.replica_set = group.replicas;
        }
        let is_active = |pod: &&Pod| self.is_member_pod(pod) && pod.termination.is_none();
        let mut active: Vec<_> = self.pods.values().filter(is_active).cloned().collect();
        // A ReplicaSet scales down the pods that are not ready first, and then the newest.
        active.sort_by_key(|pod| (!pod.ready, pod.created));
        let outdated = active.iter().find(|pod| self.outdated.contains(&pod.uid) && !group.rollouts.held);
        if let Some(pod) = outdated.filter(|_| self.clock.acts()) {
            self.note(format_args!("a rollout replaces {}", pod.name));
            if group.scaled_down {
                self.ledger.breaks(Promise::OneRestart, "a rollout stopped the server during the restore".to_owned());
            }
            self.ledger.knocked_down.insert(self.primary.clone());
            return self.delete_pod(&pod.name, None);
        }
        let wanted = self.replica_set as usize;
        if let Some(surplus) = active.get(wanted..).and_then(<[Pod]>::last).filter(|_| self.clock.acts()) {
            self.delete_pod(&surplus.name, None);
        } else if active.len() < wanted && self.admits_member() && self.clock.acts() {
            let name = format!("{}-hash-{}", group.name, self.serial());
            self.note(format_args!("pod {name} is made"));
            let pod = self.create_pod(Pod {
                name: name.into(),
                owner: Some(Owner {
                    kind: "ReplicaSet".to_owned(),
                    name: format!("{}-hash", group.name),
                    uid: group.uid,
                }),
                deployment: Some(group.name),
                claims: vec![claim_of(&self.primary)],
                ..Pod::default()
            });
            self.processes.insert(pod, Process::new(None, self.clock.after(1000)));
        }
    }
}
