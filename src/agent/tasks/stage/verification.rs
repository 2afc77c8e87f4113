//! What a restore makes of the staged database's verification.

use std::path::PathBuf;

use api::protocol::{Origin, Stage};
use directory::{KeyHandle, Series};
use kanidmd::{
    command::{HealthCheck, Kanidmd},
    database::DbFile,
    host::Result,
    verification,
};
use model::{BackupInfo, Failure, Reason, Verifier};
use serde::{Deserialize, Serialize};
use storage::Descent;
use uuid::Uuid;

use crate::agent::merging;

/// Also returns a warning, for a flaw that the restore allows. An undo does: that database has served.
///
/// A partial result, which was `made_from` the live database, may have the flaws of that and no others.
///
/// `sound_indexes`: there is no cause to doubt the indexes, which our own check does not read.
pub fn verify(
    kanidmd: &Kanidmd,
    database: &DbFile,
    stage: &Stage,
    made_from: Option<&DbFile>,
    sound_indexes: bool,
    check: HealthCheck,
) -> Result<(Verifier, Option<String>)> {
    // A diff goes on whatever Kanidm would find, and only our own findings change what it shows.
    let found = match stage.diff {
        Some(_) => verification::verify_entries(database)?,
        None => verification::verify(kanidmd, database, check)?,
    };
    let excused = match (&found.finding, made_from) {
        (None, _) => None,
        (Some(finding), None) => Some(excuse(finding.clone(), stage)?),
        (Some(finding), Some(live)) if found.is_worse_than(&verification::verify(kanidmd, live, check)?) => {
            return Err(merging::verifies_worse(finding));
        }
        (Some(finding), Some(_)) => Some(format!("{finding} The live database does too, so the restore goes on.")),
    };
    // Only Kanidm's check would have shown indexes that a torn copy has left behind their entries.
    if found.verifier == Verifier::Operator && !sound_indexes {
        verification::reindex(kanidmd, database, check)?;
    }
    Ok((found.verifier, excused))
}

fn excuse(finding: String, stage: &Stage) -> Result<String> {
    if stage.allow_failed_verify {
        return Ok(finding);
    }
    if matches!(stage.origin, Origin::Previous(_)) {
        return Ok(format!("{finding} It was like that before it was replaced, so the undo goes on."));
    }
    let advice = "Choose another backup. Such a database may still serve well: to use it, restore with spec.allow: [FailedVerify].";
    Err(Failure::new(Reason::FailedVerify, format!("{finding} {advice}")))
}

/// A database in the staging folder that has yet to be verified and booted.
#[derive(Default, Serialize, Deserialize)]
pub struct Unverified {
    pub info: BackupInfo,
    pub domain_uuid: Uuid,
    pub identity: Option<KeyHandle>,
    /// The size of its entries as JSON, which is about what a refresh sends.
    pub plain_bytes: u64,
    /// It is a copy of a database, whose indexes came with it.
    pub is_copy: bool,
    pub warnings: Vec<String>,
    /// For an undo, the name of the folder in `previous` that was copied.
    pub undoes: Option<PathBuf>,
    pub descent: Descent,
}

impl Unverified {
    pub fn series(&self) -> Option<Series> {
        Series::find_in(self.info.version.as_deref()?)
    }
}
