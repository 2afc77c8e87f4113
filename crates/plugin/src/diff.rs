//! `diff`: every change, of a restore or between two files.

use std::io::{self, Read};
use std::{fs, path::Path};

use api::{KanidmRestoreSpec, KanidmRestoreStatus, client::Connection, protocol::TaskKind};
use base64::{Engine, engine::general_purpose::STANDARD};
use directory::{Snapshot, report::compare_in_full};
use jiff::Timestamp;
use model::{Access, Change, DiffLine, EntryDiff, KeptCredential, read_lines};
use serde::Serialize;
use storage::Identities;

use crate::page::{BAD, BOLD, GOOD, PLAIN, WARN, escape, print_data, say, warn};
use crate::{Error, Format, Order, Page, Result, Session, places, preview, restore};
use crate::{files::Incoming, flags::in_place_of_fields, port_forward::Payload};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Diff {
    /// The privileged first.
    access: Vec<Access>,
    /// The privileged first.
    kept_credentials: Vec<KeptCredential>,
    entries: Vec<EntryDiff>,
    dropped_references: Vec<String>,
    conflicts: Vec<String>,
}

pub async fn of_restore(connection: &Connection, mut order: Order, format: Option<Format>) -> Result<()> {
    let mut session = Session::open(connection).await?;
    session.command.0 = "diff";
    order.spec.diff = true;
    let spec = places::find(&mut session, order).await?;
    let (status, packed) = receive(&mut session, spec, TaskKind::Stage).await?;
    let mut page = Page::default();
    status.backup.iter().for_each(|backup| preview::backup(&mut page, backup, Timestamp::now()));
    page.warnings(&status.warnings).gap().eprint();
    Diff::of(read_lines(&packed)?).print(format)
}

/// Runs a diff or a log, and returns its lines as they were packed.
pub async fn receive(
    session: &mut Session,
    mut spec: KanidmRestoreSpec,
    task: TaskKind,
) -> Result<(KanidmRestoreStatus, Vec<u8>)> {
    // Whatever the cluster keeps of it, nobody can read it once this process has gone.
    let (key, recipient) = Identities::generate("This plugin");
    spec.diff_recipient = Some(recipient);
    let (status, mut packed) = (session.dry_run(spec.clone()).await?.status.unwrap_or_default(), Vec::new());
    if spec.diff && status.changes.is_none() {
        let why = "the live database cannot be read, so there is nothing to compare the backup with";
        return Err(Error::Failed(why.into()));
    }
    if let Some(encrypted) = &status.diff {
        let encrypted = STANDARD.decode(encrypted).map_err(io::Error::other)?;
        key.open(&encrypted[..], "status.diff").map_err(io::Error::from)?.read_to_end(&mut packed)?;
        return Ok((status, packed));
    }
    if session.upload.is_some() {
        let way_out = "Save the live data with backup --file, and compare the two files";
        return Err(Error::Failed(format!("the diff is too long for a status. {way_out}")));
    }
    say("It is too long for a status, so it is made again and sent here.");
    restore::pin(&mut spec, &status)?;
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("diff");
    spec.download = Some(session.carry(task, Payload::Down(Incoming::prepare(&file)?)).await?);
    session.dry_run(spec).await?;
    Ok((status, fs::read(file)?))
}

/// What restoring `to` would do to a server that holds `from`.
pub fn of_files(from: &Path, to: &Path, keys: &Identities, format: Option<Format>) -> Result<()> {
    let load = |file: &Path| -> Result<_> {
        // SQLite keeps a database without a name in a private file, which it has unlinked.
        let database = rusqlite::Connection::open("").map_err(io::Error::other)?;
        let (found, warning) = storage::load_entries(file, keys, &database)?;
        Page::default().warnings(&warning).eprint();
        Ok((Snapshot::read(database).map_err(io::Error::other)?, found.domain_uuid))
    };
    let ((from, installation), (to, other_installation)) = (load(from)?, load(to)?);
    if installation != other_installation {
        warn("These are backups of two installations: their domain UUIDs differ.");
    }
    let mut lines = Vec::new();
    let take = |line| {
        lines.push(line);
        Ok(())
    };
    compare_in_full(&from, &to, Vec::new(), take, |_| {})?;
    Diff::of(lines).print(format)
}

impl Diff {
    fn of(lines: Vec<DiffLine>) -> Self {
        let mut diff = Self::default();
        for line in lines {
            match line {
                DiffLine::Entry(mut entry) => {
                    diff.access.append(&mut entry.access);
                    diff.entries.push(entry);
                }
                DiffLine::Dropped(reference) => diff.dropped_references.push(reference),
                DiffLine::Conflict(conflict) => diff.conflicts.push(conflict),
                DiffLine::Kept(credential) => diff.kept_credentials.push(credential),
            }
        }
        diff.access.sort_by(|a, b| (!a.privileged, a.kind, &a.message).cmp(&(!b.privileged, b.kind, &b.message)));
        diff.kept_credentials.sort_by_key(|credential| !credential.privileged);
        diff.entries.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
        diff
    }

    fn print(&self, format: Option<Format>) -> Result<()> {
        if let Some(format) = format {
            return print_data(self, format);
        }
        let mut page = Page::default();
        add_findings(&mut page, preview::ACCESS_HEADING, self.access.iter().map(|it| (it.privileged, &it.message)));
        let kept = self.kept_credentials.iter().map(|it| (it.privileged, &it.message));
        add_findings(&mut page, preview::KEPT_HEADING, kept);
        self.entries.iter().for_each(|entry| add_entry(&mut page, entry));
        for reference in &self.dropped_references {
            page.lead(WARN, "Dropped reference:", &escape(reference));
        }
        for conflict in &self.conflicts {
            page.lead(WARN, "Stays:", &escape(&in_place_of_fields(conflict)));
        }
        let count = |change| self.entries.iter().filter(|entry| entry.change == change).count();
        let totals =
            [Change::Removed, Change::Revived, Change::Modified].map(|change| format!("{} {change}", count(change)));
        page.line(BOLD, &if self.entries.is_empty() { "No changes.".to_owned() } else { totals.join(", ") }).print()
    }
}

fn add_findings<'a>(page: &mut Page, heading: &str, findings: impl ExactSizeIterator<Item = (bool, &'a String)>) {
    if findings.len() == 0 {
        return;
    }
    page.line(BOLD, heading);
    for (privileged, message) in findings {
        let (style, mark) = if privileged { (BAD, "  ! privileged:") } else { (WARN, "  !") };
        page.lead(style, mark, &escape(message));
    }
    page.gap();
}

fn add_entry(page: &mut Page, EntryDiff { name, uuid, kind, change, attributes, .. }: &EntryDiff) {
    let (style, mark) = match change {
        Change::Removed => (BAD, '-'),
        Change::Revived => (GOOD, '+'),
        Change::Modified => (BOLD, '~'),
    };
    page.lead(style, &format!("{mark} {kind} {name}"), &format!("{change} ({uuid})"));
    for attribute in attributes {
        if attribute.removed.is_empty() && attribute.added.is_empty() {
            page.line(PLAIN, &format!("    {mark} {} (value not shown)", attribute.name));
        }
        for (mark, values) in [('-', &attribute.removed), ('+', &attribute.added)] {
            for value in values {
                page.line(PLAIN, &format!("    {mark} {}: {value}", attribute.name));
            }
        }
    }
    page.gap();
}
