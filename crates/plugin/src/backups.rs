//! `backups`: what could be restored.

use api::{AvailableBackup, Source, client::Connection, history};
use jiff::Timestamp;
use model::text::{size, some_of};
use serde::Serialize;

use super::{
    Error,
    page::{Format, PLAIN, Page, print_data},
    places::{self, Everywhere},
    selection::Order,
    session::Session,
    time,
};

pub async fn list(connection: &Connection, order: Order, format: Option<Format>) -> Result<(), Error> {
    let mut session = Session::open(connection).await?;
    let (searched, _) = places::of(&session, &order).await?;
    let (is_one_place, words) = (searched.len() == 1, some_of(searched.iter().map(places::in_words), usize::MAX));
    let Everywhere { backups, warnings, unlisted } =
        places::list(&mut session, &order.spec.target_ref, searched).await?;
    let mut notes = Page::default();
    if backups.is_empty() && unlisted.is_empty() {
        notes.line(PLAIN, &format!("No backups found in {words}. To look elsewhere, pass --claim or --s3."));
    }
    for warning in &warnings {
        notes.warning(warning);
    }
    for (place, error) in &unlisted {
        notes.warning(&format!("{} cannot be listed. {error}", places::in_words(place)));
    }
    notes.eprint();
    match format {
        Some(format) => {
            print_data(&Vec::from_iter(backups.iter().map(|(backup, source)| Listed { backup, source })), format)?
        }
        None if backups.is_empty() => {}
        None => table(&backups, is_one_place).print()?,
    }
    let is_incomplete = unlisted.iter().any(|(place, _)| !matches!(place, Source::Local(_)) || backups.is_empty());
    if is_incomplete { Err(Error::Shown) } else { Ok(()) }
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    backup: &'a AvailableBackup,
    source: &'a Source,
}

fn table(backups: &[(AvailableBackup, Source)], is_one_place: bool) -> Page {
    let (now, mut page) = (Timestamp::now(), Page::default());
    let first = backups.iter().map(|(backup, _)| backup).find(|backup| backup.line.is_some());
    let is_one_line = first.is_none_or(|first| backups.iter().all(|(backup, _)| backup.may_share_line_with(first)));
    let row = |(it, place): &(AvailableBackup, Source)| {
        let line = if it.own_line { Some("own".to_owned()) } else { it.line.as_ref().map(ToString::to_string) };
        [
            it.name.clone(),
            time::utc(it.taken_at),
            time::length(history::since(it.taken_at, now)),
            size(it.bytes),
            it.live_entries.map(|count| count.to_string()).unwrap_or_default(),
            line.filter(|_| !is_one_line).unwrap_or_default(),
            if is_one_place { String::new() } else { places::in_words(place) },
            if it.only_by_name { "only by name" } else { "" }.to_owned(),
        ]
    };
    page.table(["NAME", "TAKEN", "AGE", "SIZE", "ENTRIES", "LINE", "IN", "NOTE"], backups.iter().map(row));
    page
}
