//! Drops references to entries that no longer exist. A single one makes every secondary refuse its refresh.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rusqlite::Connection;
use uuid::Uuid;

use super::{
    directory::{self, Directory},
    store,
};
use crate::{
    kanidm::{
        consistency::Tie,
        references::{self, References},
    },
    model::Failure,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Repair {
    /// Those that Kanidm itself leaves behind.
    Leftovers,
    /// Also those that are a sign of damage, which the user has accepted.
    Damage,
}

/// Returns the references that meant something, in words.
pub fn repair(database: &Connection, scope: Repair) -> Result<Vec<String>, Failure> {
    let base = Directory::read(database)?;
    let goes = |tie: Tie, target: Uuid| {
        let is_harmless = tie == Tie::Leftover || base.find(target).is_some();
        !base.knows(target) && tie != Tie::Required && (is_harmless || scope == Repair::Damage)
    };
    let (mut flawed, mut dropped) = (BTreeSet::new(), Vec::new());
    directory::scan(database, |_, uuid, entry| {
        let dangles =
            |name| references::targets(entry, name).into_iter().any(|it| goes(Tie::of(name, base.is_live(uuid)), it));
        flawed.extend(entry.attributes().any(dangles).then_some(uuid));
    })?;
    store::rewrite(&base, flawed, Timestamp::UNIX_EPOCH, |uuid| {
        let Some(mut entry) = base.get(uuid)? else { return Ok(None) };
        for (name, stored) in entry.attributes.clone() {
            let (Some(mut references), tie) = (References::read(&stored), Tie::of(&name, base.is_live(uuid))) else {
                continue;
            };
            let gone: BTreeSet<_> =
                references.items.extract_if(.., |(it, _)| goes(tie, *it)).map(|(it, _)| it).collect();
            if !gone.is_empty() {
                entry.set(&name, references.into_stored());
            }
            let meant = gone.into_iter().filter(|_| tie == Tie::Plain);
            dropped.extend(meant.map(|target| store::describe_dropped(&target.to_string(), &name, &entry)));
        }
        Ok(Some(entry))
    })?;
    Ok(dropped)
}
