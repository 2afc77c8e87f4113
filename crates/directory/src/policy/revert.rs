//! Takes chosen events back on today's data, value by value, and leaves what has changed again since.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use jiff::Timestamp;
use model::{Failure, Selection, text::private};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    Choice, Merged, Notes,
    credentials::Keeping,
    merge::{Merge, Side},
    resync,
};
use crate::{
    Attribute, Entry, FIRST_DYNAMIC, Property, Result, Role, Snapshot, State, Tie, Value, Values, apply,
    attributes::{Credential, EXTENSIONS},
    credentials,
    log::{self, Deed, Event, ValueEdit},
    naming,
    replication::Attributes,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revert {
    /// The oldest first.
    events: Vec<Event>,
    pub keep_credentials: bool,
    /// Naming an attribute asks for its old values, even those that let someone in.
    attributes: Vec<String>,
    /// A password that has replaced another stays, as in an undo. A revert removes it, since it may be an intruder's.
    leaves_replaced: bool,
    /// Attributes whose changes cannot be told to lie within the chosen time.
    pub undated: BTreeSet<String>,
}

/// Why a change stays.
#[derive(strum::Display)]
enum Conflict {
    #[strum(to_string = "it has changed again since")]
    Changed,
    #[strum(to_string = "the entry has been deleted since")]
    Deleted,
    #[strum(to_string = "no backup has its earlier value")]
    Unknown,
    #[strum(to_string = "only a whole restore changes it")]
    Fixed,
    #[strum(to_string = "what was revoked, replaced or locked returns only with spec.keepCredentials: false")]
    Revoked,
    #[strum(to_string = "it was written again after that time, so choose its changes by their IDs")]
    Undated,
}

/// The entries that change, as they are to be.
struct Reverting<'a> {
    revert: &'a Revert,
    live: &'a Snapshot,
    keeping: Keeping<'a>,
    entries: BTreeMap<Uuid, Entry>,
    conflicts: BTreeSet<String>,
}

impl Revert {
    pub fn new(events: Vec<Event>, selection: &Selection) -> Self {
        let (keep_credentials, attributes) = (selection.keep_credentials, naming::attributes(&selection.attributes));
        Self { events, keep_credentials, attributes, ..Self::default() }
    }

    /// Takes the attributes of `selection` back to the backup's, in the chosen entries.
    pub fn of_attributes(
        choice: &Choice,
        selection: &Selection,
        live: &Snapshot,
        backup: &Snapshot,
    ) -> Result<Self, Failure> {
        let mut revert = Self::new(log::between(backup.whole()?, live.whole()?)?, selection);
        let edited = revert.events.iter().filter_map(Event::edit).map(|edit| edit.attribute.clone());
        log::check_attributes(&revert.attributes, &edited.collect())?;
        let is_wanted = |edit: &ValueEdit| revert.attributes.iter().any(|it| *it == *edit.attribute);
        revert.events.retain(|event| choice.covers(event) && event.edit().is_some_and(is_wanted));
        Ok(revert)
    }

    /// Inverts what a partial restore or a revert did, but for the entries that `selection` excepts.
    pub fn undoing(mut events: Vec<Event>, selection: &Selection, live: &Snapshot) -> Result<Self, Failure> {
        let choice = Choice::resolve(selection, live, live)?;
        events.retain(|event| choice.covers(event));
        Ok(Self { leaves_replaced: true, ..Self::new(events, selection) })
    }

    /// Makes the edits among `done` again, in the attributes that have `raced` with them.
    pub fn redoing(done: Vec<Event>, raced: &Attributes) -> Self {
        let inverse = |Event { entry, deed }| {
            let Deed::Edited(edit) = deed else { return None };
            let edit = ValueEdit { before: edit.after, after: edit.before, ..edit };
            raced.has(entry, &edit.attribute).then_some(Event { entry, deed: Deed::Edited(edit) })
        };
        Self::taking_back(done.into_iter().rev().filter_map(inverse).collect())
    }

    /// Inverts events of a restore that is still running, so no credential among them has been revoked since.
    pub fn taking_back(events: Vec<Event>) -> Self {
        Self { events, leaves_replaced: true, ..Self::default() }
    }

    /// When one of its attributes was last written.
    pub fn last_write(&self, live: &Snapshot) -> Result<Option<Timestamp>> {
        let mut last = None;
        let edited = self.events.iter().filter_map(|it| Some((it.entry, &it.edit()?.attribute)));
        for (uuid, attribute) in edited.unique() {
            last = last.max(live.get(uuid)?.map(|entry| entry.changed(attribute)).transpose()?.flatten());
        }
        Ok(last.map(|change| change.at.0))
    }

