//! Why a backup could not be fetched.

use crate::model::Failure;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Failed(#[from] Failure),
    #[error("the backup needs {needed} bytes, and {available} are free")]
    OutOfSpace { needed: u64, available: u64 },
}
