//! The running operator: it watches, observes, carries out the planner's steps, and reports.

mod access;
mod admission;
mod controller;
pub mod drill;
mod execute;
mod leader;
pub mod metrics;
mod notices;
mod observe;
mod quota;
mod request;
mod schedules;
mod server;
mod session;
mod trial;

use std::{collections::BTreeSet, io, net::SocketAddr, sync::Arc, time::Duration};

use api::{AgentImageRef, JobSettings, KanidmBackup, KanidmBackupSchedule, KanidmRestore, keys};
use clap::ArgAction;
use futures::{FutureExt, StreamExt, channel::mpsc, future::join_all};
use kube::{Client, Config, runtime::reflector::Store};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::watch,
};
use tracing::info;

/// Public so that the end-to-end tests can run it against an API server.
#[doc(hidden)]
pub use self::execute::Executor;
use self::{
    access::Access,
    controller::Guarded,
    leader::{Election, Leadership},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find the cluster: {0}")]
    Settings(#[from] kube::config::InferConfigError),
    #[error("cannot connect to the cluster: {0}")]
    Client(#[from] kube::Error),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error("cannot handle signals: {0}")]
    Signals(#[from] io::Error),
    #[error("the watch of KanidmRestores ended")]
    WatchEnded,
}

/// What the controllers of one namespace, or of all, share.
struct Shared {
    client: Client,
    args: Args,
    leadership: Leadership,
    access: Arc<Access>,
    restores: Store<Guarded<KanidmRestore>>,
    backups: Store<Guarded<KanidmBackup>>,
    schedules: Store<Guarded<KanidmBackupSchedule>>,
}

/// Runs until it is told to stop. Every step is safe to cut off, so it then stops at once.
pub async fn run(args: Args) -> Result<(), Error> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut config = Config::infer().await?;
    // The planner decides whether a write is still wanted before it is sent again.
    config.default_retry = false;
    config.connect_timeout = Some(Duration::from_secs(10));
    let client = Client::try_from(config)?;
    let mut election = Election::new(&client, &args);

    let listener = TcpListener::bind(&args.listen[..]).await;
    let last = args.listen.last().copied().unwrap_or(([0; 4], 0).into());
    let listener = listener.map_err(|error| Error::Listen(last, error))?;
    let term = watch::Sender::new(None);
    let mut scopes: BTreeSet<_> = args.namespaces.iter().map(|namespace| Some(namespace.as_str())).collect();
    if scopes.is_empty() {
        scopes.insert(None);
    }
    let leadership = Leadership(term.subscribe());
    let (watches, controllers): (Vec<_>, Vec<_>) =
        scopes.iter().map(|scope| start(&client, *scope, &args, &leadership)).unzip();
    info!(version = env!("CARGO_PKG_VERSION"), namespaces = ?args.namespaces, "started");

    let outcome = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        never = election.run(&term) => match never {},
        _ = join_all(controllers) => Err(Error::WatchEnded),
        error = server::serve(listener, watches.into()) => Err(Error::Listen(last, error)),
    };
    if term.send_replace(None).is_some() {
        election.resign().await;
    }
    outcome
}

/// The controllers of one namespace, or of all. They act only while leading.
fn start(
    client: &Client,
    namespace: Option<&str>,
    args: &Args,
    leadership: &Leadership,
) -> (Arc<Shared>, impl Future<Output = ()> + use<>) {
    let access = Arc::new(Access::new(namespace, args));
    let (restores, restore_events) = controller::watch(client, namespace, &access, controller::shrink);
    let (backups, backup_events) = controller::watch(client, namespace, &access, |_| {});
    let (schedules, schedule_events) = controller::watch(client, namespace, &access, |_| {});
    let (client, args, leadership) = (client.clone(), args.clone(), leadership.clone());
    let shared = Arc::new(Shared { client, args, leadership, access, restores, backups, schedules });

    let mut all = vec![controller::run(&shared, shared.restores.clone(), restore_events).boxed()];
    if shared.args.backups {
        let (changed, changes) = mpsc::unbounded();
        let backup_events = backup_events.inspect(move |_| drop(changed.unbounded_send(()))).boxed();
        all.push(controller::run(&shared, shared.backups.clone(), backup_events).boxed());
        all.push(schedules::run(Arc::clone(&shared), schedule_events, changes).boxed());
    }
    let api = controller::api(&shared.client, namespace);
    (Arc::clone(&shared), async move {
        tokio::select! {
            _ = join_all(all) => {}
            never = shared.access.check(api) => match never {},
        }
    })
}

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// This operator's image, from which Jobs copy the agent
    #[arg(long, value_name = "REFERENCE")]
    agent_image: String,
    /// The imagePullPolicy for that image
    #[arg(long, value_name = "POLICY", value_parser = ["Always", "IfNotPresent", "Never"])]
    agent_pull_policy: Option<String>,
    /// A pull Secret for that image, in each target's namespace. May be repeated
    #[arg(long, value_name = "NAME")]
    agent_pull_secret: Vec<String>,
    /// Defaults for the spec.jobs of each restore and backup
    #[arg(long, default_value = "{}", value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<JobSettings>(text))]
    job_defaults: JobSettings,
    /// A namespace to watch. May be repeated. Default: all
    #[arg(long = "namespace", value_name = "NAME")]
    namespaces: Vec<String>,
    /// Whether the operator may read and patch PersistentVolumes, and read their classes and attachments
    #[arg(long, default_value_t = true, action = ArgAction::Set, value_name = "BOOL")]
    persistent_volumes: bool,
    /// Whether a restore may ask for other people's finished pods to be deleted
    #[arg(long, default_value_t = true, action = ArgAction::Set, value_name = "BOOL")]
    release_finished_pods: bool,
    /// Whether to take KanidmBackups and run their schedules, which needs their CRDs and rights
    #[arg(long, default_value_t = false, action = ArgAction::Set, value_name = "BOOL")]
    backups: bool,
    /// Where to serve /healthz, /readyz and /metrics. Of several, the first that works is used. [::] serves IPv4 too
    #[arg(long, default_values = ["[::]:8080", "0.0.0.0:8080"], value_name = "ADDRESS")]
    listen: Vec<SocketAddr>,
    /// The Lease that replicas elect their leader with
    #[arg(long, default_value = keys::MANAGER, value_name = "NAME")]
    lease_name: String,
    /// This replica's name
    #[arg(long, env = "POD_NAME", value_name = "NAME")]
    pod_name: String,
    /// The namespace of the Lease. Default: the operator's own
    #[arg(long, env = "POD_NAMESPACE", value_name = "NAME")]
    pod_namespace: Option<String>,
    /// The Helm release in that namespace that installed this operator, for the commands that it advises
    #[arg(long, env = "HELM_RELEASE", value_name = "NAME")]
    helm_release: Option<String>,
}

impl Args {
    fn image(&self) -> AgentImageRef {
        let (pull_policy, pull_secrets) = (self.agent_pull_policy.clone(), self.agent_pull_secret.clone());
        AgentImageRef { reference: self.agent_image.clone(), pull_policy, pull_secrets }
    }
}
