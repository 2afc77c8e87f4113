//! Replication: why secondaries must be rebuilt, and what a refresh does.

use crate::{
    database::{keep_only_identity, mentions, only_row},
    support::{
        client::{ADMIN, Failure},
        pair::{Link, Pair, peer_table, wait_for_person, wait_for_refresh},
        server::{Outcome, Server},
        wait::wait_until,
    },
};

fn wait_for_line(server: &Server, line: &str) {
    wait_until(line, || server.log().contains(line));
}

/// Restarts `consumer` with `supplier` as its one peer.
fn pull_from(supplier: &Server, consumer: &mut Server, automatic_refresh: bool) {
    let link = Link::Pull { automatic_refresh };
    consumer.configure(&peer_table(&supplier.replication_origin(), &supplier.certificate(), link));
    consumer.kill();
    consumer.start();
}

#[test]
fn restoring_the_primary_alone_splits_the_pair() {
    let Pair { mut primary, mut secondary, password } = Pair::started();
    // The backup must know the secondary's server UUID, as it does in a cluster that has been used.
    secondary.login(&password).add_person("before").unwrap();
    wait_for_person(&primary, &password, "before");
    let backup = primary.backup("backup.json.gz");
    primary.login(&password).add_person("on-primary").unwrap();
    secondary.login(&password).add_person("on-secondary").unwrap();
    wait_for_person(&secondary, &password, "on-primary");
    wait_for_person(&primary, &password, "on-secondary");

    primary.kill();
    secondary.kill();
    Outcome::of(primary.command().args(["database", "restore"]).arg(backup)).success();
    assert!(!mentions(&primary.db_path(), "on-secondary"));
    primary.start();
    secondary.start();

    wait_for_person(&primary, &password, "on-secondary");
    assert_eq!(secondary.login(&password).has_person("on-primary"), Ok(true));
    assert_eq!(primary.login(&password).has_person("on-primary"), Ok(false));
}

#[test]
fn an_empty_secondary_is_ready_but_refuses_logins_until_it_may_refresh() {
    let Pair { primary, mut secondary, password } = Pair::started();
    let certificate = secondary.certificate();
    secondary.kill();
    keep_only_identity(&secondary);

    pull_from(&primary, &mut secondary, false);
    wait_for_line(&secondary, "You must manually resolve this situation");
    assert!(secondary.client().is_up());
    let login = secondary.client().login(ADMIN, &password);
    assert!(matches!(login, Err(Failure::Refused(_))), "{login:?}");
    let server_uuid = only_row(&secondary.db_path(), "db_sid");

    pull_from(&primary, &mut secondary, true);
    wait_for_refresh(&secondary);
    secondary.login(&password);
    assert_eq!(only_row(&secondary.db_path(), "db_did"), only_row(&primary.db_path(), "db_did"));
    assert_ne!(only_row(&secondary.db_path(), "db_sid"), server_uuid);
    secondary.kill();
    secondary.start();
    assert_eq!(secondary.certificate(), certificate);
}

#[test]
fn a_supplier_goes_by_the_pinned_certificate_and_not_by_the_address() {
    let (mut supplier, mut pinned, mut stranger) = (Server::started(), Server::started(), Server::started());
    let at_the_strangers_address = stranger.replication_origin();
    supplier.configure(&peer_table(&at_the_strangers_address, &pinned.certificate(), Link::AllowPull));
    supplier.kill();
    supplier.start();
    let domain = only_row(&supplier.db_path(), "db_did");

    pull_from(&supplier, &mut stranger, true);
    wait_for_line(&supplier, "Replication TLS setup error");
    pull_from(&supplier, &mut pinned, true);
    wait_for_refresh(&pinned);

    assert_eq!(only_row(&pinned.db_path(), "db_did"), domain);
    assert_ne!(only_row(&stranger.db_path(), "db_did"), domain);
}

#[test]
fn a_consumer_logs_a_supplier_that_is_down_or_not_the_pinned_one() {
    let (mut supplier, mut consumer) = (Server::started(), Server::started());
    let (origin, own) = (supplier.replication_origin(), consumer.certificate());
    supplier.configure(&peer_table(&consumer.replication_origin(), &own, Link::AllowPull));
    supplier.kill();
    consumer.configure(&peer_table(&origin, &own, Link::Pull { automatic_refresh: true }));
    consumer.kill();

    consumer.start();
    wait_for_line(&consumer, "Unable to connect to supplier");
    supplier.start();
    wait_for_line(&consumer, "Replication client TLS setup error");
}
