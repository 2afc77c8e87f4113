//! The files on this machine that are inspected, sent to a Job, or saved from one.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{fs::File, sync::Arc};

use api::protocol::transfer::{Header, Received};
use directory::backup::Encoding;
use indicatif::ProgressBar;
use jiff::Timestamp;
use model::{shell_word, text::size};
use serde_json::json;
use storage::Identities;
use tempfile::{TempDir, TempPath};

use crate::{Error, Format, Page, Result, page::print_data, time};

pub fn identities(file: Option<&Path>) -> Result<Identities> {
    let Some(file) = file else {
        return Ok(Identities::none("Pass --identity with the file that holds its private key."));
    };
    Ok(Identities::read(file, format!("The file {file:?}"))?)
}

/// The file of `--identity`.
#[derive(Clone)]
pub struct IdentityFile {
    pub path: PathBuf,
    pub keys: Arc<Identities>,
}

impl IdentityFile {
    pub fn read(path: PathBuf) -> Result<Self> {
        Ok(Self { keys: identities(Some(&path))?.into(), path })
    }
}

/// A flag with a path, and a space after it.
pub fn flag(name: &str, path: &Path) -> String {
    format!("--{name}={} ", shell_word(&path.to_string_lossy()))
}

/// A backup, or a database and its WAL. They are sent as they are.
#[derive(Clone)]
pub struct Outgoing {
    pub path: PathBuf,
    wal: Option<PathBuf>,
}

impl Outgoing {
    /// Reads it to its end, unless only the cluster has its key.
    pub fn check(path: PathBuf, keys: Option<&Identities>) -> Result<Self> {
        let found = keys.map(|keys| storage::inspect(&path, keys)).transpose()?.map(|(found, _)| found);
        File::open(&path).map_err(|error| Error::Failed(format!("cannot read {path:?}: {error}")))?;
        let may_have_wal = found.is_none_or(|found| found.form.encoding == Encoding::Sqlite);
        Ok(Self { wal: storage::wal_beside(&path).filter(|_| may_have_wal), path })
    }

    pub fn open(&self, bar: &ProgressBar) -> io::Result<Vec<(Header, Box<dyn Read>)>> {
        let open = |path: &PathBuf| {
            let (file, name) = (File::open(path)?, path.file_name().unwrap_or_default().to_string_lossy());
            let bytes = file.metadata()?.len();
            bar.inc_length(bytes);
            Ok((Header { name: name.into_owned(), bytes }, Box::new(bar.wrap_read(file)) as Box<dyn Read>))
        };
        [&self.path].into_iter().chain(&self.wal).map(open).collect()
    }
}

/// Where a file is to be saved. Until it is whole it lies in a hidden folder beside that, which goes with this.
pub struct Incoming {
    to: PathBuf,
    unfinished: TempDir,
}

impl Incoming {
    pub fn prepare(to: &Path) -> Result<Self> {
        let folder = if to.is_dir() { to } else { to.parent().ok_or(Error::Usage("--file is empty: give a path"))? };
        if !to.is_dir() && to.symlink_metadata().is_ok() {
            let exists = format!("{to:?} exists, and is not overwritten. Give another name, or move it away.");
            return Err(Error::Failed(exists));
        }
        let unfinished = tempfile::Builder::new().prefix(".kanidm-restore-").tempdir_in(folder.join("."));
        let unfinished =
            unfinished.map_err(|error| Error::Failed(format!("cannot write to {to:?}: {}", error.kind())))?;
        Ok(Self { to: to.to_owned(), unfinished })
    }

    pub fn folder(&self) -> &Path {
        self.unfinished.path()
    }

    /// Gives a file, and then any WAL, its name.
    pub fn keep(&self, mut files: Vec<Received>) -> io::Result<Vec<Received>> {
        // The sender's name for it must not lead out of the folder.
        let own_name = files.first().and_then(|file| Path::new(&file.name).file_name());
        let path = if self.to.is_dir() { self.to.join(own_name.unwrap_or("backup".as_ref())) } else { self.to.clone() };
        for (file, ending) in files.iter_mut().zip(["", "-wal"]) {
            let mut name = path.clone().into_os_string();
            name.push(ending);
            let kept = TempPath::try_from_path(&file.path)?.persist_noclobber(&name);
            kept.map_err(|refusal| io::Error::other(format!("cannot make {name:?}: {}", refusal.error)))?;
            file.path = name.into();
        }
        Ok(files)
    }
}

pub fn show_inspection(file: &Path, identity: Option<&Path>, format: Option<Format>) -> Result<()> {
    let (found, warning) = storage::inspect(file, &identities(identity)?)?;
    Page::default().warnings(&warning).eprint();
    let Some(format) = format else {
        let identity = if found.identity.is_some() { "a member's private replication key" } else { "none" };
        return Page::default()
            .field("Domain", &format!("{} ({})", found.domain, found.domain_uuid))
            .field("Version", &format!("Kanidm {}", found.version))
            .field("Entries", &found.entries.to_string())
            .field("Changed", &time::with_age(found.last_change, Timestamp::now()))
            .field("Form", &format!("{}; {} unpacked", found.form, size(found.plain_bytes)))
            .field("Identity", identity)
            .field("SHA-256", &found.sha256)
            .print();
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
    print_data(&facts, format)
}
