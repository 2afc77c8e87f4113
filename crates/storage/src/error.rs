//! Why a backup could not be fetched.

use model::{Failure, text::size};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Failed(#[from] Failure),
    #[error("the backup needs {}, and {} is free", size(*.needed), size(*.available))]
    OutOfSpace { needed: u64, available: u64 },
}
