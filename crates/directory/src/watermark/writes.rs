//! Tells the changes that someone asked for from those that logins and tokens leave behind.
//!
//! An entry records only the last change to each attribute, and Kanidm's plugins rewrite some attributes whenever
//! the entry is touched. So the values have to say what happened. One that cannot be read counts as a write.

use jiff::SignedDuration;

use crate::{
    ChangeState, Cid, Entry,
    attributes::{self, Role},
    codec::credentials::{self, Credential, Standing},
};

/// A login's writes are queued, and its session's time is cut to whole seconds.
const ONE_LOGIN: SignedDuration = SignedDuration::from_secs(5);
/// A session that is revoked any younger had not expired.
const SHORTEST_SESSION: SignedDuration = SignedDuration::from_secs(60);

/// The entry's changes, without the bookkeeping of logins.
pub fn of(entry: &Entry, state: &ChangeState) -> Vec<Cid> {
    let values = |name: &str| credentials::all(entry.values(name));
    let sessions = entry.attributes.keys().filter(|name| entry.role(name) == Role::Sessions);
    let sessions: Vec<_> =
        sessions.flat_map(|name| values(name)).filter_map(|it| Some((it.issued_at()?, it))).collect();
    let issued_with =
        |change: Cid| sessions.iter().filter(move |(at, _)| change.at.0.duration_since(*at).abs() <= ONE_LOGIN);
    // A login also revokes the account's expired sessions.
    let revocation = |session: Credential| {
        let (issued_at, Standing::Revoked) = (session.issued_at()?, session.standing()?) else { return Some(None) };
        let change = session.changed()?;
        let may_have_expired = change.at.0.duration_since(issued_at) >= SHORTEST_SESSION;
        Some((!may_have_expired || issued_with(change).next().is_none()).then_some(change))
    };
    // A token for an OAuth2 client itself rewrites that client's keys and classes as they are.
    let is_client_token =
        |change| entry.is_live() && entry.has_class("key_object") && issued_with(change).next().is_some();

    let mut writes = vec![state.made];
    for (name, &change) in &state.changes {
        let is_bookkeeping = |is: bool| is.then(Vec::new);
        let recorded: Option<Vec<Option<Cid>>> = match entry.role(name) {
            // The changes that it follows from count.
            Role::Derived => Some(Vec::new()),
            Role::Sessions => values(name).map(revocation).collect(),
            Role::SigningKeys if entry.has_class("account") => {
                values(name).map(|key| key.changed().map(Some)).collect()
            }
            Role::Consent => is_bookkeeping(entry.get(name).is_some()),
            // Its counter. An update of the credentials writes the other kinds too.
            Role::Credential(attributes::Credential::Passkey) => {
                is_bookkeeping(issued_with(change).any(|(_, session)| session.is_passkey_login()))
            }
            // A new hash, a spent backup code and a security key's counter keep the credential's own time.
            Role::Credential(attributes::Credential::Password) => {
                let set_at = values(name).last().and_then(|password| password.issued_at());
                is_bookkeeping(set_at.is_some_and(|set| change.at.0.duration_since(set) > ONE_LOGIN))
            }
            _ => {
                let is_of_keys = ["class", "key_provider"].contains(&&**name) || name.starts_with("key_action_");
                is_bookkeeping(is_of_keys && is_client_token(change))
            }
        };
        writes.extend(recorded.unwrap_or_else(|| vec![Some(change)]).into_iter().flatten());
    }
    writes
}
