//! The command line.

use std::{num::NonZeroU8, path::PathBuf, str::FromStr};

use api::client::{Connection, object_name};
use api::{Allowance, Cleanup, KanidmRestoreSpec, Period, ServerSideKind, TargetKind, TargetRef, VolumePolicy};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgGroup, Args, Parser, Subcommand, ValueEnum};
use strum::VariantNames;

use crate::Format;
use crate::selection::{Changes, Entries, Selection, entry_name};
use crate::source::{Choice, Decryption, Place, Storing};

const EXAMPLES: &str = "\
Examples:
  kubectl kanidm-restore status idm -n kanidm
  kubectl kanidm-restore log idm -n kanidm --since '1 day ago'
  kubectl kanidm-restore revert idm -n kanidm --since '2 hours ago' --attribute displayname
  kubectl kanidm-restore history idm alice -n kanidm
  kubectl kanidm-restore run idm -n kanidm --before '2 hours ago' --only alice
  kubectl kanidm-restore backup idm -n kanidm
  kubectl kanidm-restore backups idm -n kanidm
  kubectl kanidm-restore run idm -n kanidm --before '2 hours ago'
  kubectl kanidm-restore run idm -n kanidm --at '10 minutes ago'
  kubectl kanidm-restore undo idm -n kanidm";

/// The flags of `diff` that say which backup.
const SOURCES: [&str; 7] = ["at", "backup", "backup_ref", "before", "claim", "s3", "file"];

/// Back a Kanidm up, or put it back to a backup
#[derive(Debug, Parser)]
#[command(name = "kubectl-kanidm_restore", bin_name = "kubectl kanidm-restore", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
    #[command(flatten)]
    pub(super) connection: Connection,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Preview a backup, ask, then restore it. Default: the newest, of the target's schedules or on its volume
    #[command(mut_arg("file", needs_plugin), mut_arg("identity", needs_plugin))]
    Run {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        wanted: Box<Selection>,
        #[command(flatten)]
        request: Request,
    },
    /// Show what has changed and when, from the backups, the journal, the recycle bin and the live data
    #[command(mut_arg("before", hidden), mut_arg("keep_credentials", hidden))]
    Log {
        #[command(flatten)]
        target: Target,
        /// Only gains of privilege, and new credentials of privileged accounts
        #[arg(long)]
        privileged: bool,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        window: Changes,
        #[command(flatten)]
        entries: Entries,
        #[command(flatten)]
        decryption: Decryption,
        #[command(flatten)]
        choice: Box<Choice>,
    },
    /// Preview taking back some changes of the log, ask, then take back just those
    #[command(group = ArgGroup::new("which").args(["since", "change"]).required(true).multiple(true))]
    #[command(mut_arg("file", needs_plugin), mut_arg("identity", needs_plugin))]
    #[command(mut_arg("at", hidden), mut_arg("before", hidden), mut_arg("backup_image", hidden))]
    #[command(mut_arg("sha256", hidden), mut_arg("max_age", hidden))]
    Revert {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        window: Changes,
        #[command(flatten)]
        wanted: Box<Selection>,
        #[command(flatten)]
        request: Request,
    },
    /// Show every change that restoring a backup would make, or compare two files with no cluster
    Diff {
        /// The target, as for run. Or the file to compare from
        #[arg(value_name = "TARGET|FILE")]
        first: PathBuf,
        /// The file to compare to
        #[arg(value_name = "FILE", conflicts_with_all = SOURCES)]
        #[arg(conflicts_with_all = ["local", "restore", "backup_image", "identity_secret", "sha256", "max_age"])]
        #[arg(conflicts_with_all = ["only", "only_deleted", "except", "keep_credentials", "attribute"])]
        #[arg(conflicts_with_all = ["since", "until", "change"])]
        second: Option<PathBuf>,
        #[command(flatten)]
        hints: Hints,
        /// In place of a backup: the database that this restore replaced
        #[arg(long, value_name = "NAME", value_parser = object_name, conflicts_with_all = SOURCES)]
        restore: Option<String>,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        window: Changes,
        #[command(flatten)]
        wanted: Box<Selection>,
    },
    /// Show the log of one entry, in which backups it appears, changes or goes, and how to get it back
    History {
        #[command(flatten)]
        target: Target,
        /// Its name or UUID
        #[arg(value_parser = entry_name)]
        entry: String,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        decryption: Decryption,
        #[command(flatten)]
        place: Box<Place>,
    },
    /// Take a backup, restore and verify it, and store it. Default: as the target's schedule does, else on its volume
    Backup(BackupRequest),
    /// Save a stored backup on this machine. Default: the newest
    Fetch {
        #[command(flatten)]
        target: Target,
        /// The file to make, or a folder to make it in
        #[arg(long, value_name = "PATH")]
        file: PathBuf,
        #[command(flatten)]
        choice: Box<Choice>,
    },
    /// List the backups that could be restored, newest first
    Backups {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        place: Place,
    },
    /// Show whether a target is protected, and exit with 1 if not. Or show a restore's timeline, members and blockers
    Status {
        /// A target, or a KanidmRestore. Default: the restore that is running, else the last to finish
        #[arg(value_parser = target_ref)]
        name: Option<TargetRef>,
        /// Follow a restore to its end first, and exit with 1 if it fails
        #[arg(short, long)]
        watch: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Print the patch that adds the journal's sidecar, for kubectl patch or for Git
    Journal {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        output: Output,
    },
    /// Take back a partial restore or a revert, or put back the database that a whole restore replaced
    Undo {
        #[command(flatten)]
        target: Target,
        /// The restore to undo. Default: the last one
        #[arg(long, value_name = "NAME", value_parser = object_name)]
        restore: Option<String>,
        #[command(flatten)]
        entries: Entries,
        #[command(flatten)]
        request: Request,
    },
    /// Keep the primary's data and rebuild the secondaries from it, with no outage
    Rebuild {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        request: Request,
    },
    /// Check a backup, or a copy of the database, on this machine and say what it holds. Needs no cluster
    Inspect {
        /// The backup
        file: PathBuf,
        /// A file with the age private key that decrypts it
        #[arg(long, value_name = "FILE")]
        identity: Option<PathBuf>,
        #[command(flatten)]
        output: Output,
    },
    /// Print a completion script, for kubectl or for a shell
    Completion {
        /// With kubectl: save it as an executable kubectl_complete-kanidm_restore on PATH
        shell: Shell,
    },
}

