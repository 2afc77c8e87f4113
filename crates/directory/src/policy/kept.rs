//! The credentials that were added since the backup, and stay. After a break-in, the intruder's are among them.

use model::KeptCredential;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Entry, Result, Snapshot, attributes::Role, codec::credentials};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kept {
    pub credential: KeptCredential,
    entry: Uuid,
    /// Its attribute and digest, if it is one value among others.
    value: Option<(String, String)>,
}

impl Kept {
    /// What a live `result` has, and the backup's version of the entry lacks.
    pub fn all(backups: Option<&Entry>, result: &Entry, today: &Entry, allows_recovery: bool) -> Vec<Self> {
        let mut all = Vec::new();
        let privileged = today.is_privileged() || result.is_privileged() || result.has_class("domain_info");
        let mut add = |what: String, value| {
            let credential = KeptCredential { privileged, message: format!("{}: {what}", result.label()) };
            all.extend(result.is_live().then(|| Self { credential, entry: result.uuid, value }));
        };
        for (name, new) in &result.attributes {
            let old = backups.map_or(&[][..], |entry| entry.values(name));
            let what = match result.role(name) {
                _ if new.items == old => continue,
                Role::Credential(kind) => kind.to_string(),
                Role::SigningKeys => "a signing key".to_owned(),
                Role::ResetLinks => "a reset link".to_owned(),
                Role::Mail if allows_recovery && !credentials::gained(old, &new.items).is_empty() => {
                    add("a mail address for account recovery".to_owned(), None);
                    continue;
                }
                _ => continue,
            };
            for credential in credentials::gained(old, &new.items) {
                add(credential.describe(&what), Some((name.to_string(), credential.digest())));
            }
        }
        if backups.is_some_and(Entry::is_locked) && !result.is_locked() {
            add("the account has been unlocked".to_owned(), None);
        }
        all
    }

    /// Whether it has not been revoked since it was found.
    pub fn stands(&self, today: &Snapshot) -> Result<bool> {
        let Some((name, digest)) = &self.value else { return Ok(true) };
        let has_it =
            |entry: Entry| credentials::gained(&[], entry.values(name)).iter().any(|it| it.digest() == *digest);
        Ok(today.get_known(self.entry)?.is_some_and(has_it))
    }
}
