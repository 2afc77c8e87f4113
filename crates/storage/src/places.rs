//! Where the sources and their secrets are in a Job's pod.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use kanidmd::Server;

/// Where people keep backups, under the volume's mount.
const USUAL_FOLDERS: [&str; 3] = ["backups", "kanidm/backups", ""];

/// Where the pod has mounted what a source may need.
#[derive(Clone, Debug)]
pub struct Mounts {
    pub claim: PathBuf,
    pub credentials: PathBuf,
    pub ca: PathBuf,
    pub encryption_key: PathBuf,
}

/// It is not `Debug`, since the variables may hold secrets.
#[derive(Clone)]
pub struct Places {
    /// Where a bare file name is looked for, in order.
    pub backup_folders: Vec<PathBuf>,
    /// A local backup must lie under one of these.
    pub volumes: Vec<PathBuf>,
    pub mounts: Mounts,
    /// The pod's `AWS_*` variables, through which workload identity arrives.
    pub aws_variables: BTreeMap<String, String>,
}

impl Places {
    /// For a Job that has no member's volume.
    pub fn of_pod(mounts: Mounts) -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok().filter(|name| name.starts_with("AWS_"))?, value.into_string().ok()?))
        };
        let aws_variables = std::env::vars_os().filter_map(text).collect();
        Self { backup_folders: Vec::new(), volumes: Vec::new(), mounts, aws_variables }
    }

    pub fn of_member(online_backup_folder: Option<PathBuf>, db_path: &Path, server: &Server, mounts: Mounts) -> Self {
        let homes = server.data_mounts.iter().map(PathBuf::as_path).chain(db_path.parent());
        let usual = homes.flat_map(|home| USUAL_FOLDERS.map(|folder| home.join(folder).components().collect()));
        Self {
            backup_folders: online_backup_folder.iter().cloned().chain(usual).collect(),
            // The server's own backup folder counts even when it is a volume of its own.
            volumes: server.data_mounts.iter().cloned().chain(online_backup_folder).collect(),
            ..Self::of_pod(mounts)
        }
    }
}
