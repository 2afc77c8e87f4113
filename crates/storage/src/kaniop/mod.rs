//! The format of a Kaniop backup repository.

mod encryption;
mod manifest;

pub use self::{encryption::Envelope, manifest::Manifest};

pub const MANIFEST: &str = "manifest.json";

pub fn is_manifest(key: &str) -> bool {
    key.rsplit('/').next() == Some(MANIFEST)
}

/// The UID of the Kanidm in whose folder `key` lies, and the part of that folder: `backups` or `staging`.
fn place(key: &str) -> Option<(&str, &str)> {
    let (_, tenant) = key.split_once("v1/tenants/")?;
    let mut parts = tenant.split_once("/clusters/")?.1.split('/');
    parts.next().zip(parts.next())
}

pub fn cluster(key: &str) -> Option<&str> {
    place(key).map(|(cluster, _)| cluster)
}

pub fn is_among_backups(key: &str) -> bool {
    place(key).is_some_and(|(_, part)| part == "backups")
}

pub fn is_being_uploaded(key: &str) -> bool {
    place(key).is_some_and(|(_, part)| part == "staging")
}

/// The folder, with its slash, whose manifest would describe the payload at `key`.
pub fn payload_folder(key: &str) -> Option<&str> {
    key.rsplit_once('/')?.0.strip_suffix("payload").filter(|folder| folder.is_empty() || folder.ends_with('/'))
}
