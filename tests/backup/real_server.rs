//! The reader and the preview on what a kanidmd writes, and the reader's output in a kanidmd.

use std::{fs, path::Path};

use directory::{
    Snapshot,
    report::{Preview, compare},
};
use reqwest::Method;
use rusqlite::{Connection, OpenFlags};

use crate::{
    kit::*,
    support::{server::Server, wait::wait_until},
};

fn open(path: &Path) -> Connection {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap()
}

#[test]
fn a_real_backup_restores_from_any_form_and_previews_what_was_done_since() {
    let live = Server::started();
    let password = live.reset_admin_password();
    let session = live.login(&password);
    for name in ["person-a", "person-b", "person-c"] {
        session.add_person(name).unwrap();
    }
    session.add_group("staff").unwrap();
    session.add_member("staff", "person-a").unwrap();
    session.add_oauth2_client("wiki").unwrap();

    // The form that kanidmd is least able to read for itself.
    let (_, content) = read(fs::File::open(live.backup("b.json.gz")).unwrap()).unwrap();
    let pod = Pod::new();
    pod.write("data/B.JSON.GZ", zstd(utf16(&format!("\u{feff}{content:#}").replace('\n', "\r\n"), u16::to_le_bytes)));
    let fetched = pod.fetch(&named("B.JSON.GZ")).unwrap();
    let staged = Server::new(DOMAIN);
    staged.run(["database", "restore", fetched.file.to_str().unwrap()]).success();
    let snapshot = |server: &Server| Snapshot::read(open(&server.db_path())).unwrap();
    let preview = || compare(&snapshot(&live), &snapshot(&staged)).unwrap();
    let rows: u32 = open(&staged.db_path()).query_row("SELECT count(*) FROM id2entry", [], |row| row.get(0)).unwrap();
    assert_eq!((rows, &*fetched.info.domain), (fetched.info.entries, DOMAIN));

    let identity = directory::backup::inspect(&live.folder().join("b.json.gz")).unwrap().identity;
    let trusted = api::protocol::Certificate(live.certificate());
    assert_eq!(identity.unwrap().certificate.fingerprint(), trusted.fingerprint());

    let writes =
        || open(&live.db_path()).query_row("SELECT count(*) FROM ruv", [], |row| row.get::<_, u32>(0)).unwrap();
    let before = writes();
    live.login(&password);
    wait_until("the login to be recorded", || writes() > before);
    assert_eq!(preview(), Preview::default());

    session.add_person("person-d").unwrap();
    session.delete_person("person-b").unwrap();
    session.remove_member("staff", "person-a").unwrap();
    let expiry = Some(json!(["2001-01-01T00:00:00Z"]));
    session.call::<()>(Method::PUT, "person/person-c/_attr/account_expire", expiry).unwrap();
    session.call::<()>(Method::DELETE, "oauth2/wiki", None).unwrap();
    assert!(!preview().admin_changed);
    live.reset_admin_password();

    let Preview { changes, admin_changed } = preview();
    assert!(admin_changed);
    assert_eq!((changes.removed, changes.revived, changes.modified), (1, 2, 3), "{changes:?}");
    assert_eq!(changes.accounts.removed.names, ["person-d"]);
    assert_eq!(changes.accounts.revived.names, ["person-b"]);
    assert_eq!(changes.accounts.modified.names, ["idm_admin", "person-c"]);
    assert_eq!(changes.oauth2_clients.revived.names, ["wiki"]);
    assert_eq!(changes.security.accounts_unlocked.names, ["person-c"]);
    assert_eq!(changes.security.credentials_restored.names, ["idm_admin"]);
    assert_eq!(changes.security.memberships_regained.names, ["person-a in staff"]);
}
