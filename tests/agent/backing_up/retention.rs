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

    let BackedUp { file, deleted, warnings, .. } = scheduled().backed_up();
    assert!(
        deleted == 1 && warnings.iter().any(|it| it.contains("2020-01-17") && it.contains("not deleted")),
        "{warnings:?}"
    );
    let mut left = files_under(&shelf(&server));
    assert!(left.iter().all(|name| !name.starts_with(&first)));
    left.retain(|name| !name.ends_with(".record"));
    assert_eq!(left, [others, vec![flawed.file.name, file.name]].concat());
}
