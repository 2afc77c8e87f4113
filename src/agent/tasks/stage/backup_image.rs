//! `spec.backupImage`: an init container restores the backup with the series that wrote it, and hands the result on.

use std::path::PathBuf;

use api::protocol::{Report, Stage, paths};
use directory::Series;
use kanidmd::host::{Result, files};
use model::{Failure, Reason};
use serde::{Deserialize, Serialize};

use super::{from_backup, verification::Unverified};
use crate::agent::{
    member::{Member, Pod},
    volume::{Folder, space::Space},
};

/// It stays within one pod, so it is no stored format.
#[derive(Serialize, Deserialize)]
pub enum Handover {
    /// The database is in the staging folder.
    Restored(Box<Unverified>),
    /// The backup is not one for this series.
    Unread(Series),
    Refused(Report),
}

pub fn restore(member: &Member, stage: &Stage, folder: &Folder, space: &Space) -> Result<Handover> {
    let kanidmd = member.kanidmd().map_err(|failure| match failure.reason {
        Reason::UnsupportedTarget => Failure::new(
            Reason::InvalidSpec,
            "spec.backupImage has no kanidmd that runs where the server's image has it. Set it to an earlier release of that image.",
        ),
        _ => failure,
    })?;
    let fetched = from_backup::fetch(member, stage, folder, space)?;
    if from_backup::is_database(&fetched.inspection)
        || Series::find_in(&fetched.inspection.version) != Some(kanidmd.series)
    {
        return Ok(Handover::Unread(kanidmd.series));
    }
    let mut restored = from_backup::restore(member, fetched, &kanidmd, folder, space)?;
    restored.warnings.extend(space.reclaimed());
    Ok(Handover::Restored(restored.into()))
}

impl Handover {
    pub fn leave(&self, pod: &Pod) -> Result<()> {
        files::write_json(&path(pod), self)
    }

    /// It can hold a private key, so it is read once.
    pub fn take(pod: &Pod) -> Result<Option<Self>> {
        let handover = files::read_json(&path(pod))?;
        files::remove(&path(pod)).map(|()| handover)
    }
}

fn path(pod: &Pod) -> PathBuf {
    pod.path(paths::SCRATCH).join("handover.json")
}
