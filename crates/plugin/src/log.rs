//! `log`: what has changed and when, and how to take it back. `history` is the log of one entry.

use api::{EntryEvent, KanidmRestoreSpec, Log, Revision, Window, command_line};
use api::{client::Connection, protocol::TaskKind};
use model::{LogLine, read_lines};

use crate::page::{PLAIN, print_data};
use crate::{Format, Order, Page, Result, Session, diff, places, time};

pub async fn show(connection: &Connection, mut order: Order, log: Log, format: Option<Format>) -> Result<()> {
    let mut session = Session::open(connection).await?;
    (order.spec.list_backups, order.spec.log) = (true, Some(log));
    let spec = places::find(&mut session, order).await?;
    let (status, packed) = diff::receive(&mut session, spec.clone(), TaskKind::History).await?;
    Page::default().warnings(&status.warnings).eprint();
    let mut lines: Vec<LogLine> = read_lines(&packed)?;
    lines.sort_by_key(|line| line.time);
    match format {
        Some(format) if spec.history.is_some() => return print_data(&status.history, format),
        Some(format) => return print_data(&lines, format),
        None if lines.is_empty() => return Page::default().line(PLAIN, "No changes.").print(),
        None => {}
    }
    let mut page = Page::default();
    if !status.history.is_empty() {
        revisions(&mut page, &status.history).gap();
    }
    changes(&mut page, &lines);
    // That an entry was once made is seldom the mistake.
    let is_origin = |line: &LogLine| spec.history.is_some() && line.event == EntryEvent::Appears;
    if let Some(last) = lines.iter().rfind(|line| line.revertible && !is_origin(line)) {
        let purpose = match last.event {
            EntryEvent::Goes if spec.history.is_some() => "To bring it back:".to_owned(),
            _ => format!("To take back {}, or any others by their IDs:", last.id),
        };
        page.gap().line(PLAIN, &purpose).line(PLAIN, &format!("  {}", reverting(last, &spec, &session)));
    }
    page.print()
}

fn revisions<'a>(page: &'a mut Page, history: &[Revision]) -> &'a mut Page {
    let is_ambiguous = history.array_windows().any(|[a, b]| a.uuid != b.uuid);
    let row = |it: &Revision| {
        let entry = if is_ambiguous { format!("{} ({})", it.name, it.uuid) } else { it.name.clone() };
        let attributes =
            if it.attributes.is_empty() { String::new() } else { format!(": {}", it.attributes.join(", ")) };
        let backup = it.backup.clone().unwrap_or_else(|| "(the live data)".to_owned());
        [backup, it.taken_at.map_or("now".to_owned(), time::utc), format!("{entry} {}{attributes}", it.event)]
    };
    page.table(["BACKUP", "TAKEN", "ENTRY"], history.iter().map(row))
}

/// The changes of one transaction stand under one time.
fn changes(page: &mut Page, lines: &[LogLine]) {
    let rows = lines.chunk_by(|a, b| a.time == b.time).flat_map(|transaction| {
        transaction.iter().enumerate().map(|(place, line)| {
            let time = if place == 0 { time::utc(line.time) } else { String::new() };
            let mark = if line.privileged { " (privileged)" } else { "" };
            [line.id.to_string(), time, format!("{}{mark}", line.message)]
        })
    });
    page.table(["ID", "TIME", "CHANGE"], rows);
}

fn reverting(line: &LogLine, asked: &KanidmRestoreSpec, session: &Session) -> String {
    let spec = KanidmRestoreSpec {
        revert: Some(Window { changes: vec![line.id.clone()], ..Window::default() }),
        keep_credentials: Some(!line.revokes),
        age_identity_secret_ref: asked.age_identity_secret_ref.clone(),
        ..KanidmRestoreSpec::new(asked.target_ref.clone(), asked.source.clone())
    };
    command_line::of("revert", &spec, &session.file_flags())
}
