//! Runs the agent with a task, in a folder that stands for its pod.

use std::{
    fs,
    num::NonZeroU8,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command},
};

pub use api::{protocol::*, *};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;

use crate::support::{
    server::{self, kanidmd},
    wait::wait_until,
};

pub const BINARY: &str = env!("CARGO_BIN_EXE_kanidm-restore-operator");
pub const BACKUP: &str = "backup.json.gz";
pub const KEEP: SetAside = SetAside { keep_previous: NonZeroU8::new(2), is_only_copy: false };
pub const FINGERPRINT: &str = "of-the-spec";
pub const REVERT: Work = Work::Revert(Locking::Online);

const LOG: &str = "/container.log";

pub struct Job {
    root: TempDir,
    pub task: Task,
    variables: Vec<(String, String)>,
    process: Option<Child>,
}

pub fn id(restore: &str) -> RestoreId {
    RestoreId { name: restore.to_owned(), uid: format!("uid-of-{restore}").into() }
}

impl Job {
    /// For a member whose claim is the folder `volume`, and whose configuration is `server.toml` in it.
    pub fn new(volume: &Path, restore: &str, work: Work) -> Self {
        let server = Server {
            config_path: Some(volume.join("server.toml")),
            data_mounts: vec![volume.to_owned()],
            ..Server::default()
        };
        // As old as its folder, which a new server makes first.
        let created = fs::metadata(volume)
            .and_then(|it| it.created())
            .map_or(jiff::Timestamp::UNIX_EPOCH, |it| it.try_into().unwrap());
        let claim = Some(ClaimId { uid: volume.to_string_lossy().as_ref().into(), created });
        let (namespace, target) = ("idp".to_owned(), "uid-of-idm".into());
        let task = Task {
            restore: id(restore),
            namespace,
            target,
            target_name: "idm".into(),
            member: "idm-0".into(),
            claim,
            has_volume: true,
            server,
            work,
        };
        let job = Self { root: TempDir::with_prefix("pod-").unwrap(), task, variables: Vec::new(), process: None };
        fs::create_dir_all(job.path(paths::SCRATCH)).unwrap();
        job.offer(paths::REPORT, b"").offer(paths::SEALING_KEY, &[7; 32])
    }

    pub fn on(server: &server::Server, restore: &str, work: Work) -> Self {
        let mut job = Self::new(server.folder(), restore, work);
        job.task.server.program = Some(kanidmd());
        job
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn path(&self, fixed: &str) -> PathBuf {
        self.root().join(fixed.trim_start_matches('/'))
    }

    /// Mounts a file in the pod.
    pub fn offer(self, fixed: &str, content: &[u8]) -> Self {
        let path = self.path(fixed);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn variable(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.to_owned(), value.to_string()));
        self
    }

