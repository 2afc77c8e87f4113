//! A restored database is verified by Kanidm, where its check can run, and by us.

use std::collections::BTreeMap;

use tracing::info;

use super::{
    database::{DbFile, consistency},
    host::Result,
    kanidmd::{HealthCheck, Kanidmd},
};
use crate::model::{Failure, Reason, text::some_of};

pub struct Verification {
    /// What is wrong, as a sentence.
    pub finding: Option<String>,
    /// Says so, if only our own check has run. That does not read the indexes.
    pub unchecked_by_kanidm: Option<String>,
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
    info!("verifying the restored database");
    let verify = kanidmd.offline(database, &["verify".as_ref()], check)?;
    if verify.was_killed() {
        let message = format!("kanidmd could not finish verifying. {}", verify.diagnosis());
        return Err(Failure::new(Reason::RestoreFailed, message));
    }
    let (passed, cannot_run) = (verify.succeeded() && verify.log().verified, verify.log().cannot_verify);
    let unchecked_by_kanidm = cannot_run.then(|| {
        format!(
            "Kanidm {}'s own verification cannot run on this database. The operator has checked its references, \
             memberships and unique names instead.",
            kanidmd.series
        )
    });
    let finding = match passed || cannot_run {
        true => own_finding(database)?,
        false => Some(format!("The restored database fails Kanidm's verification. {}", verify.diagnosis())),
    };
    let mut faults = BTreeMap::new();
    if !passed && !cannot_run {
        faults.extend(verify.log().faults.clone().into_iter().chain([("Failed".to_owned(), 1)]));
    }
    Ok(Verification { finding, unchecked_by_kanidm, faults })
}

fn own_finding(database: &DbFile) -> Result<Option<String>> {
    let flaws = database.open_alone().and_then(|connection| consistency::check(&connection));
    let flaws = flaws.map_err(|error| database.failure("check", &error))?;
    Ok((!flaws.is_empty()).then(|| format!("The restored database fails verification: {}.", some_of(flaws, 3))))
}
