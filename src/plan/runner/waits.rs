//! What a Job can be waited for.

use api::{ClaimName, FailedAttempt, JobName, NodeName, PodName, Reason, protocol::TaskKind};
use model::{
    Message,
    text::{sentence, some_of},
};

use crate::plan::{Cause, world::Attachment};

#[derive(Debug)]
pub enum JobWait {
    Running {
        task: TaskKind,
        member: PodName,
    },
    Pending {
        job: JobName,
        task: TaskKind,
        trouble: Option<String>,
    },
    Retrying(FailedAttempt),
    /// `user` is a pod on that node which runs, or is within its grace period.
    Attached {
        claim: ClaimName,
        attachment: Attachment,
        user: Option<PodName>,
    },
    /// A Job's pod was deleted, and its node has not confirmed that.
    Overdue {
        pod: PodName,
        node: NodeName,
    },
    /// Pods of ours that must end first.
    Ending(Vec<PodName>),
}

impl Cause for JobWait {
    fn reason(&self) -> Reason {
        match self {
            Self::Running { .. } | Self::Ending(_) => Reason::JobRunning,
            Self::Pending { .. } | Self::Overdue { .. } => Reason::JobPending,
            Self::Retrying(_) => Reason::JobRetrying,
            Self::Attached { .. } => Reason::VolumeAttachedElsewhere,
        }
    }

    fn message(&self, namespace: &str) -> Message {
        match self {
            Self::Pending { job, .. } => {
                self.facts().and("For its events, run:").kubectl(namespace, format!("describe job/{job}"))
            }
            Self::Overdue { pod, .. } => self
                .facts()
                .and("Bring it back or, once it is surely off, run:")
                .kubectl(namespace, format!("delete pod {pod} --force")),
            _ => self.facts(),
        }
    }

    fn final_message(&self, _: &str) -> Message {
        self.facts()
    }
}

impl JobWait {
    fn facts(&self) -> Message {
        Message::new(match self {
            Self::Running { task, member } => doing(*task, member),
            Self::Pending { job, task, trouble } => {
                let why = trouble.as_ref().map_or(".".to_owned(), |trouble| format!(": {}", sentence(trouble)));
                let way_out = match task {
                    TaskKind::Survey => " If that member's volume is lost, restore with spec.allow: [LostIdentity].",
                    _ => "",
                };
                format!("Job {job} has not started{why}{way_out}")
            }
            Self::Retrying(FailedAttempt { task, member, cause, .. }) => {
                format!("The {task} Job of {member} did not finish, and is run again. Last time: {}", sentence(cause))
            }
            Self::Attached { claim, attachment: Attachment { name, node, .. }, user } => {
                let way_out = match user {
                    Some(pod) => format!("Pod {pod} still uses it there."),
                    None => "Bring that node back or, once it is surely off, taint it node.kubernetes.io/out-of-service:NoExecute.".to_owned(),
                };
                format!(
                    "The volume of PVC {claim} is still attached to node {node}, by VolumeAttachment {name}. {way_out} The operator never forces a detach."
                )
            }
            Self::Overdue { pod, node } => format!("Pod {pod} is past its grace period, so node {node} may be lost."),
            Self::Ending(pods) => format!("Waiting for the pods of its own Jobs to end: {}.", some_of(pods, 5)),
        })
    }
}

fn doing(task: TaskKind, member: &PodName) -> String {
    match task {
        TaskKind::Stage => format!("Restoring, verifying and booting the backup beside the database of {member}."),
        TaskKind::Backup => {
            format!("Backing up the database of {member}, then restoring, verifying and storing the file.")
        }
        TaskKind::Fetch => "Sending the backup.".to_owned(),
        TaskKind::Review => format!("Trying the staged database again, against what {member} holds by now."),
        TaskKind::History => "Reading every backup.".to_owned(),
        TaskKind::List => "Listing backups.".to_owned(),
        TaskKind::Survey => format!("Reading the configuration and replication identity of {member}."),
        TaskKind::Swap => format!("Swapping the restored database in on {member}."),
        TaskKind::Revert => format!("Making sure that {member} has its old database."),
        TaskKind::Discard => format!("Removing the staged database from the volume of {member}."),
        TaskKind::Seed => format!("Filling {member} from the primary. Clients cannot reach it yet."),
        TaskKind::Schedule => format!("Checking that {member} could be scheduled again."),
        TaskKind::Start => format!("Checking that {member} could start again."),
        TaskKind::Selinux => format!("Checking that a Job could share the volume of {member} under SELinux."),
        TaskKind::Pull => format!("Reading the primary's data through replication, as {member}."),
        TaskKind::Locate => format!("Finding the volume that holds the database of {member}."),
        TaskKind::Ask => format!("Waiting for {member} to answer, since it has no readiness probe."),
        TaskKind::Supply => format!("Starting a Job that sends copies of the database of {member}."),
        TaskKind::Follow => format!("Waiting for {member} to pull the change from the primary, at its next poll."),
        TaskKind::Replay => format!(
            "A write on a secondary has overtaken the change. Making it again on {member}, once such writes have arrived and paused."
        ),
        TaskKind::Clear => format!("Moving the stale database of {member} aside."),
    }
}
