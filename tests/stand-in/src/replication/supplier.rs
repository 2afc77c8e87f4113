//! Answers the peers that pull from this server. It checks their certificate, not their address.

use std::sync::Arc;

use anyhow::Context;
use kanidmd_lib::prelude::IdmServer;
use openssl::ssl::SslContext;
use tokio::net::{TcpListener, TcpStream};

use super::wire::{self, Request};
use crate::engine::Explain;
use crate::tls;

pub async fn serve(listener: TcpListener, tls: SslContext, idm: Arc<IdmServer>) {
    while let Ok((socket, _)) = listener.accept().await {
        let (tls, idm) = (tls.clone(), idm.clone());
        tokio::spawn(async move {
            if let Err(error) = answer(socket, &tls, &idm).await {
                crate::log::error(&error);
            }
        });
    }
}

async fn answer(socket: TcpStream, tls: &SslContext, idm: &IdmServer) -> anyhow::Result<()> {
    let mut stream = tls::accept(tls, socket).await.context("Replication TLS setup error, disconnecting client")?;
    let request = wire::receive(&mut stream).await;
    match request.context("supplier decode error, unable to continue.")? {
        Request::ChangesSince(range) => {
            let changes = (idm.proxy_read().await)
                .and_then(|mut transaction| transaction.qs_read.supplier_provide_changes(range))
                .explain("supplier provide changes failed.")?;
            wire::send(&mut stream, &changes).await
        }
        Request::Refresh => {
            let everything = (idm.proxy_read().await)
                .and_then(|mut transaction| transaction.qs_read.supplier_provide_refresh())
                .explain("supplier provide refresh failed.")?;
            wire::send(&mut stream, &everything).await
        }
    }
}
