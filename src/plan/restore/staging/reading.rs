//! The restores that only read: a list of backups, a download, an entry's history, and a diff.

use super::{source, state::Staging};
use crate::{
    api::Member,
    plan::restore::{
        context::{Next, PhaseContext},
        shared::{refusals, tasks},
    },
    protocol::{Fetch, History, Report, TaskKind, Work},
};

pub fn run(context: &PhaseContext<Staging>, primary: &Member) -> Next<Staging> {
    let spec = context.spec();
    if context.state.has_answer(primary) {
        return Ok(());
    }
    if spec.diff {
        return source::stage(context, primary);
    }
    let (origin, age_keys) = (refusals::origin(context)?, tasks::age_keys(context));
    let work = match (spec.download.clone(), spec.history.clone()) {
        (Some(transfer), _) => Work::Fetch(Box::new(Fetch { origin: origin.clone(), transfer })),
        (None, Some(name)) => Work::History(Box::new(History { origin: origin.clone(), name, age_keys })),
        (None, None) => Work::List(Box::new(origin.clone())),
    };
    source::is_within_reach(context, TaskKind::from(&work), primary, &origin)?;
    let (available, history, warnings) = match tasks::run(context, primary, work)? {
        Report::Sent { backup, warnings } => (vec![backup], Vec::new(), warnings),
        Report::Traced { revisions, warnings } => (Vec::new(), revisions, warnings),
        Report::Listed { backups, total } => {
            let listed = backups.len();
            let is_cut = usize::try_from(total).is_ok_and(|total| total > listed);
            let cut =
                format!("Only the newest {listed} of {total} backups are listed. Set `before` to see older ones.");
            (backups, Vec::new(), is_cut.then_some(cut).into_iter().collect())
        }
        other => return Err(tasks::refusal(other)),
    };
    Err(context.save(|progress, state| {
        warnings.iter().for_each(|warning| progress.warn(warning));
        (progress.available, progress.history) = (available, history);
        state.surveys.insert(primary.name.clone(), None);
    }))
}
