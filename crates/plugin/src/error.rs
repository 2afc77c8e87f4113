//! Why the plugin stops, and with which exit code.

use api::{Failure, KanidmRestore, Phase, client};

use super::flags::in_place_of_fields;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(&'static str),
    #[error("{}", in_place_of_fields(&.0.to_string()))]
    Cluster(#[from] client::Error),
    #[error("{}: {}", .0.reason, in_place_of_fields(&.0.message))]
    Refused(#[from] Failure),
    #[error("{0}")]
    Failed(String),
    /// The output has said what is wrong.
    #[error("")]
    Shown,
    #[error("nothing was changed. Answer yes, or pass --yes, to go ahead.")]
    Declined,
    #[error("{0}")]
    Interrupted(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Interrupted before any restore was allowed to go on.
    pub fn untouched() -> Self {
        Self::Interrupted("nothing was changed.".into())
    }

    /// Why a restore that has changed nothing was refused.
    pub fn if_failed(restore: &KanidmRestore) -> Result<(), Self> {
        let Some(status) = restore.status.as_ref().filter(|status| status.phase == Phase::Failed) else {
            return Ok(());
        };
        Err(status.reason.map_or_else(
            || Self::Failed(status.message.clone()),
            |reason| Failure::new(reason, &status.message).into(),
        ))
    }

    /// For a restore whose outcome has been printed.
    pub fn if_shown_as_failed(restore: &KanidmRestore) -> Result<(), Self> {
        Self::if_failed(restore).map_err(|_| Self::Shown)
    }

    pub fn lead(&self) -> &'static str {
        match self {
            Self::Declined | Self::Interrupted(_) => "stopped:",
            _ => "error:",
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Usage(_) => 2,
            Self::Interrupted(_) => 130,
            _ => 1,
        }
    }
}
