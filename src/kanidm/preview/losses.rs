//! What an entry that stays loses by its change.

use jiff::Timestamp;

use super::{access::Versions, directory::Directory, values::Changed};
use crate::kanidm::{attributes::Role, credentials};

#[derive(Clone, Copy)]
pub enum Loss {
    Membership,
    Name,
    Credential,
    Oauth2Access,
    Value,
}

/// No value is in them but names and labels, since they go into a status.
pub fn of(entry: &Versions, changed: &[Changed], live: &Directory, mut take: impl FnMut(Loss, String)) {
    let Some(current) = entry.current.filter(|_| entry.restored.is_some()) else { return };
    let (name, mut overwritten) = (current.name().unwrap_or_else(|| entry.name.to_owned()), Vec::new());
    for attribute in changed {
        let removed = attribute.removed.iter().map(|value| value.text(live));
        match attribute.role {
            _ if attribute.name == "name" => take(Loss::Name, format!("{name} to {}", entry.name)),
            Role::Member => removed.for_each(|member| take(Loss::Membership, format!("{member} in {name}"))),
            Role::Map => removed.for_each(|map| take(Loss::Oauth2Access, format!("{name} ({map})"))),
            Role::Credential(kind) => {
                for lost in credentials::gained(attribute.role, attribute.restored, attribute.current, Timestamp::now())
                {
                    take(Loss::Credential, format!("{name}: {}", lost.describe(kind)));
                }
            }
            role if role.is_bookkeeping() => {}
            _ if !attribute.removed.is_empty() || (attribute.added.is_empty() && attribute.current.is_some()) => {
                overwritten.push(attribute.name);
            }
            _ => {}
        }
    }
    if !overwritten.is_empty() {
        take(Loss::Value, format!("{name} ({})", overwritten.join(", ")));
    }
}
