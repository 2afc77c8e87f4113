//! Pulls from one peer. The log lines are the real server's, because the operator reads them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use kanidmd_lib::prelude::{IdmServer, QueryServerTransaction};
use kanidmd_lib::repl::proto::{ConsumerState, ReplIncrementalContext};
use openssl::ssl::SslContext;
use serde::de::DeserializeOwned;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};
use tracing::{error, info, warn};
use url::Url;

use super::wire::{self, Request};
use crate::engine::{Explain, begin_write};
use crate::tls::{self, Stream};

const DEFAULT_PORT: u16 = 443;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The real server allows 5 s. This one is unoptimised.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Consumer {
    pub origin: Url,
    pub tls: SslContext,
    pub automatic_refresh: bool,
    pub idm: Arc<IdmServer>,
}

impl Consumer {
    pub async fn run(self, poll_interval: Duration) {
        info!("Replica task for {} has started.", self.origin);
        loop {
            match lookup_host((self.host(), self.origin.port().unwrap_or(DEFAULT_PORT))).await {
                Ok(addresses) => {
                    let addresses: Vec<_> = addresses.collect();
                    if let Err(error) = self.pull(&addresses).await {
                        crate::log::error(&error);
                    }
                }
                Err(error) => warn!("Unable to resolve '{}' to ip:port. {error}", self.origin),
            }
            sleep(poll_interval).await;
        }
    }

    fn host(&self) -> &str {
        self.origin.domain().unwrap_or_default()
    }

    async fn pull(&self, addresses: &[SocketAddr]) -> anyhow::Result<()> {
        let range = (self.idm.proxy_read().await)
            .and_then(|mut transaction| transaction.qs_read.consumer_get_state())
            .explain("consumer ruv range could not be accessed, unable to continue.")?;
        let changes = self.ask(addresses, Request::ChangesSince(range)).await?;
        match self.apply(changes).await? {
            ConsumerState::Ok => info!("Incremental Replication Success"),
            ConsumerState::RefreshRequired if self.automatic_refresh => {
                warn!("Consumer is out of date and must be refreshed. This will happen *now*.");
                self.refresh(addresses).await.inspect_err(|_| warn!("refresh task was lost with no response!"))?;
                info!("Replication refresh was successful.");
                info!("replication consumer refresh complete!");
            }
            ConsumerState::RefreshRequired => bail!(
                "Consumer is out of date and must be refreshed. \
                 You must manually resolve this situation."
            ),
        }
        Ok(())
    }

    async fn apply(&self, changes: ReplIncrementalContext) -> anyhow::Result<ConsumerState> {
        const FAILED: &str = "Consumer was not able to apply changes.";
        // Even an empty commit costs CPU, and an idle server should not.
        if let ReplIncrementalContext::NoChangesAvailable = changes {
            return Ok(ConsumerState::Ok);
        }
        let mut transaction = begin_write(&self.idm).await.explain(FAILED)?;
        let state = transaction.qs_write.consumer_apply_changes(changes).explain(FAILED)?;
        transaction.commit().explain(FAILED)?;
        Ok(state)
    }

    async fn refresh(&self, addresses: &[SocketAddr]) -> anyhow::Result<()> {
        const FAILED: &str = "Consumer was not able to apply refresh.";
        let everything = self.ask(addresses, Request::Refresh).await?;
        let mut transaction = begin_write(&self.idm).await.explain(FAILED)?;
        transaction.qs_write.consumer_apply_refresh(everything).explain(FAILED)?;
        transaction.commit().explain(FAILED)
    }

    async fn ask<T: DeserializeOwned>(&self, addresses: &[SocketAddr], request: Request) -> anyhow::Result<T> {
        let mut stream = self.connect(addresses).await?;
        wire::send(&mut stream, &request).await.context("consumer encode error, unable to continue.")?;
        timeout(ANSWER_TIMEOUT, wire::receive(&mut stream))
            .await
            .context("consumer response timeout, unable to continue")?
            .context("Consumer decode error, unable to continue.")
    }

    async fn connect(&self, addresses: &[SocketAddr]) -> anyhow::Result<Stream> {
        for address in addresses {
            let Ok(Ok(socket)) = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await else {
                continue;
            };
            match timeout(CONNECT_TIMEOUT, self.handshake(socket)).await {
                Ok(Ok(stream)) => return Ok(stream),
                Ok(Err(error)) => {
                    error!("Replication client TLS setup error, continuing -> {error}")
                }
                Err(_) => {}
            }
        }
        bail!("Unable to connect to supplier, tried to connect to {addresses:?}")
    }

    /// The pinned certificate must also name the host that it was reached by.
    async fn handshake(&self, socket: TcpStream) -> anyhow::Result<Stream> {
        let stream = tls::connect(&self.tls, socket).await?;
        let names = stream.ssl().peer_certificate().and_then(|peer| peer.subject_alt_names());
        let named = names.iter().flatten().any(|name| name.dnsname() == Some(self.host()));
        ensure!(named, "the certificate is not valid for {}", self.host());
        Ok(stream)
    }
}
