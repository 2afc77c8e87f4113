//! Why the plugin stops, and with which exit code.

use api::{Failure, KanidmRestore, Phase, client};

use crate::flags::in_place_of_fields;

pub type Result<T, E = Error> = std::result::Result<T, E>;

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
    pub fn if_failed(restore: &KanidmRestore) -> Result<()> {
        let Some(status) = restore.status.as_ref().filter(|it| it.phase == Phase::Failed) else { return Ok(()) };
        let message = &status.message;
        Err(status.reason.map_or_else(|| Self::Failed(message.clone()), |reason| Failure::new(reason, message).into()))
    }

    /// For an outcome that has been printed.
    pub fn shown_if(has_failed: bool) -> Result<()> {
        if has_failed { Err(Self::Shown) } else { Ok(()) }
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
