//! The events that lie between two successive states.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use model::EntryKind;
use uuid::Uuid;

use super::{Deed, Event, ValueEdit};
use crate::{
    Change, ChangeState, Cid, DOMAIN_INFO, Entry, FIRST_DYNAMIC, Property, Result, Role, Snapshot, State, Value,
    attributes::{Credential, EXTENSIONS},
    credentials,
    entry::LAST_GROUPS,
};

/// An event, with what only its two states could tell.
pub struct Dated {
    pub event: Event,
    pub at: Timestamp,
    /// The change that it follows. A later write moves `at`, and not this, so the event's ID rests on it.
    pub follows: Option<Cid>,
    pub kind: EntryKind,
    /// Its entry is, or is a group of, `idm_high_privilege`'s, before or after.
    pub is_privileged: bool,
    /// Its attribute has lost values and gained others, and only the last of those writes is dated.
    pub is_mixed: bool,
}

pub struct Interval {
    /// Nothing, if the later state is the first that is known.
    from: Option<Timestamp>,
    to: Timestamp,
    events: Vec<Dated>,
    /// Each entry that was deleted, with its last groups if the recycle bin has them.
    deletions: HashMap<Uuid, Option<BTreeSet<Uuid>>>,
    /// When Kanidm migrated the data to another series, which it does in one transaction.
    upgraded: Option<Timestamp>,
}

/// What turns one snapshot into the other, in order.
pub fn between(old: &Snapshot, new: &Snapshot) -> Result<Vec<Event>> {
    let mut interval = Interval::new(Some(Timestamp::UNIX_EPOCH), Timestamp::now());
    let digest = |side: &Snapshot, uuid| side.rows.find(uuid).map(|row| row.digest);
    let all = old.rows.iter().chain(new.rows.iter()).map(|row| row.uuid);
    for uuid in BTreeSet::from_iter(all.filter(|uuid| digest(old, *uuid) != digest(new, *uuid))) {
        interval.add(old.get(uuid)?, new.get(uuid)?)?;
    }
    Ok(interval.finish().into_iter().map(|dated| dated.event).collect())
}

impl Interval {
    pub fn new(from: Option<Timestamp>, to: Timestamp) -> Self {
        Self { from, to, events: Vec::new(), deletions: HashMap::new(), upgraded: None }
    }

    /// Two versions of one entry, in whatever state.
    pub fn add(&mut self, old: Option<Entry>, new: Option<Entry>) -> Result<()> {
        let [old, new] = [old, new].map(|entry| entry.filter(|it| it.state() != State::Tombstone));
        let Some(last) = new.as_ref().or(old.as_ref()) else { return Ok(()) };
        let Some(kind) = old.iter().chain(&new).find_map(Entry::kind) else { return Ok(()) };
        let (entry, state) = (last.uuid, last.change_state()?);
        let is_privileged = old.iter().chain(&new).any(Entry::is_privileged);
        let event = |deed| Event { entry, deed };
        let dated = |deed, at, follows| Dated { event: event(deed), at, follows, kind, is_privileged, is_mixed: false };
        let [was_live, is_live] = [&old, &new].map(|entry| entry.as_ref().is_some_and(Entry::is_live));
        let earlier = old.as_ref().map(Entry::change_state).transpose()?;
        let (made, moved) = (state.made.at.0, state.changes.get("class").copied().filter(|_| new.is_some()));
        let moved_before = earlier.as_ref().and_then(|it| it.changes.get("class").copied());

        // The server brings and takes its own entries, and a certificate goes with its owner.
        if (entry >= FIRST_DYNAMIC || self.from.is_none()) && last.get("cascade_deleted").is_none() {
            let moved_at = self.time_of(moved, moved_before);
            if old.is_none() && self.from.is_none_or(|from| moved.is_none_or(|it| it.at.0 <= from) || made > from) {
                self.events.push(dated(Deed::Created, made, Some(state.made)));
            } else if is_live && !was_live {
                self.events.push(dated(Deed::Revived, moved_at, moved_before));
            }
            if !is_live && (was_live || old.is_none()) && entry >= FIRST_DYNAMIC {
                let groups = new.as_ref().map(|recycled| recycled.targets(LAST_GROUPS).collect());
                self.deletions.insert(entry, groups);
                let deed = Deed::Deleted { last: last.stored()?, references: Vec::new() };
                self.events.push(dated(deed, moved_at, moved));
            }
        }
        let Some(new) = new.as_ref().filter(|_| old.is_some() || (self.from.is_some() && entry >= FIRST_DYNAMIC))
        else {
            return Ok(());
        };
        let change = Change::between(old.as_ref(), Some(new))?;
        for edit in change.iter().flat_map(Change::deliberate) {
            let changed = |state: &ChangeState| state.changes.get(&edit.attribute).copied();
            let (follows, mut edits) = (earlier.as_ref().and_then(changed), ValueEdit::split(edit, old.as_ref(), new));
            edits.retain(|it| is_event(it) && (old.is_some() || changed(&state) > Some(state.made)));
            let at = self.time_of(changed(&state), follows);
            let is_mixed = edits.iter().any(|it| it.before.is_none()) && edits.iter().any(|it| it.after.is_none());
            if entry == DOMAIN_INFO && &*edit.attribute == "version" {
                self.upgraded = Some(at);
            }
            for edit in edits {
                let at = self.issued(&edit, at).unwrap_or(at);
                let deed = match edit.role() {
                    _ if old.is_some() => Deed::Edited(edit),
                    // An entry is made without these.
                    Role::Member | Role::Manager | Role::Map | Role::Validity => Deed::Edited(edit),
                    Role::Credential(kind) if kind != Credential::ClientSecret => Deed::Edited(edit),
                    Role::Public | Role::Mail | Role::ClientSetting if &*edit.attribute != "class" => {
                        Deed::Overwritten(edit)
                    }
                    _ => continue,
                };
                self.events.push(Dated { is_mixed, ..dated(deed, at, follows) });
            }
        }
        Ok(())
    }

