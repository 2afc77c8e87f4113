//! Gives each event its ID and its words, and finds the bulk changes among them.

use std::collections::HashMap;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use model::{ChangeId, EntryEvent, EntryKind, LogLine, digest, text::some_of};
use uuid::Uuid;

use super::{Deed, Logged, ValueEdit, interval::Dated, timeline::Known};
use crate::{DOMAIN_INFO, FIRST_DYNAMIC, Property, Role, Value, report::wording::Shown};

/// So many changes of one kind, each this soon after the last, are the work of a script.
const BULK: usize = 5;
const BULK_GAP: SignedDuration = SignedDuration::from_secs(10);
const NAMES_SHOWN: usize = 3;

/// Each with whether its time may be that of a later write.
pub fn lines(events: Vec<Dated>, known: &Known, backup: Option<&str>) -> Vec<(Logged, bool)> {
    let logged = |dated: Dated| (Logged { line: line(&dated, known, backup), event: dated.event }, dated.is_mixed);
    let mut all: Vec<_> = events.into_iter().map(logged).collect();
    all.sort_by(|(a, _), (b, _)| (a.line.time, &a.line.message).cmp(&(b.line.time, &b.line.message)));

    let mut alike = HashMap::<_, Vec<_>>::new();
    for (Logged { event, line }, _) in &mut all {
        let sides = event.edit().map(|edit| edit.sides().map(|value| value.is_some()));
        let group = event.edit().is_some_and(|edit| edit.role() == Role::Member).then_some(line.uuid);
        let kind = event.edit().is_none().then_some(line.kind);
        let likeness =
            (std::mem::discriminant(&event.deed), line.attribute.clone(), sides, group, kind, line.privileged);
        alike.entry(likeness).or_default().push(line);
    }
    let runs = alike.values_mut().flat_map(|it| it.chunk_by_mut(|a, b| b.time.duration_since(a.time) <= BULK_GAP));
    for run in runs.filter(|run| run.len() >= BULK) {
        let bulk = id(run.iter().map(|line| line.id.as_str()).sorted_unstable().join("").as_bytes());
        run.iter_mut().for_each(|line| line.bulk = Some(bulk.clone()));
    }
    all
}

/// Ten letters, so that YAML never takes one for a number.
fn id(facts: &[u8]) -> ChangeId {
    let letter = |digit: char| char::from(b'k' + digit.to_digit(16).unwrap_or(0) as u8);
    digest(facts).chars().take(10).map(letter).collect::<String>().into()
}

fn line(Dated { event, at, follows, kind, is_privileged, .. }: &Dated, known: &Known, backup: Option<&str>) -> LogLine {
    let (name, edit) = (known.label(event.entry), event.edit());
    let [removed, added] = edit.map_or([None, None], |it| it.sides().map(|value| known.show(it, value?)));
    let (what, message) = match &event.deed {
        Deed::Created => (EntryEvent::Appears, format!("{name} was created")),
        Deed::Revived => (EntryEvent::Appears, format!("{name} was brought back")),
        Deed::Deleted { .. } => (EntryEvent::Goes, format!("{name} was deleted")),
        Deed::Edited(edit) | Deed::Overwritten(edit) => {
            (EntryEvent::Changes, sentence(&name, edit, [&removed, &added]))
        }
    };
    let values = edit.map(|it| (&it.attribute, it.sides().map(|value| value.map(Value::key))));
    let facts = serde_json::to_vec(&(event.entry, follows, what, values)).unwrap_or_default();
    let revokes = edit.is_some_and(|it| it.revokes(known.allows_recovery));
    let is_rule = *kind == EntryKind::AccessControl;
    let grants = edit.map_or(what == EntryEvent::Appears, |edit| match edit.role() {
        Role::Member | Role::Manager | Role::Credential(_) | Role::Mail => edit.after.is_some(),
        Role::Validity => !revokes,
        role => role == Role::AccountPolicy,
    });
    let is_fixed = edit.map_or(event.entry < FIRST_DYNAMIC, |it| Property::Fixed.holds_of(&it.attribute));
    LogLine {
        id: id(&facts),
        time: *at,
        message,
        name,
        uuid: event.entry,
        kind: *kind,
        event: what,
        attribute: edit.map(|edit| edit.attribute.to_string()),
        removed,
        added,
        privileged: is_rule || (grants && (*is_privileged || known.privileged.contains(&event.entry))),
        revokes,
        revertible: !is_fixed && !matches!(event.deed, Deed::Overwritten(_)),
        bulk: None,
        backup: backup.map(str::to_owned),
    }
}

