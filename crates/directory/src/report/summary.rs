//! Folds a diff into the counts and names that fit in a status.

use std::collections::{BTreeMap, BTreeSet};

use model::{AccessKind, Change, Changes, DiffLine, EntryDiff, EntryKind, Sample};

use super::wording::Changed;
use crate::{Entry, Role, Snapshot};

const NAMES_KEPT: usize = 10;
/// Enough for all that a person would read through.
const SECURITY_NAMES_KEPT: usize = 250;
const LONGEST_NAME: usize = 64;
const LONGEST_FINDING: usize = 160;

#[derive(Default)]
pub struct Summary {
    changes: Changes,
    by_kind: BTreeMap<AccessKind, Ranked>,
    privileged: Ranked,
    kept: Ranked,
}

/// A count, and the few of the lowest rank.
#[derive(Default)]
struct Ranked(u32, BTreeSet<(u8, String)>);

impl Ranked {
    fn add(&mut self, rank: u8, text: &str) {
        self.0 = self.0.saturating_add(1);
        self.1.insert((rank, printable(text, LONGEST_FINDING)));
        if self.1.len() > SECURITY_NAMES_KEPT {
            self.1.pop_last();
        }
    }

    fn sample(self) -> Sample {
        Sample { count: self.0, names: self.1.into_iter().map(|(_, name)| name).collect() }
    }
}

impl Summary {
    pub fn add(&mut self, line: &DiffLine) {
        match line {
            DiffLine::Entry(entry) => self.add_entry(entry),
            DiffLine::Dropped(reference) => note_finding(&mut self.changes.dropped_references, reference),
            DiffLine::Conflict(conflict) => note_finding(&mut self.changes.conflicts, conflict),
            DiffLine::Kept(kept) if kept.privileged => self.kept.add(0, &format!("{} (privileged)", kept.message)),
            DiffLine::Kept(kept) => self.kept.add(1, &kept.message),
        }
    }

    fn add_entry(&mut self, entry: &EntryDiff) {
        let Changes { removed, revived, modified, accounts, groups, oauth2_clients, other, .. } = &mut self.changes;
        let (of_kind, is_counted) = match entry.kind {
            EntryKind::Person | EntryKind::ServiceAccount => (accounts, true),
            EntryKind::Group => (groups, true),
            EntryKind::Oauth2Client => (oauth2_clients, true),
            EntryKind::AccessControl | EntryKind::Settings | EntryKind::Other => (other, false),
        };
        let (total, sample, most) = match entry.change {
            Change::Removed => (removed, &mut of_kind.removed, SECURITY_NAMES_KEPT),
            Change::Revived => (revived, &mut of_kind.revived, NAMES_KEPT),
            Change::Modified => (modified, &mut of_kind.modified, NAMES_KEPT),
        };
        *total += u32::from(is_counted);
        note(sample, printable(&entry.name, LONGEST_NAME), most);

        let mut seen = BTreeSet::new();
        for access in &entry.access {
            if seen.insert((access.kind, &access.subject)) {
                self.by_kind.entry(access.kind).or_default().add(u8::from(!access.privileged), &access.subject);
            }
            if access.privileged {
                self.privileged.add(access.kind as u8, &access.message);
            }
        }
    }

    /// What an entry that stays loses. A status has no value but names and labels.
    pub fn add_losses(&mut self, (current, restored): (&Entry, &Entry), changed: &[Changed], live: &Snapshot) {
        let (lost, name, mut overwritten) = (&mut self.changes.lost, current.label(), Vec::new());
        for attribute in changed {
            let removed = attribute.removed.iter().map(|value| value.text(live));
            match attribute.role {
                _ if attribute.name == "name" => {
                    note_finding(&mut lost.renames, &format!("{name} to {}", restored.label()))
                }
                Role::Member => removed.for_each(|it| note_finding(&mut lost.memberships, &format!("{it} in {name}"))),
                Role::Map => removed.for_each(|it| note_finding(&mut lost.oauth2_access, &format!("{name} ({it})"))),
                Role::Credential(kind) => {
                    for credential in attribute.edit.lost() {
                        note_finding(&mut lost.credentials, &format!("{name}: {}", credential.describe(kind)));
                    }
                }
                role if role.is_bookkeeping() => {}
                _ if attribute.removed.is_empty()
                    && (attribute.edit.removed.is_empty() || !attribute.added.is_empty()) => {}
                _ => overwritten.push(attribute.name),
            }
        }
        if !overwritten.is_empty() {
            note_finding(&mut lost.values, &format!("{name} ({})", overwritten.join(", ")));
        }
    }

    pub fn finish(mut self) -> Changes {
        self.changes.kept_credentials = self.kept.sample();
        let security = &mut self.changes.security;
        security.privileged = self.privileged.sample();
        for (kind, found) in self.by_kind {
            *match kind {
                AccessKind::Membership => &mut security.memberships_regained,
                AccessKind::Manager => &mut security.managers_regained,
                AccessKind::Unlock => &mut security.accounts_unlocked,
                AccessKind::Credential => &mut security.credentials_restored,
                AccessKind::Session => &mut security.sessions_restored,
                AccessKind::Oauth2Secret => &mut security.oauth2_secrets_changed,
                AccessKind::Oauth2Access => &mut security.oauth2_access_changed,
                AccessKind::Rule => &mut security.rules_changed,
            } = found.sample();
        }
        self.changes
    }
}

fn note_finding(sample: &mut Sample, finding: &str) {
    note(sample, printable(finding, LONGEST_FINDING), SECURITY_NAMES_KEPT);
}

fn note(sample: &mut Sample, name: String, kept: usize) {
    sample.count = sample.count.saturating_add(1);
    sample.names.insert(sample.names.partition_point(|kept| *kept <= name), name);
    sample.names.truncate(kept);
}

/// Safe in a status and a terminal.
fn printable(text: &str, longest: usize) -> String {
    text.escape_debug().take(longest).collect()
}
