//! Takes one safeguard away between the planner and the cluster, to show that the simulation notices.

use std::collections::{BTreeMap, BTreeSet};

use ::api::{KanidmRestore, PodName, Uid, protocol::Work};
use api::protocol::Swap;
use kanidm_restore_operator::{
    jobs::Placement,
    plan::{
        Action, Effect, Eviction,
        world::{Answers, Pod, Purpose, World},
    },
    target::Holding,
};

use crate::{
    clock::timestamp,
    cluster::{Caller, Cluster},
};

#[derive(Clone, Default)]
pub enum Sabotage {
    #[default]
    None,
    /// No placeholder is made. The planner is shown the ones that it asked for.
    NoFence(BTreeSet<PodName>),
    /// A claim is deleted by its name alone.
    NoUidPrecondition,
    /// The hold never says that the secondaries are stale. Only its writer is shown what it wrote.
    NoStaleMark(BTreeMap<Uid, bool>),
    /// Secondaries are compared with the primary only while they still run.
    NoLastComparison,
    /// Every dry run of a write passes, no quota is seen, and the pod that asks the scheduler goes past it.
    NoPreflight,
    /// A scale-down leaves the update strategy as it is.
    NoHeldRollouts,
    /// The planner is not shown a Deployment's terminating pods.
    NoDrain,
    /// A backup does not see that a restore has the target.
    BackupsIgnoreHolds,
    /// A change that replicates is dated when it is made, as any other.
    LateChange,
    /// A follow Job notices no write.
    BlindFollowers,
}

impl Sabotage {
    /// What becomes of a request's effects.
    pub fn follow_up(&self, cluster: &mut Cluster, effect: &mut Effect<KanidmRestore>) {
        match (self, effect) {
            (Self::NoPreflight, Effect::Answers(answers)) => *answers = Answers { refusals: Vec::new(), limits: None },
            (Self::NoHeldRollouts, _) if cluster.target.groups[0].rollouts.held => {
                cluster.edit_target().groups[0].rollouts.held = false
            }
            _ => {}
        }
    }

    /// The request that is really sent, if any.
    pub fn tamper(&mut self, cluster: &Cluster, caller: &Caller, action: &Action) -> Option<Action> {
        let (mut action, never) = (action.clone(), timestamp(1 << 40));
        match (self, &mut action) {
            (Self::NoFence(imagined), Action::CreatePlaceholder(name)) => {
                imagined.insert(name.clone());
                return None;
            }
            (Self::NoFence(imagined), Action::DeletePod { name, why: Eviction::Ours, .. }) => {
                imagined.remove(name);
                return None;
            }
            (Self::NoUidPrecondition, Action::DeleteClaim { name, uid }) => {
                *uid = cluster.claims.get(name)?.uid.clone()
            }
            (Self::NoStaleMark(written), Action::WriteHold { hold, .. }) => {
                written.insert(caller.restore.id().uid, std::mem::take(&mut hold.terms.stale));
            }
            (Self::NoLastComparison, Action::CreateJob(order)) if !cluster.is_serving(&order.member) => {
                if let Work::Survey(survey) = &mut order.work {
                    survey.compare_with = None;
                }
            }
            (Self::LateChange, Action::CreateJob(order)) => {
                if let Work::Swap(Swap { author: Some(author), .. }) = &mut order.work {
                    author.since = never;
                }
            }
            (Self::LateChange, Action::ReleaseSwap { swap, .. }) => {
                swap.author.iter_mut().for_each(|it| it.since = never)
            }
            (Self::BlindFollowers, Action::CreateJob(order)) => {
                if let Work::Follow(author) = &mut order.work {
                    author.since = never;
                }
            }
            (Self::NoPreflight, Action::CreateJob(order)) if matches!(order.work, Work::Schedule | Work::Start) => {
                order.placement = Placement::Node("node".into())
            }
            _ => {}
        }
        Some(action)
    }

    pub fn disguise(&self, restore: &Uid, world: &mut World) {
        match (self, world.target.as_mut().map(|target| &mut target.holding)) {
            (Self::NoFence(imagined), _) => {
                for name in imagined {
                    let placeholder = Pod { name: name.clone(), purpose: Purpose::Placeholder, ..Pod::default() };
                    world.pods.entry(name.clone()).or_insert(placeholder);
                }
            }
            (Self::NoDrain, _) => world.pods.retain(|_, pod| pod.deployment.is_none() || pod.termination.is_none()),
            (Self::NoStaleMark(written), Some(Holding::Held(hold))) if hold.restore.uid == *restore => {
                hold.terms.stale = written[restore];
            }
            _ => {}
        }
    }
}
