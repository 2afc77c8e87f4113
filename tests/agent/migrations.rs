//! Entry migrations, which run again on restored data.

use std::fs;

use serde_json::json;

use crate::{
    job::*,
    servers::{A, B, after_mistake, swap_in},
};

#[test]
fn the_preview_is_what_will_be_served_and_the_files_are_named() {
    let (mut server, password) = after_mistake();
    let id = server.login(&password).person(A).unwrap().unwrap().values("uuid")[0].clone();
    let folder = server.folder().join("migrations.d");
    fs::create_dir(&folder).unwrap();
    let migration =
        json!({"id": "abcdabcd-0000-0000-0000-000000000001", "assertions": [{"state": "absent", "id": id}]});
    fs::write(folder.join("10-remove-a.json"), migration.to_string()).unwrap();
    fs::write(folder.join("README.md"), "").unwrap();
    server.configure_also(&format!("migration_path = {folder:?}"));
    server.kill();
    server.start();
    assert_eq!(server.login(&password).people().unwrap(), [B]);

    let staged = Job::on(&server, "r", stage(|_| {})).staged();

    let changes = staged.changes.unwrap();
    assert_eq!((changes.revived, changes.accounts.removed.names), (0, vec![B.to_owned()]));
    assert!(
        matches!(&staged.warnings[..], [warning] if warning.contains(r#": "10-remove-a.json"."#)),
        "{:?}",
        staged.warnings
    );
    swap_in(&mut server, "r");
    assert_eq!(server.login(&password).people().unwrap(), [""; 0]);
}
