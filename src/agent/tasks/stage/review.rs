//! After a long wait for approval: tries the staged database again, against the live data as it is by now.

use super::{comparison::Comparison, trial};
use crate::{
    agent::{
        member::Member,
        merging::Today,
        tasks::staged_record::StagedRecord,
        volume::{Subfolder, space::Space},
    },
    kanidm::{
        Watermark,
        database::{Live, watermark},
        host::Result,
    },
    model::{Failure, Reason, text::some_of},
    protocol::{Report, Review, Reviewed},
};

const NAMES_SHOWN: usize = 12;

pub fn run(member: &Member, review: Review) -> Result<Report> {
    let folder = member.volume.open(Subfolder::Staging)?;
    let record = folder.as_ref().map(StagedRecord::read).transpose()?.flatten();
    let (Some(folder), Some(mut record)) = (folder, record) else {
        let message =
            "The staged database has gone from the primary's volume since the preview. Make a new KanidmRestore.";
        return Err(Failure::new(Reason::RestoreFailed, message));
    };
    let (database, space, kanidmd) = (folder.database(), Space::of(folder.path())?, member.kanidmd()?);
    kanidmd.check_config()?;
    let today = record.merging.as_ref().map(|_| Today::copy(member, &folder, &space)).transpose()?;
    if let Some((merging, today)) = record.merging.as_mut().zip(today.as_ref()) {
        merging.run(&today.0, &today.0, &folder)?;
    }
    let tried = trial::run(member, &kanidmd, &database, review, &|| space.check_reserve())?;
    let dropped = record.merging.as_ref().map(|merging| merging.dropped.clone()).unwrap_or_default();
    let preview = Comparison { staged: &database, today: today.as_ref(), dropped }.preview(member)?;

    let fate = match &record.merging {
        Some(merging) if merging.is_partial() => "Those changes stay, except in the entries that are restored.",
        Some(_) => "The restore takes those changes back too, but for what except and keepCredentials keep.",
        None => "The restore takes those changes back too.",
    };
    let changed = record.previewed.as_ref().map(|previewed| changed_since(member, previewed)).transpose()?;
    let news = changed.filter(|names| !names.is_empty()).map(|names| {
        format!(
            "These entries have changed in the live data since the preview: {}. {fate}",
            some_of(names, NAMES_SHOWN)
        )
    });
    StagedRecord { own: tried.own, own_domain: tried.own_domain, ..record }.write(&folder)?;
    Ok(Report::Reviewed(Box::new(Reviewed {
        primary: tried.primary,
        admin_changed: preview.as_ref().is_none_or(|preview| preview.admin_changed),
        changes: preview.map(|preview| preview.changes),
        warnings: news.into_iter().collect(),
    })))
}

fn changed_since(member: &Member, previewed: &Watermark) -> Result<Vec<String>> {
    let (live, mut names) = (Live::read(&member.volume.live, &member.scratch)?, Vec::new());
    if let Some((database, domain)) = live.connection().zip(live.domain_uuid()) {
        let read = watermark::for_each_beyond(database, domain, previewed, |_, entry, _| names.extend(entry.name()));
        read.map_err(|error| member.volume.live.failure("read the changes in", &error))?;
    }
    names.sort_unstable();
    Ok(names)
}
