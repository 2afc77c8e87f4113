//! What a restore would do to accounts, groups and OAuth2 clients. Only names and counts come out.

mod attributes;
mod directory;

use jiff::Timestamp;
use rusqlite::Connection;
use uuid::{Uuid, uuid};

use self::directory::{Directory, Kind, Row, Side};
use super::backup::entry::Entry;
use crate::model::{Changes, Failure, KindChanges, Sample};

const ADMINS: [Uuid; 2] = [Uuid::nil(), uuid!("00000000-0000-0000-0000-000000000018")];
const NAMES_KEPT: usize = 10;
const LONGEST_NAME: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preview {
    pub changes: Changes,
    /// The credentials of `admin` or `idm_admin` differ.
    pub admin_changed: bool,
}

/// Compares two databases. It holds 32 bytes for each entry of each, and two whole entries at a time.
pub fn compare(live: &Connection, staged: &Connection) -> Result<Preview, Failure> {
    let live = Directory::read(live, Side::Live)?;
    let staged = Directory::read(staged, Side::Staged)?;
    let mut comparison = Comparison { staged: &staged, now: Timestamp::now(), preview: Preview::default() };

    for row in live.rows().filter(|row| staged.find(row.uuid).is_none()) {
        live.with(row, |entry| {
            comparison.removed(row, entry);
            Ok(())
        })?;
    }
    for row in staged.rows() {
        match live.find(row.uuid) {
            Some(current) if current.digest == row.digest => {}
            Some(current) => {
                live.with(current, |current| staged.with(row, |entry| comparison.kept(row, current, entry)))?;
            }
            None => staged.with(row, |entry| comparison.revived(row, entry))?,
        }
    }
    comparison.preview.admin_changed |= ADMINS.iter().any(|admin| live.find(*admin).is_none());
    Ok(comparison.preview)
}

struct Comparison<'a> {
    staged: &'a Directory<'a>,
    now: Timestamp,
    preview: Preview,
}

impl Comparison<'_> {
    fn removed(&mut self, row: &Row, current: &Entry) {
        self.preview.changes.removed += 1;
        note(&mut self.of_kind(row.kind).removed, label(current));
    }

    fn revived(&mut self, row: &Row, restored: &Entry) -> Result<(), Failure> {
        self.preview.changes.revived += 1;
        note(&mut self.of_kind(row.kind).revived, label(restored));
        self.note_access(row, None, restored)
    }

    fn kept(&mut self, row: &Row, current: &Entry, restored: &Entry) -> Result<(), Failure> {
        if !attributes::any_differs(current, restored) {
            return Ok(());
        }
        self.preview.changes.modified += 1;
        note(&mut self.of_kind(row.kind).modified, label(restored));

        let differs = |attribute| attributes::differs(attribute, current, restored);
        self.preview.admin_changed |= ADMINS.contains(&row.uuid) && differs("primary_credential");
        let security = &mut self.preview.changes.security;
        if attributes::is_locked(current, self.now) && !attributes::is_locked(restored, self.now) {
            note(&mut security.accounts_unlocked, label(restored));
        }
        if row.kind == Kind::Oauth2Client && differs("oauth2_rs_basic_secret") {
            note(&mut security.oauth2_secrets_changed, label(restored));
        }
        self.note_access(row, Some(current), restored)
    }

    /// Notes the credentials and members that `restored` has and `current` lacks.
    fn note_access(&mut self, row: &Row, current: Option<&Entry>, restored: &Entry) -> Result<(), Failure> {
        let security = &mut self.preview.changes.security;
        let name = label(restored);
        if row.kind == Kind::Account && attributes::regains_credential(current, restored) {
            note(&mut security.credentials_restored, name.clone());
        }
        let members_now = current.map(attributes::members).unwrap_or_default();
        for member in attributes::members(restored) {
            if members_now.binary_search(&member).is_err() {
                let member = match self.staged.find(member) {
                    Some(row) => self.staged.with(row, |entry| Ok(label(entry)))?,
                    None => member.to_string(),
                };
                note(&mut security.memberships_regained, format!("{member} in {name}"));
            }
        }
        Ok(())
    }

    fn of_kind(&mut self, kind: Kind) -> &mut KindChanges {
        let changes = &mut self.preview.changes;
        match kind {
            Kind::Account => &mut changes.accounts,
            Kind::Group => &mut changes.groups,
            Kind::Oauth2Client => &mut changes.oauth2_clients,
        }
    }
}

fn note(sample: &mut Sample, name: String) {
    sample.count = sample.count.saturating_add(1);
    let place = sample.names.partition_point(|kept| *kept <= name);
    sample.names.insert(place, name);
    sample.names.truncate(NAMES_KEPT);
}

/// A name that is safe in a status and a terminal.
fn label(entry: &Entry) -> String {
    let name = entry.name().or_else(|| entry.uuid().map(String::from)).unwrap_or_default();
    name.escape_debug().take(LONGEST_NAME).collect()
}
