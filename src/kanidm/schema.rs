//! What Kanidm's schema says of entries and attributes. From 1.11 on, a database no longer holds it.

use uuid::{Uuid, uuid};

use super::backup::entry::Entry;
use crate::model::EntryKind;

/// Built-in entries have UUIDs below this.
pub const FIRST_DYNAMIC: Uuid = Uuid::from_u128(1 << 48);
/// The group that every administrative group is a member of.
pub const HIGH_PRIVILEGE: Uuid = uuid!("00000000-0000-0000-0000-000000001000");

/// Each server works these out for itself. They have no change ID.
pub const UNREPLICATED: [&str; 5] = ["created_at_cid", "directmemberof", "dynmember", "last_modified_cid", "memberof"];

/// No two entries may share a value of one of these.
pub const UNIQUE: [&str; 7] =
    ["name", "spn", "gidnumber", "mail", "nsuniqueid", "sync_external_id", "hmac_name_history"];

/// An entry is invalid once it has lost all the references in one of these.
pub const REQUIRED_REFERENCES: [&str; 6] =
    ["acp_receiver_group", "key_provider", "linked_group", "oauth2_account_provider", "refers", "sync_parent_uuid"];

/// What a live entry of each class must have.
pub const REQUIRED: [(&str, &[&str]); 11] = [
    ("account", &["displayname", "spn"]),
    ("application", &["linked_group"]),
    ("client_certificate", &["certificate", "refers"]),
    ("group", &["spn"]),
    ("oauth2_account", &["oauth2_account_provider", "oauth2_account_unique_user_id", "oauth2_account_unique_user_sub"]),
    ("oauth2_resource_server_basic", &["oauth2_rs_basic_secret"]),
    ("person", &["name"]),
    ("posixaccount", &["gidnumber"]),
    ("posixgroup", &["gidnumber"]),
    ("service_account", &["name"]),
    ("sync_object", &["sync_parent_uuid"]),
];

/// Whether this is the domain's entry, and lets people ask for a reset link by mail.
pub fn allows_recovery(entry: &Entry) -> bool {
    entry.values::<bool>("domain_allow_account_recovery").contains(&true)
}

/// Nothing for an entry that is deleted, or that the server keeps for its own ends.
pub fn kind_of(entry: &Entry) -> Option<EntryKind> {
    kind_by_class(entry).filter(|_| entry.is_live())
}

/// An entry keeps its classes in the recycle bin.
pub fn kind_by_class(entry: &Entry) -> Option<EntryKind> {
    let classes = entry.classes();
    let has = |wanted: &[&str]| classes.iter().any(|class| wanted.contains(&class.as_str()));
    let is_own_schema = has(&["attributetype", "classtype"]) && entry.uuid()? < FIRST_DYNAMIC;
    if is_own_schema || has(&["assertion_nonce", "conflict", "memorial", "outbound_message", "tombstone"]) {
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
