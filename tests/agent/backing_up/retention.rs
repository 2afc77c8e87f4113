//! What retention may delete, on real files.

use std::fs;

use serde_json::{Value, json};

use super::*;

pub fn keeping(last: u16) -> Value {
    json!({"schedule": {"format": 1, "schedule": "idp/nightly", "timeZone": "UTC", "retention": {"keepLast": last}}})
}

#[test]
fn it_deletes_only_its_own_surplus_and_nothing_after_a_failure() {
    let server = Server::started();
    let scheduled = || backup(&server, json!({"occasion": keeping(1)}));
    let first = scheduled().backed_up().file.name;
    let path = |name: &str| shelf(&server).join(name);
    let record: Value = serde_json::from_slice(&fs::read(path(&format!("{first}.record"))).unwrap()).unwrap();

    let changes = [
        json!({"schedule": "idp/weekly"}),
        json!({"schedule": null}),
        json!({"domainUuid": "00000000-0000-0000-0000-000000000001"}),
        json!({"writer": "another"}),
        json!({"format": 2}),
        json!({"name": first}),
        json!({"takenAt": "2099-01-01T00:00:00Z"}),
        json!({"sha256": digest("it was overwritten")}),
    ];
    let mut others = vec!["backup-2020-01-01T00:00:00Z.json.gz".to_owned()];
    for (day, change) in (10..).zip(changes) {
        let (name, mut record) = (format!("backup-2020-01-{day}T00:00:00Z.json.gz"), record.clone());
        (record["name"], record["takenAt"]) = (json!(name), json!(format!("2020-01-{day}T00:00:00Z")));
        record.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        fs::write(path(&format!("{name}.record")), record.to_string()).unwrap();
        others.push(name);
    }
    for name in &others {
        fs::copy(path(&first), path(name)).unwrap();
    }

    let flawed = failing_verification(scheduled()).backed_up();
    assert!(flawed.deleted == 0 && path(&first).exists());

    let BackedUp { file, deleted, retention_error, .. } = scheduled().backed_up();
    let trouble = retention_error.unwrap();
    assert!(deleted == 1 && trouble.contains("2020-01-14") && trouble.contains("and 1 more"), "{trouble}");
    let mut left = files_under(&shelf(&server));
    assert!(left.iter().all(|name| !name.starts_with(&first)));
    left.retain(|name| !name.ends_with(".record"));
    assert_eq!(left, [others, vec![flawed.file.name, file.name]].concat());
}

#[test]
fn the_last_backup_before_a_large_loss_of_any_kind_is_pinned() {
    let server = Server::started();
    let session = server.login(&server.reset_admin_password());
    let people: Vec<_> = (0..12).map(|number| format!("person-{number}")).collect();
    people.iter().for_each(|name| session.add_person(name).unwrap());
    session.add_group("staff").unwrap();
    let scheduled = || backup(&server, json!({"occasion": keeping(1)})).backed_up();
    let left = || Vec::from_iter(files_under(&shelf(&server)).into_iter().filter(|name| !name.ends_with(".record")));

    scheduled();
    session.delete_person(&people[0]).unwrap();
    let full = scheduled();
    assert_eq!((full.pinned, left()), (vec![], vec![full.file.name.clone()]));

    // As many come as go, as when a sync makes everyone afresh.
    for name in &people[1..] {
        session.delete_person(name).and_then(|()| session.add_person(name)).unwrap();
    }
    let replaced = scheduled();
    let [pin] = &replaced.pinned[..] else { panic!("{replaced:?}") };
    assert_eq!((&pin.backup, pin.kind, pin.lost, pin.of), (&full.file.name, EntryKind::Person, 11, 11));
    assert_eq!(pin.until.duration_since(replaced.file.taken_at).as_hours(), 30 * 24);

    let with_group = scheduled();
    session.delete_group("staff").unwrap();
    scheduled();
    let last = scheduled();
    assert_eq!(last.pinned.iter().map(|pin| pin.kind).collect::<Vec<_>>(), [EntryKind::Person, EntryKind::Group]);
    assert_eq!(left(), [full.file.name, with_group.file.name, last.file.name]);
}
