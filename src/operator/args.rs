//! The flags of `run`.

use std::net::SocketAddr;

use api::{JobSettings, keys};
use clap::ArgAction;

use crate::jobs::AgentImage;

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub(super) image: AgentImage,
    /// Defaults for the spec.jobs of each restore and backup
    #[arg(long, default_value = "{}", value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<JobSettings>(text))]
    pub(super) job_defaults: JobSettings,
    /// A namespace to watch. May be repeated. Default: all
    #[arg(long = "namespace", value_name = "NAME")]
    pub(super) namespaces: Vec<String>,
    #[command(flatten)]
    pub(super) rights: Rights,
    /// Whether to take KanidmBackups and run their schedules, which needs their CRDs and rights
    #[arg(long, default_value_t = false, action = ArgAction::Set, value_name = "BOOL")]
    pub(super) backups: bool,
    /// Where to serve /healthz, /readyz and /metrics. Of several, the first that works is used. [::] serves IPv4 too
    #[arg(long, default_values = ["[::]:8080", "0.0.0.0:8080"], value_name = "ADDRESS")]
    pub(super) listen: Vec<SocketAddr>,
    /// The Lease that replicas elect their leader with
    #[arg(long, default_value = keys::MANAGER, value_name = "NAME")]
    pub(super) lease_name: String,
    /// This replica's name
    #[arg(long, env = "POD_NAME", value_name = "NAME")]
    pub(super) pod_name: String,
    /// The namespace of the Lease. Default: the operator's own
    #[arg(long, env = "POD_NAMESPACE", value_name = "NAME")]
    pub(super) pod_namespace: Option<String>,
    /// The Helm release in that namespace that installed this operator, for the commands that it advises
    #[arg(long, env = "HELM_RELEASE", value_name = "NAME")]
    pub(super) helm_release: Option<String>,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub(super) struct Rights {
    /// Whether the operator may read and patch PersistentVolumes, and read their classes and attachments
    #[arg(long, default_value_t = true, action = ArgAction::Set, value_name = "BOOL")]
    pub(super) persistent_volumes: bool,
    /// Whether a restore may ask for other people's finished pods to be deleted
    #[arg(long, default_value_t = true, action = ArgAction::Set, value_name = "BOOL")]
    pub(super) release_finished_pods: bool,
}
