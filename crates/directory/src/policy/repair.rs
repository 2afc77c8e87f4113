//! Drops references to entries that no longer exist. A single one makes every secondary refuse its refresh.

use uuid::Uuid;

use super::Notes;
use crate::{Attribute, ChangeSet, Entry, Result, Snapshot, Tie, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Repair {
    /// Those that Kanidm itself leaves behind.
    Leftovers,
    /// Also those that are a sign of damage, which the user has accepted.
    Damage,
}

/// The references that meant something go into `notes`.
pub fn repair(base: &Snapshot, scope: Repair, notes: &mut Notes) -> Result<ChangeSet> {
    let goes = |tie: Tie, target: Uuid| {
        let is_harmless = tie == Tie::Leftover || base.state(target).is_some();
        !base.knows(target) && tie != Tie::Required && (is_harmless || scope == Repair::Damage)
    };
    let mut changes = ChangeSet::default();
    let is_sought = |entry: &Entry, name: &str, target| goes(Tie::of(Attribute::named(name), entry.is_live()), target);
    for uuid in base.referring(|target, _| !base.knows(target), is_sought)? {
        let Some(stored) = base.get(uuid)? else { continue };
        let mut entry = stored.clone();
        for name in stored.attributes.keys() {
            let tie = Tie::of(Attribute::named(name), stored.is_live());
            let gone = entry.remove_if(name, |value| value.target().is_some_and(|target| goes(tie, target)));
            let meant = gone.iter().filter_map(Value::target).filter(|_| tie == Tie::Plain);
            notes.dropped.extend(meant.map(|target| format!("{target} in {name} of {}", stored.label())));
        }
        changes.add(Some(&stored), Some(&entry))?;
    }
    Ok(changes)
}
