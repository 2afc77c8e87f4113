//! Entries as Kanidm stores them.

use kanidm_restore_directory::Entry;
use serde_json::{Value, json};

use crate::{fixture::*, real_entries};

#[test]
fn each_entry_of_each_series_is_written_as_it_was_read() {
    for stored in real_entries().flatten() {
        let entry = Entry::parse(stored.to_string().as_bytes()).unwrap();
        let written = entry.encode(&entry.change_state().unwrap()).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&written).unwrap(), stored);
    }
}

#[test]
fn a_value_that_does_not_parse_is_an_error_that_quotes_nothing() {
    let values = [
        json!({"member": {"RF": [PRIVATE_KEY]}}),
        json!({"member": {"RF": id(1)}}),
        json!({"member": [id(1)]}),
        json!({"displayname": {"U8": [7]}}),
        json!({"account_expire": {"DT": [PRIVATE_KEY]}}),
    ];
    for attributes in values {
        let stored = person(10, "a", attributes.clone()).to_string();
        let Err(error) = Entry::parse(stored.as_bytes()) else { panic!("{attributes} is read") };
        assert_eq!(error.to_string(), "an entry is in an unknown form");
    }
}

#[test]
fn a_syntax_of_a_later_series_is_kept_as_it_is() {
    let stored = person(10, "a", json!({"novel": {"ZZ": [{"a": [1, 2]}, "b"]}}));
    let entry = Entry::parse(stored.to_string().as_bytes()).unwrap();
    let written = entry.encode(&entry.change_state().unwrap()).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&written).unwrap(), stored);
}
