//! The controllers of KanidmBackups and of their schedules.

mod schedules;
mod session;
mod taking;
mod watching;

use futures::{FutureExt, channel::mpsc, future::join};
use kube::Client;

pub use self::watching::Stores;
use super::{args::Args, leadership::Leadership};

/// For one namespace or for all. They act only while leading.
pub fn start(
    client: &Client,
    namespace: Option<&str>,
    args: &Args,
    leadership: &Leadership,
) -> (Stores, impl Future<Output = ()> + use<>) {
    let (backups, backup_events) = watching::watch(client, namespace);
    let (schedules, schedule_events) = watching::watch(client, namespace);
    let stores = Stores { backups, schedules };
    let (changed, changes) = mpsc::unbounded();
    let taking = taking::run(client.clone(), args.clone(), leadership.clone(), stores.clone(), backup_events, changed);
    let scheduling = schedules::run(
        client.clone(),
        args.pod_name.clone(),
        leadership.clone(),
        stores.clone(),
        schedule_events,
        changes,
    );
    (stores, join(Box::pin(taking), Box::pin(scheduling)).map(drop))
}
