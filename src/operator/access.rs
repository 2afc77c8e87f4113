//! Notices that a watched namespace has lost the operator's Role, which no restore there can be told.

use std::{
    convert::Infallible,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use kube::{Api, api::ListParams};
use model::Message;
use tokio::{sync::Notify, time::sleep};
use tracing::{error, info};

use super::{Args, controller::Guarded, request::send};

const ASK_EVERY: Duration = Duration::from_secs(5);
/// The advice is repeated once a minute, so that it is among the last lines of the log.
const ASKS_PER_REMINDER: u32 = 12;

pub struct Access {
    advice: String,
    doubt: Notify,
    is_denied: AtomicBool,
}

impl Access {
    pub fn new(namespace: Option<&str>, args: &Args) -> Self {
        let cause = match namespace {
            Some(namespace) => format!(
                "The operator has no Role in namespace {namespace}, so no restore there can run. A namespace that is deleted loses its Roles."
            ),
            None => "The operator has lost its ClusterRole, so no restore can run.".to_owned(),
        };
        let advice =
            Message::new(cause).and("Apply the operator's manifests again, or sync them if they come from Git.");
        let advice = match args.helm_release.as_ref().zip(args.pod_namespace.as_ref()) {
            // A rollback to the present revision makes what is missing, and needs neither the chart nor its values.
            Some((release, home)) => format!(
                "{advice} With Helm, once the namespace exists, run:\nhelm rollback -n {home} {release} \"$(helm get all -n {home} {release} --template '{{{{.Release.Version}}}}')\""
            ),
            None => advice.to_string(),
        };
        Self { advice, doubt: Notify::new(), is_denied: AtomicBool::new(false) }
    }

    /// What to do, while the Role is missing.
    pub fn denial(&self) -> Option<&str> {
        self.is_denied.load(Ordering::Relaxed).then_some(&self.advice)
    }

    /// For a request that failed in a way that a missing Role would explain.
    pub fn doubt(&self) {
        self.doubt.notify_one();
    }

    /// Settles each doubt with a list, since a watch that is open outlives its rights.
    pub async fn check(&self, restores: Api<Guarded<api::KanidmRestore>>) -> Infallible {
        let one = ListParams::default().limit(1);
        loop {
            self.doubt.notified().await;
            let mut denials = 0u32;
            while send(restores.list_metadata(&one)).await.is_err_and(|error| error.is_forbidden()) {
                self.is_denied.store(true, Ordering::Relaxed);
                if denials.is_multiple_of(ASKS_PER_REMINDER) {
                    error!("{}", self.advice);
                }
                denials = denials.wrapping_add(1);
                sleep(ASK_EVERY).await;
            }
            if self.is_denied.swap(false, Ordering::Relaxed) {
                info!("a missing Role is back");
            }
        }
    }
}
