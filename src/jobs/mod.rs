//! Builds what the operator creates: Jobs from a member's own pod template, placeholders, claims, Secrets and aliases.

mod aliases;
mod inputs;
mod job;
mod member_pod;
mod objects;

use std::collections::BTreeMap;

pub use aliases::{AliasOrder, aliases, aliases_name};
pub use job::{AGENT_CONTAINER, job};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
pub use objects::*;

use crate::{
    api::{ClaimName, JobName, KanidmRestore, NodeName, PodName, Uid, digest, keys, label_value},
    protocol::Work,
    target::Target,
};

/// The value of the task label on a placeholder.
pub const FENCE: &str = "fence";

#[derive(Clone, Debug, PartialEq)]
pub struct JobOrder {
    pub name: JobName,
    pub member: PodName,
    /// The member whose pod the Job imitates.
    pub template_of: PodName,
    /// What is mounted in place of that member's claim. Without one, an empty volume.
    pub claim: Option<ClaimName>,
    pub placement: Placement,
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    /// Beside the member's pod, which has the volume attached.
    Node(NodeName),
    /// Wherever the volume can be had.
    Anywhere,
    /// Where the member itself could run, since the first pod to use a claim decides where its volume lives.
    AsMember { prefer: Option<NodeName> },
}

/// The operator's own image, which supplies the agent and the placeholders.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct AgentImage {
    /// This operator's image, from which Jobs copy the agent
    #[arg(long = "agent-image", value_name = "REFERENCE")]
    pub reference: String,
    /// The imagePullPolicy for that image
    #[arg(long = "agent-pull-policy", value_name = "POLICY", value_parser = ["Always", "IfNotPresent", "Never"])]
    pub pull_policy: Option<String>,
    /// A pull Secret for that image, in each target's namespace. May be repeated
    #[arg(long = "agent-pull-secret", value_name = "NAME")]
    pub pull_secrets: Vec<String>,
}

/// What every built object belongs to.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub restore: &'a KanidmRestore,
    pub target: &'a Target,
    pub image: &'a AgentImage,
}

impl Scope<'_> {
    fn labels(&self) -> BTreeMap<String, String> {
        let id = self.restore.id();
        BTreeMap::from([
            (keys::TARGET.to_owned(), label_value(&self.target.name)),
            (keys::RESTORE.to_owned(), label_value(&id.name)),
            (keys::RESTORE_UID.to_owned(), id.uid.to_string()),
        ])
    }

    /// The labels of a member's Job, and of its volume when that is kept.
    pub fn member_labels(&self, member: &PodName) -> BTreeMap<String, String> {
        let mut labels = self.labels();
        labels.insert(keys::MEMBER.to_owned(), label_value(member.as_str()));
        labels
    }
}

/// It depends on the target alone, so a restore that takes over a hold finds the object without reading any.
fn name_under(target: &Uid, suffix: &str) -> String {
    format!("kanidm-restore-{}-{suffix}", &digest(target.as_str())[..12])
}

/// Next to nothing, for where a quota insists on a figure.
fn token_resources() -> BTreeMap<String, Quantity> {
    [("cpu", "10m"), ("memory", "16Mi")].map(|(name, amount)| (name.to_owned(), Quantity(amount.to_owned()))).into()
}
