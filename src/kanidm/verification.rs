//! A restored database is verified by Kanidm, where its check can run, and by us.

use std::collections::BTreeMap;

use tracing::info;

use super::{
    consistency::{self, Flaw},
    database::{DbFile, Tables},
    host::Result,
    kanidmd::{HealthCheck, Kanidmd},
    merge::{self, Repair},
};
use crate::model::{Failure, Reason, Verifier, text::some_of};

pub struct Verification {
    /// What is wrong, as a sentence.
    pub finding: Option<String>,
    /// Our own check does not read the indexes.
    pub verifier: Verifier,
    /// What Kanidm's check has found, by kind. Its entries' IDs differ between two databases.
    faults: BTreeMap<String, u32>,
}

impl Verification {
    /// By Kanidm's check alone.
    pub fn is_worse_than(&self, other: &Self) -> bool {
        self.faults.iter().any(|(kind, count)| other.faults.get(kind).is_none_or(|known| count > known))
    }
}

pub fn verify(kanidmd: &Kanidmd, database: &DbFile, check: HealthCheck) -> Result<Verification> {
    // A merge has left the indexes to Kanidm, whose check would find them stale.
    if database.open()?.index_version() == Some(0) {
        reindex(kanidmd, database, check)?;
    }
    info!("verifying the restored database");
    let verify = kanidmd.offline(database, &["verify".as_ref()], check)?;
    if verify.was_killed() {
        let message = format!("kanidmd could not finish verifying. {}", verify.diagnosis());
        return Err(Failure::new(Reason::RestoreFailed, message));
    }
    let (passed, cannot_run) = (verify.succeeded() && verify.log().verified, verify.log().cannot_verify);
    let verifier = if cannot_run { Verifier::Operator } else { Verifier::KanidmAndOperator };
    let finding = match passed || cannot_run {
        true => own_finding(database)?,
        false => Some(format!("The restored database fails Kanidm's verification. {}", verify.diagnosis())),
    };
    let mut faults = BTreeMap::new();
    if !passed && !cannot_run {
        faults.extend(verify.log().faults.clone().into_iter().chain([("Failed".to_owned(), 1)]));
    }
    Ok(Verification { finding, verifier, faults })
}

fn own_finding(database: &DbFile) -> Result<Option<String>> {
    let damage: Vec<_> = flaws(database)?.into_iter().filter(Flaw::is_damage).collect();
    Ok((!damage.is_empty()).then(|| format!("The restored database fails verification: {}.", some_of(damage, 3))))
}

pub fn flaws(database: &DbFile) -> Result<Vec<Flaw>> {
    consistency::check(&database.open()?).map_err(|error| database.failure("check", &error))
}

/// Drops those of the dangling references among `flaws` that are within `scope`. Returns the ones that meant something.
pub fn mend(database: &DbFile, flaws: &[Flaw], scope: Repair) -> Result<Vec<String>> {
    let is_due = |flaw: &Flaw| flaw.can_be_mended() && (scope == Repair::Damage || !flaw.is_damage());
    if flaws.iter().any(is_due) { merge::repair(&database.open()?, scope) } else { Ok(Vec::new()) }
}

pub fn reindex(kanidmd: &Kanidmd, database: &DbFile, check: HealthCheck) -> Result<()> {
    let reindex = kanidmd.offline(database, &["reindex".as_ref()], check)?;
    if reindex.succeeded() {
        return Ok(());
    }
    let message = format!("kanidmd could not index the database. {}", reindex.diagnosis_with("Choose another backup."));
    Err(Failure::new(Reason::RestoreFailed, message))
}
