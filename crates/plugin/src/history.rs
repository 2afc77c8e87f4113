//! `history`: what became of one entry, and how to get it back.

use api::{EntryEvent, KanidmRestoreSpec, Only, Reason, Revision, Source, client::Connection, command_line};
use storage::time_in_name;

use super::{
    Error,
    page::{BOLD, Format, PLAIN, Page, print_data},
    places,
    selection::Order,
    session::Session,
    time,
};

pub async fn show(connection: &Connection, order: Order, format: Option<Format>) -> Result<(), Error> {
    let mut session = Session::open(connection).await?;
    let places = places::of(&session, &order).await?;
    let spec = session.take(order);
    let histories = read(&mut session, &spec, places).await?;
    if let Some(format) = format {
        let mut all: Vec<_> = histories.iter().flat_map(|(_, history)| history).collect();
        all.sort_by_key(|revision| (revision.taken_at.is_none(), revision.taken_at));
        return Ok(print_data(&all, format)?);
    }
    let all: Vec<_> = histories.iter().flat_map(|(_, history)| history).collect();
    let is_ambiguous = all.array_windows().any(|[a, b]| a.uuid != b.uuid);
    let row = |it: &Revision| {
        let entry = if is_ambiguous { format!("{} ({})", it.name, it.uuid) } else { it.name.clone() };
        let attributes =
            if it.attributes.is_empty() { String::new() } else { format!(": {}", it.attributes.join(", ")) };
        let backup = it.backup.clone().unwrap_or_else(|| "(the live data)".to_owned());
        [backup, it.taken_at.map_or("now".to_owned(), time::utc), format!("{entry} {}{attributes}", it.event)]
    };
    let mut page = Page::default();
    for (place, history) in &histories {
        if histories.len() > 1 {
            page.line(BOLD, &format!("In {}:", places::in_words(place)));
        }
        page.table(["BACKUP", "TAKEN", "ENTRY"], history.iter().map(row));
    }

    let ways_back = histories.iter().filter_map(|(place, history)| {
        history.iter().rev().find_map(|it| Some((it, it.restore_from.as_deref()?, place)))
    });
    if let Some((last, backup, place)) = ways_back.max_by_key(|(_, backup, _)| time_in_name(backup)) {
        // That backup may have the entry under another name.
        let is_renamed = last.attributes.iter().any(|attribute| attribute == "name");
        let name = if is_ambiguous || is_renamed { last.uuid.to_string() } else { last.name.clone() };
        let only = Some(Only { names: vec![name], deleted: false });
        let restore = KanidmRestoreSpec { only, ..spec.with_source(place.clone().naming(backup)) };
        let purpose =
            if last.event == EntryEvent::Goes { "To bring it back:" } else { "To take the last change back:" };
        let command = command_line::of("run", &restore, &session.file_flags());
        page.gap().line(PLAIN, purpose).line(PLAIN, &format!("  {command}"));
    }
    Ok(page.print()?)
}

/// A place that has no backup of the entry is left out, unless none has.
async fn read(
    session: &mut Session,
    spec: &KanidmRestoreSpec,
    places: Vec<Source>,
) -> Result<Vec<(Source, Vec<Revision>)>, Error> {
    let (mut histories, mut absent) = (Vec::new(), None);
    for place in places {
        match session.dry_run(spec.with_source(place.clone())).await.map(|it| it.status.unwrap_or_default()) {
            Ok(status) => {
                status.warnings.iter().for_each(|warning| Page::default().warning(warning).eprint());
                histories.push((place, status.history));
            }
            Err(Error::Refused(failure))
                if matches!(failure.reason, Reason::EntryNotFound | Reason::BackupNotFound) =>
            {
                absent.get_or_insert(failure);
            }
            Err(error) => return Err(error),
        }
    }
    let has_backup = |(_, history): &(Source, Vec<Revision>)| history.iter().any(|revision| revision.backup.is_some());
    if histories.iter().any(has_backup) {
        histories.retain(has_backup)
    } else {
        histories.truncate(1)
    }
    absent.filter(|_| histories.is_empty()).map_or(Ok(histories), |failure| Err(failure.into()))
}
