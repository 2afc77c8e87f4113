//! The commands that change nothing: `backups`, `status` and `inspect`.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::{
    Error, files,
    page::{Format, PLAIN, Page, print_data},
    places::{self, Everywhere},
    progress::Progress,
    protection, report,
    restore::verdict,
    session::Session,
    time,
    wanted::Asked,
};
use crate::{
    api::history::{self, Category},
    api::{AvailableBackup, KanidmRestore, Source, TargetRef},
    client::{Connection, Restores},
    model::text::{size, some_of},
    storage,
};

pub async fn backups(connection: &Connection, asked: Asked, format: Option<Format>) -> Result<(), Error> {
    let mut session = Session::open(connection).await?;
    let searched = places::of(&session, &asked).await?;
    let (is_one_place, words) = (searched.len() == 1, some_of(searched.iter().map(places::in_words), usize::MAX));
    let Everywhere { backups, warnings, unlisted } =
        places::list(&mut session, &asked.spec.target_ref, searched).await?;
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

pub async fn status(
    connection: &Connection,
    name: Option<TargetRef>,
    watch: bool,
    format: Option<Format>,
) -> Result<(), Error> {
    let mut session = Session::open(connection).await?;
    let mut restore = match name {
        Some(named) => match session.restores.find(&named.name).await?.filter(|_| named.kind.is_none()) {
            Some(restore) => restore,
            None if watch => {
                return Err(Error::Failed(format!("there is no KanidmRestore named {} to watch", named.name)));
            }
            None => return protection::show(&session, &named, format).await,
        },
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
