//! One PVC's whole diagnosis, with the commands that would free it. It is short enough for one event.

use api::{Blocker, HolderState};
use model::{Message, shell_word, text::some_of};
use serde_json::{Value, json};

use super::holders::PodHolder;
use crate::plan::{
    driver::NOTE_BYTES,
    restore::Context,
    world::{CLAIM_PROTECTION, Claim},
};

const MOST_NAMED: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Tense {
    /// The PVC has not been deleted yet, and the restore may be a preview that is gone by the time this is read.
    Future,
    /// The restore waits for the PVC, so an edit of its spec can free it.
    Present,
    /// The restore has ended.
    Past,
}

pub fn foreign_finalizers(claim: &Claim) -> impl Iterator<Item = &String> {
    claim.finalizers.iter().filter(|finalizer| *finalizer != CLAIM_PROTECTION)
}

/// Names fewer pods until the whole fits, so that no advice is cut off.
pub fn blocked(context: &Context, claim: &Claim, holders: &[PodHolder], tense: Tense) -> String {
    let worded = |named| Diagnosis { context, claim, tense, named }.of(holders);
    let fitting = (1..=MOST_NAMED).rev().map(|named| worded(named).to_string()).find(|text| text.len() <= NOTE_BYTES);
    fitting.unwrap_or_else(|| worded(1).within(NOTE_BYTES))
}

pub fn unbound(context: &Context, claim: &Claim) -> String {
    let class = claim.class.as_deref().unwrap_or("(none)");
    let cause = match context.world.storage.as_ref().map(|storage| storage.class_of(claim)) {
        Some(Some(found)) if found.provisions => {
            format!("The provisioner of storage class {class} has made none. Check that it runs and has capacity.")
        }
        Some(Some(_)) => format!("Storage class {class} makes none, and no Available volume fits. Add one."),
        Some(None) => format!("Storage class {class} does not exist, and no Available volume fits. Create either."),
        None => format!("Check storage class {class}."),
    };
    Message::new(format!("The new PVC {} cannot get a volume. {cause} For its events, run:", claim.name))
        .kubectl(context.namespace(), format!("describe pvc/{}", claim.name))
        .within(NOTE_BYTES)
}

struct Diagnosis<'a> {
    context: &'a Context<'a>,
    claim: &'a Claim,
    tense: Tense,
    /// How many pods of each state, and how many finalizers, it names.
    named: usize,
}

impl Diagnosis<'_> {
    fn of(&self, holders: &[PodHolder]) -> Message {
        let (name, is_deleted) = (&self.claim.name, self.tense != Tense::Future);
        let mut message = Message::new(match is_deleted {
            true => {
                let finalizers = some_of(&self.claim.finalizers, self.named + 1);
                format!("PVC {name} is stuck in Terminating (finalizers: {finalizers}).")
            }
            false => format!("PVC {name} would block the rebuild of its member, though not logins."),
        });
        for alike in holders.chunk_by(|a, b| a.state == b.state) {
            message = message.then(self.pods(alike));
        }
        if foreign_finalizers(self.claim).next().is_some() {
            message = message.then(self.finalizers());
        } else if is_deleted && !holders.iter().any(PodHolder::blocks) {
            message = message.and("No pod uses it, so check that kube-controller-manager is running.");
        }
        let mut attachments = self.context.world.storage.iter().flat_map(|storage| storage.attachments_of(self.claim));
        match attachments.next().filter(|_| is_deleted) {
            Some(attachment) => message.and(format!(
                "VolumeAttachment {} still attaches its volume to node {}. The operator never forces a detach.",
                attachment.name, attachment.node
            )),
            None => message,
        }
    }

    fn pods(&self, alike: &[PodHolder]) -> Message {
        let Some(first) = alike.first() else { return Message::default() };
        let (namespace, shown) = (self.context.namespace(), &alike[..self.named.min(alike.len())]);
        let (pods, them) = if alike.len() == 1 { ("pod", "it") } else { ("pods", "them") };
        let who = format!("{pods} {}", some_of(alike.iter().map(describe), self.named));
        match first.state {
            HolderState::Running => {
                let mut commands: Vec<_> = shown.iter().map(stop_commands).collect();
                commands.dedup();
                let message = Message::new(format!("It is used by running {who}. Stop {them}:"));
                commands.into_iter().flatten().fold(message, |message, command| message.kubectl(namespace, command))
            }
            HolderState::Finished => {
                let message = Message::new(format!("It is used by finished {who}."));
                let operator_can = self.tense == Tense::Present && self.context.world.may_release_finished_pods;
                match (shown.len() < alike.len(), operator_can) {
                    (false, _) => message.and(format!("Delete the {pods}:")).kubectl(namespace, delete(shown)),
                    (true, true) => self.edit_cleanup(message.and("Let the operator delete them:"), json!({"releaseFinishedPods": true})),
                    (true, false) => message
                        .and("spec.cleanup.releaseFinishedPods deletes them all, with the chart value rights.releaseFinishedPods=true. To delete those named:")
                        .kubectl(namespace, delete(shown)),
                }
            }
            HolderState::StuckTerminating => {
                let message = Message::new(format!("It is used by {who}, past the grace period."));
                match (first.pod.finalizers.as_slice(), &first.pod.node) {
                    ([], Some(node)) => {
                        let there = delete(shown.iter().filter(|it| it.pod.node == first.pod.node));
                        let message =
                            message.and(format!("Node {node} may be lost. Once that node is surely off, run:"));
                        message.kubectl(namespace, format!("{there} --force"))
                    }
                    (finalizers, _) => message.and(format!(
                        "Pod {} still has the finalizer {}. Repair the controller that set it.",
                        first.pod.name,
                        some_of(finalizers, 1)
                    )),
                }
            }
            HolderState::Terminating => {
                Message::new(format!("It is used by terminating {who}, which will go shortly."))
            }
            HolderState::Unscheduled => {
                Message::new(format!("It is named by unscheduled {who}, which blocks nothing."))
            }
        }
    }

    fn finalizers(&self) -> Message {
        let names = some_of(foreign_finalizers(self.claim), self.named);
        let message = Message::new(format!("Finalizer {names} belongs to another controller. Repair that controller."));
        if self.tense != Tense::Present {
            return message.and("If it is gone, restore with the finalizer in spec.cleanup.removeFinalizers.");
        }
        // A merge patch replaces the whole list, so this keeps what is listed already.
        let listed = &self.context.spec().cleanup.remove_finalizers;
        let added = foreign_finalizers(self.claim).filter(|name| !listed.contains(name));
        let all: Vec<_> = listed.iter().chain(added).collect();
        let message = message.and("If it is gone, let the operator remove the finalizer:");
        self.edit_cleanup(message, json!({"removeFinalizers": all}))
    }

    fn edit_cleanup(&self, message: Message, cleanup: Value) -> Message {
        let (name, patch) = (&self.context.owner.id.name, json!({"spec": {"cleanup": cleanup}}).to_string());
        message.kubectl(self.context.namespace(), format!("patch kdr/{name} --type=merge -p {}", shell_word(&patch)))
    }
}

