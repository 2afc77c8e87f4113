//! Data of another series. The server under test passes for the later one here; `tests/e2e` has a real upgrade.

use std::fs;

use directory::backup::inspect;

use crate::{
    job::*,
    servers::{backed_up, swap_in},
    support::server::{Server, kanidmd},
};

fn own_series(server: &Server) -> String {
    inspect(&server.folder().join(BACKUP)).unwrap().version
}

/// A stage by a server that is this many series later.
fn later_by(steps: i32, server: &Server, work: Work) -> Job {
    let minor: i32 = own_series(server).strip_prefix("1.").unwrap().parse().unwrap();
    Job::on(server, "r2", work).meddle("version", &format!("echo kanidmd 1.{}.0; exit", minor + steps))
}

#[test]
fn a_backup_of_the_series_before_is_restored_by_its_own_kanidmd() {
    let server = backed_up();
    let series = own_series(&server);
    let job = |steps| later_by(steps, &server, stage(|_| {}));
    let message = job(1).fails(Reason::WrongVersion, &["spec.backupImage", &series]);
    assert!(message.contains("Leave the server's own image"), "{message}");
    job(2).prepared_by(kanidmd()).fails(Reason::WrongVersion, &["one series at a time"]);
    job(-1).fails(Reason::WrongVersion, &["upgrade the server"]);
    job(1).prepared_by("/absent/kanidmd".into()).fails(Reason::InvalidSpec, &["spec.backupImage"]);
    assert_no_trace(server.folder());

    let staged = job(1).prepared_by(kanidmd()).staged();
    assert_eq!(staged.backup.version, Some(series));
    assert!(staged.warnings[0].contains("has been migrated"), "{:?}", staged.warnings);
    assert_eq!(files_under(&folder(server.folder(), "staging", "r2")), ["choice.json", "kanidm.db", "staged.json"]);
}

#[test]
fn an_undo_across_an_upgrade_has_the_same_checks() {
    let mut server = backed_up();
    server.start();
    Job::on(&server, "r", stage(|_| {})).staged();
    swap_in(&mut server, "r");
    let undo =
        |steps| later_by(steps, &server, stage(|stage| stage.origin = Origin::Previous(PreviousSource::default())));
    undo(2).fails(Reason::WrongVersion, &["that r replaced", "one series at a time"]);
    undo(-1).fails(Reason::WrongVersion, &["upgrade the server"]);
    assert!(undo(1).staged().warnings[0].contains("has been migrated"));
}

#[test]
fn a_series_that_is_newer_than_the_tested_ones_works_with_a_warning() {
    let server = backed_up();
    let text =
        std::io::read_to_string(flate2::read::GzDecoder::new(fs::File::open(server.folder().join(BACKUP)).unwrap()));
    let sound = server.folder().join("sound.json");
    fs::write(&sound, text.as_ref().unwrap()).unwrap();
    let relabelled = text.unwrap().replacen(&format!("{:?}", own_series(&server)), r#""1.40""#, 1);
    fs::write(server.folder().join(BACKUP), relabelled).unwrap();
    let script = format!("set -- database restore '{}';; version) echo kanidmd 1.40.0; exit", sound.display());
    let warnings = Job::on(&server, "r", stage(|_| {})).meddle("database restore", &script).staged().warnings;
    assert!(matches!(&warnings[..], [warning] if warning.contains("1.40 is newer")), "{warnings:?}");
}
