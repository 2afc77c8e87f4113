//! Taking a restore's folder, and removing staging folders.

use kanidmd::host::{Result, files};
use model::{Failure, Reason};
use tracing::info;

use super::{Access, Folder, Subfolder, Volume};

impl Volume {
    /// Takes this restore's folder in a subfolder, if it has one, once no other agent is in it.
    pub fn open(&self, subfolder: Subfolder) -> Result<Option<Folder>> {
        let folder = Folder::open(&self.own(subfolder), Access::Write)?;
        folder.map_or(Ok(None), |folder| self.finish_exchange(folder, subfolder))
    }

    /// Takes this restore's staging folder, and makes it if need be.
    pub fn staging(&self) -> Result<Folder> {
        let path = self.own(Subfolder::Staging);
        for _ in 0..3 {
            // Another agent may remove the folder, or its empty parents, before we hold it.
            files::create_folder(&path).or_else(|_| files::create_folder(&path))?;
            if let Some(folder) = self.open(Subfolder::Staging)? {
                return Ok(folder);
            }
        }
        Err(Failure::new(Reason::VolumeUnusable, format!("{} is not a plain folder. Remove it.", path.display())))
    }

    /// Removes other restores' staging folders, unless an agent is using them.
    pub fn remove_stale_staging(&self) -> Result<()> {
        let own = self.own(Subfolder::Staging);
        for path in files::children(&self.subfolder(Subfolder::Staging))?.into_iter().filter(|path| *path != own) {
            let Some(folder) = Folder::open(&path, Access::WriteIfIdle)? else { continue };
            if let Some(folder) = self.finish_exchange(folder, Subfolder::Staging)? {
                info!(folder = %path.display(), "removing what an earlier restore left");
                self.discard(folder)?;
            }
        }
        Ok(())
    }

    /// Removes a folder whose database will never be put in place.
    pub fn discard(&self, folder: Folder) -> Result<()> {
        self.abandon_exchange(&folder)?;
        folder.remove()?;
        files::remove(&self.restores_file().with_extension("part"))?;
        self.remove_empty_folders();
        Ok(())
    }
}