    /// A whole restore takes change IDs back too. All that is known then is that it had happened by the later state.
    fn time_of(&self, change: Option<Cid>, follows: Option<Cid>) -> Timestamp {
        change.filter(|_| change > follows).map_or(self.to, |change| change.at.0)
    }

    /// A token has its own time, so a later one beside it does not hide when it came.
    fn issued(&self, edit: &ValueEdit, at: Timestamp) -> Option<Timestamp> {
        let token = edit.after.as_ref().filter(|_| edit.role() == Role::Credential(Credential::ApiToken))?;
        let issued = credentials::Credential::of(token).issued_at()?;
        (self.from < Some(issued) && at.duration_since(issued) > SignedDuration::from_secs(1)).then_some(issued)
    }

    /// In order of time. A reference that went with its entry is part of that deletion.
    pub fn finish(self) -> Vec<Dated> {
        let Self { mut events, deletions, upgraded, .. } = self;
        let part_of_deletion = |Dated { event: Event { entry, deed }, .. }: &Dated| {
            let Deed::Edited(edit @ ValueEdit { after: None, .. }) = deed else { return None };
            let (deleted, groups) = deletions.get_key_value(&edit.target()?)?;
            // A group that is deleted too is struck from its members' last groups.
            let may_have_left = edit.role() == Role::Member && !deletions.contains_key(entry);
            let had_left = may_have_left && groups.as_ref().is_some_and(|groups| !groups.contains(entry));
            (!had_left).then(|| (*deleted, (*entry, edit.clone())))
        };
        let mut taken = events.iter().filter_map(part_of_deletion).into_group_map();
        events.retain(|it| part_of_deletion(it).is_none() && (Some(it.at) != upgraded || outlasts_upgrade(it)));
        for Dated { event, .. } in &mut events {
            if let Deed::Deleted { references, .. } = &mut event.deed {
                *references = taken.remove(&event.entry).unwrap_or_default();
            }
        }
        events.sort_by_key(|dated| dated.at);
        events
    }
}

/// What logins, a sync and the server write is nobody's change, and some classes only follow an attribute.
fn is_event(edit: &ValueEdit) -> bool {
    let follows = |class| ["memberof", "recycled"].contains(&class) || EXTENSIONS.iter().any(|it| it.0 == class);
    match &*edit.attribute {
        "class" => !edit.value().and_then(Value::as_str).is_some_and(follows),
        "cascade_deleted" | "sync_cookie" => false,
        _ => edit.role() != Role::Consent,
    }
}

/// A migration writes the built-in groups again, which gives its time to an earlier change of their members.
fn outlasts_upgrade(Dated { event, .. }: &Dated) -> bool {
    event.edit().is_some_and(|edit| {
        let is_version = event.entry == DOMAIN_INFO && Property::Fixed.holds_of(&edit.attribute);
        is_version || (edit.role() == Role::Member && edit.target() >= Some(FIRST_DYNAMIC))
    })
}
