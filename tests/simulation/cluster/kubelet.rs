//! The scheduler and the kubelet: a pod's life, whatever runs in it.

use std::rc::Rc;

use ::api::{
    PodName, PodPhase, Uid,
    protocol::{Report, Work},
};
use api::protocol::Supply;
use kanidm_restore_operator::plan::world::{ContainerState, Pod, Termination};

use super::{Cluster, Errand};
use crate::clock::{Millis, SECOND};

const SERVER_GRACE_SECONDS: u32 = 30;
const AGENT_GRACE_SECONDS: u32 = 5;

#[derive(Clone)]
pub struct Process {
    /// Nothing for a server.
    pub(super) errand: Option<Rc<Errand>>,
    pub disk: Option<Uid>,
    pub state: State,
    /// When it leaves that state, at the earliest.
    pub until: Millis,
    killed_at: Option<Millis>,
}

#[derive(Clone, PartialEq)]
pub enum State {
    Pending,
    /// A server has its database open and locked.
    Open,
    BackingOff,
    Working,
    /// An agent waits for the server's lock.
    Armed,
    /// An agent's work is on the disk, and it has yet to say so.
    Reporting(Rc<Report>),
    Exited,
}

impl Process {
    pub(super) fn new(errand: Option<Rc<Errand>>, until: Millis) -> Self {
        Self { errand, disk: None, state: State::Pending, until, killed_at: None }
    }
}

impl Cluster {
    pub fn delete_pod(&mut self, name: &PodName, grace_seconds: Option<u32>) {
        let pod = self.pods[name].clone();
        if pod.node.is_none() || pod.is_finished() || !self.processes.contains_key(&pod.uid) {
            return self.remove_pod(&pod);
        }
        let is_agent = pod.assignment().is_some();
        let grace_seconds = grace_seconds.unwrap_or(if is_agent { AGENT_GRACE_SECONDS } else { SERVER_GRACE_SECONDS });
        if pod.termination.is_some_and(|termination| termination.grace_seconds <= grace_seconds) {
            return;
        }
        self.edit_pod(name).termination = Some(Termination { due: self.clock.api_time(grace_seconds), grace_seconds });
        // Kanidm may hang on SIGTERM, and then takes its whole grace period.
        let hangs = self.clock.dawdling > 0 && self.clock.rng.bool();
        let dying = match (is_agent, hangs) {
            (true, _) => self.agent_exit,
            _ if self.slow_servers => 4 * SECOND,
            (false, true) => Millis::from(grace_seconds) * SECOND,
            (false, false) => 500,
        };
        let (at, killed_at) = (self.clock.now + dying, &mut self.processes.get_mut(&pod.uid).unwrap().killed_at);
        *killed_at = Some(killed_at.map_or(at, |earlier| earlier.min(at)));
    }

    /// Ends a pod's process without a word, as the kubelet does under pressure.
    pub fn kill(&mut self, pod: &Pod) {
        self.note(format_args!("{} stops", pod.name));
        self.enter(pod, State::Exited, 300);
        self.end_container(pod, 143, String::new());
    }

    pub(super) fn run_pods(&mut self) {
        for pod in self.pods.snapshot().values() {
            let Some(process) = self.processes.get(&pod.uid).cloned() else { continue };
            match (&process.state, process.killed_at) {
                (State::Exited, None) => {}
                (State::Exited, Some(_)) => {
                    if self.clock.reached(process.until) && self.clock.acts() {
                        self.remove_pod(pod);
                    }
                }
                (_, Some(at)) if self.clock.reached(at) => self.kill(pod),
                (State::Pending | State::BackingOff, Some(_)) => {}
                (State::Pending, None) => self.start(pod, &process),
                _ if process.errand.is_some() => self.run_agent(pod, &process),
                _ => self.run_server(pod, &process),
            }
        }
    }

    pub(super) fn enter(&mut self, pod: &Pod, state: State, usual_length: Millis) {
        let until = self.clock.after(usual_length);
        let process = self.processes.get_mut(&pod.uid).unwrap();
        (process.state, process.until) = (state, until);
        self.clock.stir();
    }

    pub(super) fn start_container(&mut self, pod: &Pod) {
        let since = self.clock.api_time(0);
        let pod = self.edit_pod(&pod.name);
        (pod.phase, pod.container, pod.trouble) = (PodPhase::Running, ContainerState::Running { since }, None);
        pod.address = Some([192, 0, 2, 1].into());
    }

    pub(super) fn end_container(&mut self, pod: &Pod, exit_code: i32, message: String) {
        let pod = self.edit_pod(&pod.name);
        pod.ready = false;
        pod.container = ContainerState::Waiting;
        if pod.assignment().is_some() {
            pod.container = ContainerState::Ended { exit_code, message };
            pod.phase = if exit_code == 0 { PodPhase::Succeeded } else { PodPhase::Failed };
        }
    }

    fn remove_pod(&mut self, pod: &Pod) {
        self.note(format_args!("pod {} is gone", pod.name));
        self.pods.edit().remove(&pod.name);
        self.processes.remove(&pod.uid);
    }

    fn start(&mut self, pod: &Pod, process: &Process) {
        if !self.can_mount(pod) {
            return;
        }
        if pod.node.is_none() {
            return self.schedule(pod, process);
        }
        let has_secrets = process.errand.as_ref().is_none_or(|errand| self.has_secrets(errand));
        if !has_secrets || !self.clock.reached(process.until) || !self.clock.acts() {
            return;
        }
        let disk = pod.claims.first().map(|claim| self.claims[claim].uid.clone());
        self.processes.get_mut(&pod.uid).unwrap().disk.clone_from(&disk);
        match &process.errand {
            Some(errand) => self.start_agent(pod, errand, disk.as_ref()),
            None => self.start_server(pod, &disk.unwrap()),
        }
    }

    fn schedule(&mut self, pod: &Pod, process: &Process) {
        let has_no_node = self.has_no_node(pod, process.errand.as_ref().map(|errand| &errand.order));
        if (has_no_node && pod.trouble.is_some()) || !self.clock.acts() {
            return;
        }
        let pod = self.edit_pod(&pod.name);
        (pod.node, pod.trouble) = match has_no_node {
            true => (None, Some("Unschedulable: the node is cordoned".to_owned())),
            false => (Some("node".into()), None),
        };
    }

    fn can_mount(&self, pod: &Pod) -> bool {
        pod.claims.iter().all(|name| {
            let is_rival = |other: &Pod| {
                other.uid != pod.uid
                    && other.claims.contains(name)
                    && !other.is_finished()
                    && if pod.node.is_some() { other.phase == PodPhase::Running } else { other.node.is_some() }
            };
            self.claims.get(name).is_some_and(|claim| {
                claim.deleted.is_none()
                    && claim.volume.is_some()
                    && !(claim.exclusive && self.pods.values().any(is_rival))
            })
        })
    }

    fn has_secrets(&self, errand: &Errand) -> bool {
        let secrets = self.secrets.get(&errand.target).filter(|secrets| secrets.sealing_key.is_some());
        match &errand.order.work {
            Work::Survey(survey) if survey.seal => secrets.is_some(),
            Work::Supply(Supply::Copies) => secrets.is_some(),
            Work::Seed(_) | Work::Pull(_) => {
                secrets.is_some_and(|secrets| secrets.identities.contains_key(&errand.order.member))
            }
            _ => true,
        }
    }
}