pub fn milestone(time: Timestamp, message: String) -> LogLine {
    LogLine {
        id: id(time.to_string().as_bytes()),
        time,
        message,
        name: "domain_local".to_owned(),
        uuid: DOMAIN_INFO,
        kind: EntryKind::Settings,
        event: EntryEvent::Changes,
        attribute: None,
        removed: None,
        added: None,
        privileged: false,
        revokes: false,
        revertible: false,
        bulk: None,
        backup: None,
    }
}

fn sentence(name: &str, edit: &ValueEdit, shown: [&Option<String>; 2]) -> String {
    let (attribute, sides) = (&*edit.attribute, (edit.before.is_some(), edit.after.is_some()));
    let [old, new] = shown.map(|value| value.as_deref().unwrap_or_default());
    let labelled = |label: &str| if label.is_empty() { format!(" ({attribute})") } else { format!(", {label}") };
    match (edit.role(), sides) {
        (Role::Member, (false, _)) => format!("{new} joined {name}"),
        (Role::Member, _) => format!("{old} left {name}"),
        (Role::Credential(kind), (false, _)) => format!("{name} got {kind}{}", labelled(new)),
        (Role::Credential(kind), (_, false)) => format!("{name} lost {kind}{}", labelled(old)),
        (Role::Credential(kind), _) => format!("{name} had {kind} replaced{}", labelled(new)),
        (_, (true, true)) if attribute == "name" => format!("{old} was renamed to {new}"),
        _ if shown.iter().all(|value| value.is_none()) => format!("{name}: {attribute} was changed"),
        (_, (true, true)) => format!("{name}: {attribute} was changed from {old:?} to {new:?}"),
        (_, (false, _)) if edit.is_single => format!("{name}: {attribute} was set to {new:?}"),
        (_, (false, _)) => format!("{name}: {new:?} was added to {attribute}"),
        _ => format!("{name}: {old:?} was removed from {attribute}"),
    }
}

impl Known {
    fn label(&self, uuid: Uuid) -> String {
        self.names.get(&uuid).map_or_else(|| uuid.to_string(), ToString::to_string)
    }

    fn show(&self, edit: &ValueEdit, value: &Value) -> Option<String> {
        let is_replaced = edit.before.is_some() && edit.after.is_some();
        let Shown { entry, rest } = Shown::of(&edit.attribute, edit.role(), value, is_replaced)?;
        Some(entry.map(|uuid| self.label(uuid)).unwrap_or_default() + &rest)
    }
}

/// Puts one line in place of each bulk change, at the time of its first.
pub fn fold(lines: Vec<LogLine>) -> Vec<LogLine> {
    let (mut runs, mut places) = (Vec::<Vec<LogLine>>::new(), HashMap::new());
    for line in lines {
        match line.bulk.clone().map(|bulk| *places.entry(bulk).or_insert(runs.len())).and_then(|at| runs.get_mut(at)) {
            Some(run) => run.push(line),
            None => runs.push(vec![line]),
        }
    }
    let folded = |run: Vec<LogLine>| {
        let first = run.first()?.clone();
        let Some(id) = first.bulk.clone() else { return Some(first) };
        let (count, attribute, group) = (run.len(), first.attribute.as_deref(), &first.name);
        let is_member = attribute.is_some_and(|it| Role::of(it) == Role::Member);
        let what = match attribute {
            _ if is_member => {
                format!("{count} members {} {group}", if first.added.is_some() { "joined" } else { "left" })
            }
            Some(attribute) => format!("{attribute} was changed {count} times"),
            None => format!("{count} {} were{}", first.kind.plural(), first.message.rsplit_once(" was")?.1),
        };
        let names =
            run.iter().map(|it| it.added.as_ref().or(it.removed.as_ref()).filter(|_| is_member).unwrap_or(&it.name));
        Some(LogLine { id, message: format!("{what}: {}", some_of(names, NAMES_SHOWN)), bulk: None, ..first })
    };
    runs.into_iter().filter_map(folded).collect()
}
