//! The Job's pod, as the agent sees it.

use std::path::PathBuf;

use api::protocol::paths;
use kanidmd::host::{Result, Scratch};
use storage::Mounts;

#[derive(Clone, Debug, clap::Args)]
pub struct Pod {
    /// Look for the pod's fixed paths under this folder.
    #[arg(long, default_value = "/", value_name = "FOLDER")]
    root: PathBuf,
    /// The server's command line, for the kubelet to expand as it does for the server.
    #[arg(last = true, value_name = "COMMAND")]
    pub(super) server_command: Vec<String>,
}

impl Pod {
    /// Where one of [`paths`] is.
    pub(super) fn path(&self, fixed: &str) -> PathBuf {
        self.root.join(fixed.trim_start_matches('/'))
    }

    pub(super) fn mounts(&self) -> Mounts {
        Mounts {
            claim: self.path(paths::SOURCE_CLAIM),
            credentials: self.path(paths::S3_CREDENTIALS),
            ca: self.path(paths::S3_CA),
            encryption_key: self.path(paths::ENCRYPTION_KEY),
        }
    }

    pub(super) fn scratch(&self) -> Result<Scratch> {
        Scratch::create(self.path(paths::SCRATCH).join("work"))
    }
}
