//! Runs the member's own kanidmd on a database of ours, listening only on loopback.

mod log;
mod process;
mod settings;

use std::{
    env,
    ffi::OsStr,
    fmt::Display,
    net::{SocketAddr, TcpStream},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread::sleep,
    time::Duration,
};

use directory::{KeyHandle, Series, Tables, backup::Problem, load};
use model::{Failure, Reason};
use tracing::warn;
use uuid::Uuid;

pub use self::{process::Process, settings::Replication};
use crate::{Config, DbFile, Result, Scratch, config::invalid, consumer, files};

const IN_IMAGE: &str = "/sbin/kanidmd";
/// Variables that would override our settings, send data elsewhere, or hold credentials.
const SCRUBBED: [&str; 5] = ["KANIDM_", "OTEL_", "AWS_", "NOTIFY_SOCKET", "RUST_LOG"];
const CHECK_SERVER: &str = "Check the server's TLS files and image.";
const CHECK_BACKUP: &str = "Check the server's TLS files and image, or choose another backup.";
/// How often to look again at a process.
const POLL: Duration = Duration::from_millis(20);
const DYING: Duration = Duration::from_secs(1);

pub struct Kanidmd<'a> {
    program: PathBuf,
    pub series: Series,
    config: &'a Config,
    scratch: &'a Scratch,
    /// The caller's own variable, which kanidmd does not inherit.
    own_variable: &'a str,
    check: Box<dyn Fn() -> Result<()> + 'a>,
}

