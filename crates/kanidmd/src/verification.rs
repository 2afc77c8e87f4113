//! A restored database is verified by Kanidm, where its check can run, and by us.

use std::collections::BTreeMap;

use directory::{
    Snapshot, Tables,
    consistency::{self, Flaw},
    policy::{self, Notes, Repair},
};
use model::{Failure, Reason, Verifier, text::some_of};
use tracing::info;

use crate::{
    command::{HealthCheck, Kanidmd},
    database::DbFile,
    host::Result,
};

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

/// Spares kanidmd a start, which takes seconds on a large database.
pub fn verify_entries(database: &DbFile) -> Result<Verification> {
    Ok(Verification { finding: own_finding(database)?, verifier: Verifier::Operator, faults: BTreeMap::new() })
}

fn own_finding(database: &DbFile) -> Result<Option<String>> {
    let damage: Vec<_> = consistency::check(&database.snapshot()?)?.into_iter().filter(Flaw::is_damage).collect();
    Ok((!damage.is_empty()).then(|| format!("The restored database fails verification: {}.", some_of(damage, 3))))
}

/// Drops those of the dangling references among `flaws` that are within `scope`. Returns whether it has written.
pub fn mend(database: &Snapshot, flaws: &[Flaw], scope: Repair, notes: &mut Notes) -> Result<bool> {
    if !flaws.iter().any(|flaw| flaw.can_be_mended() && (scope == Repair::Damage || !flaw.is_damage())) {
        return Ok(false);
    }
    Ok(directory::apply(database, &policy::repair(database, scope, notes)?, &database.database)? > 0)
}

pub fn reindex(kanidmd: &Kanidmd, database: &DbFile, check: HealthCheck) -> Result<()> {
    let reindex = kanidmd.offline(database, &["reindex".as_ref()], check)?;
    if reindex.succeeded() {
        return Ok(());
    }
    let message = format!("kanidmd could not index the database. {}", reindex.diagnosis_with("Choose another backup."));
    Err(Failure::new(Reason::RestoreFailed, message))
}
