//! Taking a restore's folder, and removing staging folders.

use tracing::info;

use super::{Access, Folder, Shelf, Volume};
use crate::{
    kanidm::host::{Result, files},
    model::{Failure, Reason},
};

impl Volume {
    /// Takes this restore's folder on a shelf, if it has one, once no other agent is in it.
    pub fn open(&self, shelf: Shelf) -> Result<Option<Folder>> {
        let folder = Folder::open(&self.own(shelf), Access::Write)?;
        folder.map_or(Ok(None), |folder| self.settle(folder, shelf))
    }

    /// Takes this restore's staging folder, and makes it if need be.
    pub fn staging(&self) -> Result<Folder> {
        let path = self.own(Shelf::Staging);
        for _ in 0..3 {
            // Another agent may sweep the folder, or remove its empty parents, before we hold it.
            files::create_folder(&path).or_else(|_| files::create_folder(&path))?;
            if let Some(folder) = self.open(Shelf::Staging)? {
                return Ok(folder);
            }
        }
        Err(Failure::new(Reason::VolumeUnusable, format!("{} is not a plain folder. Remove it.", path.display())))
    }

    /// Removes other restores' staging folders, unless an agent is using them.
    pub fn sweep(&self) -> Result<()> {
        let own = self.own(Shelf::Staging);
        for path in files::children(&self.shelf(Shelf::Staging))?.into_iter().filter(|path| *path != own) {
            let Some(folder) = Folder::open(&path, Access::WriteIfIdle)? else { continue };
            if let Some(folder) = self.settle(folder, Shelf::Staging)? {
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
        self.tidy();
        Ok(())
    }
}