impl<'a> Kanidmd<'a> {
    pub fn find(
        program: Option<&Path>,
        config: &'a Config,
        scratch: &'a Scratch,
        own_variable: &'a str,
    ) -> Result<Self> {
        let on_path =
            || env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join("kanidmd")).find(|p| p.is_file());
        let program = program.map(Path::to_owned).or_else(on_path).unwrap_or_else(|| IN_IMAGE.into());
        let output = command(&program, scratch, own_variable).arg("version").output();
        let output = output.map_err(|error| unusable(&program, error))?;
        if process::got_sigkill(output.status) {
            let message = format!("kanidmd could not print its version. {}", process::OUT_OF_MEMORY);
            return Err(Failure::new(Reason::BootFailed, message));
        }
        let series = Series::find_in(&String::from_utf8_lossy(&output.stdout))
            .ok_or_else(|| unusable(&program, "it did not print its version"))?;
        Ok(Self { program, series, config, scratch, own_variable, check: Box::new(|| Ok(())) })
    }

    /// `check` is called repeatedly while kanidmd works on a database. An error stops it.
    pub fn checking(self, check: impl Fn() -> Result<()> + 'a) -> Self {
        Self { check: Box::new(check), ..self }
    }

    /// Runs a `kanidmd database` command to its end. Its exit code proves nothing.
    pub fn offline(&self, database: &DbFile, verb: &str, file: Option<&Path>) -> Result<Process> {
        let (mut command, _) = self.configured(database, Replication::Off)?;
        let mut process = self.spawn(command.args(["database", verb]).args(file))?;
        while process.is_running() {
            (self.check)()?;
            sleep(POLL);
        }
        Ok(process)
    }

    /// Restores a backup of the domain `domain`. The inner error is the process that did not.
    pub fn restore(&self, backup: &Path, domain: Uuid, database: &DbFile) -> Result<Result<(), Process>> {
        let restore = self.offline(database, "restore", Some(backup))?;
        // Given a file that it cannot use, kanidmd may make a new domain and exit with 0.
        let restored = database.open_alone().ok().and_then(|connection| connection.domain_if_intact());
        Ok(if restore.succeeded() && restored == Some(domain) { Ok(()) } else { Err(restore) })
    }

    /// As [`Self::restore`], but on a tested series kanidmd only makes the tables, and we fill them.
    pub fn load(&self, backup: &Path, domain: Uuid, database: &DbFile) -> Result<Result<(), Process>> {
        if !self.series.is_tested() {
            return self.restore(backup, domain, database);
        }
        let failure = |problem: Problem| problem.failure(&backup.to_string_lossy());
        let (skeleton, mut text) = (self.scratch.join("skeleton.json"), Vec::new());
        load::skeleton(files::open(backup)?, &mut text).map_err(failure)?;
        files::write(&skeleton, &text)?;
        let restored = self.restore(&skeleton, domain, database)?;
        files::remove(&skeleton)?;
        if restored.is_ok() {
            load::fill(files::open(backup)?, &database.open()?, &*self.check).map_err(failure)?;
            database.remove_side_files()?;
        }
        Ok(restored)
    }

    /// Starts a server on loopback, and waits until it listens. Also returns its replication address.
    pub fn boot(&self, database: &DbFile, replication: Replication) -> Result<(Process, SocketAddr)> {
        let (mut command, [https, replication_address]) = self.configured(database, replication)?;
        let admin_socket = self.admin_socket();
        files::remove(&admin_socket)?;
        let mut server = self.spawn(command.arg("server"))?;
        // Only a stage boots a backup, and it does so with no peers.
        let advice = if matches!(replication, Replication::RefreshFrom(_)) { CHECK_SERVER } else { CHECK_BACKUP };
        // The admin socket is the last thing that it opens.
        self.wait_for(&mut server, advice, || admin_socket.exists().then(|| TcpStream::connect(https).ok())?)?;
        Ok((server, replication_address))
    }

    /// Boots a database that has no identity, and returns the one that the server makes.
    pub fn boot_for_identity(&self, database: &DbFile) -> Result<KeyHandle> {
        let (mut server, _) = self.boot(database, Replication::Alone)?;
        self.wait_for(&mut server, CHECK_SERVER, || database.open_beside_server().ok()?.identity().ok()?)
    }

    /// Boots a database that has `identity`, and has it supply a refresh, for which it loads every entry at once.
    pub fn boot_and_supply(&self, database: &DbFile, identity: &KeyHandle) -> Result<()> {
        let (mut server, address) = self.boot(database, Replication::Supply(identity.certificate()))?;
        self.wait_for(&mut server, CHECK_SERVER, || TcpStream::connect(address).ok())?;
        let Err(error) = consumer::drain_refresh(address, identity) else { return Ok(()) };
        // A killed server's sockets close just before its end can be seen.
        sleep(DYING);
        if server.is_running() || !server.lacked_memory() {
            warn!(%error, "the trial of a refresh says nothing about memory");
            return Ok(());
        }
        let message = format!("kanidmd could not send the restored data to a secondary. {}", server.diagnosis());
        Err(Failure::new(Reason::InsufficientMemory, message))
    }

    /// Fails if kanidmd cannot read the member's own configuration, which may have changed since the server started.
    pub fn check_config(&self) -> Result<()> {
        let mut command = command(&self.program, self.scratch, self.own_variable);
        command.envs(env::vars_os().filter(|(name, _)| is_checked(name)));
        command.envs(self.config.path.as_ref().map(|path| ("KANIDM_CONFIG", path)));
        // `configtest` would open the database. This command only looks for a server's socket, and finds none.
        command.env("KANIDM_ADMIN_BIND_PATH", self.scratch.join("absent.sock")).arg("show-replication-certificate");
        let mut process = self.spawn(&mut command)?;
        while process.is_running() {
            sleep(POLL);
        }
        if process.log().bad_variable {
            let quote = process.log().quote();
            let message =
                format!("kanidmd refuses a KANIDM_ variable, so the server would not start again. {quote} Correct it.");
            return Err(invalid(message));
        }
        self.config.check_addresses()?;
        let Some(path) = self.config.path.as_ref().filter(|_| process.log().bad_configuration) else { return Ok(()) };
        let message = format!(
            "kanidmd refuses its configuration {}, so the server would not start again. Look for a key that this release does not know, or a value of the wrong type.",
            path.display()
        );
        Err(invalid(message))
    }

    fn spawn(&self, command: &mut Command) -> Result<Process> {
        Process::spawn(command).map_err(|error| unusable(&self.program, error))
    }

    fn wait_for<T>(&self, server: &mut Process, advice: &str, probe: impl Fn() -> Option<T>) -> Result<T> {
        while server.is_running() {
            if let Some(found) = probe() {
                return Ok(found);
            }
            (self.check)()?;
            sleep(POLL);
        }
        let message = format!("kanidmd did not start on a trial database. {}", server.diagnosis_with(advice));
        Err(Failure::new(Reason::BootFailed, message))
    }
}

fn command(program: &Path, scratch: &Scratch, own_variable: &str) -> Command {
    let is_scrubbed = |name: &OsStr| {
        SCRUBBED.iter().chain([&own_variable]).any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    let mut command = Command::new(program);
    command.env_clear().envs(env::vars_os().filter(|(name, _)| !is_scrubbed(name)));
    // The root may be read-only.
    command.env("TMPDIR", scratch.path()).env("SQLITE_TMPDIR", scratch.path());
    command.env("NO_COLOR", "1").stdin(Stdio::null());
    command
}

/// The member's own variables, but for the one that would send traces elsewhere.
fn is_checked(variable: &OsStr) -> bool {
    variable.to_str().is_some_and(|name| name.starts_with("KANIDM_") && !name.contains("OTEL"))
}

fn unusable(program: &Path, cause: impl Display) -> Failure {
    let message = format!(
        "Cannot run {} as kanidmd: {cause}. Set spec.targetRef.container to the container that runs Kanidm.",
        program.display()
    );
    Failure::new(Reason::UnsupportedTarget, message)
}
