//! Narrows a spec to what its preview found. A newer backup, perhaps with the mistake in it, may appear at any time.

use super::Error;
use crate::api::{KanidmRestoreSpec, KanidmRestoreStatus, Source};

pub fn require(spec: &mut KanidmRestoreSpec, previewed: &KanidmRestoreStatus) -> Result<(), Error> {
    if let Some(target) = previewed.target.clone() {
        (spec.target_ref.kind, spec.target_ref.uid) = (Some(target.kind), Some(target.uid));
    }
    if !spec.swaps() {
        return Ok(());
    }
    let unnamed = || Error::Failed("the preview names no backup. Use the same version as the operator.".into());
    let backup = previewed.backup.clone().ok_or_else(unnamed)?;
    choose(&mut spec.source, backup.name);
    spec.sha256 = backup.sha256.filter(|_| !matches!(spec.source, Source::Previous(_)));
    Ok(())
}

/// Makes the source name this one of its backups.
pub fn choose(source: &mut Source, backup: String) {
    match source {
        Source::Local(local) => (local.file_name, local.before) = (Some(backup), None),
        Source::PersistentVolumeClaim(claim) => (claim.path, claim.before) = (Some(backup), None),
        Source::S3(s3) => (s3.path, s3.before) = (Some(backup), None),
        Source::Previous(previous) => previous.restore_name = Some(backup),
        Source::BackupRef(_) | Source::BackupOfGroup(..) | Source::Upload(_) | Source::Primary(_) => {}
    }
}
