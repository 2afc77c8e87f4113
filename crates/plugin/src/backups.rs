//! `backups`: what could be restored.

use api::{AvailableBackup, Source, client::Connection, history};
use jiff::Timestamp;
use model::text::{size, some_of};
use serde::Serialize;

use crate::page::{print_data, say, warn};
use crate::places::{self, Everywhere};
use crate::{Error, Format, Order, Page, Result, Session, time};

pub async fn list(connection: &Connection, order: Order, format: Option<Format>) -> Result<()> {
    let mut session = Session::open(connection).await?;
    let searched = places::of(&session, &order).await?;
    let (is_one_place, words) = (searched.len() == 1, some_of(searched.iter().map(places::in_words), usize::MAX));
    let Everywhere { backups, warnings, unlisted, .. } =
        places::list(&mut session, &order.spec.target_ref, searched).await?;
    if backups.is_empty() && unlisted.is_empty() {
        say(&format!("No backups found in {words}. To look elsewhere, pass --claim or --s3."));
    }
    Page::default().warnings(&warnings).eprint();
    for (place, error) in &unlisted {
        warn(&format!("{} cannot be listed. {error}", places::in_words(place)));
    }
    let listed = backups.iter().map(|(backup, source)| Listed { backup, source });
    match format {
        Some(format) => print_data(&Vec::from_iter(listed), format)?,
        None if backups.is_empty() => {}
        None => print_table(&backups, is_one_place)?,
    }
    Error::shown_if(unlisted.iter().any(|(place, _)| !matches!(place, Source::Local(_)) || backups.is_empty()))
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    backup: &'a AvailableBackup,
    source: &'a Source,
}

fn print_table(backups: &[(AvailableBackup, Source)], is_one_place: bool) -> Result<()> {
    let now = Timestamp::now();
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
    let head = ["NAME", "TAKEN", "AGE", "SIZE", "ENTRIES", "LINE", "IN", "NOTE"];
    Page::default().table(head, backups.iter().map(row)).print()
}
