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
    let keep_one = Swap { locking: Locking::Stopped, identity: IdentityChoice::Own, keep_previous: NonZeroU8::MIN };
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
