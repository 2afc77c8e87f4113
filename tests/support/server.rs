//! One kanidmd on loopback, in a temporary folder. `$KANIDMD` names the binary.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Mutex,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;

use super::{
    client::{ADMIN, Client, Session},
    wait::wait_until,
};

pub const DOMAIN: &str = "idm.example.com";
/// The loader expands `$LIB`. The `faketime` command would keep our signals from the server, and
/// fails when an earlier process with its id has left a semaphore.
const LIBFAKETIME: &str = "/usr/$LIB/faketime/libfaketimeMT.so.1";

/// The server under test.
pub fn kanidmd() -> PathBuf {
    let path = std::env::var_os("KANIDMD")
        .expect("KANIDMD is not set. Run the tests with scripts/test, or set it to a kanidmd binary");
    fs::canonicalize(&path).unwrap_or_else(|error| panic!("KANIDMD is {path:?}: {error}"))
}

/// How a finished command went.
#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    /// Standard output, then standard error.
    pub log: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the command starts");
        Self {
            code: output.status.code(),
            log: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
        }
    }

    /// The log of a command that must have exited with 0.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.log);
        self.log
    }
}

/// Killed, and its folder removed, when dropped.
pub struct Server {
    folder: TempDir,
    pub program: PathBuf,
    domain: String,
    https_port: u16,
    replication_port: u16,
    process: Option<Child>,
    minutes_ahead: i32,
}

impl Server {
    /// A server with a configuration and TLS files, no database, and no process yet.
    pub fn new(domain: &str) -> Self {
        let server = Self {
            folder: TempDir::with_prefix("kanidmd-").expect("a temporary folder"),
            program: kanidmd(),
            domain: domain.to_owned(),
            https_port: free_port(),
            replication_port: free_port(),
            process: None,
            minutes_ahead: 0,
        };
        server.configure("");
        server.run(["cert-generate"]).success();
        server
    }

    /// A new server of [`DOMAIN`] that already answers.
    pub fn started() -> Self {
        let mut server = Self::new(DOMAIN);
        server.start();
        server
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn config_path(&self) -> PathBuf {
        self.folder().join("server.toml")
    }

    pub fn db_path(&self) -> PathBuf {
        self.folder().join("kanidm.db")
    }

    pub fn replication_origin(&self) -> String {
        format!("repl://localhost:{}", self.replication_port)
    }

    /// Writes the configuration, ending in the TOML tables `peers`. It holds from the next start.
    pub fn configure(&self, peers: &str) {
        let Self { domain, https_port, replication_port, .. } = self;
        let folder = self.folder().display();
        let replication_origin = self.replication_origin();
        // Without the web UI, the real server does not need the folder whose path is built into it.
        let config = format!(
            r#"version = "2"
role = "WriteReplicaNoUI"
domain = "{domain}"
origin = "https://{domain}"
bindaddress = "127.0.0.1:{https_port}"
adminbindpath = "{folder}/kanidmd.sock"
db_path = "{folder}/kanidm.db"
tls_chain = "{folder}/chain.pem"
tls_key = "{folder}/key.pem"

[replication]
origin = "{replication_origin}"
bindaddress = "127.0.0.1:{replication_port}"
task_poll_interval = 1

{peers}"#
        );
        fs::write(self.config_path(), config).expect("the configuration is written");
    }

    /// Adds top-level keys to the configuration.
    pub fn configure_also(&self, keys: &str) {
        let config = fs::read_to_string(self.config_path()).expect("the configuration");
        fs::write(self.config_path(), format!("{keys}\n{config}")).expect("the configuration is written");
    }

    /// `kanidmd` with this server's configuration, and no arguments yet.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env("KANIDM_CONFIG", self.config_path()).stdin(Stdio::null());
        command
    }

    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Outcome {
        Outcome::of(self.command().args(args))
    }

    /// Starts the server, and waits until it answers and has a replication identity.
    pub fn start(&mut self) {
        assert!(self.process.is_none(), "the server is already running");
        let log = File::create(self.log_path()).expect("a log file");
        let mut command = self.command();
        if self.minutes_ahead != 0 {
            command.env("LD_PRELOAD", LIBFAKETIME).env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
            command.env("FAKETIME", format!("{:+}m", self.minutes_ahead));
        }
        command.arg("server").stdout(log.try_clone().expect("a second handle")).stderr(log);
        self.process = Some(command.spawn().expect("kanidmd starts"));
        wait_until("kanidmd to answer", || {
            let exit = self.process.as_mut().and_then(|p| p.try_wait().expect("its status"));
            assert_eq!(exit, None, "kanidmd exited");
            self.client().is_up() && self.log().contains("replication_cert_not_after")
        });
    }

