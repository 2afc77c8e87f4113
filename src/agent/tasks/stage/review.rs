//! After a long wait for approval, merges and tries the staged database again.

use api::protocol::{Report, Review, Reviewed};
use directory::{
    Entry, report,
    watermark::{self, Watermark},
};
use kanidmd::{DbFile, Result};
use model::{
    Failure, Reason,
    text::{private, some_of},
};

use super::trial;
use crate::agent::{Member, Space, StagedRecord, Subfolder, merging::Outcome};

const NAMES_SHOWN: usize = 12;

pub fn run(member: &Member, review: Review) -> Result<Report> {
    let folder = member.volume.open(Subfolder::Staging)?;
    let record = StagedRecord::read(folder.as_ref())?;
    let (Some(folder), Some(mut record)) = (folder, record) else {
        let message =
            "The staged database has gone from the primary's volume since the preview. Make a new KanidmRestore.";
        return Err(Failure::new(Reason::RestoreFailed, message));
    };
    let (database, space) = (folder.database(), Space::of(folder.path())?);
    let kanidmd = member.kanidmd()?.checking(|| space.check_reserve());
    kanidmd.check_config()?;
    let today = member.live_copy()?.map(|today| today.file);
    let outcome = record.merging.as_mut().map(|merging| merging.again(member, today.as_ref(), &folder)).transpose()?;
    let Outcome { preview, mut warnings, .. } = outcome.unwrap_or_else(|| {
        let compare = |today: DbFile| report::compare(&today.snapshot().ok()?, &database.snapshot().ok()?).ok();
        Outcome { preview: today.and_then(compare), warnings: Vec::new(), done: None }
    });
    let primary = trial::run(member, &kanidmd, &database, review, &mut record)?;

    let fate = match &record.merging {
        Some(merging) if merging.is_partial() => "Those changes stay, except as status.changes says.",
        _ => "The restore takes those changes back too, as far as status.changes says.",
    };
    let changed = record.previewed.as_ref().map(|previewed| changed_since(member, previewed)).transpose()?;
    if let Some(names) = changed.filter(|names| !names.is_empty()) {
        let names = some_of(names.iter().map(|name| private(name)), NAMES_SHOWN);
        warnings.push(format!("These entries have changed in the live data since the preview: {names}. {fate}"));
    }
    record.write(&folder)?;
    let admin_changed = preview.as_ref().is_none_or(|preview| preview.admin_changed);
    Ok(Report::Reviewed(Box::new(Reviewed { primary, admin_changed, changes: preview.map(|it| it.changes), warnings })))
}

fn changed_since(member: &Member, previewed: &Watermark) -> Result<Vec<String>> {
    let (live, mut names) = (member.live()?, Vec::new());
    if let Some((database, domain)) = &live.intact {
        let read = watermark::for_each_beyond(database, *domain, previewed, |json, _| {
            names.extend(Entry::parse(json).ok().and_then(|entry| entry.name().map(str::to_owned)));
        });
        read.map_err(|error| member.volume.live.failure("read the changes in", error))?;
    }
    names.sort_unstable();
    Ok(names)
}
