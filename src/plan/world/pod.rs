//! Pods, and the Jobs that make ours.

use std::{collections::BTreeMap, fmt, net::IpAddr};

use api::{ClaimName, GroupName, JobName, NodeName, PodName, PodPhase, Uid, protocol::TaskKind};
use jiff::Timestamp;

use crate::target::{Controller, Group};

/// A member's grace period. Kanidm can hang on SIGTERM, and 0 would free the pod's name while it still runs.
pub const GRACE_SECONDS: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub name: PodName,
    pub uid: Uid,
    pub purpose: Purpose,
    pub owner: Option<Owner>,
    /// The Deployment that its owner belongs to.
    pub deployment: Option<GroupName>,
    pub node: Option<NodeName>,
    pub address: Option<IpAddr>,
    pub phase: PodPhase,
    pub ready: bool,
    pub ready_since: Option<Timestamp>,
    pub created: Timestamp,
    pub termination: Option<Termination>,
    pub finalizers: Vec<String>,
    pub claims: Vec<ClaimName>,
    /// The container that runs kanidmd or, in a Job's pod, the agent.
    pub container: ContainerState,
    /// The most of any container.
    pub restarts: u32,
    /// By the name of the container.
    pub container_restarts: BTreeMap<String, u32>,
    /// Why it has not started or is not running, in Kubernetes' words.
    pub trouble: Option<String>,
    /// If its spec gives every container the same one.
    pub selinux_level: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Purpose {
    /// A member, or someone else's.
    #[default]
    Other,
    Placeholder,
    Job(JobName, Assignment),
}

/// What one of our Jobs is for.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub restore: Uid,
    pub task: TaskKind,
    pub member: PodName,
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Termination {
    /// When its grace period ends.
    pub due: Timestamp,
    pub grace_seconds: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ContainerState {
    #[default]
    Waiting,
    Running {
        since: Timestamp,
    },
    /// The message is kept for the agent only.
    Ended {
        exit_code: i32,
        message: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub kind: String,
    pub name: String,
    pub uid: Uid,
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum OwnerFate {
    /// No object of that name has that UID.
    Gone,
    Exists {
        owner: Option<Owner>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub name: JobName,
    pub uid: Uid,
    pub assignment: Assignment,
    pub created: Timestamp,
    pub terminating: bool,
    /// It has succeeded or failed, and will make no other pod.
    pub finished: bool,
}

impl Pod {
    pub fn is_finished(&self) -> bool {
        matches!(self.phase, PodPhase::Succeeded | PodPhase::Failed)
    }

    /// Whether its agent can write no more. An injected sidecar may keep the pod itself running.
    pub fn has_ended(&self) -> bool {
        self.is_finished() || matches!(self.container, ContainerState::Ended { .. })
    }

    pub fn is_serving(&self) -> bool {
        self.ready && self.termination.is_none() && self.purpose == Purpose::Other
    }

    /// Its termination, unless that has a longer grace period than the operator gives a member.
    pub fn prompt_termination(&self) -> Option<Termination> {
        self.termination.filter(|termination| termination.grace_seconds <= GRACE_SECONDS)
    }

    pub fn running_since(&self) -> Option<Timestamp> {
        match self.container {
            ContainerState::Running { since } => Some(since),
            ContainerState::Waiting | ContainerState::Ended { .. } => None,
        }
    }

    pub fn assignment(&self) -> Option<&Assignment> {
        match &self.purpose {
            Purpose::Job(_, assignment) => Some(assignment),
            Purpose::Other | Purpose::Placeholder => None,
        }
    }

    /// Whether the group's controller made it. A StatefulSet owns the placeholders too.
    pub fn is_member_of(&self, group: &Group) -> bool {
        self.purpose == Purpose::Other
            && match group.controller {
                Controller::StatefulSet => self.is_owned_by(&group.uid),
                Controller::Deployment => self.deployment.as_ref() == Some(&group.name),
            }
    }

    pub fn is_owned_by(&self, uid: &Uid) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.uid == *uid)
    }
}
