//! A stand-in for `kanidmd`, for tests only: Kanidm's real database and replication engine behind
//! the real server's command line, configuration file, log wording and quirks.
//! `tests/contract` holds both to the same behaviour.

mod admin;
mod config;
mod engine;
mod exit;
mod https;
mod log;
mod migrations;
mod offline;
mod release;
mod replication;
mod server;
mod tls;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Parser, Subcommand};
use tracing::info;

use crate::config::Config;
use crate::exit::Failure;
use crate::release::Release;

/// The engine is barely optimised, so its frames are large.
const STACK_BYTES: usize = 32 << 20;
/// The engine blocks the thread that it runs on, and `/status` must still answer.
const THREADS: usize = 6;

#[derive(Parser)]
#[command(name = "kanidmd", about)]
struct Arguments {
    #[arg(short, long, env = "KANIDM_CONFIG", global = true)]
    config_path: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Server,
    Version,
    CertGenerate,
    RecoverAccount {
        name: String,
    },
    ShowReplicationCertificate,
    #[command(subcommand)]
    Database(Database),
    #[command(subcommand)]
    Scripting(Scripting),
}

#[derive(Subcommand)]
enum Database {
    Backup { path: PathBuf },
    Restore { path: PathBuf },
    Verify,
    Reindex,
}

/// Commands whose output is for programs, so they log nothing.
#[derive(Subcommand)]
enum Scripting {
    Backup { path: Option<PathBuf> },
    RecoverAccount { name: String },
}

fn main() -> anyhow::Result<ExitCode> {
    let Arguments { config_path, command } = Arguments::parse();
    let version = Release::chosen().version();
    if let Command::Version = command {
        println!("kanidmd {version}");
        return Ok(ExitCode::SUCCESS);
    }
    let config = Config::load(config_path)?;
    if !matches!(command, Command::Scripting(_)) {
        log::start();
        info!("Starting Kanidmd | version: {version} (stand-in)");
    }
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(THREADS)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(runtime.spawn(run(command, config)))?;
    // The real server never closes its database, so the WAL outlives it. Neither does this one.
    std::mem::forget(runtime);
    Ok(outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS))
}

async fn run(command: Command, config: Config) -> Result<(), Failure> {
    let _klock = match command {
        Command::Server | Command::Database(_) | Command::CertGenerate => Some(Klock::create(&config)?),
        _ => None,
    };
    match command {
        Command::Version => Ok(()),
        Command::Server => Ok(server::run(&config).await?),
        Command::CertGenerate => Ok(tls::generate(&config)?),
        Command::RecoverAccount { name } => admin::log_new_password(&config, name).await,
        Command::ShowReplicationCertificate => admin::log_certificate(&config).await,
        Command::Database(Database::Backup { path }) => offline::backup(&config, Some(&path)),
        Command::Database(Database::Restore { path }) => offline::restore(&config, &path).await,
        Command::Database(Database::Verify) => offline::verify(&config).await,
        Command::Database(Database::Reindex) => offline::reindex(&config).await,
        Command::Scripting(Scripting::Backup { path }) => offline::backup(&config, path.as_deref()),
        Command::Scripting(Scripting::RecoverAccount { name }) => {
            admin::print_new_password(&config, name).await;
            Ok(())
        }
    }
}

/// The file `kanidm.klock`. As on the real server, it exists and locks nothing.
struct Klock(PathBuf);

impl Klock {
    fn create(config: &Config) -> anyhow::Result<Self> {
        let path = config.db_path.with_extension("klock");
        File::create(&path)
            .with_context(|| format!("Refusing to start - unable to create kanidmd exclusive lock at {path:?}"))?;
        Ok(Self(path))
    }
}

impl Drop for Klock {
    fn drop(&mut self) {
        // Already gone if another command ran beside this one.
        let _ = fs::remove_file(&self.0);
    }
}
