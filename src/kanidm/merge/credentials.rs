//! What `keepCredentials` keeps.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::draft::Draft;
use crate::kanidm::{backup::entry::Entry, schema};

const ALSO_KEPT: [&str; 12] = [
    "account_expire",
    "account_softlock_expire",
    "account_valid_from",
    "id_verification_eckey",
    "jws_es256_private_key",
    "oauth2_account_credential_uuid",
    "oauth2_client_secret",
    "oauth2_consent_scope_map",
    "pwd_changed_time",
    schema::CLIENT_SECRET,
    schema::KEYS,
    schema::RESET_TOKENS,
];

/// An attribute that only an entry of this class may have. Kanidm refuses every write to one that breaks that rule,
/// those of a login included.
const NEEDS_CLASS: [(&str, &str); 2] =
    [("unix_password", "posixaccount"), ("oauth2_account_credential_uuid", "oauth2_account")];

pub fn attributes() -> impl Iterator<Item = &'static str> {
    schema::CREDENTIALS.iter().copied().chain(schema::SESSIONS).chain(ALSO_KEPT)
}

pub fn digest(entry: &Entry) -> u64 {
    let mut hasher = DefaultHasher::new();
    attributes().for_each(|attribute| entry.json(attribute).hash(&mut hasher));
    hasher.finish()
}

pub fn keep(today: &Draft, entry: &mut Draft) {
    for attribute in attributes() {
        let class = NEEDS_CLASS.iter().find(|(name, _)| *name == attribute).map(|(_, class)| class);
        if class.is_none_or(|class| entry.has_class(class)) {
            let is_required = attribute == "oauth2_account_credential_uuid";
            let kept = today.get(attribute).or(entry.get(attribute).filter(|_| is_required)).map(str::to_owned);
            entry.set(attribute, kept);
        }
    }
}
