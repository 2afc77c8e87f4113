//! An entry's way through the backups.

use serde_json::json;

use crate::{job::*, merging::Office};

#[test]
fn the_history_has_a_line_for_each_backup_in_which_an_entry_appears_changes_or_goes() {
    let office = Office::open();
    let name = |day: u8| format!("backup-2026-03-0{day}T00:00:00Z.json.gz");
    std::fs::rename(office.server.folder().join(BACKUP), office.server.folder().join(name(1))).unwrap();
    assert!(office.alice_logs_in(&office.alices_password));
    office.server.backup(&name(2));
    office.admin.set("person/alice", "name", "alicia").unwrap();
    office.server.backup(&name(3));
    office.server.backup(&name(4));
    std::fs::write(
        office.server.folder().join(name(5)),
        &std::fs::read(office.server.folder().join(name(4))).unwrap()[..900],
    )
    .unwrap();
    office.admin.delete_person("alicia").unwrap();
    let job = |entry: &str| office.log_job(json!({"only": {"names": [entry]}}));
    for asked in ["alice", "alicia"] {
        let Report::Traced { revisions, warnings, .. } = job(asked).finish() else { panic!("no history") };
        let lines: Vec<_> =
            revisions.into_iter().map(|it| (it.backup, it.event, it.attributes, it.restore_from)).collect();
        let expected = [
            (Some(name(1)), EntryEvent::Appears, vec![], None),
            (Some(name(3)), EntryEvent::Changes, vec!["name".to_owned()], Some(name(2))),
            (None, EntryEvent::Goes, vec![], Some(name(4))),
        ];
        assert_eq!(lines, expected);
        assert!(matches!(&warnings[..], [only] if only.contains(&name(5))), "{warnings:?}");
    }
    job("malory").fails(Reason::EntryNotFound, &["“mallory”", &name(5)]);
}
