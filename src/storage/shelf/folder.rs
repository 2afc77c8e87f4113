//! A folder on the primary's volume, or on another PVC.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use tracing::debug;

use super::Shelf;
use crate::{
    kanidm::{
        Server,
        host::{
            Result,
            files::{self, PathContext},
            shutdown,
        },
    },
    model::{ClaimDestination, Failure, Reason},
    storage::{Places, links::resolve},
};

/// No source looks into it, and no name in it looks like a backup's.
const UNFINISHED: &str = ".unfinished";

pub struct FolderShelf {
    folder: PathBuf,
    /// What comes before a file's name in a source.
    prefix: PathBuf,
}

impl FolderShelf {
    /// Not in the server's own backup folder, where Kanidm would count our files among its own, and delete the oldest.
    pub fn on_volume(places: &Places, online_backups: Option<&Path>, server: &Server) -> Result<Self> {
        let is_fit =
            |folder: &PathBuf| server.is_on_pvc(folder) && online_backups.is_none_or(|own| resolve(own) != *folder);
        let folder = places.backup_folders.iter().map(|folder| resolve(folder)).find(is_fit).ok_or_else(|| {
            Failure::new(
                Reason::VolumeUnusable,
                "The primary's PVC has no folder for backups. Choose another destination.",
            )
        })?;
        Ok(Self { folder, prefix: PathBuf::new() })
    }

    pub fn on_claim(mount: &Path, claim: &ClaimDestination) -> Result<Self> {
        let path = claim.path.as_deref().unwrap_or_default();
        let (top, folder) = (resolve(mount), resolve(&mount.join(path.trim_start_matches('/'))));
        let prefix = folder.strip_prefix(top).map(Path::to_owned).map_err(|_| {
            let message = format!("The path {path:?} leads outside PVC {}. Give a folder on it.", claim.claim_name);
            Failure::new(Reason::InvalidPath, message)
        })?;
        Ok(Self { folder, prefix })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Writes `content` under a name that is no backup's, and hands that to `finish`.
    fn write(&self, content: &mut dyn Read, finish: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let unfinished = self.folder.join(UNFINISHED);
        files::create_folder(&self.folder)?;
        // Whoever has the lock may remove what a killed writer left. Without locks, a second writer fails, and no more.
        let lock = files::open(&self.folder)?;
        lock.lock().unwrap_or_else(|error| debug!(%error, "writing without a lock"));
        files::remove_tree(&unfinished)?;
        files::create_folder(&unfinished)?;
        let written =
            tempfile::NamedTempFile::new_in(&unfinished).context("write to", &self.folder).and_then(|mut file| {
                let path = file.path().to_owned();
                shutdown::on_stop(move || files::remove(&path));
                io::copy(content, &mut file)
                    .and_then(|_| file.as_file().sync_all())
                    .context("write to", &self.folder)?;
                finish(file.path())
            });
        fs::remove_dir(&unfinished).unwrap_or_else(|error| debug!(%error, "the folder for unfinished files stays"));
        written.and_then(|()| files::sync(&self.folder))
    }
}

impl Shelf for FolderShelf {
    fn try_writing(&self) -> Result<()> {
        let existing = self.folder.ancestors().find(|folder| folder.exists()).unwrap_or(&self.folder);
        tempfile::tempfile_in(existing).map(drop).context("write to", existing)
    }

    fn put(&self, name: &str, content: &mut dyn Read) -> Result<()> {
        self.write(content, |written| files::rename(written, &self.folder.join(name)))
    }

    fn names(&self) -> Result<Vec<String>> {
        Ok(files::children(&self.folder)?
            .iter()
            .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()))
            .collect())
    }

    fn open(&self, name: &str) -> Result<Option<Box<dyn Read + '_>>> {
        let path = self.folder.join(name);
        Ok(files::if_present(File::open(&path)).context("read", &path)?.map(|file| Box::new(file) as _))
    }

    fn remove(&self, name: &str) -> Result<()> {
        files::remove(&self.folder.join(name))
    }

    fn address(&self, name: &str) -> String {
        self.prefix.join(name).to_string_lossy().into_owned()
    }
}