    /// Runs the shell commands `script` in place of kanidmd when its arguments start with `arguments`.
    pub fn meddle(mut self, arguments: &str, script: &str) -> Self {
        let real = self.task.server.program.replace(self.path("kanidmd")).unwrap();
        let text = format!("case \"$*\" in '{arguments}'*) {script};; esac\nexec '{}' \"$@\"\n", real.display());
        // Written by another process: a file that a forked test thread has open for writing cannot be run.
        let mut write = Command::new("sh");
        write.args(["-c", r#"printf '#!/bin/sh\n%s' "$1" >"$2""#, "sh", &text]).arg(self.path("kanidmd"));
        assert!(write.status().unwrap().success());
        fs::set_permissions(self.path("kanidmd"), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// The agent's command line, after the words of `wrapper`.
    pub fn command(&self, wrapper: &[&str]) -> Command {
        let words = [wrapper, &[BINARY, "agent", "run", "--root"]].concat();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).arg(self.root()).envs(self.variables.clone());
        command.env(paths::TASK_VARIABLE, serde_json::to_string(&self.task).unwrap());
        fs::write(self.path(paths::REPORT), "").unwrap();
        command
    }

    /// Runs the container of `spec.backupImage`, with `program` as its kanidmd.
    pub fn prepared_by(self, program: PathBuf) -> Self {
        let task = Task { server: Server { program: Some(program), ..self.task.server.clone() }, ..self.task.clone() };
        let mut command = Command::new(BINARY);
        command.args(["agent", "prepare", "--root"]).arg(self.root()).envs(self.variables.clone());
        assert!(command.env(paths::TASK_VARIABLE, serde_json::to_string(&task).unwrap()).status().unwrap().success());
        self
    }

    pub fn start(mut self) -> Self {
        self.process = Some(self.spawn());
        self
    }

    fn spawn(&self) -> Child {
        let log = fs::File::create(self.path(LOG)).unwrap();
        self.command(&[]).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path(LOG)).unwrap_or_default()).into_owned()
    }

    /// Starts it, and waits until it waits for the server.
    pub fn armed(self) -> Self {
        let mut job = self.start();
        wait_until("the agent to arm", || {
            assert!(job.is_running(), "it never armed: {:?}", job.report());
            job.path(paths::ARMED).exists()
        });
        job
    }

    pub fn is_running(&mut self) -> bool {
        self.process.as_mut().unwrap().try_wait().unwrap().is_none()
    }

    /// As the operator reads it: from the log, if it is too long for the termination message.
    pub fn report(&self) -> Option<Report> {
        let message = fs::read_to_string(self.path(paths::REPORT)).unwrap();
        Report::from_message(&Report::message_in_log(&message, &self.log()).unwrap_or(message))
    }

    /// Runs it to its end, or waits for that if it was started.
    #[track_caller]
    pub fn finish(&mut self) -> Report {
        let status = self.process.take().unwrap_or_else(|| self.spawn()).wait().unwrap();
        eprint!("{}", self.log());
        let report = self.report().unwrap_or_else(|| panic!("no report, and {status}"));
        assert_eq!(
            status.code(),
            Some(matches!(report, Report::Failed(_) | Report::Unreachable(_)).into()),
            "{report:?}"
        );
        assert_eq!(files_under(&self.path(paths::SCRATCH)), [""; 0], "the scratch folder is not empty");
        report
    }

    /// Ends it with a signal, which must leave no report.
    pub fn signal(&mut self, signal: Signal) {
        let mut process = self.process.take().unwrap();
        kill(Pid::from_raw(process.id().cast_signed()), signal).unwrap();
        assert!(!process.wait().unwrap().success());
        assert_eq!(self.report(), None);
    }

    /// It must fail for `reason`, with a message that has each of `parts`. Returns the message.
    #[track_caller]
    pub fn fails(&mut self, reason: Reason, parts: &[&str]) -> String {
        let report = self.finish();
        let Report::Failed(failure) = report else { panic!("it did not fail: {report:?}") };
        assert_eq!(failure.reason, reason, "{failure}");
        parts.iter().for_each(|part| assert!(failure.message.contains(part), "{part:?} is not in: {failure}"));
        failure.message
    }

    #[track_caller]
    pub fn staged(&mut self) -> Staged {
        match self.finish() {
            Report::Staged(staged) => *staged,
            other => panic!("not staged: {other:?}"),
        }
    }

    #[track_caller]
    pub fn backed_up(&mut self) -> BackedUp {
        match self.finish() {
            Report::BackedUp(stored) => *stored,
            other => panic!("not backed up: {other:?}"),
        }
    }

    #[track_caller]
    pub fn surveyed(&mut self) -> (Surveyed, Option<SealedIdentity>) {
        match self.finish() {
            Report::Surveyed { member, sealed } => (*member, sealed),
            other => panic!("not surveyed: {other:?}"),
        }
    }

    #[track_caller]
    pub fn swapped(&mut self) -> jiff::Timestamp {
        match self.finish() {
            Report::Swapped { at, .. } => at,
            other => panic!("not swapped: {other:?}"),
        }
    }

    #[track_caller]
    pub fn reverted(&mut self) -> Option<jiff::Timestamp> {
        match self.finish() {
            Report::Reverted { at } => at,
            other => panic!("not reverted: {other:?}"),
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
            eprint!("{}", self.log());
        }
    }
}

/// A real restore of [`BACKUP`], with `change` made to it.
pub fn stage(change: impl FnOnce(&mut Stage)) -> Work {
    let origin = Origin::Local(LocalSource { file_name: Some(BACKUP.into()), before: None });
    let mut stage = Stage {
        origin,
        at: None,
        sha256: None,
        max_age: None,
        allow_failed_verify: false,
        dry_run: false,
        try_refresh: false,
        ask: None,
        age_keys: None,
        fingerprints: vec![FINGERPRINT.to_owned()],
        keep_previous: None,
        may_free_space: false,
        selection: Selection { keep_credentials: true, ..Selection::default() },
        needs_preview: false,
        diff: None,
    };
    change(&mut stage);
    Work::Stage(Box::new(stage))
}

pub fn survey(change: impl FnOnce(&mut Survey)) -> Work {
    let mut survey = Survey::default();
    change(&mut survey);
    Work::Survey(survey)
}

pub fn swap(locking: Locking) -> Work {
    Work::Swap(swap_task(locking))
}

pub fn swap_task(locking: Locking) -> Swap {
    let (identity, fingerprint) = (IdentityChoice::Own, FINGERPRINT.to_owned());
    Swap {
        locking,
        identity,
        keep_previous: KEEP.keep_previous,
        fingerprint,
        last_writes: Vec::new(),
        stands_by: false,
        author: None,
    }
}

/// Every file under a folder, by its path from there, in order.
pub fn files_under(folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            found.extend(files_under(&entry.path()).into_iter().map(|inner| format!("{name}/{inner}")));
        } else {
            found.push(name);
        }
    }
    found.sort();
    found
}

/// A restore's folder on one of the agent's shelves.
pub fn folder(volume: &Path, shelf: &str, restore: &str) -> PathBuf {
    volume.join(".kanidm-restore").join(shelf).join(id(restore).slug())
}

/// The restores that have a folder on a shelf.
pub fn shelved(volume: &Path, shelf: &str) -> Vec<String> {
    let folders = fs::read_dir(volume.join(".kanidm-restore").join(shelf)).into_iter().flatten();
    let slugs = folders.map(|folder| folder.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = slugs.map(|slug| slug.rsplit_once('-').unwrap().0.to_owned()).collect();
    names.sort();
    names
}

#[track_caller]
pub fn assert_at_most_remembered(volume: &Path) {
    let left = files_under(&volume.join(".kanidm-restore"));
    assert!(left.iter().all(|name| name == "restores.json"), "left behind: {left:?}");
}

#[track_caller]
pub fn assert_no_trace(volume: &Path) {
    let root = volume.join(".kanidm-restore");
    assert!(!root.exists(), "left behind: {:?}", files_under(&root));
}
