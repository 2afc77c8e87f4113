//! Which differences between two versions of an entry count.

use jiff::Timestamp;
use serde_json::Value;
use uuid::Uuid;

use crate::kanidm::{backup::entry::Entry, schema::CREDENTIALS};

/// What logins write, and what the server derives from other attributes or entries.
const BOOKKEEPING: &[&str] = &[
    "account_softlock_expire",
    "created_at_cid",
    "credential_update_intent_token",
    "directmemberof",
    "dynmember",
    "hmac_name_history",
    "last_modified_cid",
    "memberof",
    "name_history",
    "oauth2_session",
    "pwd_changed_time",
    "recycled_directmemberof",
    "user_auth_token_session",
];

/// What a login with a passkey or security key updates inside it.
const AUTHENTICATOR_STATE: &[&str] = &["counter", "backup_state", "backup_eligible"];

pub fn compared<'a>(entry: &'a Entry) -> impl Iterator<Item = &'a str> {
    entry.attributes().filter(|attribute| !BOOKKEEPING.contains(attribute))
}

/// The attributes that differ, in order. The name stands for the SPN, and the entry for its UUID.
pub fn differing<'a>(a: Option<&'a Entry>, b: Option<&'a Entry>) -> Vec<&'a str> {
    let mut names: Vec<_> = a.into_iter().chain(b).flat_map(compared).collect();
    names.sort_unstable();
    names.dedup();
    names.retain(|name| !["spn", "uuid"].contains(name) && a.zip(b).is_none_or(|(a, b)| differs(name, a, b)));
    names
}

fn differs(attribute: &str, a: &Entry, b: &Entry) -> bool {
    match attribute {
        _ if a.json(attribute) == b.json(attribute) => false,
        "member" => members(a) != members(b),
        "class" => classes(a) != classes(b),
        _ if CREDENTIALS.contains(&attribute) => lacks(attribute, Some(a), b) || lacks(attribute, Some(b), a),
        _ => as_set(attribute, a) != as_set(attribute, b),
    }
}

/// Expired, or not valid yet. Kanidm locks an account by expiring it.
pub fn is_locked(entry: &Entry, now: Timestamp) -> bool {
    let times = |attribute| entry.values::<Timestamp>(attribute).into_iter();
    times("account_expire").any(|end| end <= now) || times("account_valid_from").any(|start| start > now)
}

/// In order.
fn members(group: &Entry) -> Vec<Uuid> {
    let mut members = group.values("member");
    members.sort_unstable();
    members
}

/// The class `memberof` comes with an entry's first group.
pub fn classes(entry: &Entry) -> Vec<String> {
    let mut classes = entry.classes();
    classes.retain(|class| class != "memberof");
    classes.sort_unstable();
    classes
}

fn as_set(attribute: &str, entry: &Entry) -> Vec<Value> {
    let mut values = entry.values::<Value>(attribute);
    // A list of numbers may be the bytes of a key, whose order matters.
    if !values.iter().all(Value::is_number) {
        values.sort_by_cached_key(Value::to_string);
    }
    values
}

/// Whether `other` has a credential of this kind that `entry` does not.
pub fn lacks(attribute: &str, entry: Option<&Entry>, other: &Entry) -> bool {
    let credentials = |entry: &Entry| entry.values(attribute).into_iter().map(Credential::new).collect::<Vec<_>>();
    let own = entry.map(credentials).unwrap_or_default();
    credentials(other).iter().any(|theirs| !own.iter().any(|ours| ours.is(theirs)))
}

/// A login can change either half of a credential, but a user's change alters both.
///
/// Rehashing a password or spending a backup code keeps the id. Counting a security key's use keeps the content.
struct Credential {
    id: Option<Value>,
    content: Value,
}

impl Credential {
    fn new(mut content: Value) -> Self {
        let id = content.get_mut("d").and_then(Value::as_object_mut).and_then(|data| data.remove("uuid"));
        drop_login_traces(&mut content);
        Self { id, content }
    }

    fn is(&self, other: &Self) -> bool {
        self.content == other.content || (self.id.is_some() && self.id == other.id)
    }
}

fn drop_login_traces(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| !AUTHENTICATOR_STATE.contains(&name.as_str()));
            // Backup codes are written in a hash table's order.
            if let Some(Value::Array(codes)) = fields.get_mut("code_set") {
                codes.sort_by_cached_key(Value::to_string);
            }
            fields.values_mut().for_each(drop_login_traces);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_login_traces),
        _ => {}
    }
}
