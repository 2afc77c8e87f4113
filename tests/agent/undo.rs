//! Staging the database that an earlier restore replaced.

use std::num::NonZeroU8;

use crate::{
    job::*,
    mock::Volume,
    servers::{A, B, after_mistake, swap_in},
    support::server::{DOMAIN, kanidmd},
};

fn undo(restore: Option<&str>) -> Work {
    stage(|stage| stage.origin = Origin::Previous(PreviousSource { restore_name: restore.map(Into::into) }))
}

#[test]
fn an_undo_brings_back_what_was_replaced_and_spares_its_source_from_pruning() {
    let (mut server, password) = after_mistake();
    Job::on(&server, "mistake", stage(|_| {})).staged();
    swap_in(&mut server, "mistake");

    let staged = Job::on(&server, "undo", undo(None)).staged();
    assert_eq!((staged.backup.name.as_str(), staged.backup.domain.as_str()), ("mistake", DOMAIN));
    assert_eq!(staged.changes.unwrap().accounts.revived.names, [B]);
    server.kill();
    let keep_one = Swap { keep_previous: Some(NonZeroU8::MIN), ..swap_task(Locking::Stopped) };
    Job::on(&server, "undo", Work::Swap(keep_one)).swapped();
    server.start();
    assert_eq!(server.login(&password).people().unwrap(), [A, B]);
    assert_eq!(shelved(server.folder(), "previous"), ["mistake", "undo"]);

    assert_eq!(Job::on(&server, "redo", undo(None)).staged().backup.name, "undo");
    assert_eq!(Job::on(&server, "again", undo(Some("mistake"))).staged().backup.name, "mistake");
}

#[test]
fn what_cannot_be_undone_is_refused_with_the_cause() {
    let refused = |volume: &Volume, name, reason, cause: &str| {
        let mut job = volume.job("undo", undo(name));
        job.task.server.program = Some(kanidmd());
        job.fails(reason, &[cause]);
        assert_eq!(shelved(volume.path(), "staging"), [""; 0]);
    };
    let volume = Volume::new();
    volume.restore("rolled-back");
    volume.job("rolled-back", Work::Revert(Locking::Stopped)).reverted();
    refused(&volume, None, Reason::BackupNotFound, "nothing to undo");
    volume.damage();
    volume.restore("repair");
    refused(&volume, Some("rolled-back"), Reason::BackupNotFound, "one of: repair");
    refused(&volume, None, Reason::BackupInvalid, "is damaged");

    let volume = Volume::empty();
    volume.restore("first");
    refused(&volume, None, Reason::BackupEmpty, "was missing");
}

#[test]
fn flaws_that_the_database_served_with_are_warned_of_and_do_not_stop_an_undo() {
    let (mut server, password) = after_mistake();
    Job::on(&server, "mistake", stage(|_| {})).staged();
    swap_in(&mut server, "mistake");
    let complain = "echo 'ERROR [error]: MemberOfInvalid(7)'; exit 1";
    let staged = Job::on(&server, "undo", undo(None)).meddle("database verify", complain).staged();
    assert!(staged.warnings[0].contains("MemberOfInvalid(7)"), "{:?}", staged.warnings);

    // A page that belongs to no table fails SQLite's check, and harms nothing.
    let kept = rusqlite::Connection::open(folder(server.folder(), "previous", "mistake").join("kanidm.db")).unwrap();
    let orphan = "CREATE TABLE lost (a); PRAGMA writable_schema = ON; DELETE FROM sqlite_schema WHERE name = 'lost'";
    kept.execute_batch(orphan).unwrap();
    drop(kept);
    let staged = Job::on(&server, "undo", undo(None)).staged();
    assert!(staged.warnings[0].contains("SQLite"), "{:?}", staged.warnings);
    swap_in(&mut server, "undo");
    assert_eq!(server.login(&password).people().unwrap(), [A, B]);
}
