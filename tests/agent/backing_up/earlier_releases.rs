//! The backups and records that 43ae573 stored. `tests/fixtures/43ae573/README.md` says how they were made.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::{lines::Shared, retention::keeping, *};
use crate::servers::swap_in;

/// Those of the server's series: one plain, and a later one that is encrypted. Also the key.
fn stored_by_43ae573(server: &Server) -> (Shared, Vec<u8>) {
    let (fixtures, shared) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/43ae573/backups"), Shared::new());
    let version = server.run(["version"]).success();
    let series = version.split([' ', '.']).skip(1).take(2).collect::<Vec<_>>().join(".");
    for name in files_under(&fixtures.join(&series)) {
        // Git cannot check a colon out everywhere.
        fs::copy(fixtures.join(&series).join(&name), shared.0.path().join(name.replace('_', ":"))).unwrap();
    }
    assert_eq!(shared.backups().len(), 2, "there are no fixtures of Kanidm {series}");
    (shared, fs::read(fixtures.join("throwaway-key.txt")).unwrap())
}

#[test]
fn they_are_found_and_restored_and_no_other_volume_deletes_them() {
    let mut server = Server::started();
    let (shared, key) = stored_by_43ae573(&server);
    let stored = shared.backups();

    let mut job = shared.stage(&server, "newest", |_| {}).offer(paths::AGE_IDENTITY, &key);
    let Work::Stage(stage) = &mut job.task.work else { unreachable!() };
    stage.age_keys = Some(AgeKeys::Secret(KeyRef { name: "key".into(), key: None }));
    assert_eq!(job.staged().backup.name, stored[1]);
    swap_in(&mut server, "newest");
    assert_eq!(server.login(&server.reset_admin_password()).people().unwrap(), [A, B]);
    shared.restore(&mut server, "older", Some(&stored[0]));
    assert_eq!(server.login(&server.reset_admin_password()).people().unwrap(), [A]);

    let [_, own] = [(); 2].map(|()| shared.backup(&server, keeping(1)).backed_up().file.name);
    assert_eq!(shared.backups(), [stored, vec![own.clone()]].concat());
    assert_eq!(shared.newest(&server), (own, vec![]));
}

#[test]
fn the_volume_that_wrote_them_prunes_them_but_for_the_last_before_a_loss() {
    let ((server, password), shared) = (after_mistake(), Shared::new());
    let (fixtures, _) = stored_by_43ae573(&server);
    let read = |folder: &Shared, name: &str| -> Value {
        serde_json::from_slice(&fs::read(folder.0.path().join(format!("{name}.record"))).unwrap()).unwrap()
    };
    let old_fields = read(&fixtures, &fixtures.backups()[0]);
    let as_43ae573 = || {
        let name = shared.backup(&server, keeping(0)).backed_up().file.name;
        let (mut record, old_name) =
            (read(&shared, &name), format!("{}Z.json.gz", &name["kanidm-".len()..name.find('Z').unwrap()]));
        record.as_object_mut().unwrap().retain(|field, _| old_fields.get(field).is_some());
        record["name"] = json!(old_name);
        let path = |name: &str| shared.0.path().join(name);
        fs::write(path(&format!("{old_name}.record")), record.to_string()).unwrap();
        fs::rename(path(&name), path(&old_name))
            .and_then(|()| fs::remove_file(path(&format!("{name}.record"))))
            .unwrap();
        old_name
    };
    let [_, last] = [(); 2].map(|()| as_43ae573());
    assert_eq!(shared.newest(&server), (last.clone(), vec![]));

    [A, B].iter().for_each(|name| server.login(&password).delete_person(name).unwrap());
    let stored = shared.backup(&server, keeping(1)).backed_up();
    assert_eq!(shared.backups(), [last, stored.file.name.clone()]);
    assert_eq!(shared.newest(&Server::started()).0, stored.file.name, "they are one line");
}
