//! The Jobs that try the source on the primary's volume.

use api::{
    Failure, Member, StagedFacts,
    protocol::{Report, TaskKind, Work},
};

use super::{Check, Stop, TargetContext, space, surveys};
use crate::plan::{
    restore::{preflight::forecast, shared::tasks},
    source,
};

pub fn stage(context: &TargetContext, primary: &Member) -> Check {
    context.ensure(|progress| progress.litter = true)?;
    space::grow(context, primary)?;
    let origin = source::origin(context.spec(), context.world)?;
    source::is_within_reach(context.runner(), tasks::slot(context, TaskKind::Stage, primary), &origin)?;

    let work = tasks::stage(context, origin);
    // A stage Job that refuses has removed its own folder.
    let refused =
        |failure: Failure| Stop::Fail { failure, saving: Some(context.edited(|progress| progress.litter = false)) };
    Err(match tasks::run(context, primary, work)? {
        Report::Staged(staged) => context.save(|progress| {
            (progress.backup, progress.changes, progress.diff) =
                (Some(staged.backup).filter(|_| context.spec().revert.is_none()), staged.changes, staged.diff);
            (progress.credentials, progress.verified_by) = (staged.credentials, staged.verified_by);
            (progress.deletes_previous, progress.is_partial) = (staged.deletes_previous, staged.is_partial);
            progress.warn_all(staged.warnings);
            if !staged.can_replicate || !staged.primary.lock_seen {
                forecast::rebuild_instead(context, progress);
            }
            progress.litter = context.mode.swaps();
            progress.surveys.insert(primary.name.clone(), Some(surveys::slim(context, staged.primary)));
            progress.staged = Some(StagedFacts {
                domain_uuid: staged.domain_uuid,
                backup_identity: staged.backup_identity,
                data_bytes: staged.data_bytes,
                admin_changed: staged.admin_changed,
            });
        }),
        Report::OutOfSpace { needed, available } => {
            space::answer_shortage(context, primary, needed, available).unwrap_or_else(refused)
        }
        Report::Failed(refusal) => refused(refusal),
        other => tasks::refusal(other),
    })
}

/// It does without the source, which may have been rotated away since.
pub fn review(context: &TargetContext, primary: &Member) -> Check {
    Err(match tasks::run(context, primary, Work::Review(tasks::review(context)))? {
        Report::Reviewed(reviewed) => context.save(|progress| {
            progress.changes = reviewed.changes;
            progress.warn_all(reviewed.warnings);
            progress.staged.iter_mut().for_each(|staged| staged.admin_changed = reviewed.admin_changed);
            progress.surveys.insert(primary.name.clone(), Some(surveys::slim(context, reviewed.primary)));
        }),
        other => tasks::refusal(other),
    })
}
