//! Snapshots that one thread reads in turn, each of which is made from an earlier one.

use kanidm_restore_directory::consistency::{Flaw, Tie, check};
use serde_json::{Value, json};

use crate::{fixture::*, snapshot};

/// Enough people to fill more than a page of rows, and these.
fn directory<const N: usize>(others: [Value; N]) -> Vec<Value> {
    (100..1600).map(|number| person(number, &format!("p{number}"), json!({}))).chain(others).collect()
}

#[test]
fn a_name_counts_only_in_the_snapshots_where_an_entry_has_it() {
    let named = |first, second| directory([person(10, first, json!({})), person(11, second, json!({}))]);
    let all = [named("a", "b"), named("c", "a"), named("c", "c"), named("a", "p100")].map(|it| snapshot(&it));
    let twins = |first, second| vec![Flaw::SameName(id(first), id(second))];
    assert_eq!(all.map(|it| check(&it).unwrap()), [vec![], vec![], twins(10, 11), twins(11, 100)]);
}

#[test]
fn a_member_dangles_only_in_the_snapshots_that_lack_it() {
    let (staff, member) =
        (|| group(20, "staff", [10]), || person(10, "a", json!({"directmemberof": {"RF": [id(20)]}})));
    let (without, with) = (directory([staff()]), directory([staff(), member()]));
    let all = [&without, &with, &without].map(|it| snapshot(it));
    let dangling = || vec![Flaw::Dangling { from: id(20), to: id(10), tie: Tie::Plain }];
    assert_eq!(all.map(|it| check(&it).unwrap()), [dangling(), vec![], dangling()]);
}