    /// Only the real server can.
    pub fn rename_domain(&mut self, domain: &str) {
        self.kill();
        domain.clone_into(&mut self.domain);
        self.configure("");
        self.run(["domain", "rename"]).success();
        self.start();
    }

    /// From now on, the server's clock is this many days further ahead.
    pub fn restart_days_later(&mut self, days: u32) {
        self.restart_minutes_ahead(self.minutes_ahead + days.cast_signed() * 24 * 60);
    }

    /// From now on, the server's clock is this far ahead of the real one.
    pub fn restart_minutes_ahead(&mut self, minutes: i32) {
        self.kill();
        self.minutes_ahead = minutes;
        self.start();
    }

    /// Ends the server with SIGTERM.
    pub fn stop(&mut self) {
        self.end(Signal::SIGTERM);
    }

    /// Ends the server with SIGKILL, which leaves its WAL behind.
    pub fn kill(&mut self) {
        self.end(Signal::SIGKILL);
    }

    fn end(&mut self, signal: Signal) {
        let Some(mut process) = self.process.take() else {
            return;
        };
        if let Ok(None) = process.try_wait() {
            kill(Pid::from_raw(process.id().cast_signed()), signal).expect("the signal is sent");
            process.wait().expect("kanidmd ends");
        }
        if self.minutes_ahead != 0 {
            // libfaketime removes these itself only at a clean exit.
            for name in ["faketime_shm", "sem.faketime_sem"] {
                fs::remove_file(format!("/dev/shm/{name}_{}", process.id())).ok();
            }
        }
    }

    /// What the server has logged since it was last started.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path()).unwrap_or_default()).into_owned()
    }

    fn log_path(&self) -> PathBuf {
        self.folder().join("server.log")
    }

    pub fn https_port(&self) -> u16 {
        self.https_port
    }

    pub fn client(&self) -> Client {
        Client::new(format!("https://127.0.0.1:{}", self.https_port))
    }

    /// Gives `idm_admin` a new password, and returns it.
    pub fn reset_admin_password(&self) -> String {
        self.reset_password(ADMIN)
    }

    pub fn reset_password(&self, account: &str) -> String {
        recovered_password(&self.run(["scripting", "recover-account", account]).success())
    }

    #[track_caller]
    pub fn login(&self, admin_password: &str) -> Session {
        self.client().login(ADMIN, admin_password).expect("idm_admin logs in")
    }

    /// The replication certificate of the running server, as its peers pin it.
    pub fn certificate(&self) -> String {
        shown_certificate(&self.run(["show-replication-certificate"]).success())
    }

    /// Takes a backup into the server's folder. It is gzip, whatever its name.
    pub fn backup(&self, name: &str) -> PathBuf {
        let path = self.folder().join(name);
        Outcome::of(self.command().args(["scripting", "backup"]).arg(&path)).success();
        assert!(path.exists(), "kanidmd wrote no backup");
        path
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(30)..].join("\n");
            eprintln!("--- the log of {} ends:\n{tail}", self.replication_origin());
        }
    }
}

/// Reads the output of `kanidmd scripting recover-account`.
#[track_caller]
pub fn recovered_password(output: &str) -> String {
    let password = output.lines().find_map(|line| {
        let answer: serde_json::Value = serde_json::from_str(line).ok()?;
        answer["output"].as_str().map(str::to_owned)
    });
    password.unwrap_or_else(|| panic!("no password in: {output}"))
}

/// Reads the output of `kanidmd show-replication-certificate`.
#[track_caller]
pub fn shown_certificate(output: &str) -> String {
    let mut lines = output.lines().filter(|line| line.contains("certificate"));
    let certificate = lines.find_map(|line| line.split('"').nth(1));
    certificate.unwrap_or_else(|| panic!("no certificate in: {output}")).to_owned()
}

/// Below the kernel's range for outgoing connections, so that none takes it during a restart.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut given = GIVEN.lock().expect("no panic while choosing a port");
    std::iter::repeat_with(|| fastrand::u16(12_000..30_000))
        .take(1_000)
        .find(|&port| given.insert(port) && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .expect("a free port on loopback")
}
