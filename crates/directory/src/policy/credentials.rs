//! What `keepCredentials` does to one of the backup's entries.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use model::KeptCredential;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::merge::Merge;
use crate::{
    Attribute, Cid, Entry, Result, Role, Series, Snapshot, Unique, Value, Values,
    attributes::{BASIC_CLIENT, Credential, PUBLIC_CLIENT, UPSTREAM_ACCOUNT, UPSTREAM_PROVIDER},
    credentials,
};

/// Kanidm accepts a session that it has no record of for its first 5 minutes. The rest is for clocks that differ.
const GRACE: SignedDuration = SignedDuration::from_mins(15);
/// After this long, Kanidm forgets a key that has been revoked.
const REVOCATION_LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Copy)]
pub struct Keeping<'a> {
    /// It is empty if the live database is lost, or is another installation's.
    pub today: &'a Snapshot,
    /// A mail address is as good as a password, today or in the result.
    pub allows_recovery: bool,
    /// That of the result.
    pub series: Option<Series>,
    pub now: Cid,
}

impl Keeping<'_> {
    /// Gives `entry` today's values of the roles that are `wanted`.
    pub fn keep(&self, today: &Entry, entry: &mut Entry, result: &Merge, wanted: impl Fn(Role) -> bool) -> Result<()> {
        follow_classes(today, entry, result, &wanted);
        let names: BTreeSet<_> = today.attributes.keys().chain(entry.attributes.keys()).cloned().collect();
        for name in &names {
            let (todays, own) = (today.get(name), entry.get(name));
            let Attribute { role, class, since, .. } = Attribute::of(name, todays.or(own).map_or(&[], |it| &it.items));
            let kept = match role {
                _ if !wanted(role) || todays == own => continue,
                Role::Sessions => self.sessions(todays, own),
                Role::SigningKeys => signing_keys(name, today, entry)?,
                Role::Mail if self.allows_recovery && entry.has_class("account") => mail(today, entry, result),
                _ if role.is_kept() => todays.cloned(),
                _ => continue,
            };
            let fits_class = class.is_none_or(|class| entry.has_class(class) || !today.has_class(class));
            entry.set(name, kept.filter(|_| fits_class && self.series.is_none_or(|series| since <= Some(series))));
        }
        // What the classes that have just gone brought with them.
        for class in [UPSTREAM_ACCOUNT, BASIC_CLIENT, PUBLIC_CLIENT] {
            if !entry.has_class(class) {
                entry.attributes.retain(|name, _| Attribute::named(name).class != Some(class));
            }
        }
        Ok(())
    }

    /// For an entry that only the backup knows: any of its sessions may have been ended since, and any link used.
    pub fn sign_out(&self, entry: &mut Entry) {
        for (name, values) in entry.attributes.clone() {
            let ended = || values.with(credentials::all(&values.items).filter_map(|session| session.revoked(self.now)));
            match entry.role(&name) {
                Role::Sessions => entry.set(&name, ended()),
                Role::ResetLinks => entry.set(&name, None),
                _ => {}
            }
        }
    }

    /// Today's. One that only the backup has is marked as revoked, if dropping it would not be enough.
    fn sessions(&self, todays: Option<&Values>, own: Option<&Values>) -> Option<Values> {
        let [known, backups] = [todays, own].map(|values| values.map_or(&[][..], |it| &it.items));
        let young = credentials::all(backups)
            .filter(|it| it.issued_at().is_some_and(|at| self.now.at.0.duration_since(at) < GRACE));
        let forgotten = young.filter(|session| credentials::all(known).all(|known| known.id() != session.id()));
        todays.or(own)?.with(known.iter().cloned().chain(forgotten.filter_map(|session| session.revoked(self.now))))
    }
}

/// Some credentials come with a class, and some classes demand their credential.
fn follow_classes(today: &Entry, entry: &mut Entry, result: &Merge, wanted: impl Fn(Role) -> bool) {
    if wanted(Role::Credential(Credential::UpstreamLink)) {
        let is_linked = today.targets(UPSTREAM_PROVIDER).any(|provider| result.exists(provider));
        entry.set_class(UPSTREAM_ACCOUNT, is_linked && entry.has_class("person"));
    }
    if wanted(Role::Credential(Credential::ClientSecret)) && entry.has_class("oauth2_resource_server") {
        [BASIC_CLIENT, PUBLIC_CLIENT].into_iter().for_each(|class| entry.set_class(class, today.has_class(class)));
    }
    let needs_posix = today.get("unix_password").is_some() && !entry.has_class("posixaccount");
    let number = || Unique::among("gidnumber", today.values("gidnumber"));
    if wanted(Role::Credential(Credential::Password))
        && needs_posix
        && number().all(|it| result.is_free(&it, entry.uuid))
    {
        entry.set_class("posixaccount", true);
        entry.set("gidnumber", today.get("gidnumber").cloned());
    }
}

/// Both sides', and the higher state wins. But a key that today lacks has been revoked, if there was time to forget it.
fn signing_keys(name: &str, today: &Entry, entry: &Entry) -> Result<Option<Values>> {
    let ages = today.changed(name)?.zip(entry.changed(name)?);
    let may_have_forgotten = ages.is_none_or(|(today, own)| today.at.0.duration_since(own.at.0) >= REVOCATION_LIFE);
    let (todays, own) = (today.get(name), entry.get(name));
    let both = todays.zip(own).filter(|_| !may_have_forgotten);
    Ok(both.and_then(|(todays, own)| credentials::unite(todays, own)).or(todays.or(own).cloned()))
}

/// The backup's, unless one of them has been removed. Then today's, so that the account is not left with none.
fn mail(today: &Entry, entry: &Entry, result: &Merge) -> Option<Values> {
    if entry.texts("mail").all(|address| today.texts("mail").any(|todays| todays == address)) {
        return entry.get("mail").cloned();
    }
    let is_free =
        |it: &&Value| Unique::among("mail", std::slice::from_ref(it)).all(|it| result.is_free(&it, entry.uuid));
    today.get("mail")?.with(today.values("mail").iter().filter(is_free).cloned())
}

/// A credential that was added since the backup, and stays. After a break-in, the intruder's are among them.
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
            all.extend(result.is_live().then_some(Self { credential, entry: result.uuid, value }));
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
