//! The commands that change nothing: `backups`, `status` and `inspect`.

use std::path::Path;

use jiff::Timestamp;
use serde_json::json;

use super::{
    Error, files,
    page::{Format, PLAIN, Page, print_data},
    progress::Progress,
    report,
    restore::verdict,
    session::Session,
    time,
};
use crate::{
    api::history::{self, Category},
    api::{AvailableBackup, KanidmRestore, KanidmRestoreSpec, Source, TargetRef},
    client::{Connection, Restores},
    model::text::size,
    storage,
};

pub async fn backups(
    connection: &Connection,
    target: TargetRef,
    source: Source,
    format: Option<Format>,
) -> Result<(), Error> {
    let spec = KanidmRestoreSpec { list_backups: true, ..KanidmRestoreSpec::new(target, source) };
    let status = Session::open(connection).await?.dry_run(spec).await?.status.unwrap_or_default();
    let mut notes = Page::default();
    if status.available.is_empty() {
        notes.line(PLAIN, "No backups found. Without --claim or --s3, only the primary's volume is searched.");
    }
    for warning in &status.warnings {
        notes.warning(warning);
    }
    notes.eprint();

    let now = Timestamp::now();
    let row = |it: &AvailableBackup| {
        [it.name.clone(), time::utc(it.taken_at), time::length(history::since(it.taken_at, now)), size(it.bytes)]
    };
    match format {
        Some(format) => print_data(&status.available, format)?,
        None if status.available.is_empty() => {}
        None => Page::default().table(["NAME", "TAKEN", "AGE", "SIZE"], status.available.iter().map(row)).print()?,
    }
    Ok(())
}

pub async fn status(
    connection: &Connection,
    name: Option<String>,
    watch: bool,
    format: Option<Format>,
) -> Result<(), Error> {
    let mut session = Session::open(connection).await?;
    let mut restore = match name {
        Some(name) => session.restores.get(&name).await?,
        None => current(&session.restores).await?,
    };
    if watch && !history::phase(&restore).is_finished() {
        restore = session.follow_to_end(&restore, Progress::new(&restore.spec)).await?;
    }
    restore.metadata.managed_fields = None;
    match format {
        Some(format) => print_data(&restore, format)?,
        None => report::status(&restore, Timestamp::now()).print()?,
    }
    if watch { verdict(&restore) } else { Ok(()) }
}

/// Last night's drill is shown only where there is no real restore to show.
async fn current(restores: &Restores) -> Result<KanidmRestore, Error> {
    let all = restores.list("").await?;
    let real = all.iter().filter(|restore| history::category(restore) == Category::Restore);
    let found = history::current(real).or_else(|| history::current(all.iter())).cloned();
    found.ok_or_else(|| {
        Error::Failed(format!("namespace {} has no KanidmRestore. Choose another with -n.", restores.namespace))
    })
}

pub fn inspect(file: &Path, identity: Option<&Path>, format: Option<Format>) -> Result<(), Error> {
    let (found, warning) = storage::inspect(file, &files::identities(identity)?)?;
    if let Some(warning) = warning {
        Page::default().warning(&warning).eprint();
    }
    let Some(format) = format else {
        let identity = if found.identity.is_some() { "a member's private replication key" } else { "none" };
        return Ok(Page::default()
            .field("Domain", &format!("{} ({})", found.domain, found.domain_uuid))
            .field("Version", &format!("Kanidm {}", found.version))
            .field("Entries", &found.entries.to_string())
            .field("Changed", &time::with_age(found.last_change, Timestamp::now()))
            .field("Form", &format!("{}; {} unpacked", found.form, size(found.plain_bytes)))
            .field("Identity", identity)
            .field("SHA-256", &found.sha256)
            .print()?);
    };
    // Field by field: the inspection also holds a private key.
    let facts = json!({
        "domain": found.domain,
        "domainUuid": found.domain_uuid,
        "version": found.version,
        "entries": found.entries,
        "lastChange": found.last_change,
        "form": found.form.to_string(),
        "plainBytes": found.plain_bytes,
        "hasIdentity": found.identity.is_some(),
        "sha256": found.sha256,
    });
    Ok(print_data(&facts, format)?)
}
