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
    spec.source = spec.source.clone().naming(&backup.name);
    spec.sha256 = backup.sha256.filter(|_| !matches!(spec.source, Source::Previous(_)));
    Ok(())
}
