//! The running operator: it watches, observes, carries out the planner's steps, and reports.

mod controller;
pub mod drill;
mod events;
mod execute;
mod leader;
pub mod metrics;
mod observe;
mod request;
mod server;
mod session;
mod unworkable;

use std::{io, net::SocketAddr, time::Duration};

use clap::ArgAction;
use futures::future::join_all;
use kube::{Client, Config};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::watch,
};
use tracing::info;

use self::leader::Election;
use crate::{api::keys, jobs::AgentImage};

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    image: AgentImage,
    /// A namespace to watch. May be repeated. Default: all
    #[arg(long = "namespace", value_name = "NAME")]
    namespaces: Vec<String>,
    #[command(flatten)]
    rights: Rights,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, default_value = "0.0.0.0:8080", value_name = "ADDRESS")]
    listen: SocketAddr,
    /// The Lease that replicas elect their leader with
    #[arg(long, default_value = keys::MANAGER, value_name = "NAME")]
    lease_name: String,
    /// This replica's name
    #[arg(long, env = "POD_NAME", value_name = "NAME")]
    pod_name: String,
    /// The namespace of the Lease. Default: the operator's own
    #[arg(long, env = "POD_NAMESPACE", value_name = "NAME")]
    pod_namespace: Option<String>,
}

#[derive(Clone, Copy, Debug, clap::Args)]
struct Rights {
    /// Whether the operator may read and patch PersistentVolumes, and read their classes and attachments
    #[arg(long, default_value_t = true, action = ArgAction::Set, value_name = "BOOL")]
    persistent_volumes: bool,
    /// Whether a restore may ask for other people's finished pods to be deleted
    #[arg(long, default_value_t = true, action = ArgAction::Set, value_name = "BOOL")]
    release_finished_pods: bool,
    /// Whether the operator may create and delete EndpointSlices, which shortens the outage
    #[arg(long, default_value_t = true, action = ArgAction::Set, value_name = "BOOL")]
    endpoint_slices: bool,
}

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
    let client = Client::try_from(config.clone())?;
    let election = Election::new(config, &args)?;

    let listener = TcpListener::bind(args.listen).await.map_err(|error| Error::Listen(args.listen, error))?;
    let (leading, is_leading) = watch::channel(false);
    let mut scopes: Vec<_> = args.namespaces.iter().map(|namespace| Some(namespace.as_str())).collect();
    scopes.sort_unstable();
    scopes.dedup();
    if scopes.is_empty() {
        scopes.push(None);
    }
    let (stores, controllers): (Vec<_>, Vec<_>) =
        scopes.into_iter().map(|scope| controller::start(&client, scope, &args, is_leading.clone())).unzip();
    info!(version = env!("CARGO_PKG_VERSION"), namespaces = ?args.namespaces, "started");

    let outcome = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        never = election.run(&leading) => match never {},
        _ = join_all(controllers) => Err(Error::WatchEnded),
        never = server::serve(listener, stores.into()) => match never {},
    };
    if leading.send_replace(false) {
        election.resign().await;
    }
    outcome
}
