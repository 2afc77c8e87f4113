//! Kanidm makes a tombstone of a recycled entry after a week, and purges that after another.

use rusqlite::Connection;

use super::{Office, only, properties};
use crate::support::wait::wait_until;

/// A week and a day.
const DAYS: u32 = 8;

/// How many entries are recycled, and how many are tombstones.
fn deleted(office: &Office) -> (u32, u32) {
    let query = "SELECT count(*) FROM id2entry WHERE CAST(data AS TEXT) -> '$.ent.V3.attrs.class' LIKE ?1";
    let database = Connection::open(office.server.db_path()).unwrap();
    let count = |class| database.query_row(query, [format!("%{class}%")], |row| row.get(0)).unwrap();
    (count("recycled"), count("tombstone"))
}

fn a_week_passes(office: &mut Office, leaving: (u32, u32)) {
    office.server.restart_days_later(DAYS);
    wait_until("the purge", || deleted(office) == leaving);
    office.admin = office.server.login(&office.admin_password);
}

#[test]
fn an_entry_comes_back_from_any_stage_of_deletion_and_outlasts_the_purge() {
    let mut office = Office::open();
    office.admin.delete_person("alice").unwrap();
    a_week_passes(&mut office, (0, 1));
    office.admin.delete_group("staff").unwrap();
    a_week_passes(&mut office, (0, 1));
    ["bob", "mallory"].iter().for_each(|name| office.admin.delete_person(name).unwrap());
    assert_eq!(deleted(&office), (2, 1));

    office.stage(only(&["alice", "staff", "bob"])).staged();
    office.swap();
    a_week_passes(&mut office, (0, 1));
    a_week_passes(&mut office, (0, 0));

    assert_eq!(office.admin.people().unwrap(), ["alice", "bob"]);
    assert_eq!(office.admin.members("staff").unwrap(), ["alice", "bob"]);
    assert!(office.alice_logs_in(&office.alices_password));
    office.server.kill();
    properties::assert_sound(&office.server, &office.server.db_path());
}
