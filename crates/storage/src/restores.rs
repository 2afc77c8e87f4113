//! Every restore that has reached its swap on a volume. It outlives the workload, and the restores' own objects.

use jiff::Timestamp;
use model::{ClaimId, Failure, Format, Reason, RestoreId, is_default};
use serde::{Deserialize, Serialize};

use super::Ancestor;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Restores {
    pub format: Format,
    /// The oldest first, whatever the clocks said.
    pub restores: Vec<PastRestore>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PastRestore {
    pub restore: RestoreId,
    /// The fingerprint of its spec. Nothing for one that 43ae573 or 965e109 ran.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spec: Option<String>,
    /// Its swap took place, and was not rolled back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stands: bool,
    #[serde(flatten)]
    pub descent: Descent,
}

/// Where a restore takes the whole directory from. A partial one leaves it as it is.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Descent {
    pub from: Option<Ancestor>,
    /// It puts back what this restore had replaced.
    pub before: Option<RestoreId>,
    /// The live database was another installation's.
    pub imported: bool,
}

impl Restores {
    /// `fingerprints` are those that the spec of the restore `id` can have had.
    pub fn refuse_repeat(&self, id: &RestoreId, fingerprints: &[String]) -> Result<(), Failure> {
        let is_repeated = |past: &PastRestore| {
            let is_same_spec = past.spec.as_ref().is_none_or(|spec| fingerprints.contains(spec));
            past.restore.name == id.name && past.restore.uid != id.uid && is_same_spec
        };
        if !self.restores.iter().any(is_repeated) {
            return Ok(());
        }
        let message = format!(
            "A restore named {} has run on this volume before, and running it again would discard what was written since. To restore again, use a new name.",
            id.name
        );
        Err(Failure::new(Reason::AlreadyRestored, message))
    }

    pub fn position(&self, id: &RestoreId) -> Option<usize> {
        self.restores.iter().position(|past| past.restore == *id)
    }

    /// The backups that the live data descends from.
    pub fn ancestors(&self) -> Vec<Ancestor> {
        let (mut ancestors, mut end) = (Vec::new(), self.restores.len());
        while let Some(last) = self.restores[..end].iter().rposition(|past| past.stands) {
            let Descent { from, before, imported } = &self.restores[last].descent;
            ancestors.extend(from.clone());
            let undone = before.as_ref().and_then(|undone| self.position(undone));
            end = undone.unwrap_or(if *imported { 0 } else { last }).min(last);
        }
        ancestors
    }

    /// Whether Kanidm was installed on this very volume. A copy's PVC is younger than its directory.
    pub fn is_original(&self, claim: Option<&ClaimId>, installed_at: Option<Timestamp>) -> bool {
        let has_imported = self.restores.iter().any(|past| past.stands && past.descent.imported);
        !has_imported && claim.zip(installed_at).is_some_and(|(claim, installed_at)| claim.created <= installed_at)
    }
}
