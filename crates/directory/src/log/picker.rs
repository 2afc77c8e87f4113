//! Which events a log shows or a revert takes back, and what to say when something asked for is not there.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use model::{
    ChangeId, EntryEvent, Failure, LogLine, Reason, Selection, Window,
    text::{line, private, some_of},
};
use uuid::Uuid;

use super::{Logged, wording};
use crate::{
    Attribute, Role,
    naming::{self, Wanted},
    refuse,
};

const MOST_SHOWN: usize = 5;

pub struct Picker {
    window: Window,
    only_privileged: bool,
    only_deleted: bool,
    only: Names,
    except: Names,
    attributes: Vec<String>,
    known_attributes: BTreeSet<Box<str>>,
    /// Those that have not been met, each with the nearest that has.
    missing: BTreeMap<ChangeId, Option<(usize, ChangeId)>>,
    /// The last event before the window, and the first few after it.
    before: Option<LogLine>,
    after: Vec<LogLine>,
    /// Attributes that may have been changed within the window too, though their last write is later.
    pub undated: BTreeSet<String>,
}

/// An entry that has had one of these names is followed under any other too.
struct Names {
    /// Each with whether it has been met.
    wanted: Vec<(Wanted, bool)>,
    entries: HashSet<Uuid>,
}

impl Picker {
    pub fn new(window: &Window, selection: &Selection, only_privileged: bool, domain: &str) -> Self {
        let names = |names: &[String]| Names {
            wanted: names.iter().map(|name| (Wanted::new(name, domain), false)).collect(),
            entries: HashSet::new(),
        };
        let changes: Vec<ChangeId> = window.changes.iter().map(|id| id.as_str().trim().to_lowercase().into()).collect();
        Self {
            missing: changes.iter().map(|id| (id.clone(), None)).collect(),
            window: Window { changes, ..*window },
            only_privileged,
            only_deleted: selection.only.as_ref().is_some_and(|only| only.deleted),
            only: names(selection.only.as_ref().map_or(&[], |only| &only.names)),
            except: names(&selection.except),
            attributes: naming::attributes(&selection.attributes),
            known_attributes: BTreeSet::new(),
            before: None,
            after: Vec::new(),
            undated: BTreeSet::new(),
        }
    }

    /// Whether it names entries or changes.
    pub(super) fn asks_for_some(&self) -> bool {
        !self.only.wanted.is_empty() || !self.window.changes.is_empty()
    }

    /// The line for something that has happened to the whole directory, unless only some changes are asked for.
    pub fn milestone(&self, time: Timestamp, message: String) -> Option<LogLine> {
        let is_narrowed =
            self.asks_for_some() || self.only_privileged || self.only_deleted || !self.attributes.is_empty();
        let is_within = Some(time) >= self.window.since && self.window.until.is_none_or(|until| time <= until);
        (is_within && !is_narrowed).then(|| wording::milestone(time, message))
    }

    /// Whether this very entry was named, and not one of its members.
    pub fn names(&self, entry: Uuid) -> bool {
        self.only.entries.contains(&entry)
    }

    pub(super) fn meet(&mut self, uuid: Uuid, name: Option<&str>) {
        for Names { wanted, entries } in [&mut self.only, &mut self.except] {
            for (_, is_met) in wanted.iter_mut().filter(|(wanted, _)| wanted.is(uuid, name)) {
                *is_met = true;
                entries.insert(uuid);
            }
        }
    }

    pub(super) fn meet_attribute(&mut self, attribute: &str) {
        if !self.attributes.is_empty() && !self.known_attributes.contains(attribute) {
            self.known_attributes.insert(attribute.into());
        }
    }

    /// `from` is the time of the state that these follow. A bulk change stays one only if all of it is picked.
    pub(super) fn pick(&mut self, events: Vec<(Logged, bool)>, from: Option<Timestamp>) -> Vec<Logged> {
        let (mut picked, mut broken) = (Vec::new(), HashSet::new());
        let ids: HashSet<_> = self.window.changes.iter().cloned().collect();
        for (logged, is_mixed) in events {
            let line = &logged.line;
            line.attribute.iter().for_each(|attribute| self.meet_attribute(attribute));
            let own_ids = || [&line.id].into_iter().chain(&line.bulk);
            own_ids().for_each(|id| self.meet_id(id));
            let is_wanted = self.concerns(&logged) && (ids.is_empty() || own_ids().any(|id| ids.contains(id)));
            let is_old_news = from.is_none() && line.event == EntryEvent::Appears && !self.asks_for_some();
            if !is_wanted || is_old_news {
                broken.extend(line.bulk.clone());
            } else if self.window.since.is_some_and(|since| line.time < since) {
                broken.extend(line.bulk.clone());
                self.before = Some(logged.line);
            } else if let Some(until) = self.window.until.filter(|until| line.time > *until) {
                broken.extend(line.bulk.clone());
                self.note_later(logged.line, is_mixed && from < Some(until));
            } else {
                picked.push(logged);
            }
        }
        picked.iter_mut().for_each(|it| drop(it.line.bulk.take_if(|bulk| broken.contains(bulk))));
        picked
    }

