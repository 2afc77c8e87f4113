//! The files and locks of a running server.

use std::{fs::File, path::Path};

use nix::{
    errno::Errno,
    fcntl::{FcntlArg, fcntl},
};

use crate::{
    database::{keep_only_identity, mentions, only_row},
    support::server::Server,
};

/// Tries for a write lock on the bytes that every SQLite connection holds a read lock on.
fn try_sqlite_lock(db_path: &Path) -> Result<(), Errno> {
    let file = File::options().write(true).open(db_path).unwrap();
    let lock = libc::flock {
        l_type: libc::F_WRLCK.try_into().unwrap(),
        l_whence: libc::SEEK_SET.try_into().unwrap(),
        l_start: 0x4000_0002,
        l_len: 510,
        l_pid: 0,
    };
    fcntl(&file, FcntlArg::F_SETLK(&lock)).map(drop)
}

#[test]
fn sqlites_lock_is_held_until_the_server_dies_and_the_klock_is_not_held() {
    let mut server = Server::started();

    File::open(server.folder().join("kanidm.klock")).unwrap().try_lock().unwrap();
    assert_eq!(try_sqlite_lock(&server.db_path()), Err(Errno::EAGAIN));

    server.kill();
    assert_eq!(try_sqlite_lock(&server.db_path()), Ok(()));
}

#[test]
fn tables_can_be_read_while_the_server_runs_and_the_wal_outlives_it() {
    let mut server = Server::started();
    server.login(&server.reset_admin_password()).add_person("person-a").unwrap();

    assert!(mentions(&server.db_path(), "person-a"));
    for table in ["db_did", "db_sid"] {
        only_row(&server.db_path(), table).as_str().unwrap().parse::<uuid::Uuid>().unwrap();
    }

    server.kill();
    assert!(server.folder().join("kanidm.db-wal").metadata().unwrap().len() > 0);
    assert!(server.folder().join("kanidm.db-shm").exists());
}

#[test]
fn a_file_with_only_the_identity_starts_a_new_domain_under_the_same_certificate() {
    let mut server = Server::started();
    let (certificate, domain) = (server.certificate(), only_row(&server.db_path(), "db_did"));
    server.stop();

    keep_only_identity(&server);
    server.start();

    assert_eq!(server.certificate(), certificate);
    assert_ne!(only_row(&server.db_path(), "db_did"), domain);
}
