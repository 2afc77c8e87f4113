//! The credentials that were added since the backup, and stay. After a break-in, the intruder's are among them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{directory::Directory, draft::Draft};
use crate::{
    kanidm::{
        attributes::Role,
        credentials::{self, Item},
        schema::HIGH_PRIVILEGE,
    },
    model::{Failure, KeptCredential},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kept {
    pub credential: KeptCredential,
    entry: Uuid,
    /// Its attribute and digest, if it is one value among others.
    value: Option<(String, String)>,
}

impl Kept {
    /// What `result` has, and the backup's version of the entry lacks.
    pub fn all(backups: Option<&Draft>, result: &Draft, today: &Draft, allows_recovery: bool) -> Vec<Self> {
        let (mut all, now) = (Vec::new(), Timestamp::now());
        let is_privileged = |entry: &Draft| entry.values::<Uuid>("memberof").contains(&HIGH_PRIVILEGE);
        let privileged = is_privileged(today) || is_privileged(result) || result.has_class("domain_info");
        let mut add = |what: String, value| {
            let credential = KeptCredential { privileged, message: format!("{}: {what}", result.label()) };
            all.push(Self { credential, entry: result.uuid, value });
        };
        for (name, stored) in &result.attributes {
            let (role, old) = (result.role(name), backups.and_then(|entry| entry.get(name)));
            let what = match role {
                Role::Credential(kind) => kind.to_string(),
                Role::SigningKeys => "a signing key".to_owned(),
                Role::ResetLinks => "a reset link".to_owned(),
                Role::Mail if allows_recovery => {
                    let old = credentials::addresses(old);
                    if credentials::addresses(Some(stored)).iter().any(|address| !old.contains(address)) {
                        add("a mail address for account recovery".to_owned(), None);
                    }
                    continue;
                }
                _ => continue,
            };
            for item in credentials::gained(role, old, Some(stored), now) {
                add(item.describe(&what), Some((name.clone(), item.digest())));
            }
        }
        let is_locked = |entry: &Draft| credentials::is_locked(|name| entry.get(name), now);
        if backups.is_some_and(is_locked) && !is_locked(result) {
            add("the account has been unlocked".to_owned(), None);
        }
        all
    }

    /// Whether it has not been revoked since it was found.
    pub fn stands(&self, today: &Directory) -> Result<bool, Failure> {
        let Some((name, digest)) = &self.value else { return Ok(true) };
        let items = |entry: Draft| credentials::gained(entry.role(name), None, entry.get(name), Timestamp::now());
        Ok(today.get_known(self.entry)?.map(items).unwrap_or_default().iter().map(Item::digest).any(|it| it == *digest))
    }
}