    fn concerns(&self, Logged { event, line }: &Logged) -> bool {
        let is_among = |names: &Names| event.concerned().any(|uuid| names.entries.contains(&uuid));
        let is_any = self.only.wanted.is_empty() && !self.only_deleted;
        (is_any || is_among(&self.only) || (self.only_deleted && line.event == EntryEvent::Goes))
            && !is_among(&self.except)
            && (self.attributes.is_empty() || line.attribute.as_ref().is_some_and(|it| self.attributes.contains(it)))
            && (line.privileged || !self.only_privileged)
    }

    fn meet_id(&mut self, id: &ChangeId) {
        self.missing.remove(id);
        for (wanted, nearest) in self.missing.iter_mut().take(MOST_SHOWN) {
            let distance = strsim::levenshtein(wanted.as_str(), id.as_str());
            if nearest.as_ref().is_none_or(|(known, _)| distance < *known) {
                *nearest = Some((distance, id.clone()));
            }
        }
    }

    fn note_later(&mut self, line: LogLine, may_be_within: bool) {
        if let Some(attribute) = line.attribute.as_ref().filter(|_| may_be_within) {
            self.undated.insert(format!("{} ({attribute})", line.name));
        }
        let is_new_bulk = line.bulk.is_none() || self.after.iter().all(|known| known.bulk != line.bulk);
        if self.after.len() < MOST_SHOWN && is_new_bulk && self.after.iter().all(|known| known.time == line.time) {
            self.after.push(line);
        }
    }

    pub(super) fn check<'a>(&self, known_names: impl Iterator<Item = &'a str> + Clone) -> Result<(), Failure> {
        let unknown = self.only.wanted.iter().chain(&self.except.wanted).filter(|(_, is_met)| !is_met);
        let unknown = unknown.take(MOST_SHOWN).map(|(wanted, _)| {
            let nearest = wanted.suggestion(known_names.clone());
            format!("{} is neither in the live data nor in any backup.{nearest}", private(&wanted.text))
        });
        refuse(Reason::EntryNotFound, unknown)?;
        check_attributes(&self.attributes, &self.known_attributes)?;
        let missing = self.missing.iter().take(MOST_SHOWN).map(|(id, nearest)| {
            let nearest = nearest.as_ref().map(|(_, id)| format!(" The nearest is {id}.")).unwrap_or_default();
            format!("No change has the ID {:?}.{nearest}", line(id.as_str(), 32))
        });
        refuse(Reason::ChangeNotFound, missing).map_err(|failure| {
            let why = "An ID lasts while the backup before it does, and a bulk change's until that grows. Take one from a new log.";
            Failure::new(failure.reason, format!("{failure} {why}"))
        })
    }

    /// For a revert that has picked nothing.
    pub fn nothing(&self) -> Failure {
        let shown =
            |it: &LogLine| format!("{} at {}, {}", it.bulk.as_ref().unwrap_or(&it.id), it.time, private(&it.message));
        let nearest = match some_of(self.before.iter().chain(&self.after).map(shown), usize::MAX) {
            none if none.is_empty() => "The plugin's log command shows what has changed, and when.".to_owned(),
            nearest => format!("The nearest are {nearest}. Widen the time, or give an ID in spec.revert.changes."),
        };
        Failure::new(Reason::NothingToRestore, format!("No change fits this selection. {nearest}"))
    }
}

/// `known` are those that the directory has beyond Kanidm's own.
pub fn check_attributes(wanted: &[String], known: &BTreeSet<Box<str>>) -> Result<(), Failure> {
    let all = || Attribute::all().map(|(name, _)| name).chain(known.iter().map(|name| &**name));
    let problem = |name: &String| {
        if all().all(|known| known != name) {
            let nearest = all().min_by_key(|known| strsim::levenshtein(known, name))?;
            return Some(format!("No entry has an attribute {:?}. The nearest is {nearest}.", line(name, 64)));
        }
        let hint = "A membership is its group's member.";
        let is_derived = Role::of(name).is_bookkeeping();
        is_derived.then(|| format!("The server or a login writes {name}, so it has no changes to choose. {hint}"))
    };
    refuse(Reason::UnknownAttribute, wanted.iter().filter_map(problem))
}
