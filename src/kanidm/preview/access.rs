//! The access that one entry's change gives back.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::{attributes, directory::Directory, values};
use crate::{
    kanidm::{
        backup::entry::{Entry, Time, field},
        schema::{self, HIGH_PRIVILEGE},
    },
    model::{Access, AccessKind, AttributeDiff, EntryKind},
};

pub struct Versions<'a> {
    pub current: Option<&'a Entry<'a>>,
    pub restored: Option<&'a Entry<'a>>,
    pub now: Timestamp,
}

impl Versions<'_> {
    /// By attribute, how many sessions or reset tokens are valid afterwards and not now.
    pub fn reopened(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let counts = schema::SESSIONS.into_iter().chain([schema::RESET_TOKENS]).map(|attribute| {
            let [before, after] = [self.current, self.restored].map(|entry| self.valid(entry, attribute));
            (attribute, after.difference(&before).count())
        });
        counts.filter(|(_, count)| *count > 0)
    }

    fn valid(&self, entry: Option<&Entry>, attribute: &str) -> BTreeSet<String> {
        let session = |value: &Value| {
            let state = field(value, "e")?;
            let lasts = state == "nv" || Timestamp::deserialize(state.get("ea")?).ok()? > self.now;
            field(value, "u").filter(|_| lasts).map(Value::to_string)
        };
        let reset_token = |value: &Value| {
            let unused = value.get(1)?.as_object()?.iter().find(|(state, _)| *state != "c")?.1;
            let lasts = Time::deserialize(unused.get("max_ttl")?).ok()?.0 > self.now;
            value.get(0).filter(|_| lasts).map(Value::to_string)
        };
        let values = entry.map(|entry| entry.values::<Value>(attribute)).unwrap_or_default();
        values.iter().filter_map(|value| session(value).or_else(|| reset_token(value))).collect()
    }
}

pub fn regained(
    name: &str,
    kind: EntryKind,
    versions: &Versions,
    changed: &[AttributeDiff],
    staged: &Directory,
) -> Vec<Access> {
    let mut found = Findings { name, privileged: versions.restored.is_some_and(is_privileged), list: Vec::new() };
    found.rules(kind, versions, changed);
    let Some(restored) = versions.restored else { return found.list };
    for attribute in changed {
        match (attribute.name.as_str(), &attribute.added) {
            ("member", added) => added.iter().for_each(|member| {
                found.add_about(
                    AccessKind::Membership,
                    format!("{member} in {name}"),
                    format!("{member} is a member of {name} again"),
                );
            }),
            ("entry_managed_by", added) => added.iter().for_each(|manager| {
                found.add_about(
                    AccessKind::Manager,
                    format!("{manager} of {name}"),
                    format!("{manager} manages {name} again"),
                );
            }),
            ("refers", _) if restored.has_class("client_certificate") => {
                restored.values("refers").into_iter().for_each(|owner| found.certificate(owner, staged));
            }
            _ => {}
        }
    }
    found.logins(versions, restored, changed);
    if kind == EntryKind::Oauth2Client {
        found.client(versions, changed);
    }
    found.list
}

fn is_privileged(entry: &Entry) -> bool {
    entry.uuid() == Some(HIGH_PRIVILEGE) || entry.values::<Uuid>("memberof").contains(&HIGH_PRIVILEGE)
}

struct Findings<'a> {
    name: &'a str,
    privileged: bool,
    list: Vec<Access>,
}

impl Findings<'_> {
    fn add(&mut self, kind: AccessKind, news: &str) {
        self.add_about(kind, self.name.to_owned(), format!("{}: {news}", self.name));
    }

    fn add_about(&mut self, kind: AccessKind, subject: String, message: String) {
        self.list.push(Access { kind, privileged: self.privileged || kind == AccessKind::Rule, subject, message });
    }

    /// Whether a rule gets stricter or looser is left to the reader, so one that goes counts too.
    fn rules(&mut self, kind: EntryKind, versions: &Versions, changed: &[AttributeDiff]) {
        let is_policy = |name: &&str| values::ACCOUNT_POLICY.contains(name) || *name == "webauthn_attestation_ca_list";
        let names = changed.iter().map(|attribute| attribute.name.as_str());
        let (what, names): (_, Vec<_>) = match kind {
            EntryKind::AccessControl => ("access control", names.collect()),
            EntryKind::Settings => ("settings", names.collect()),
            _ => ("account policy", names.filter(is_policy).collect()),
        };
        match (versions.current, versions.restored) {
            _ if names.is_empty() => {}
            (None, _) => self.add(AccessKind::Rule, &format!("{what} brought back")),
            (_, None) => self.add(AccessKind::Rule, &format!("{what} removed")),
            _ => self.add(AccessKind::Rule, &format!("{what} changed ({})", names.join(", "))),
        }
    }

    fn logins(&mut self, versions: &Versions, restored: &Entry, changed: &[AttributeDiff]) {
        let is_locked = |entry| attributes::is_locked(entry, versions.now);
        if versions.current.is_some_and(is_locked) && !is_locked(restored) {
            self.add(AccessKind::Unlock, "the account is unlocked");
        }
        let credentials = changed.iter().filter(|it| schema::CREDENTIALS.contains(&it.name.as_str()));
        for attribute in credentials.filter(|it| attributes::lacks(&it.name, versions.current, restored)) {
            let what = match attribute.name.as_str() {
                "api_token_session" | "sync_token_session" => "an API token",
                "attested_passkeys" | "passkeys" => "a passkey",
                "ssh_publickey" => "an SSH key",
                _ => "a password",
            };
            self.add(AccessKind::Credential, &format!("{what} is valid again ({})", attribute.name));
        }
        for (attribute, count) in versions.reopened() {
            let what = if attribute == schema::RESET_TOKENS { "credential reset token" } else { "session" };
            let counted = if count == 1 { format!("a {what} is") } else { format!("{count} {what}s are") };
            self.add(AccessKind::Session, &format!("{counted} valid again ({attribute})"));
        }
    }

    fn certificate(&mut self, owner: Uuid, staged: &Directory) {
        let name = staged.label(owner);
        self.privileged = staged.with(owner, |owner| Ok(owner.is_some_and(is_privileged))).unwrap_or(true);
        self.add_about(AccessKind::Credential, name.clone(), format!("{name}: a client certificate is valid again"));
    }

    fn client(&mut self, versions: &Versions, changed: &[AttributeDiff]) {
        let (name, is_kept) = (self.name, versions.current.is_some());
        for attribute in changed {
            match attribute.name.as_str() {
                map if schema::OAUTH2_MAPS.contains(&map) => {
                    let what = if map.ends_with("claim_map") { "claim map" } else { "scope map" };
                    attribute.added.iter().for_each(|grant| {
                        self.add_about(
                            AccessKind::Oauth2Access,
                            format!("{name} ({grant})"),
                            format!("{name}: {what} for {grant}"),
                        );
                    });
                }
                schema::CLIENT_SECRET if is_kept => self.add(AccessKind::Oauth2Secret, "its secret changes"),
                schema::CLIENT_SECRET => self.add(AccessKind::Oauth2Access, "its secret is valid again"),
                setting if is_kept && (setting == schema::KEYS || values::CLIENT_SETTINGS.contains(&setting)) => {
                    self.add_about(
                        AccessKind::Oauth2Access,
                        format!("{name} ({setting})"),
                        format!("{name}: {setting} changes"),
                    );
                }
                _ => {}
            }
        }
    }
}
