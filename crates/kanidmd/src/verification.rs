//! A restored database is verified by Kanidm, where its check can run, and by us.

use std::collections::BTreeMap;

use directory::{
    Snapshot, Tables,
    consistency::{self, Flaw},
    policy::{self, Notes, Repair},
};
use model::{Failure, Reason, Verifier, text::some_of};
use tracing::info;

use crate::{DbFile, Kanidmd, Result};

pub struct Verification {
    /// What is wrong, as a sentence.
    pub finding: Option<String>,
    /// Our own check does not read the indexes.
    pub verifier: Verifier,
    /// What Kanidm's check has found, by kind. Its entries' IDs differ between two databases.
    faults: BTreeMap<String, u32>,
}

impl Verification {
    /// Spares kanidmd a start, which takes seconds on a large database.
    pub fn of_entries(database: &DbFile) -> Result<Self> {
        let damage: Vec<_> = consistency::check(&database.snapshot()?)?.into_iter().filter(Flaw::is_damage).collect();
        let finding =
            (!damage.is_empty()).then(|| format!("The restored database fails verification: {}.", some_of(damage, 3)));
        Ok(Self { finding, verifier: Verifier::Operator, faults: BTreeMap::new() })
    }

    /// By Kanidm's check alone.
    pub fn is_worse_than(&self, other: &Self) -> bool {
        self.faults.iter().any(|(kind, count)| other.faults.get(kind).is_none_or(|known| count > known))
    }
}

impl Kanidmd<'_> {
    pub fn verify(&self, database: &DbFile) -> Result<Verification> {
        // A merge has left the indexes to Kanidm, whose check would find them stale.
        if database.open()?.index_version() == Some(0) {
            self.reindex(database)?;
        }
        info!("verifying the restored database");
        let (verify, verifier) = (self.offline(database, "verify", None)?, Verifier::KanidmAndOperator);
        if verify.was_killed() {
            let message = format!("kanidmd could not finish verifying. {}", verify.diagnosis());
            return Err(Failure::new(Reason::RestoreFailed, message));
        }
        if verify.log().cannot_verify {
            return Verification::of_entries(database);
        }
        if verify.succeeded() && verify.log().verified {
            return Ok(Verification { verifier, ..Verification::of_entries(database)? });
        }
        let finding = Some(format!("The restored database fails Kanidm's verification. {}", verify.diagnosis()));
        let mut faults = verify.log().faults.clone();
        faults.insert("Failed".to_owned(), 1);
        Ok(Verification { finding, verifier, faults })
    }

    pub fn reindex(&self, database: &DbFile) -> Result<()> {
        let reindex = self.offline(database, "reindex", None)?;
        if reindex.succeeded() {
            return Ok(());
        }
        let message =
            format!("kanidmd could not index the database. {}", reindex.diagnosis_with("Choose another backup."));
        Err(Failure::new(Reason::RestoreFailed, message))
    }
}

/// Drops those of the dangling references among `flaws` that are within `scope`. Returns whether it has written.
pub fn mend(database: &Snapshot, flaws: &[Flaw], scope: Repair, notes: &mut Notes) -> Result<bool> {
    if !flaws.iter().any(|flaw| flaw.can_be_mended() && (scope == Repair::Damage || !flaw.is_damage())) {
        return Ok(false);
    }
    Ok(directory::apply(database, &policy::repair(database, scope, notes)?, &database.database)? > 0)
}
