//! What can be said of a restore from the object alone.

use crate::api::{KanidmRestore, Phase, history, keys};

/// Whether there is nothing left to do for a restore, whatever the world looks like.
pub fn is_settled(restore: &KanidmRestore) -> bool {
    let has_diff = restore.status.as_ref().is_some_and(|status| status.diff.is_some());
    let is_over = (history::phase(restore).is_finished() && !has_diff) || restore.metadata.deletion_timestamp.is_some();
    is_over && !has_finalizer(restore)
}

/// Whether a restore may yet change its target, so that no other may take over its hold.
pub fn is_running(restore: &KanidmRestore) -> bool {
    !history::phase(restore).is_finished() && !is_settled(restore)
}

/// Whether a restore may yet read its source. With ReadWriteOncePod, Staging follows Quiescing.
pub fn needs_source(restore: &KanidmRestore) -> bool {
    matches!(history::phase(restore), Phase::Pending | Phase::Validating | Phase::Staging | Phase::Quiescing)
}

pub fn has_finalizer(restore: &KanidmRestore) -> bool {
    restore.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == keys::FINALIZER)
}
