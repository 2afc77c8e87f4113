//! The rules of the directory that a merge could break.

use std::collections::BTreeMap;

use uuid::{Uuid, uuid};

use super::{
    directory::Unique,
    draft::Draft,
    graft::{Graft, Outcome, Side},
    keeping::Others,
};
use crate::{
    kanidm::schema::{FIRST_DYNAMIC, REQUIRED_REFERENCES},
    model::{Failure, Reason, text::private},
};

const SYSTEM_CONFIG: Uuid = uuid!("00000000-0000-0000-0000-ffffff000027");
const MOST_SHOWN: usize = 10;

pub struct Rules<'a> {
    graft: &'a Graft<'a>,
    denied_names: Vec<String>,
    /// The unique values of the entries that have been taken so far.
    taken: BTreeMap<u64, Uuid>,
    conflicts: Vec<String>,
}

impl<'a> Rules<'a> {
    pub fn new(graft: &'a Graft<'a>) -> Result<Self, Failure> {
        let config = graft.side(graft.origin(SYSTEM_CONFIG)).get(SYSTEM_CONFIG)?;
        let denied_names = config.map(|config| config.values("denied_name")).unwrap_or_default();
        Ok(Self { graft, denied_names, taken: BTreeMap::new(), conflicts: Vec::new() })
    }

    pub fn check(&mut self, outcome: &Outcome) -> Result<(), Failure> {
        let Some(entry) = outcome.entry.as_ref().filter(|entry| self.graft.exists(entry.uuid)) else { return Ok(()) };
        let name = private(&entry.label());
        let required = outcome.dropped.iter().filter(|it| REQUIRED_REFERENCES.contains(&it.attribute.as_str()));
        for lost in required.filter(|it| entry.get(&it.attribute).is_none()) {
            let (target, attribute) = (private(&self.graft.label(lost.target)?), &lost.attribute);
            self.conflicts.push(format!(
                "{name} cannot exist without {target}, its {attribute}, which would not. Treat both alike in only and except."
            ));
        }
        if self.graft.origin(entry.uuid) == Side::Base {
            return Ok(());
        }
        if entry.uuid >= FIRST_DYNAMIC && self.denied_names.contains(&entry.label()) {
            self.conflicts.push(format!(
                "{name} would be a denied name. Allow it with kanidm system denied-names remove, or leave that entry out."
            ));
        }
        self.check_unique(entry)
    }

    fn check_unique(&mut self, entry: &Draft) -> Result<(), Failure> {
        let (graft, mut rivals) = (self.graft, Vec::new());
        for unique in Unique::all(|attribute| entry.get(attribute)) {
            let staying = graft.base.holders(&unique).filter(|holder| graft.origin(*holder) == Side::Base);
            for rival in staying.chain(self.taken.insert(unique.digest(), entry.uuid)) {
                // One of the backup's may lose the value with its credentials.
                let has_it =
                    |rival: Draft| Unique::all(|name| rival.get(name)).any(|it| it.digest() == unique.digest());
                if rival != entry.uuid && !rivals.contains(&rival) && graft.outcome(rival)?.entry.is_some_and(has_it) {
                    rivals.push(rival);
                    self.conflicts.push(clash(graft, entry, rival, &unique)?);
                }
            }
        }
        Ok(())
    }

    pub fn verdict(self) -> Result<(), Failure> {
        let more = self.conflicts.len().checked_sub(MOST_SHOWN).filter(|more| *more > 0);
        let more = more.map(|more| format!("There are {more} more conflicts."));
        let shown: Vec<_> = self.conflicts.into_iter().take(MOST_SHOWN).chain(more).collect();
        if shown.is_empty() { Ok(()) } else { Err(Failure::new(Reason::MergeConflict, shown.join(" "))) }
    }
}

fn clash(graft: &Graft, entry: &Draft, rival: Uuid, Unique { attribute, value }: &Unique) -> Result<String, Failure> {
    let (taken, staying) = (
        format!("{} ({})", private(&entry.label()), entry.uuid),
        format!("{} ({rival})", private(&graft.label(rival)?)),
    );
    let (then, now) = if graft.now == Side::Base { (taken, staying) } else { (staying, taken) };
    let what = match *attribute {
        "hmac_name_history" => "a name that Kanidm keeps reserved".to_owned(),
        _ => format!("the {attribute} {}", private(value)),
    };
    Ok(format!(
        "The backup's {then} and today's {now} would both have {what}. Change or delete today's, or put the backup's UUID in except."
    ))
}
