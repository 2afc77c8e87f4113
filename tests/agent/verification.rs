//! Kanidm 1.11's `verify` cannot run on its own databases. The agent's check then stands alone.

use std::fs::{self, File};

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::{
    job::*,
    servers::{A, after_mistake},
    support::server::Server,
};

fn like_1_11(server: &Server, restore: &str) -> Job {
    let gives_up = "echo 'ERROR [error]: reload schema internal search failed'; exit 1";
    Job::on(server, restore, stage(|_| {})).meddle("database verify", gives_up)
}

fn attributes<'a>(backup: &'a mut Value, name: &str) -> &'a mut Value {
    let entries = backup["entries"].as_array_mut().unwrap().iter_mut();
    entries.map(|entry| &mut entry["ent"]["V3"]["attrs"]).find(|attrs| attrs["name"]["N8"] == json!([name])).unwrap()
}

#[test]
fn a_sound_backup_passes_without_kanidms_check_and_a_damaged_one_does_not() {
    let (server, _) = after_mistake();
    let staged = like_1_11(&server, "sound").staged();
    assert_eq!((staged.verified_by, staged.warnings), (Some(Verifier::Operator), vec![]));

    let path = server.folder().join(BACKUP);
    let sound: Value = serde_json::from_reader(GzDecoder::new(File::open(&path).unwrap())).unwrap();
    let nobody = "abcdabcd-0000-0000-0000-000000000001";
    let idm_admins = "00000000-0000-0000-0000-000000000001";
    for (attribute, value, finding) in [
        ("directmemberof", json!({"RF": [idm_admins]}), "disagree"),
        ("memberof", json!({"RF": [nobody]}), "does not exist"),
        ("name", json!({"N8": ["anonymous"]}), "the same name"),
    ] {
        let mut damaged = sound.clone();
        attributes(&mut damaged, A)[attribute] = value;
        fs::write(&path, damaged.to_string()).unwrap();
        like_1_11(&server, "damaged").fails(Reason::FailedVerify, &[finding, "spec.allow"]);
        assert_no_trace(server.folder());
    }
}

#[test]
fn a_diff_does_not_wait_for_kanidms_check() {
    let (server, _) = after_mistake();
    let diff = stage(|stage| stage.diff = Some(DiffTo::Report { recipient: None }));
    let staged = Job::on(&server, "r", diff).meddle("database verify", "exit 1").staged();
    assert_eq!((staged.diff.is_some(), staged.warnings), (true, vec![]));
}
