//! A Job's log outlives its pod, so no name or other value of an entry is in it.

use std::io::Read;

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::read::GzDecoder;
use serde_json::json;

use crate::{
    job::*,
    merging::{Office, only},
};

/// The log, and what its packed lines unpack to.
fn log_of(job: &Job) -> String {
    let output = job.command(&[]).output().unwrap();
    let mut log = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let packed: String = log.lines().filter_map(|line| line.strip_prefix("report ")).collect();
    GzDecoder::new(&STANDARD.decode(packed).unwrap()[..]).read_to_string(&mut log).ok();
    log
}

#[test]
fn no_log_has_a_name_or_an_address() {
    let office = Office::open();
    office.admin.set("person/mallory", "mail", "private@example.com").unwrap();
    office.back_up();
    office.admin.delete_person("mallory").unwrap();
    office.admin.set("person/alice", "mail", "private@example.com").unwrap();
    let complain = "echo 'ERROR [error]: bad entry | id: mallory@idm.example.com'; exit 1";

    for job in [
        Job::on(&office.server, "r", stage(|stage| stage.diff = Some(DiffTo::Report { recipient: None }))),
        office.stage(only(&["mallory"])),
        office.stage(only(&["mallori"])),
        office.stage(json!({})).meddle("database verify", complain),
    ] {
        let log = log_of(&job);
        assert!(format!("{:?}", job.report().unwrap()).contains("mallory"), "{:?}", job.report());
        assert!(log.contains("starting") && !log.contains("mallor") && !log.contains("private@"), "{log}");
    }
}