fn describe(holder: &PodHolder) -> String {
    let owner = holder.pod.owner.as_ref().map_or("no owner".to_owned(), |owner| format!("owner {owner}"));
    let top = holder.distant_owner().map(|top| format!(" of {top}")).unwrap_or_default();
    let fate = match holder.top.map(|top| top.kind.as_str()) {
        Some(_) if holder.top_is_gone => ", which is gone",
        Some("CronJob" | "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet") => ", which will make another",
        Some("Job") if !holder.pod.is_finished() => ", which will make another",
        _ => "",
    };
    format!("{} ({}, {owner}{top}{fate})", holder.pod.name, holder.pod.phase)
}

fn delete<'a>(holders: impl IntoIterator<Item = &'a PodHolder<'a>>) -> String {
    let names: Vec<_> = holders.into_iter().map(|holder| holder.pod.name.as_str()).collect();
    format!("delete pod {}", names.join(" "))
}

/// Deleting a pod is no use while its owner makes another. Kubernetes does not validate the name of an owner.
fn stop_commands(holder: &PodHolder) -> Vec<String> {
    let Some(top) = holder.top.filter(|_| !holder.top_is_gone) else { return vec![delete([holder])] };
    let (kind, name) = (top.kind.to_lowercase(), shell_word(&top.name));
    match (kind.as_str(), &holder.pod.owner) {
        ("deployment" | "replicaset" | "statefulset", _) => vec![format!("scale {kind}/{name} --replicas=0")],
        ("cronjob", Some(job)) => vec![
            format!(r#"patch cronjob/{name} -p '{{"spec":{{"suspend":true}}}}'"#),
            format!("delete job/{}", shell_word(&job.name)),
        ],
        ("job" | "daemonset", _) => vec![format!("delete {kind}/{name}")],
        _ => vec![delete([holder])],
    }
}

const MOST_IN_SUMMARY: usize = 3;
const WILL_BLOCK: &str = "will block the rebuild of its member, though not logins";

/// The warning about a PVC that has not been deleted yet.
pub fn forecast(blocker: &Blocker) -> String {
    format!("PVC {} {WILL_BLOCK}{}.", blocker.claim, because(blocker))
}

pub fn is_forecast(warning: &str) -> bool {
    warning.contains(WILL_BLOCK)
}

pub fn stuck(blockers: &[Blocker]) -> Message {
    let each = |blocker: &Blocker| format!("PVC {} is stuck in Terminating{}.", blocker.claim, because(blocker));
    let named = blockers.iter().take(MOST_IN_SUMMARY).map(each).fold(Message::default(), Message::and);
    match blockers.len().saturating_sub(MOST_IN_SUMMARY) {
        0 => named,
        rest => named.and(format!("So are {rest} more.")),
    }
}

fn because(blocker: &Blocker) -> String {
    let pods = blocker.pods.iter().filter(|pod| pod.state != HolderState::Unscheduled);
    let finalizers = blocker.finalizers.iter().filter(|finalizer| *finalizer != CLAIM_PROTECTION);
    let causes = pods.map(|pod| format!("pod {}", pod.name)).chain(finalizers.map(|name| format!("finalizer {name}")));
    match some_of(causes, MOST_IN_SUMMARY) {
        none if none.is_empty() => none,
        causes => format!(", because of {causes}"),
    }
}
