//! Two servers that replicate.

use super::{client::ADMIN, server::Server, wait::wait_until};

/// Which way changes flow between a server and a peer in its configuration.
#[derive(Debug, Clone, Copy)]
pub enum Link {
    MutualPull { automatic_refresh: bool },
    Pull { automatic_refresh: bool },
    AllowPull,
}

/// The table that names a peer, for [`Server::configure`].
pub fn peer_table(origin: &str, certificate: &str, link: Link) -> String {
    let (kind, certificate_key, refresh) = match link {
        Link::MutualPull { automatic_refresh } => ("mutual-pull", "partner_cert", automatic_refresh),
        Link::Pull { automatic_refresh } => ("pull", "supplier_cert", automatic_refresh),
        Link::AllowPull => ("allow-pull", "consumer_cert", false),
    };
    let refresh = if refresh { "automatic_refresh = true\n" } else { "" };
    format!("[replication.\"{origin}\"]\ntype = \"{kind}\"\n{certificate_key} = \"{certificate}\"\n{refresh}")
}

pub struct Pair {
    pub primary: Server,
    pub secondary: Server,
    /// `idm_admin`'s, on both.
    pub password: String,
}

impl Pair {
    /// Two running servers that pull from each other. The secondary has refreshed from the primary.
    pub fn started() -> Self {
        let (mut primary, mut secondary) = (Server::started(), Server::started());
        let password = primary.reset_admin_password();
        for (server, peer, automatic_refresh) in [(&primary, &secondary, false), (&secondary, &primary, true)] {
            let link = Link::MutualPull { automatic_refresh };
            server.configure(&peer_table(&peer.replication_origin(), &peer.certificate(), link));
        }
        for server in [&mut primary, &mut secondary] {
            server.stop();
            server.start();
        }
        wait_for_refresh(&secondary);
        let pair = Self { primary, secondary, password };
        pair.secondary.client().login(ADMIN, &pair.password).expect("a refreshed server logs in");
        pair
    }
}

/// Waits until a server has refreshed since it was last started.
#[track_caller]
pub fn wait_for_refresh(server: &Server) {
    wait_until("a refresh", || server.log().contains("Replication refresh was successful."));
}

/// Waits until a server has a person.
#[track_caller]
pub fn wait_for_person(server: &Server, admin_password: &str, name: &str) {
    let session = server.login(admin_password);
    wait_until(name, || session.has_person(name) == Ok(true));
}
