//! What either source hands to the rest of the stage.

use std::path::PathBuf;

use uuid::Uuid;

use crate::{
    kanidm::{host::Result, replication::KeyHandle},
    model::{BackupInfo, Failure, Reason},
};

/// A database in the staging folder that has yet to be verified and booted.
pub struct Unverified {
    pub info: BackupInfo,
    pub domain_uuid: Uuid,
    pub identity: Option<KeyHandle>,
    /// The size of its entries as JSON, which is about what a refresh sends.
    pub plain_bytes: u64,
    pub warnings: Vec<String>,
    /// For an undo, the name of the folder in `previous` that was copied.
    pub undoes: Option<PathBuf>,
}

pub fn check_domain(backup: &BackupInfo, served: &str) -> Result<()> {
    let BackupInfo { name, domain, .. } = backup;
    if domain.eq_ignore_ascii_case(served) {
        return Ok(());
    }
    let message = format!(
        "{name} is a backup of the domain {domain:?}, but this server's domain is {served:?}. \
         Choose a backup of this domain."
    );
    Err(Failure::new(Reason::WrongDomain, message))
}
