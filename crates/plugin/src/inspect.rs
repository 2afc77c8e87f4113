//! `inspect`: what a file on this machine holds.

use std::path::Path;

use jiff::Timestamp;
use model::text::size;
use serde_json::json;

use super::{
    Error, files,
    page::{Format, Page, print_data},
    time,
};

pub fn show(file: &Path, identity: Option<&Path>, format: Option<Format>) -> Result<(), Error> {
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
