//! `history`: what became of one entry, and how to get it back.

use super::{
    Error, command_line,
    page::{Format, PLAIN, Page, print_data},
    previewed,
    session::Session,
    time,
};
use crate::{
    api::{EntryEvent, KanidmRestoreSpec, Only, Revision},
    client::Connection,
};

/// `spec` names the entry, and where the backups are.
pub async fn show(connection: &Connection, spec: KanidmRestoreSpec, format: Option<Format>) -> Result<(), Error> {
    let mut session = Session::open(connection).await?;
    session.require_understanding(&spec).await?;
    let status = session.dry_run(spec.clone()).await?.status.unwrap_or_default();
    status.warnings.iter().for_each(|warning| Page::default().warning(warning).eprint());
    if let Some(format) = format {
        return Ok(print_data(&status.history, format)?);
    }

    let is_ambiguous = status.history.array_windows().any(|[a, b]| a.uuid != b.uuid);
    let row = |it: &Revision| {
        let entry = if is_ambiguous { format!("{} ({})", it.name, it.uuid) } else { it.name.clone() };
        let attributes =
            if it.attributes.is_empty() { String::new() } else { format!(": {}", it.attributes.join(", ")) };
        let backup = it.backup.clone().unwrap_or_else(|| "(the live data)".to_owned());
        [backup, it.taken_at.map_or("now".to_owned(), time::utc), format!("{entry} {}{attributes}", it.event)]
    };
    let mut page = Page::default();
    page.table(["BACKUP", "TAKEN", "ENTRY"], status.history.iter().map(row));
    if let Some((last, backup)) = status.history.iter().rev().find_map(|it| Some((it, it.restore_from.clone()?))) {
        // That backup may have the entry under another name.
        let is_renamed = last.attributes.iter().any(|attribute| attribute == "name");
        let name = if is_ambiguous || is_renamed { last.uuid.to_string() } else { last.name.clone() };
        let mut restore = KanidmRestoreSpec { only: Some(Only { names: vec![name], deleted: false }), ..spec };
        previewed::choose(&mut restore.source, backup);
        let purpose =
            if last.event == EntryEvent::Goes { "To bring it back:" } else { "To take the last change back:" };
        page.gap()
            .line(PLAIN, purpose)
            .line(PLAIN, &format!("  {}", command_line::of("run", &restore, &session.flags)));
    }
    Ok(page.print()?)
}
