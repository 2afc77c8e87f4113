//! The access that one entry's change gives back.

use itertools::Itertools;
use jiff::Timestamp;
use model::{Access, AccessKind, EntryKind};
use serde::Serialize;
use uuid::Uuid;

use super::wording::{Changed, Shown};
use crate::{Entry, Role, Snapshot, Value, attributes::Credential, credentials};

/// One piece of access that a restore gives, in a form that can be approved and taken back.
pub struct Grant {
    pub entry: Uuid,
    pub part: Part,
    /// Tells it from another grant in the same part, such as another token or other scopes.
    pub detail: String,
    pub privileged: bool,
    /// For a person to read.
    pub message: String,
}

#[derive(Clone, PartialEq, Serialize)]
pub enum Part {
    Entry,
    Attribute(String),
    /// What an attribute says of one other entry.
    Reference(String, Uuid),
}

impl Grant {
    /// A staged restore stores these, so they must not change from release to release.
    pub fn digest(&self, privileged: bool) -> u64 {
        let text = serde_json::to_vec(&(self.entry, &self.part, &self.detail, privileged)).unwrap_or_default();
        let digest = ring::digest::digest(&ring::digest::SHA256, &text);
        digest.as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes)
    }
}

/// What is found in one entry, from its two versions.
pub struct Findings<'a> {
    pub uuid: Uuid,
    pub name: &'a str,
    pub kind: EntryKind,
    pub current: Option<&'a Entry>,
    pub restored: Option<&'a Entry>,
    pub staged: &'a Snapshot,
    pub privileged: bool,
    /// Is given each piece of the access.
    pub take: &'a mut dyn FnMut(Grant),
    pub list: Vec<Access>,
}

