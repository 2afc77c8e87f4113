//! `kanidmd server`: starts every listener, and runs until a signal.

use std::sync::Arc;

use kanidmd_lib::prelude::{IdmServer, IdmServerDelayed, OperationError, duration_from_epoch_now as now};
use tokio::signal::unix::{SignalKind, signal};
use tracing::{info, warn};

use crate::config::Config;
use crate::engine::{Database, Engine, begin_write};
use crate::{admin, https, migrations, replication, tls};

pub async fn run(config: &Config) -> anyhow::Result<()> {
    let acceptor = tls::https_acceptor(config)?;
    let Engine { idm, delayed, .. } = Database::open(config)?.start(config).await?;
    let idm = Arc::new(idm);
    tokio::spawn(record_logins(idm.clone(), delayed));
    if let Some(folder) = &config.migration_path {
        migrations::apply(folder, &idm).await?;
    }

    purge(&idm).await.map_err(|error| anyhow::anyhow!("could not purge the recycle bin: {error:?}"))?;

    let certificate = match &config.replication {
        Some(settings) => Some(replication::start(settings, &idm).await?),
        None => None,
    };
    admin::listen(config, idm.clone(), certificate)?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    for address in &config.bind_addresses {
        https::listen(address, acceptor.clone(), idm.clone()).await?;
    }
    info!("ready to rock! 🪨 ");

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    info!("Signal received, shutting down");
    Ok(())
}

/// The real server does this as it starts, and then every ten minutes.
async fn purge(idm: &IdmServer) -> Result<(), OperationError> {
    let mut transaction = begin_write(idm).await?;
    let purged = transaction.qs_write.purge_tombstones()? + transaction.qs_write.purge_recycled()?;
    if purged > 0 { transaction.commit() } else { Ok(()) }
}

/// Every login adds a session to its account, so a server that is only logged in to still writes.
async fn record_logins(idm: Arc<IdmServer>, mut delayed: IdmServerDelayed) {
    let mut actions = Vec::with_capacity(256);
    while delayed.recv_many(&mut actions).await > 0 {
        let written: Result<(), OperationError> = async {
            let mut transaction = begin_write(&idm).await?;
            for action in &actions {
                transaction.process_delayedaction(action, now())?;
            }
            transaction.commit()
        }
        .await;
        if let Err(error) = written {
            warn!("Could not record a login: {error:?}");
        }
        actions.clear();
    }
}
