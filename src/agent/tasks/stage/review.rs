//! After a long wait for approval: tries the staged database again, against the live data as it is by now.

use api::protocol::{Report, Review, Reviewed};
use directory::{
    Entry, report,
    watermark::{self, Watermark},
};
use kanidmd::{
    database::{DbFile, Live},
    host::Result,
};
use model::{
    Failure, Reason,
    text::{private, some_of},
};

use super::trial;
use crate::agent::{
    member::{LiveCopy, Member},
    merging::Outcome,
    tasks::staged_record::StagedRecord,
    volume::{Subfolder, space::Space},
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
    let today = LiveCopy::take(member)?.map(|today| today.file);
    let outcome = record.merging.as_mut().map(|merging| merging.again(member, today.as_ref(), &folder)).transpose()?;
    let Outcome { preview, mut warnings, .. } = match (outcome, today) {
        (Some(outcome), _) => outcome,
        (None, today) => {
            let compare = |today: DbFile| report::compare(&today.snapshot().ok()?, &database.snapshot().ok()?).ok();
            Outcome { preview: today.and_then(compare), warnings: Vec::new(), done: None }
        }
    };
    let tried = trial::run(member, &kanidmd, &database, review, &|| space.check_reserve())?;

    let fate = match &record.merging {
        Some(merging) if merging.is_partial() => "Those changes stay, except as status.changes says.",
        _ => "The restore takes those changes back too, as far as status.changes says.",
    };
    let changed = record.previewed.as_ref().map(|previewed| changed_since(member, previewed)).transpose()?;
    let news = changed.filter(|names| !names.is_empty()).map(|names| {
        format!(
            "These entries have changed in the live data since the preview: {}. {fate}",
            some_of(names.iter().map(|name| private(name)), NAMES_SHOWN)
        )
    });
    warnings.extend(news);
    StagedRecord { own: tried.own, own_domain: tried.own_domain, ..record }.write(&folder)?;
    Ok(Report::Reviewed(Box::new(Reviewed {
        primary: tried.primary,
        admin_changed: preview.as_ref().is_none_or(|preview| preview.admin_changed),
        changes: preview.map(|preview| preview.changes),
        warnings,
    })))
}

fn changed_since(member: &Member, previewed: &Watermark) -> Result<Vec<String>> {
    let (live, mut names) = (Live::read(&member.volume.live, &member.scratch)?, Vec::new());
    if let Some((database, domain)) = live.connection().zip(live.domain_uuid()) {
        let read = watermark::for_each_beyond(database, domain, previewed, |json, _| {
            names.extend(Entry::parse(json).ok().and_then(|entry| entry.name().map(str::to_owned)));
        });
        read.map_err(|error| member.volume.live.failure("read the changes in", error))?;
    }
    names.sort_unstable();
    Ok(names)
}
