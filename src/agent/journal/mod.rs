//! The sidecar that keeps the journal. One thread looks for changes and queues them, and another stores the queue.

mod health;
pub mod position;
mod queue;
mod recorder;
mod shadow;
mod state;
mod uploader;
mod watcher;

use std::{
    convert::Infallible,
    env,
    fmt::Display,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    process::Command,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use api::protocol::journal::{self, Settings};
use bytesize::ByteSize;
use kanidmd::{Config, DbFile, Result, locked, shutdown};
use model::{Failure, Reason};
use nix::sys::{prctl, signal::Signal};
use tracing::{error, info};

use self::{
    health::{Monitor, Part},
    recorder::Recorder,
    uploader::Uploader,
};
use super::member::Pod;

const IS_WORKER: &str = "JOURNAL_WORKER";
const EVERYWHERE: [IpAddr; 2] = [IpAddr::V6(Ipv6Addr::UNSPECIFIED), IpAddr::V4(Ipv4Addr::UNSPECIFIED)];
const RETRY: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How much may wait on the volume while the destination is away
    #[arg(long, default_value = "64MiB", value_name = "SIZE")]
    queue: ByteSize,
    /// Where to serve /metrics and /status. Of several, the first that works is used
    #[arg(long, default_values_t = EVERYWHERE.map(|it| SocketAddr::new(it, journal::PORT)), value_name = "ADDRESS")]
    listen: Vec<SocketAddr>,
    #[command(flatten)]
    pod: Pod,
}

/// It ends only when it is told to: a container that has ended would make Kanidm's pod unready. So the work is done by a
/// second process, which this one starts again whatever becomes of it.
pub fn run(args: Args) -> ! {
    if env::var_os(IS_WORKER).is_some() {
        prctl::set_pdeathsig(Signal::SIGKILL).unwrap_or_else(|error| error!(%error, "may outlive its parent"));
        let Err(failure) = work(args);
        error!("{failure}");
        // Nothing changes until the pod does.
        loop {
            thread::park();
        }
    }
    shutdown::listen().unwrap_or_else(|failure| error!("{failure}"));
    loop {
        let worker = |program| Command::new(program).args(env::args_os().skip(1)).env(IS_WORKER, "1").status();
        error!(outcome = ?env::current_exe().and_then(worker), "the journal has stopped, and starts again");
        thread::sleep(RETRY);
    }
}

fn work(args: Args) -> Result<Infallible> {
    let settings = variable(journal::SETTINGS_VARIABLE).and_then(|json| serde_json::from_str(&json).map_err(unset));
    let (pod, namespace) = (variable(journal::POD_VARIABLE)?, variable(journal::NAMESPACE_VARIABLE)?);
    if settings.as_ref().is_ok_and(|it: &Settings| !it.primary.is(&pod)) {
        info!("this member is not the primary, so it keeps no journal");
        health::serve(&args.listen, None);
    }
    let target = settings.as_ref().map(|it| it.target.clone()).unwrap_or_default();
    let monitor = Arc::new(Monitor::new(namespace, target));
    let (listen, served) = (args.listen.clone(), monitor.clone());
    thread::spawn(move || health::serve(&listen, Some(served)));

    let mut settings: Settings = settings.inspect_err(|failure| monitor.report(Part::Recording, Err(failure)))?;
    settings.server = settings.server.with_command(&args.pod.server_command);
    let open = || {
        let config = Config::load(&settings.server)?;
        Ok((Recorder::open(DbFile::new(&config.db_path), monitor.clone())?, config))
    };
    let (recorder, config) = loop {
        match open() {
            Ok(opened) => break opened,
            Err(failure) => monitor.report(Part::Recording, Err(&failure)),
        }
        thread::sleep(RETRY);
    };
    info!("keeping the journal");
    let ((wake, woken), state) = (mpsc::sync_channel(1), recorder.state.clone());
    let uploader = Uploader { settings, config, pod: args.pod, state, monitor };
    thread::spawn(move || uploader.run(&woken));
    watcher::run(recorder, args.queue.as_u64(), &wake)
}

fn variable(name: &str) -> Result<String> {
    env::var(name).map_err(|error| unset(format!("{name}: {error}")))
}

fn unset(cause: impl Display) -> Failure {
    let way_out = "Apply the patch that the plugin's journal command prints.";
    Failure::new(Reason::InvalidSpec, format!("The sidecar cannot read its settings: {cause}. {way_out}"))
}

fn unwritable(cause: impl Display) -> Failure {
    let message = format!("Cannot keep the journal: {cause}. Check the volume's health and free space.");
    Failure::new(Reason::VolumeUnusable, message)
}
