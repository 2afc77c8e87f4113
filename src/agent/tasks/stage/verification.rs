//! A staged database is verified by Kanidm, where its check can run, and by us.

use tracing::info;

use crate::{
    kanidm::{
        database::{DbFile, consistency},
        host::Result,
        kanidmd::{HealthCheck, Kanidmd},
    },
    model::{Failure, Reason, text::some_of},
    protocol::{Origin, Stage},
};

/// Returns warnings. A flaw is one if the restore allows that. An undo does: that database has served.
///
/// `sound_indexes`: there is no cause to doubt the indexes, which our own check does not read.
pub fn verify(
    kanidmd: &Kanidmd,
    database: &DbFile,
    stage: &Stage,
    sound_indexes: bool,
    check: HealthCheck,
) -> Result<Vec<String>> {
    info!("verifying the restored database");
    let verify = kanidmd.offline(database, &["verify".as_ref()], check)?;
    if verify.was_killed() {
        let message = format!("kanidmd could not finish verifying. {}", verify.diagnosis());
        return Err(Failure::new(Reason::RestoreFailed, message));
    }
    let (passed, cannot_run) = (verify.succeeded() && verify.log().verified, verify.log().cannot_verify);
    let mut warnings = Vec::new();
    if cannot_run {
        warnings.push(format!(
            "Kanidm {}'s own verification cannot run on this database. The operator has checked its references, \
             memberships and unique names instead.",
            kanidmd.series
        ));
    }
    let finding = match passed || cannot_run {
        true => own_finding(database)?,
        false => Some(format!("The restored database fails Kanidm's verification. {}", verify.diagnosis())),
    };
    warnings.extend(finding.map(|finding| excuse(finding, stage)).transpose()?);
    if cannot_run && !sound_indexes {
        reindex(kanidmd, database, check)?;
    }
    Ok(warnings)
}

fn own_finding(database: &DbFile) -> Result<Option<String>> {
    let flaws = database.open_alone().and_then(|connection| consistency::check(&connection));
    let flaws = flaws.map_err(|error| database.failure("check", &error))?;
    Ok((!flaws.is_empty()).then(|| format!("The restored database fails verification: {}.", some_of(flaws, 3))))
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