impl Findings<'_> {
    /// `allows_recovery` is so on either side.
    pub fn regained(mut self, changed: &[Changed], allows_recovery: bool) -> Vec<Access> {
        self.rules(changed);
        let Some(restored) = self.restored else { return self.list };
        if restored.has_class("client_certificate") {
            self.certificate(restored, changed);
        } else {
            changed.iter().for_each(|attribute| self.attribute(attribute, restored, allows_recovery));
        }
        if self.current.is_none() {
            self.grant(Part::Entry, "", &format!("{} is brought back", self.name));
        }
        self.list.dedup();
        self.list
    }

    fn grant(&mut self, part: Part, detail: &str, message: &str) {
        // What comes with an entry's return is taken back with it.
        let (part, detail) = match part {
            Part::Attribute(name) if self.current.is_none() => (Part::Entry, format!("{name} {detail}")),
            part => (part, detail.to_owned()),
        };
        (self.take)(Grant { entry: self.uuid, part, detail, privileged: self.privileged, message: message.to_owned() });
    }

    fn list(&mut self, kind: AccessKind, subject: String, message: String) {
        self.list.push(Access { kind, privileged: self.privileged || kind == AccessKind::Rule, subject, message });
    }

    /// About the entry itself, with one grant for each of `details`.
    fn add(&mut self, kind: AccessKind, attribute: &Changed, details: &[String], news: &str) {
        let message = format!("{}: {news}", self.name);
        details.iter().for_each(|detail| self.grant(Part::Attribute(attribute.name.to_owned()), detail, &message));
        if !details.is_empty() {
            self.list(kind, self.name.to_owned(), message);
        }
    }

    /// Whether a rule gets stricter or looser is left to the reader, so one that goes counts too.
    fn rules(&mut self, changed: &[Changed]) {
        let Self { name, kind, current, restored, .. } = *self;
        let (what, is_whole) = match kind {
            EntryKind::AccessControl => ("access control", true),
            EntryKind::Settings => ("settings", true),
            _ => ("account policy", false),
        };
        let rules: Vec<_> = changed.iter().filter(|it| is_whole || it.role == Role::AccountPolicy).collect();
        let message = match (current, restored) {
            _ if rules.is_empty() => return,
            (None, _) => format!("{name}: {what} brought back"),
            (_, None) => format!("{name}: {what} removed"),
            _ => format!("{name}: {what} changed ({})", rules.iter().map(|it| it.name).join(", ")),
        };
        for rule in rules {
            let part = if is_whole || restored.is_none() { Part::Entry } else { Part::Attribute(rule.name.to_owned()) };
            differences(rule).iter().for_each(|it| self.grant(part.clone(), &format!("{} {it}", rule.name), &message));
        }
        self.list(AccessKind::Rule, name.to_owned(), message);
    }

    fn attribute(&mut self, attribute: &Changed, restored: &Entry, allows_recovery: bool) {
        let (name, current, what) = (self.name, self.current, attribute.name);
        let gained = || Vec::from_iter(attribute.edit.gained().iter().map(credentials::Credential::digest));
        match attribute.role {
            Role::Member | Role::Manager | Role::Map => {
                attribute.added.iter().for_each(|it| self.reference(attribute, it))
            }
            Role::Credential(Credential::ClientSecret) if current.is_some() => {
                self.add(AccessKind::Oauth2Secret, attribute, &gained(), "its secret changes");
            }
            Role::Credential(Credential::ClientSecret) => {
                self.add(AccessKind::Oauth2Access, attribute, &gained(), "its secret is valid again");
            }
            Role::Credential(kind) => {
                self.add(AccessKind::Credential, attribute, &gained(), &format!("{kind} is valid again ({what})"));
            }
            Role::Sessions | Role::ResetLinks => {
                let (gained, one) = (gained(), if attribute.role == Role::Sessions { "session" } else { "reset link" });
                let counted =
                    if gained.len() == 1 { format!("a {one} is") } else { format!("{} {one}s are", gained.len()) };
                self.add(AccessKind::Session, attribute, &gained, &format!("{counted} valid again ({what})"));
            }
            Role::Validity => {
                let news = match current.is_some_and(Entry::is_locked) {
                    _ if current.is_none() || restored.is_locked() => return,
                    true => "the account is unlocked",
                    false if what == "account_expire" && outlasts(attribute) => "the account expires later, or never",
                    false => return,
                };
                self.add(AccessKind::Unlock, attribute, &[news.to_owned()], news);
            }
            Role::Mail if allows_recovery && restored.has_class("account") => {
                self.add(AccessKind::Credential, attribute, &gained(), "a mail address gets reset links again");
            }
            // The domain's keys are among its settings.
            Role::SigningKeys | Role::ClientSetting if current.is_some() && self.kind != EntryKind::Settings => {
                let message = format!("{name}: {what} changes");
                differences(attribute).iter().for_each(|it| self.grant(Part::Attribute(what.to_owned()), it, &message));
                self.list(AccessKind::Oauth2Access, format!("{name} ({what})"), message);
            }
            _ => {}
        }
    }

    fn reference(&mut self, attribute: &Changed, added: &Shown) {
        let (name, other, what) = (self.name, added.text(self.staged), attribute.name.to_owned());
        let (kind, subject, message) = match attribute.role {
            Role::Member => {
                (AccessKind::Membership, format!("{other} in {name}"), format!("{other} is a member of {name} again"))
            }
            Role::Manager => {
                (AccessKind::Manager, format!("{other} of {name}"), format!("{other} manages {name} again"))
            }
            _ => {
                let map = if what.ends_with("claim_map") { "claim map" } else { "scope map" };
                (AccessKind::Oauth2Access, format!("{name} ({other})"), format!("{name}: {map} for {other}"))
            }
        };
        match (attribute.role, added.entry.unwrap_or_default()) {
            // There is one manager, so today's takes its place.
            (Role::Manager, manager) => self.grant(Part::Attribute(what), &manager.to_string(), &message),
            (_, target) => self.grant(Part::Reference(what, target), &added.rest, &message),
        }
        self.list(kind, subject, message);
    }

    fn certificate(&mut self, certificate: &Entry, changed: &[Changed]) {
        let Some(owner) = certificate.uuid_in("refers") else { return };
        let name = self.staged.label(owner);
        let message = format!("{name}: a client certificate is valid again");
        self.privileged = self.staged.get(owner).map_or(true, |owner| owner.is_some_and(|it| it.is_privileged()));
        if changed.iter().any(|it| it.name == "refers" || it.role == Role::Credential(Credential::Certificate)) {
            self.grant(Part::Entry, &owner.to_string(), &message);
            self.list(AccessKind::Credential, name, message);
        }
    }
}

fn outlasts(expiry: &Changed) -> bool {
    let end = |values: &[Value]| values.first().and_then(Value::as_time).unwrap_or(Timestamp::MAX);
    end(expiry.edit.added()) > end(&expiry.edit.removed)
}

/// One text for each value that comes or goes. If they are not shown, one for all that go.
fn differences(attribute: &Changed) -> Vec<String> {
    let marked = attribute.added.iter().map(|it| ('+', it)).chain(attribute.removed.iter().map(|it| ('-', it)));
    let all: Vec<_> = marked.map(|(mark, it)| format!("{mark}{}{}", it.entry.unwrap_or_default(), it.rest)).collect();
    let hidden = || credentials::all(&attribute.edit.removed).map(|it| it.digest()).sorted().dedup().collect();
    if all.is_empty() { vec![hidden()] } else { all }
}
