//! The data that the members hold: writing it, backing it up, and checking it.

use std::path::PathBuf;

use super::{Site, member, wait_for, wait_until};
use crate::support::{
    client::{ADMIN, Client, Failure, Session},
    server::recovered_password,
};

/// Added before the backup.
pub const A: &str = "person-a";
/// Added after it.
pub const B: &str = "person-b";
/// For a test that needs one more.
pub const C: &str = "person-c";
/// The backup that `make_mistake` takes, and `restore` names by default.
pub const BACKUP: &str = "backup.json.gz";

impl Site {
    /// Logs in as `idm_admin` on that very member.
    pub fn try_login(&self, ordinal: usize) -> Result<Session, Failure> {
        self.client(ordinal)?.login(ADMIN, &self.password)
    }

    /// Logs in as `admin`, who manages the recycle bin.
    pub fn login_as_system_admin(&self, ordinal: usize) -> Session {
        let password = recovered_password(&self.kanidmd(ordinal, &["scripting", "recover-account", "admin"]));
        self.client(ordinal).and_then(|client| client.login("admin", &password)).expect("admin logs in")
    }

    pub fn client(&self, ordinal: usize) -> Result<Client, Failure> {
        let address = self.pod(ordinal).and_then(|pod| pod.status?.pod_ip);
        let address = address.ok_or_else(|| Failure::Unreachable(format!("{} has no address", member(ordinal))))?;
        Ok(Client::new(format!("https://{address}:8443")))
    }

    #[track_caller]
    pub fn login(&self, ordinal: usize) -> Session {
        self.try_login(ordinal).unwrap_or_else(|failure| panic!("{}: {failure}", member(ordinal)))
    }

    /// Adds a person on one member, and waits until every member has them.
    pub fn add_person(&self, ordinal: usize, name: &str) {
        self.login(ordinal).add_person(name).expect("the person is added");
        for other in (0..self.replicas()).filter(|other| *other != ordinal) {
            let session = self.login(other);
            wait_until(&format!("{name} to reach {}", member(other)), || session.has_person(name) == Ok(true));
        }
    }

    /// Takes a gzip backup into the top folder of the primary's volume, and returns its path here.
    pub fn back_up(&self, name: &str) -> PathBuf {
        let log = self.kanidmd(0, &["scripting", "backup", &format!("/data/{name}")]);
        let path = self.volume(0).join(name);
        assert!(path.exists(), "kanidmd wrote no backup: {log}");
        path
    }

    /// Adds [`A`], takes [`BACKUP`], and adds [`B`].
    pub fn make_mistake(&self) {
        self.login(0).add_person(A).expect("the person is added");
        self.back_up(BACKUP);
        self.add_person(0, B);
    }

    /// The people on one member, sorted.
    #[track_caller]
    pub fn people(&self, ordinal: usize) -> Vec<String> {
        self.login(ordinal).people().expect("the people are listed")
    }

    /// Right now, every member is ready and has exactly these people.
    #[track_caller]
    pub fn assert_people(&self, expected: &[&str]) {
        for ordinal in 0..self.replicas() {
            assert!(self.is_ready(ordinal), "{} is not ready", member(ordinal));
            assert_eq!(self.people(ordinal), expected, "on {}", member(ordinal));
        }
    }

    /// A write on any member reaches all the others.
    pub fn assert_replicating(&self) {
        let sessions: Vec<_> = (0..self.replicas()).map(|ordinal| self.login(ordinal)).collect();
        assert_writes_spread(&sessions, &sessions);
    }

    /// The original members are all back, replicate, and have exactly these people, and nothing is left over.
    #[track_caller]
    pub fn assert_whole(&self, expected: &[&str]) {
        assert_eq!(self.replicas(), self.members);
        self.assert_people(expected);
        self.assert_replicating();
        // A stale member would have brought its data back by now.
        self.assert_people(expected);
        self.assert_tidy();
    }

    /// Whole, with [`A`] and without [`B`].
    #[track_caller]
    pub fn assert_restored(&self) {
        self.assert_whole(&[A]);
    }

    /// Whole, and still with [`B`].
    #[track_caller]
    pub fn assert_not_restored(&self) {
        self.await_members();
        self.assert_whole(&[A, B]);
    }
}

/// Adds a group through each of `writers`, and waits until each of `readers` has them all.
pub fn assert_writes_spread(writers: &[Session], readers: &[Session]) {
    let mut written = Vec::new();
    for writer in writers {
        let name = format!("probe-{:08x}", fastrand::u32(..));
        writer.add_group(&name).expect("the group is added");
        written.push((writer, name));
    }
    for (writer, name) in written {
        for reader in readers {
            wait_for(&format!("a write on {writer:?} to reach {reader:?}"), || reader.group(&name).ok()?);
        }
    }
}
