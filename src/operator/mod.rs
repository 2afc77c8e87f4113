//! The running operator: it watches, observes, carries out the planner's steps, and reports.

mod access;
mod admission;
mod controller;
pub mod drill;
mod execute;
mod invalid;
mod leader;
pub mod metrics;
mod observe;
mod quota;
mod request;
mod schedules;
mod server;
mod session;
mod trial;

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use api::{JobSettings, keys};
use clap::ArgAction;

use crate::jobs::AgentImage;

/// Public so that the end-to-end tests can run it against an API server.
#[doc(hidden)]
pub use execute::Executor;
use futures::{FutureExt, StreamExt, channel::mpsc, future::join_all};
use kube::{Client, Config};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::watch,
};
use tracing::info;

use self::{
    access::Access,
    leader::{Election, Leadership},
    session::Shared,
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
    let mut scopes: Vec<_> = args.namespaces.iter().map(|namespace| Some(namespace.as_str())).collect();
    scopes.sort_unstable();
    scopes.dedup();
    if scopes.is_empty() {
        scopes.push(None);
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
