//! Tells whose each backup is. [`model::lines`] then chooses among the lines.

use std::{collections::BTreeMap, path::PathBuf};

use itertools::Itertools;
use jiff::Timestamp;
use model::{ClaimId, Line, Uid};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{candidate::Candidate, journal::Position, kaniop};

/// What is known of the target that reads or writes backups.
#[derive(Clone, Debug, Default)]
pub struct OwnLine {
    pub namespace: String,
    pub target: Uid,
    pub name: String,
    /// The primary's PVC. A clone has another, even if its volume is a copy.
    pub claim: Option<ClaimId>,
    pub domain: Option<String>,
    /// The domain UUID of the live database.
    pub installation: Option<Uuid>,
    /// That file, which is no source.
    pub database: Option<PathBuf>,
    pub restored_from: Vec<Ancestor>,
    /// How far the journal on its volume has come.
    pub journal: Option<Position>,
}

/// A backup that the live data was restored from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ancestor {
    pub line: Line,
    pub taken_at: Timestamp,
}

impl OwnLine {
    /// The line of this volume's backups of that installation.
    pub fn line(&self, installation: Uuid) -> Line {
        Line::of(self.claim.as_ref().map_or("", |claim| claim.uid.as_str()), Some(installation))
    }

    fn wrote(&self, backup: &Candidate) -> bool {
        self.claim.is_some() && backup.installation.is_some_and(|it| backup.line == Some(self.line(it)))
    }

    /// A database that was lost, or made afresh, leaves the volume's one earlier installation as its own.
    fn installation_among(&self, backups: &[Candidate]) -> Option<Uuid> {
        let mut written = backups.iter().filter(|it| self.wrote(it)).map(|it| it.installation);
        let is_listed = self.installation.is_some() && backups.iter().any(|it| it.installation == self.installation);
        written.all_equal_value().ok().filter(|_| !is_listed).unwrap_or(self.installation)
    }
}

/// Gives each backup its line, and says whether that is the target's own. `backups` has the newest first.
pub(super) fn assign(backups: &mut [Candidate], own: &OwnLine, is_local: bool) {
    let installation = own.installation_among(backups);
    let is_of_installation = |backup: &Candidate| installation.is_some() && backup.installation == installation;
    // By installation, who may have written the backups that name no line: Kanidm's own, and those of 43ae573.
    let (mut originals, mut namespaces) = (BTreeMap::new(), BTreeMap::new());
    for (backup, record) in backups.iter().filter_map(|backup| Some((backup, backup.record.as_ref()?))) {
        let namespace = record.namespace().map(str::to_owned);
        match backup.line.clone() {
            Some(line) if record.original => {
                originals.insert(record.domain_uuid, Original { line, namespace, since: backup.time() });
            }
            Some(_) => {}
            None => namespaces.extend(namespace.map(|namespace| (record.domain_uuid, namespace))),
        }
    }
    for backup in backups.iter_mut() {
        let mut is_unclaimed = false;
        if backup.manifest().is_some() {
            let cluster = kaniop::cluster(&backup.file.key).unwrap_or_default();
            (backup.line, backup.is_own) = (Some(Line::of(cluster, None)), cluster == own.target.as_str());
        } else if let (None, Some(of)) = (&backup.line, backup.installation) {
            let (namespace, original) = (namespace_of(backup), originals.get(&of));
            let line = original.filter(|it| it.may_have_written(backup)).map(|it| it.line.clone());
            is_unclaimed = line.is_none()
                && namespace.is_none_or(|it| it == own.namespace)
                && original.is_none_or(|it| it.line != own.line(of));
            let namespace = namespace.or(namespaces.get(&of).map(String::as_str)).unwrap_or_default();
            backup.line = line.or_else(|| Some(Line::of(namespace, Some(of))));
        }
        backup.is_own |= is_of_installation(backup) && (is_local || is_unclaimed || own.wrote(backup));
    }

    // A target that only reads another's backups wants the newest of them, not the one that it took last time.
    let has_own = backups.iter().any(|backup| backup.is_own);
    for Ancestor { line, taken_at } in &own.restored_from {
        let mut of_line =
            backups.iter_mut().filter(|it| it.line.as_ref() == Some(line) && it.skip.is_none()).peekable();
        if has_own || of_line.peek().is_some_and(|newest| newest.time() <= *taken_at) {
            of_line.filter(|it| it.time() <= *taken_at).for_each(|it| it.is_own = true);
        }
    }
}

/// The volume that Kanidm was installed on.
struct Original {
    line: Line,
    namespace: Option<String>,
    /// From then on its records have named their line.
    since: Timestamp,
}

impl Original {
    fn may_have_written(&self, backup: &Candidate) -> bool {
        let is_from_here = namespace_of(backup).is_none_or(|it| Some(it) == self.namespace.as_deref());
        is_from_here && (backup.record.is_none() || backup.time() < self.since)
    }
}

fn namespace_of(backup: &Candidate) -> Option<&str> {
    backup.record.as_ref()?.namespace()
}
