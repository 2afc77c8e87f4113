//! Which differences between two versions of an entry count.

use jiff::Timestamp;
use serde_json::Value;
use uuid::Uuid;

use crate::kanidm::{attributes::Role, backup::entry::Entry, credentials};

/// The attributes that differ, in order, bookkeeping aside. The entry stands for its UUID.
pub fn differing<'a>(a: Option<&'a Entry>, b: Option<&'a Entry>) -> Vec<&'a str> {
    let mut names = names(a, b);
    let is_own = |name: &str| name != "uuid" && !Role::of(name, None).is_bookkeeping();
    names.retain(|name| is_own(name) && a.zip(b).is_none_or(|(a, b)| differs(name, a, b)));
    names
}

/// The attributes that either has, in order.
pub fn names<'a>(a: Option<&'a Entry>, b: Option<&'a Entry>) -> Vec<&'a str> {
    let mut names: Vec<_> = a.into_iter().chain(b).flat_map(Entry::attributes).collect();
    names.sort_unstable();
    names.dedup();
    names
}

fn differs(attribute: &str, a: &Entry, b: &Entry) -> bool {
    let (ours, theirs) = (a.json(attribute), b.json(attribute));
    match Role::of(attribute, ours.or(theirs)) {
        _ if ours == theirs => false,
        _ if attribute == "class" => classes(a) != classes(b),
        Role::Member => members(a) != members(b),
        role @ Role::Credential(_) => {
            let gains = |old, new| !credentials::gained(role, old, new, Timestamp::now()).is_empty();
            gains(ours, theirs) || gains(theirs, ours)
        }
        _ => as_set(attribute, a) != as_set(attribute, b),
    }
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
