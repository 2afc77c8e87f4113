//! Where the volume remembers its restores.

use std::path::PathBuf;

use kanidmd::host::{Result, files};
use storage::{Descent, PastRestore, Restores};

use super::{Subfolder, Volume};

impl Volume {
    pub(super) fn restores_file(&self) -> PathBuf {
        self.root.join("restores.json")
    }

    /// Until there is such a file, the databases that earlier releases have kept stand for their restores.
    pub fn restores(&self) -> Result<Restores> {
        if let Some(restores) = files::read_json(&self.restores_file())? {
            return Ok(restores);
        }
        let mut kept = self.records(Subfolder::Previous)?;
        kept.extend(self.records(Subfolder::Rejected)?);
        kept.sort_by_key(|(_, record)| record.at);
        let restores = kept.into_iter().map(|(_, record)| PastRestore {
            restore: record.restore,
            spec: None,
            stands: false,
            descent: Descent::default(),
        });
        Ok(Restores { restores: restores.collect(), ..Restores::default() })
    }

    /// Before anything is exchanged.
    pub fn remember_swap(&self, spec: &str, descent: &Descent) -> Result<()> {
        let mut past = self.restores()?;
        if past.position(&self.restore).is_some() {
            return Ok(());
        }
        let (restore, spec, descent) = (self.restore.clone(), Some(spec.to_owned()), descent.clone());
        past.restores.push(PastRestore { restore, spec, stands: false, descent });
        files::write_json(&self.restores_file(), &past)
    }

    pub fn remember_outcome(&self, stands: bool) -> Result<()> {
        let mut past = self.restores()?;
        let Some(own) = past.restores.iter_mut().find(|it| it.restore == self.restore && it.stands != stands) else {
            return Ok(());
        };
        own.stands = stands;
        files::write_json(&self.restores_file(), &past)
    }
}
