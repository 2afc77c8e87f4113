//! What a restore would do, or did, to the directory.

use anstyle::Style;
use api::{BackupInfo, Changes, Credentials, Sample};
use jiff::Timestamp;
use model::{JournalUse, is_default};

use crate::page::{BAD, BOLD, PLAIN, WARN, escape};
use crate::{Page, flags::in_place_of_fields, time};

pub const ACCESS_HEADING: &str = "Access that comes back, and may have been taken away on purpose:";
pub const KEPT_HEADING: &str = "Credentials that were added since the backup, and stay:";

pub fn backup(page: &mut Page, backup: &BackupInfo, now: Timestamp) {
    if !backup.name.is_empty() {
        page.field("Backup", &backup.name);
    }
    if let Some(taken_at) = backup.taken_at {
        page.field("Taken", &time::with_age(taken_at, now));
    }
    if let Some(JournalUse { at, segments }) = backup.journal {
        page.field("Journal", &format!("up to {}, in {segments} segments", time::with_age(at, now)));
    }
    let version = backup.version.as_ref().map(|version| format!(", Kanidm {version}")).unwrap_or_default();
    page.field("Holds", &format!("{} entries of {}{version}", backup.entries, backup.domain));
    if let Some(sha256) = &backup.sha256 {
        page.field("SHA-256", sha256);
    }
}

/// `is_revert`: to lose changes is what was asked for.
pub fn changes(page: &mut Page, changes: &Changes, is_revert: bool) {
    let Changes { removed, revived, modified, security, lost, dropped_references, .. } = changes;
    if !is_default(security) {
        one_a_line(page.line(BOLD, ACCESS_HEADING), BAD, "  ! privileged:", &security.privileged);
        let regained = [
            ("memberships regained", &security.memberships_regained),
            ("entry managers regained", &security.managers_regained),
            ("accounts unlocked", &security.accounts_unlocked),
            ("credentials that work again", &security.credentials_restored),
            ("sessions that work again", &security.sessions_restored),
            ("OAuth2 secrets changed", &security.oauth2_secrets_changed),
            ("OAuth2 access changed", &security.oauth2_access_changed),
            ("rules changed", &security.rules_changed),
        ];
        by_kind(page, WARN, '!', &regained);
    }
    if !is_default(lost) {
        let kinds = [
            ("memberships", &lost.memberships),
            ("names that go back", &lost.renames),
            ("credentials", &lost.credentials),
            ("OAuth2 access", &lost.oauth2_access),
            ("other values", &lost.values),
        ];
        let which = if is_revert { "that are taken back" } else { "since the backup that are lost" };
        by_kind(page.line(BOLD, &format!("Changes {which}:")), WARN, '-', &kinds);
    }
    if changes.kept_credentials.count > 0 {
        one_a_line(page.line(BOLD, KEPT_HEADING), WARN, "  !", &changes.kept_credentials);
    }
    page.field("Changes", &format!("{removed} removed, {revived} brought back, {modified} modified"));
    for (kind, of_kind) in [
        ("accounts", &changes.accounts),
        ("groups", &changes.groups),
        ("OAuth2 clients", &changes.oauth2_clients),
        ("other entries", &changes.other),
    ] {
        by_kind(page, PLAIN, '-', &[(&format!("{kind} removed"), &of_kind.removed)]);
        by_kind(page, PLAIN, '+', &[(&format!("{kind} brought back"), &of_kind.revived)]);
        by_kind(page, PLAIN, '~', &[(&format!("{kind} modified"), &of_kind.modified)]);
    }
    by_kind(page, WARN, '-', &[("references dropped", dropped_references)]);
    if changes.conflicts.count > 0 {
        let names = changes.conflicts.names.iter().map(|it| in_place_of_fields(it)).collect();
        page.line(BOLD, "Conflicts, which stay as they are today:");
        one_a_line(page, WARN, "  !", &Sample { names, ..changes.conflicts });
    }
}

fn by_kind(page: &mut Page, style: Style, mark: char, kinds: &[(&str, &Sample)]) {
    for (what, sample) in kinds.iter().filter(|(_, sample)| sample.count > 0) {
        page.lead(style, &format!("  {mark} {what}:"), &names(sample));
    }
}

pub fn credentials(page: &mut Page, credentials: Credentials) {
    let whose = match credentials {
        Credentials::Kept => "as they are today. For the backup's, pass --keep-credentials=false",
        Credentials::FromBackup => "the backup's, so what was revoked or locked since works again",
    };
    page.field("Logins", &format!("passwords, keys, tokens and locks are {whose}"));
}

fn one_a_line(page: &mut Page, style: Style, mark: &str, Sample { count, names }: &Sample) {
    let unlisted = (*count as usize).checked_sub(names.len()).filter(|more| *more > 0);
    for finding in names.iter().cloned().chain(unlisted.map(|more| format!("{more} more, which diff lists"))) {
        page.lead(style, mark, &escape(&finding));
    }
}

fn names(sample: &Sample) -> String {
    let listed = escape(&sample.names.join(", "));
    match (sample.count as usize).saturating_sub(sample.names.len()) {
        0 => listed,
        all if listed.is_empty() => all.to_string(),
        more => format!("{listed} and {more} more"),
    }
}
