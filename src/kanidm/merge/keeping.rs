//! What `keepCredentials` does to one of the backup's entries.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde_json::json;
use uuid::Uuid;

use super::{
    directory::{Directory, Unique},
    draft::Draft,
};
use crate::kanidm::{
    Series,
    attributes::{Attribute, BASIC_CLIENT, Credential, PUBLIC_CLIENT, Role, UPSTREAM_ACCOUNT, UPSTREAM_PROVIDER},
    backup::entry::Cid,
    credentials::{self, Item},
};

/// Kanidm accepts a session that it has no record of for its first 5 minutes. The rest is for clocks that differ.
const GRACE: SignedDuration = SignedDuration::from_mins(15);
/// After this long, Kanidm forgets a key that has been revoked.
const REVOCATION_LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Copy)]
pub struct Keeping<'a> {
    /// It is empty if the live database is lost, or is another installation's.
    pub today: &'a Directory<'a>,
    /// A mail address is as good as a password, today or in the result.
    pub allows_recovery: bool,
    /// That of the result.
    pub series: Option<Series>,
    pub now: Cid,
}

/// What is known of the other entries in the result.
pub trait Others {
    fn exists(&self, uuid: Uuid) -> bool;
    /// Whether no entry but `owner` has this value.
    fn is_free(&self, value: &Unique, owner: Uuid) -> bool;
}

impl Keeping<'_> {
    /// Gives `entry` today's values of the roles that are `wanted`.
    pub fn keep(&self, today: &Draft, entry: &mut Draft, others: &impl Others, wanted: impl Fn(Role) -> bool) {
        follow_classes(today, entry, others, &wanted);
        let names: BTreeSet<_> = today.attributes.keys().chain(entry.attributes.keys()).cloned().collect();
        for name in &names {
            let (todays, own) = (today.get(name), entry.get(name));
            let Attribute { role, class, since } = Attribute::of(name, todays.or(own));
            let kept = match role {
                _ if !wanted(role) || todays == own => continue,
                Role::Sessions => self.sessions(todays, own),
                Role::SigningKeys => signing_keys(name, today, entry),
                Role::Mail if self.allows_recovery && entry.has_class("account") => mail(today, entry, others),
                _ if role.is_kept() => todays.map(str::to_owned),
                _ => continue,
            };
            let fits_class = class.is_none_or(|class| entry.has_class(class) || !today.has_class(class));
            entry.set(name, kept.filter(|_| fits_class && self.series.is_none_or(|series| since <= Some(series))));
        }
        // What the classes that have just gone brought with them.
        for class in [UPSTREAM_ACCOUNT, BASIC_CLIENT, PUBLIC_CLIENT] {
            if !entry.has_class(class) {
                entry.attributes.retain(|name, _| Attribute::of(name, None).class != Some(class));
            }
        }
    }

    /// For an entry that only the backup knows: any of its sessions may have been ended since, and any link used.
    pub fn sign_out(&self, entry: &mut Draft) {
        for (name, stored) in entry.attributes.clone() {
            let ended = |session: Item| session.revoked(self.now);
            match entry.role(&name) {
                role @ Role::Sessions => {
                    let sessions = credentials::items(role, Some(&stored)).into_iter();
                    entry.set(&name, credentials::stored(&stored, sessions.filter_map(ended)));
                }
                Role::ResetLinks => entry.set(&name, None::<String>),
                _ => {}
            }
        }
    }

    /// Today's. One that only the backup has is marked as revoked, if dropping it would not be enough.
    fn sessions(&self, todays: Option<&str>, own: Option<&str>) -> Option<String> {
        let (known, own_items) = (credentials::items(Role::Sessions, todays), credentials::items(Role::Sessions, own));
        let is_young = |session: &Item| session.issued_at().is_some_and(|at| self.now.at.duration_since(at) < GRACE);
        let forgotten =
            own_items.into_iter().filter(|it| is_young(it) && known.iter().all(|known| known.id() != it.id()));
        let marks: Vec<_> = forgotten.filter_map(|session| session.revoked(self.now)).collect();
        if marks.is_empty() {
            todays.map(str::to_owned)
        } else {
            credentials::stored(own?, known.into_iter().chain(marks))
        }
    }
}

/// Some credentials come with a class, and some classes demand their credential.
fn follow_classes(today: &Draft, entry: &mut Draft, others: &impl Others, wanted: impl Fn(Role) -> bool) {
    if wanted(Role::Credential(Credential::UpstreamLink)) {
        let is_linked = today.values(UPSTREAM_PROVIDER).into_iter().any(|provider| others.exists(provider));
        entry.set_class(UPSTREAM_ACCOUNT, is_linked && entry.has_class("person"));
    }
    if wanted(Role::Credential(Credential::ClientSecret)) && entry.has_class("oauth2_resource_server") {
        [BASIC_CLIENT, PUBLIC_CLIENT].into_iter().for_each(|class| entry.set_class(class, today.has_class(class)));
    }
    let needs_posix = today.get("unix_password").is_some() && !entry.has_class("posixaccount");
    let number = || Unique::all(|name| today.get(name).filter(|_| name == "gidnumber"));
    if wanted(Role::Credential(Credential::Password))
        && needs_posix
        && number().all(|it| others.is_free(&it, entry.uuid))
    {
        entry.set_class("posixaccount", true);
        entry.set("gidnumber", today.get("gidnumber"));
    }
}

/// Both sides', and the higher state wins. But a key that today lacks has been revoked, if there was time to forget it.
fn signing_keys(name: &str, today: &Draft, entry: &Draft) -> Option<String> {
    let ages = today.changes.get(name).zip(entry.changes.get(name));
    let may_have_forgotten = ages.is_none_or(|(today, own)| today.at.duration_since(own.at) >= REVOCATION_LIFE);
    let (todays, own) = (today.get(name), entry.get(name));
    let both = todays.zip(own).filter(|_| !may_have_forgotten);
    both.and_then(|(todays, own)| credentials::unite(Role::SigningKeys, todays, own))
        .or(todays.or(own).map(str::to_owned))
}

/// The backup's, unless one of them has been removed. Then today's, so that the account is not left with none.
fn mail(today: &Draft, entry: &Draft, others: &impl Others) -> Option<String> {
    let (primary, mut todays) = today.values::<(String, Vec<String>)>("mail").pop().unwrap_or_default();
    if credentials::addresses(entry.get("mail")).iter().all(|address| todays.contains(address)) {
        return entry.get("mail").map(str::to_owned);
    }
    todays.retain(|address| others.is_free(&Unique { attribute: "mail", value: address.clone() }, entry.uuid));
    let primary = if todays.contains(&primary) { &primary } else { todays.first()? };
    Some(json!({"EM": [primary, todays]}).to_string())
}
