//! What Kanidm's schema says of entries and attributes. From 1.11 on, a database no longer holds it.

use uuid::{Uuid, uuid};

use super::backup::entry::Entry;
use crate::model::EntryKind;

/// Built-in entries have UUIDs below this.
pub const FIRST_DYNAMIC: Uuid = Uuid::from_u128(1 << 48);
/// The group that every administrative group is a member of.
pub const HIGH_PRIVILEGE: Uuid = uuid!("00000000-0000-0000-0000-000000001000");

/// What lets someone in.
pub const CREDENTIALS: &[&str] = &[
    "api_token_session",
    "application_password",
    "attested_passkeys",
    "passkeys",
    "primary_credential",
    "radius_secret",
    "ssh_publickey",
    "sync_token_session",
    "unix_password",
];

pub const SESSIONS: [&str; 2] = ["user_auth_token_session", "oauth2_session"];
/// The links that let their holder set new credentials.
pub const RESET_TOKENS: &str = "credential_update_intent_token";
/// The keys that an OAuth2 client, a service account or the domain signs with.
pub const KEYS: &str = "key_internal_data";
pub const CLIENT_SECRET: &str = "oauth2_rs_basic_secret";
/// What an OAuth2 client grants to groups.
pub const OAUTH2_MAPS: [&str; 3] = ["oauth2_rs_scope_map", "oauth2_rs_sup_scope_map", "oauth2_rs_claim_map"];

/// Each server works these out for itself. They have no change ID.
pub const UNREPLICATED: [&str; 5] = ["created_at_cid", "directmemberof", "dynmember", "last_modified_cid", "memberof"];

/// No two entries may share a value of one of these.
pub const UNIQUE: [&str; 7] =
    ["name", "spn", "gidnumber", "mail", "nsuniqueid", "sync_external_id", "hmac_name_history"];

/// An entry is invalid once it has lost all the references in one of these.
pub const REQUIRED_REFERENCES: [&str; 6] =
    ["acp_receiver_group", "key_provider", "linked_group", "oauth2_account_provider", "refers", "sync_parent_uuid"];

/// Nothing for an entry that is deleted, or that the server keeps for its own ends.
pub fn kind_of(entry: &Entry) -> Option<EntryKind> {
    let classes = entry.classes();
    let has = |wanted: &[&str]| classes.iter().any(|class| wanted.contains(&class.as_str()));
    let is_own_schema = has(&["attributetype", "classtype"]) && entry.uuid()? < FIRST_DYNAMIC;
    if !entry.is_live() || is_own_schema || has(&["assertion_nonce", "memorial", "outbound_message"]) {
        return None;
    }
    // An OAuth2 client is an account too, so it comes first.
    let kinds: [(&[&str], _); 6] = [
        (&["oauth2_resource_server"], EntryKind::Oauth2Client),
        (&["group"], EntryKind::Group),
        (&["person"], EntryKind::Person),
        (&["account"], EntryKind::ServiceAccount),
        (&["access_control_profile"], EntryKind::AccessControl),
        (&["domain_info", "system_config", "feature"], EntryKind::Settings),
    ];
    Some(kinds.into_iter().find(|(classes, _)| has(classes)).map_or(EntryKind::Other, |(_, kind)| kind))
}
