//! Servers in the states that the tests start from.

use crate::{job::*, support::server::Server};

pub const A: &str = "person-a";
pub const B: &str = "person-b";

/// A running server that has A, then [`BACKUP`], then B; and its admin's password.
pub fn after_mistake() -> (Server, String) {
    let server = Server::started();
    let password = server.reset_admin_password();
    let session = server.login(&password);
    session.add_person(A).unwrap();
    server.backup(BACKUP);
    session.add_person(B).unwrap();
    (server, password)
}

/// A stopped server that has [`BACKUP`].
pub fn backed_up() -> Server {
    let mut server = Server::started();
    server.backup(BACKUP);
    server.kill();
    server
}

/// Swaps as the operator does: arm, stop the server, start it again.
#[track_caller]
pub fn swap_in(server: &mut Server, restore: &str) -> Option<SwapOutcome> {
    let mut job = Job::on(server, restore, swap(Locking::Online)).armed();
    server.kill();
    let report = job.finish();
    let Report::Swapped { outcome, .. } = report else { panic!("not swapped: {report:?}") };
    server.start();
    outcome.map(|outcome| *outcome)
}

pub fn fingerprint(server: &Server) -> Option<Fingerprint> {
    Some(Certificate(server.certificate()).fingerprint())
}