/// The plugin must keep running to serve it.
fn needs_plugin(flag: Arg) -> Arg {
    flag.conflicts_with_all(["no_wait", "output"])
}

/// It means nothing where every backup is read.
fn hidden(flag: Arg) -> Arg {
    flag.hide(true).conflicts_with("target")
}

#[derive(Debug, Args)]
pub struct Target {
    /// NAME, statefulset/NAME, deployment/NAME or kanidm/NAME
    #[arg(value_parser = target_ref)]
    pub target: TargetRef,
    #[command(flatten)]
    pub hints: Hints,
}

#[derive(Debug, Args)]
pub struct Hints {
    /// The container that runs kanidmd, if that is not evident
    #[arg(long, value_name = "NAME")]
    container: Option<String>,
    /// The path of server.toml in that container, if that is not evident
    #[arg(long, value_name = "PATH")]
    config_path: Option<String>,
    /// The pod volume that holds the database, if that is not evident
    #[arg(long, value_name = "NAME")]
    volume: Option<String>,
}

impl From<Target> for TargetRef {
    fn from(Target { target, hints: Hints { container, config_path, volume } }: Target) -> Self {
        Self { container, config_path, volume, ..target }
    }
}

#[derive(Debug, Args)]
pub struct Output {
    /// Print data for a program to read
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    pub format: Option<Format>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Shell {
    Kubectl,
    Bash,
    Zsh,
    Fish,
}

#[derive(Debug, Args)]
pub struct BackupRequest {
    #[command(flatten)]
    pub target: Target,
    /// Save it on this machine: the file to make, or a folder to make it in
    #[arg(long, value_name = "PATH", conflicts_with_all = ["local", "claim", "s3", "no_wait", "output"])]
    pub file: Option<PathBuf>,
    /// Encrypt it for this age public key. May be repeated
    #[arg(long, value_name = "KEY")]
    pub recipient: Vec<String>,
    /// Store it in a bucket without encryption, with every password hash and signing key in it
    #[arg(long, conflicts_with = "recipient")]
    pub unencrypted: bool,
    /// Have the bucket's server encrypt it too
    #[arg(long, value_name = "TYPE", requires = "s3", help_heading = "S3")]
    pub server_side_encryption: Option<ServerSideKind>,
    /// With aws:kms: the key's ID or ARN
    #[arg(long, value_name = "KEY", requires = "server_side_encryption", help_heading = "S3")]
    pub kms_key_id: Option<String>,
    /// Send no checksum with the upload, for a server that refuses it
    #[arg(long, requires = "s3", help_heading = "S3")]
    pub no_upload_checksums: bool,
    /// The KanidmBackup's name. Default: the target and the time
    #[arg(long, value_parser = object_name)]
    pub name: Option<String>,
    /// How long it may take. Default: 1h
    #[arg(long, value_name = "PERIOD")]
    pub timeout: Option<Period>,
    /// Start the backup and return
    #[arg(long)]
    pub no_wait: bool,
    /// Print the manifest and do nothing else
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
    #[command(flatten)]
    pub storing: Storing,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Restoring")]
pub struct Request {
    /// Go ahead without asking
    #[arg(short, long)]
    pub yes: bool,
    /// Show the preview and stop
    #[arg(long)]
    pub dry_run: bool,
    /// With --yes: skip the preview. The restore still checks the backup before it stops anything
    #[arg(long, requires = "yes", conflicts_with = "dry_run")]
    pub no_preview: bool,
    /// Start the restore and return
    #[arg(long, conflicts_with = "dry_run")]
    pub no_wait: bool,
    /// Print the manifest and do nothing else
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
    /// The KanidmRestore's name. Default: the target, the action and the time
    #[arg(long, value_parser = object_name)]
    pub name: Option<String>,
    /// Refusals to go past
    #[arg(long, value_name = "REASON", value_delimiter = ',', value_parser = one_of::<Allowance>())]
    allow: Vec<Allowance>,
    /// Expand the primary's PVC if the staged database would not fit
    #[arg(long)]
    grow_volume: bool,
    /// How many replaced databases to keep for undo. Default: 2, and any that is recent or may be an only copy
    #[arg(long, value_name = "COUNT")]
    keep_previous: Option<NonZeroU8>,
    /// What happens to the secondaries' volumes
    #[arg(long, value_name = "POLICY", default_value = "Delete", ignore_case = true, value_parser = one_of::<VolumePolicy>())]
    volumes: VolumePolicy,
    /// Delete Succeeded and Failed pods that use a secondary's PVC
    #[arg(long)]
    release_finished_pods: bool,
    /// A finalizer to remove from the PVCs that the restore deletes
    #[arg(long, value_name = "FINALIZER")]
    remove_finalizer: Vec<String>,
    /// How long staging may take. Default: 30m
    #[arg(long, value_name = "PERIOD")]
    staging_timeout: Option<Period>,
    /// How long the secondaries' PVCs may take to go. Default: 10m
    #[arg(long, value_name = "PERIOD")]
    cleanup_timeout: Option<Period>,
}

impl Request {
    pub fn fill(&self, spec: &mut KanidmRestoreSpec) {
        let Self { dry_run, grow_volume, keep_previous, volumes, release_finished_pods, .. } = *self;
        let cleanup = Cleanup { volumes, release_finished_pods, remove_finalizers: self.remove_finalizer.clone() };
        let allow = self.allow.clone();
        *spec = KanidmRestoreSpec { dry_run, grow_volume, keep_previous, allow, cleanup, ..std::mem::take(spec) };
        spec.timeouts.staging = self.staging_timeout;
        spec.timeouts.replica_cleanup = self.cleanup_timeout;
    }
}

fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

pub fn target_ref(text: &str) -> Result<TargetRef, String> {
    let (kind, name) = text.split_once('/').map_or((None, text), |(kind, name)| (Some(kind.to_lowercase()), name));
    let kind = match kind.as_deref() {
        None => None,
        Some("sts" | "statefulset" | "statefulsets" | "statefulset.apps") => Some(TargetKind::StatefulSet),
        Some("deploy" | "deployment" | "deployments" | "deployment.apps") => Some(TargetKind::Deployment),
        Some("kanidm" | "kanidms" | "kanidm.kaniop.rs") => Some(TargetKind::Kanidm),
        Some(_) => return Err("write NAME, statefulset/NAME, deployment/NAME or kanidm/NAME".into()),
    };
    Ok(TargetRef { name: object_name(name).map_err(|error| error.to_string())?, kind, ..Default::default() })
}
