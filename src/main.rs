//! The operator's one binary: the controller, the agent in its Jobs, and the drill.

use std::{fmt::Display, io::Write, process::ExitCode};

use clap::{Parser, Subcommand, ValueEnum};
use kanidm_restore_operator::{
    agent,
    operator::{self, drill},
};
use strum::IntoEnumIterator;
use tracing::error;
use tracing_subscriber::EnvFilter;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How logs are written. RUST_LOG chooses how much
    #[arg(long, global = true, value_enum, default_value = "text")]
    log_format: LogFormat,
}

#[derive(Subcommand)]
enum Command {
    /// Run the operator
    Run(Box<operator::Args>),
    /// Print the CustomResourceDefinitions
    Crd {
        /// Only this one
        kind: Option<api::Kind>,
    },
    /// Run one dry run of a target's newest backup, and fail if it does not restore
    Drill(drill::Args),
    /// What runs in the Jobs of restores and backups
    #[command(subcommand)]
    Agent(agent::Command),
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info,kube_runtime=error"));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_ansi(false)
        .with_writer(std::io::stderr);
    match cli.log_format {
        LogFormat::Text => logs.init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    match cli.command {
        Command::Run(args) => block_on(operator::run(*args)),
        Command::Drill(args) => block_on(drill::run(args)),
        Command::Crd { kind } => exit(print_crds(kind)),
        Command::Agent(command) => agent::main(command),
    }
}

fn print_crds(only: Option<api::Kind>) -> std::io::Result<()> {
    let kinds = api::Kind::iter().filter(|kind| only.is_none_or(|only| only == *kind));
    let crds: Vec<_> = kinds.map(api::Kind::crd_yaml).collect::<Result<_, _>>().map_err(std::io::Error::other)?;
    std::io::stdout().write_all(crds.join("---\n").as_bytes())
}

fn block_on(work: impl Future<Output = Result<(), impl Display>>) -> ExitCode {
    match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => exit(runtime.block_on(work)),
        Err(error) => exit(Err(error)),
    }
}

fn exit(outcome: Result<(), impl Display>) -> ExitCode {
    outcome.inspect_err(|error| error!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
