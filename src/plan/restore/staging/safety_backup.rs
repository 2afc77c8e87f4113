//! `spec.safetyBackup.destination`: the live data is backed up last of all, just before anything stops.

use api::{
    Failure, Member, Reason,
    protocol::{Report, TaskKind, Work},
};

use super::Staging;
use crate::plan::{
    restore::{
        context::{Next, PhaseContext},
        shared::tasks,
    },
    storing,
};

pub fn take(context: &PhaseContext<Staging>, primary: &Member) -> Next<Staging> {
    let is_open = !context.state.safety_backup_done && context.progress.problems.0.is_empty();
    let Some(backup) = tasks::safety_backup(context)?.filter(|_| is_open) else { return Ok(()) };
    let slot = tasks::slot(context, TaskKind::Backup, primary);
    storing::destination_within_reach(context.runner(), slot, &backup.destination)?;
    // That may be the very reason for the restore.
    let is_unreadable = context.mode.reads_source() && context.progress.changes.is_none();
    let (file, warning) = match tasks::run_in(context, slot, Work::Backup(backup.into()))? {
        Report::Tidied => (None, None),
        Report::BackedUp(stored) => (
            Some(stored.file),
            stored.flaw.map(|flaw| format!("The safety backup is stored, but not verified. {flaw}")),
        ),
        Report::Failed(Failure { reason: Reason::BackupFailed | Reason::PrimaryUnusable, .. }) if is_unreadable => {
            let warning =
                "There is no safety backup, because the live database cannot be read. Its files stay on the volume.";
            (None, Some(warning.to_owned()))
        }
        Report::Failed(Failure { reason, message, .. }) | Report::Unreachable(Failure { reason, message, .. }) => {
            return Err(Failure::new(reason, format!("spec.safetyBackup cannot be taken. {message}")).into());
        }
        other => return Err(tasks::refusal(other)),
    };
    Err(context.save(|progress, state| {
        warning.iter().for_each(|warning| progress.warn(warning));
        (progress.safety_backup, state.safety_backup_done) = (file, true);
    }))
}
