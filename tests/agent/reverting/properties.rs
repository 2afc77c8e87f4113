//! Rightful work goes to two servers, and a mistake to one of them, in random turns with backups between.
//!
//! `REVERT_SEEDS=N` tries N histories, and `REVERT_SEED=N` that one alone.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use model::LogLine;
use reqwest::Method;
use serde_json::json;

use super::{by_id, since};
use crate::{
    job::EntryEvent,
    merging::Office,
    support::client::{Entry, Session},
};

const USUAL_SEEDS: u64 = 2;
const STEPS: usize = 70;
const PEOPLE: [&str; 6] = ["p0", "p1", "p2", "p3", "p4", "p5"];
const GROUPS: [&str; 4] = ["g0", "g1", "g2", "g3"];
const COMPARED: [&str; 7] =
    ["displayname", "legalname", "mail", "member", "memberof", "oauth2_rs_scope_map", "oauth2_rs_claim_map"];

/// One value, or an entry's existence. Each is the mistake's or the rightful work's, never both's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    Text(&'static str, &'static str),
    Member(&'static str, String),
    Grant(&'static str),
    Existence(String),
}

struct History {
    rng: fastrand::Rng,
    /// Whether each is the mistake's.
    owners: BTreeMap<Slot, bool>,
    /// The mistake may delete these. Whatever else is done to them is rightful, and comes before that.
    doomed: [&'static str; 2],
    deleted: BTreeSet<String>,
    made: Vec<String>,
}

impl History {
    fn pick(&mut self, step: usize) -> Slot {
        let (person, group) = (self.rng.choice(PEOPLE).unwrap(), self.rng.choice(GROUPS).unwrap());
        match self.rng.u8(..14) {
            0..=3 => Slot::Text(person, self.rng.choice(["displayname", "legalname", "mail"]).unwrap()),
            4..=7 => Slot::Member(group, person.to_owned()),
            8 => Slot::Member(group, self.rng.choice(&self.made).map_or(person.to_owned(), String::clone)),
            // Only downwards, so that there is no loop.
            9 => Slot::Member(GROUPS[0], self.rng.choice(&GROUPS[1..]).unwrap().to_string()),
            10 if !self.doomed.contains(&group) => Slot::Grant(group),
            11 if step > STEPS / 2 => Slot::Existence(self.rng.choice(self.doomed).unwrap().to_owned()),
            _ => Slot::Existence(format!("new{step}")),
        }
    }

    /// Nothing, if it concerns an entry that is gone.
    fn is_mistake(&mut self, slot: &Slot) -> Option<bool> {
        let names = match slot {
            Slot::Text(name, _) | Slot::Grant(name) => vec![*name],
            Slot::Member(group, member) => vec![*group, member],
            Slot::Existence(name) => vec![name.as_str()],
        };
        let is_mistaken = |name: &&str| self.owners.get(&Slot::Existence((*name).to_owned())) == Some(&true);
        let owner = match slot {
            _ if names.iter().any(|name| self.deleted.contains(*name)) => return None,
            Slot::Member(..) if names.iter().any(is_mistaken) && self.doomed.contains(&names[0]) => return None,
            Slot::Existence(name) if self.doomed.contains(&name.as_str()) => true,
            Slot::Member(..) if names.iter().any(is_mistaken) => true,
            Slot::Member(..) if names.iter().any(|name| self.doomed.contains(name)) => false,
            _ => self.rng.bool(),
        };
        Some(*self.owners.entry(slot.clone()).or_insert(owner))
    }

    fn owns(&self, line: &LogLine) -> bool {
        let value = line.added.as_deref().or(line.removed.as_deref()).unwrap_or_default();
        let is_its = |slot: &Slot| match slot {
            Slot::Existence(name) => line.event != EntryEvent::Changes && line.name == *name,
            Slot::Text(name, attribute) => line.name == *name && line.attribute.as_deref() == Some(attribute),
            Slot::Member(group, member) => line.name == *group && value == member,
            Slot::Grant(group) => line.name == "wiki" && value.starts_with(&format!("{group}:")),
        };
        self.owners.iter().any(|(slot, is_mistake)| *is_mistake && is_its(slot))
    }
}

fn write(admin: &Session, slot: &Slot, step: usize) {
    let done = match slot {
        Slot::Text(name, attribute) => admin.set(&format!("person/{name}"), attribute, &format!("v{step}@example.com")),
        Slot::Member(group, member) if admin.members(group).unwrap().contains(member) => {
            admin.remove_member(group, member)
        }
        Slot::Member(group, member) => admin.add_member(group, member),
        Slot::Grant(group) => {
            admin.call(Method::POST, &format!("oauth2/wiki/_scopemap/{group}"), Some(json!([format!("s{step}")])))
        }
        Slot::Existence(name) if name.starts_with("new") => admin.add_person(name),
        Slot::Existence(name) if name.starts_with('g') => admin.delete_group(name),
        Slot::Existence(name) => admin.delete_person(name),
    };
    done.unwrap();
}

fn view(admin: &Session) -> BTreeSet<String> {
    let lists = ["person", "group", "oauth2"].map(|kind| admin.call::<Vec<Entry>>(Method::GET, kind, None).unwrap());
    let values = |entry: &Entry| {
        let each = |attribute| entry.values(attribute).iter().map(move |value| format!("{attribute} {value}"));
        let all = COMPARED.into_iter().flat_map(each).chain(["exists".to_owned()]);
        Vec::from_iter(all.map(|value| format!("{} {value}", entry.values("name").concat())))
    };
    lists.iter().flatten().flat_map(values).collect()
}

#[track_caller]
fn assert_same(seed: u64, what: &str, got: &BTreeSet<String>, wanted: &BTreeSet<String>) {
    assert!(got == wanted, "seed {seed}, {what}: it has {:?}, and lacks {:?}", got - wanted, wanted - got);
}

fn try_history(seed: u64) {
    let [mut office, rightful] = [(); 2].map(|()| Office::open());
    for admin in [&office.admin, &rightful.admin] {
        PEOPLE.iter().for_each(|name| admin.add_person(name).unwrap());
        for (group, person) in GROUPS.iter().zip(PEOPLE) {
            admin.add_group(group).and(admin.add_member(group, person)).and(admin.grant("wiki", group)).unwrap();
        }
    }
    office.back_up();
    let mut rng = fastrand::Rng::with_seed(seed);
    let doomed = [rng.choice(PEOPLE).unwrap(), rng.choice(GROUPS).unwrap()];
    let mut history = History { rng, owners: BTreeMap::new(), doomed, deleted: BTreeSet::new(), made: Vec::new() };
    for step in 0..STEPS {
        let slot = history.pick(step);
        let Some(is_mistake) = history.is_mistake(&slot) else { continue };
        write(&office.admin, &slot, step);
        if !is_mistake {
            write(&rightful.admin, &slot, step);
        }
        match slot {
            Slot::Existence(name) if name.starts_with("new") => history.made.push(name),
            Slot::Existence(name) => drop(history.deleted.insert(name)),
            _ => {}
        }
        if history.rng.u8(..15) == 0 {
            office.keep_backup();
        }
    }
    let (broken, log) = (view(&office.admin), office.log(json!({"log": {"unfolded": true}})));
    let changes = office.revert("r", by_id(log.iter().filter(|line| history.owns(line))));
    assert_same(seed, "after the revert", &view(&office.admin), &view(&rightful.admin));
    assert_eq!(changes.conflicts.names, [""; 0], "seed {seed}");

    office.undo("u", json!({}));
    assert_same(seed, "after its undo", &view(&office.admin), &broken);
    office.keep_backup();
    let began = Timestamp::now();
    office.undo("uu", json!({}));
    assert_same(seed, "after the undo's undo", &view(&office.admin), &view(&rightful.admin));
    office.revert("rr", since(began));
    assert_same(seed, "after a revert of that", &view(&office.admin), &broken);
}

#[test]
fn reverting_a_mistake_leaves_the_rightful_work_and_reverting_that_gives_the_mistake_back() {
    let number = |variable| std::env::var(variable).ok().map(|text| text.parse::<u64>().unwrap());
    number("REVERT_SEED")
        .map_or(0..number("REVERT_SEEDS").unwrap_or(USUAL_SEEDS), |seed| seed..seed + 1)
        .for_each(try_history);
}
