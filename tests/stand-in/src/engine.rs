//! Opens the database and starts Kanidm's engine on it.

use anyhow::anyhow;
use kanidm_proto::internal::FsType;
use kanidmd_lib::be::{Backend, BackendConfig};
use kanidmd_lib::idm::server::IdmServerProxyWriteTransaction;
use kanidmd_lib::prelude::{IdmServer, IdmServerDelayed, OperationError, QueryServer, duration_from_epoch_now as now};
use kanidmd_lib::schema::Schema;

use crate::config::Config;
use crate::release::Release;

const CONNECTIONS: u32 = 4;
/// Cached entries. Left unset, the engine sizes its caches by the machine.
const CACHE_SIZE: usize = 4096;

/// The engine's errors do not implement `Error`, so `anyhow::Context` does not cover them.
pub trait Explain<T> {
    fn explain(self, what: &str) -> anyhow::Result<T>;
}

impl<T> Explain<T> for Result<T, OperationError> {
    fn explain(self, what: &str) -> anyhow::Result<T> {
        self.map_err(|error| anyhow!("{what}: {error:?}"))
    }
}

/// The SQLite file, before anything has interpreted its entries.
pub struct Database {
    pub backend: Backend,
    schema: Schema,
}

pub struct Engine {
    pub queries: QueryServer,
    pub idm: IdmServer,
    /// Writes that logins leave for later.
    pub delayed: IdmServerDelayed,
}

impl Database {
    pub fn open(config: &Config) -> anyhow::Result<Self> {
        // The real server logs this for every new file, and it means nothing.
        if !config.db_path.exists() {
            tracing::error!("SQLite Error | e: no such table: id2entry");
        }
        let schema = Schema::new().explain("Failed to setup in memory schema")?;
        let indexes = schema.write().reload_idxmeta();
        let path = Some(config.db_path.as_path());
        let settings = BackendConfig::new(path, CONNECTIONS, FsType::Generic, Some(CACHE_SIZE));
        let backend = Backend::new(settings, indexes, false).explain("Failed to setup BE")?;
        Ok(Self { backend, schema })
    }

    pub fn into_queries(self, config: &Config) -> anyhow::Result<QueryServer> {
        QueryServer::new(self.backend, self.schema, config.domain.clone(), now())
            .explain("Failed to setup query server")
    }

    /// Migrates the database, or makes a new domain in an empty one.
    pub async fn start(self, config: &Config) -> anyhow::Result<Engine> {
        const FAILED: &str = "Unable to setup query server or idm server";
        let queries = self.into_queries(config)?;
        queries.initialise_helper(now(), Release::chosen().domain_level()).await.explain(FAILED)?;
        let cheap_password_hashes = true;
        let (idm, delayed, mut audit) =
            IdmServer::new(queries.clone(), &config.origin, cheap_password_hashes, now()).await.explain(FAILED)?;
        tokio::spawn(async move { while audit.audit_rx().recv().await.is_some() {} });
        Ok(Engine { queries, idm, delayed })
    }
}

/// Waits its turn. The engine gives up after 5 s, which a writer on a busy machine can outlast.
pub async fn begin_write(idm: &IdmServer) -> Result<IdmServerProxyWriteTransaction<'_>, OperationError> {
    loop {
        match idm.proxy_write(now()).await {
            Err(OperationError::DatabaseLockAcquisitionTimeout) => {}
            outcome => return outcome,
        }
    }
}