    pub fn changes(&self, live: &Snapshot, notes: &mut Notes) -> Result<Merged, Failure> {
        let (domain, now) = (&live.whole()?.domain, live.next_change(Timestamp::UNIX_EPOCH)?);
        let keeping = Keeping { today: live, allows_recovery: domain.allows_recovery, series: domain.series, now };
        let conflicts = self.undated.iter().map(|what| format!("{what}: {}", Conflict::Undated)).collect();
        let mut result = Reverting { revert: self, live, keeping, entries: BTreeMap::new(), conflicts };
        result.move_entries()?;
        result.edit_entries()?;
        result.check_schema()?;
        let Reverting { entries, conflicts, .. } = result;
        notes.conflicts = conflicts.into_iter().collect();

        let states = entries.values().map(Entry::change_state).collect::<Result<Vec<_>>>()?;
        let source = Snapshot::of(states.iter().zip(entries.values()))?;
        let take = entries.into_keys().chain(live.memorials(|owner| source.is_live(owner))).collect();
        let mut merge = Merge { now: Side::Base, ..Merge::from_today(live, &source, take) };
        let resynced = resync(&mut merge)?;
        Ok(Merged { changes: merge.changes(notes)?, keeps_credentials: true, unreadable: 0, resynced })
    }
}

impl Reverting<'_> {
    fn is_live(&self, uuid: Uuid) -> bool {
        self.entries.get(&uuid).map_or(self.live.is_live(uuid), Entry::is_live)
    }

    /// Into the recycle bin, or back. An entry's earliest event says which.
    fn move_entries(&mut self) -> Result<()> {
        let moves = self.revert.events.iter().rev().filter(|event| event.edit().is_none());
        for (uuid, deed) in BTreeMap::from_iter(moves.map(|event| (event.entry, &event.deed))) {
            let known = self.live.get_known(uuid)?;
            let (mut entry, is_recycled) = match (deed, known) {
                (Deed::Deleted { .. }, Some(recycled)) if !recycled.is_live() => (recycled, false),
                (Deed::Deleted { last, .. }, None) => (self.purged(last)?, false),
                (Deed::Created | Deed::Revived, Some(live)) if live.is_live() && uuid >= FIRST_DYNAMIC => (live, true),
                _ => continue,
            };
            entry.set_recycled(is_recycled);
            self.entries.insert(uuid, entry);
        }
        if !self.entries.values().any(Entry::is_live) {
            return Ok(());
        }
        // A certificate has gone to the recycle bin with its owner.
        let is_back = |owner| self.entries.get(&owner).is_some_and(Entry::is_live);
        let went_along = |it: &Entry, _: &str, owner| it.uuid_in("cascade_deleted") == Some(owner) && is_back(owner);
        for uuid in self.live.referring(|owner, tie| tie != Tie::Derived && is_back(owner), went_along)? {
            let Some(mut certificate) = self.live.get_if(uuid, State::Recycled)? else { continue };
            certificate.set_recycled(false);
            self.entries.insert(uuid, certificate);
        }
        Ok(())
    }

    /// Any of its sessions may have been ended since, and a later series may not know what was kept beside them.
    fn purged(&self, last: &str) -> Result<Entry> {
        let mut entry = Entry::parse(last.as_bytes())?;
        self.keeping.sign_out(&mut entry);
        entry.set("id_verification_eckey", None);
        Ok(entry)
    }

    fn edit_entries(&mut self) -> Result<()> {
        let memberships = self.last_memberships();
        let moved: BTreeSet<_> =
            self.revert.events.iter().filter(|it| it.edit().is_none()).map(|it| it.entry).collect();
        let mut edits = memberships.iter().map(|(group, edit)| (*group, edit)).collect_vec();
        for Event { entry, deed } in self.revert.events.iter().rev() {
            match deed {
                Deed::Deleted { references, .. } if self.is_live(*entry) => {
                    let all = references.iter().map(|(holder, edit)| (*holder, edit));
                    edits.extend(all.filter(|(holder, _)| self.is_live(*holder)));
                }
                Deed::Edited(edit) if self.is_live(*entry) => edits.push((*entry, edit)),
                // One that goes to the recycle bin keeps what it has, as it would in Kanidm.
                Deed::Edited(edit) if !moved.contains(entry) => self.note(*entry, edit, Conflict::Deleted),
                Deed::Overwritten(edit) if self.is_live(*entry) => self.note(*entry, edit, Conflict::Unknown),
                _ => {}
            }
        }
        edits.sort_by_key(|(uuid, edit)| (*uuid, &edit.attribute));
        for (uuid, edits) in edits.into_iter().into_group_map() {
            let Some(mut entry) = self.entries.get(&uuid).cloned().or(self.live.get(uuid)?) else { continue };
            edits.chunk_by(|a, b| a.attribute == b.attribute).for_each(|edits| self.edit(&mut entry, edits));
            self.entries.insert(uuid, entry);
        }
        self.entries.values_mut().for_each(|entry| entry.set_domain(&self.live.domain.name));
        Ok(())
    }

    /// Those that the entries which come back had when they were deleted. The server fills a dynamic group.
    fn last_memberships(&self) -> Vec<(Uuid, ValueEdit)> {
        let of = |entry: &Entry| {
            let groups =
                entry.targets("directmemberof").filter(|group| self.is_live(*group) && !self.live.is_dynamic(*group));
            Vec::from_iter(groups.filter_map(|group| Some((group, ValueEdit::leaving(entry.uuid)?))))
        };
        self.entries.values().flat_map(of).collect()
    }

    /// `edits` are of one attribute, the newest first.
    fn edit(&mut self, entry: &mut Entry, edits: &[&ValueEdit]) {
        let Some(&like) = edits.first() else { return };
        if Property::Fixed.holds_of(&like.attribute) || entry.is_schema() {
            return self.note(entry.uuid, like, Conflict::Fixed);
        }
        let is_single = edits.iter().all(|edit| edit.is_single) && entry.values(&like.attribute).len() <= 1;
        let key = |value: &Value| (!is_single).then(|| value.key());
        let todays: HashMap<_, _> = entry.values(&like.attribute).iter().map(|value| (key(value), value)).collect();
        // What each value would become, as an edit from there to today.
        let mut net = HashMap::new();
        for edit in edits {
            let Some(key) = edit.value().map(key) else { continue };
            let today = todays.get(&key).copied().cloned();
            let net =
                net.entry(key).or_insert_with(|| ValueEdit { before: today.clone(), after: today, ..like.clone() });
            if Value::are_same(&net.before, &edit.after) {
                net.before.clone_from(&edit.before);
            } else if !Value::are_same(&net.before, &edit.before) {
                self.note(entry.uuid, edit, Conflict::Changed);
            }
        }
        net.retain(|_, edit| !Value::are_same(&edit.before, &edit.after) && self.allow(entry.uuid, edit));
        let mut items: Vec<_> =
            entry.values(&like.attribute).iter().filter(|it| !net.contains_key(&key(it))).cloned().collect();
        let loses_some = net.values().any(|edit| edit.after.is_some());
        for returning in net.into_values().filter_map(|edit| edit.before) {
            let own = matches!(returning, Value::Secret(_)).then(|| credentials::Credential::of(&returning));
            match own.is_some_and(|own| credentials::all(&items).any(|other| other.displaces(&own))) {
                true => self.note(entry.uuid, like, Conflict::Changed),
                false => items.push(returning),
            }
        }
        entry.set(&like.attribute, Values { syntax: like.syntax.clone(), items: Vec::new() }.with(items));
        for (class, attribute, base) in EXTENSIONS {
            if *attribute == *like.attribute && entry.has_class(base) {
                entry.set_class(class, entry.get(attribute).is_some());
            }
        }
        // Kanidm would end the sessions that such a credential has opened.
        if loses_some && ["primary_credential", "passkeys", "attested_passkeys"].contains(&&*like.attribute) {
            self.keeping.sign_out(entry);
        }
    }

    /// Unless it is asked for, no credential returns. One that has replaced it still goes.
    fn allow(&mut self, entry: Uuid, edit: &mut ValueEdit) -> bool {
        let Revert { keep_credentials, attributes, leaves_replaced, .. } = self.revert;
        let is_asked = !keep_credentials || attributes.iter().any(|it| *it == *edit.attribute);
        // Deleting an application takes its passwords from everyone.
        let went_along = edit.target().is_some_and(|it| self.is_live(it) && !self.live.is_live(it));
        if is_asked || went_along || !edit.revokes(self.keeping.allows_recovery) {
            return true;
        }
        self.note(entry, edit, Conflict::Revoked);
        edit.before = None;
        let is_personal = matches!(edit.role(), Role::Credential(Credential::Password | Credential::RadiusSecret));
        is_personal && !leaves_replaced
    }

    fn note(&mut self, entry: Uuid, edit: &ValueEdit, conflict: Conflict) {
        let name = self.entries.get(&entry).map_or_else(|| self.live.label(entry), Entry::label);
        self.conflicts.insert(format!("{name} ({}): {conflict}", edit.attribute));
    }

    /// Kanidm refuses every write to an entry whose attributes do not fit its classes.
    fn check_schema(&self) -> Result<(), Failure> {
        let mut broken = Vec::new();
        for entry in self.entries.values().filter(|entry| entry.is_live()) {
            let today = self.live.get_known(entry.uuid)?;
            let is_new = |name: &&str| today.iter().flat_map(Entry::unfit).all(|known| known != *name);
            let is_known = |name: &&str| Attribute::named(name).since <= self.keeping.series;
            for attribute in entry.unfit().filter(is_new).filter(is_known) {
                let name = private(&entry.label());
                let has = if entry.get(attribute).is_some() { "keep" } else { "lack" };
                broken.push(format!(
                    "{name} would {has} {attribute}, which its classes do not allow. Revert that too, or put the entry in spec.except."
                ));
            }
        }
        apply::refuse(broken)
    }
}
