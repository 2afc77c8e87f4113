//! Changes, value by value.

use kanidm_restore_directory::{Change, ChangeSet, Entry, Value as Typed, report};
use serde_json::{Value, json};

use crate::{fixture::*, real_entries, snapshot};

fn parse(stored: &Value) -> Entry {
    Entry::parse(stored.to_string().as_bytes()).unwrap()
}

#[test]
fn a_change_holds_only_the_values_that_differ() {
    let (old, new) = (parse(&group(20, "staff", [1, 2, 3])), parse(&group(20, "staff", [4, 3, 2])));
    let change = Change::between(Some(&old), Some(&new)).unwrap().unwrap();
    let [edit] = &change.edits[..] else { panic!("{} attributes differ", change.edits.len()) };
    let targets = |values: &[Typed]| Vec::from_iter(values.iter().filter_map(Typed::target));
    assert_eq!((&*edit.attribute, targets(&edit.removed), targets(edit.added())), ("member", vec![id(1)], vec![id(4)]));
    assert!(Change::between(Some(&old), Some(&parse(&group(20, "staff", [3, 1, 2])))).unwrap().is_none());
}

#[test]
fn the_change_between_any_two_entries_turns_one_into_the_other() {
    for entries in real_entries() {
        let entries = Vec::from_iter(entries.iter().map(parse).filter(Entry::is_live));
        for (old, new) in entries.iter().zip(&entries[1..]) {
            for old in [Some(old), None] {
                let mut changes = ChangeSet::default();
                changes.add(old, Some(new)).unwrap();
                let result = changes.result(new.uuid, old.cloned()).unwrap();
                assert!(Change::between(Some(&result), Some(new)).unwrap().is_none(), "{}", new.label());
            }
        }
    }
}

#[test]
fn each_of_many_entries_that_name_one_large_group_shows_its_name() {
    const PEOPLE: u32 = 2000;
    let directory = |attributes: Value| {
        let people = (0..PEOPLE).map(|number| person(100 + number, &format!("p{number}"), attributes.clone()));
        snapshot(&Vec::from_iter(people.chain([group(20, "everyone", 100..100 + PEOPLE)])))
    };
    let (live, staged) = (directory(json!({})), directory(json!({"entry_managed_by": {"RF": [id(20)]}})));
    let mut naming = 0;
    let count = |line| {
        naming += u32::from(json!(line).to_string().contains("everyone"));
        Ok(())
    };
    report::compare_in_full(&live, &staged, Vec::new(), count, |_| {}).unwrap();
    assert_eq!(naming, PEOPLE);
}
