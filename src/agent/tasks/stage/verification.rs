//! What a restore makes of the staged database's verification.

use crate::{
    agent::merging::{self, Today},
    kanidm::{
        database::DbFile,
        host::Result,
        kanidmd::{HealthCheck, Kanidmd},
        verification::{self, Verification},
    },
    model::{Failure, Reason},
    protocol::{Origin, Stage},
};

/// Returns warnings. A flaw is one if the restore allows that. An undo does: that database has served.
///
/// A merge, which was made from `today`, may have the flaws of that and no others.
///
/// `sound_indexes`: there is no cause to doubt the indexes, which our own check does not read.
pub fn verify(
    kanidmd: &Kanidmd,
    database: &DbFile,
    stage: &Stage,
    today: Option<&Today>,
    sound_indexes: bool,
    check: HealthCheck,
) -> Result<Vec<String>> {
    let found = verification::verify(kanidmd, database, check)?;
    let excused = match (&found.finding, today) {
        (None, _) => None,
        (Some(finding), None) => Some(excuse(finding.clone(), stage)?),
        (Some(finding), Some(today)) if found.is_worse_than(&verification::verify(kanidmd, &today.0, check)?) => {
            return Err(merging::verifies_worse(finding));
        }
        (Some(finding), Some(_)) => Some(format!("{finding} The live database does too, so the restore goes on.")),
    };
    let Verification { unchecked_by_kanidm, .. } = found;
    if unchecked_by_kanidm.is_some() && !sound_indexes {
        reindex(kanidmd, database, check)?;
    }
    Ok(unchecked_by_kanidm.into_iter().chain(excused).collect())
}

fn excuse(finding: String, stage: &Stage) -> Result<String> {
    if stage.allow_failed_verify {
        return Ok(finding);
    }
    if matches!(stage.origin, Origin::Previous(_)) {
        return Ok(format!("{finding} It was like that before it was replaced, so the undo goes on."));
    }
    let advice =
        "Choose another backup. Such a database may still serve well: to use it, add FailedVerify to spec.allow.";
    Err(Failure::new(Reason::FailedVerify, format!("{finding} {advice}")))
}

/// Only Kanidm's check would have shown indexes that a torn copy has left behind their entries.
fn reindex(kanidmd: &Kanidmd, database: &DbFile, check: HealthCheck) -> Result<()> {
    let reindex = kanidmd.offline(database, &["reindex".as_ref()], check)?;
    if reindex.succeeded() {
        return Ok(());
    }
    let message = format!("kanidmd could not index the database. {}", reindex.diagnosis_with("Choose another backup."));
    Err(Failure::new(Reason::RestoreFailed, message))
}
