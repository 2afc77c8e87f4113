//! One replica acts at a time.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::{
    api_server::{ApiServer, State},
    replica::Replica,
    wait::{wait_for, wait_until},
};

#[test]
fn of_two_replicas_that_both_find_the_lease_free_one_leads_and_then_hands_over() {
    let server = ApiServer::start(json!({}), State { quorum: 2, ..State::default() });
    let mut replicas = ["a", "b"].map(|name| Replica::start(&server, name));

    let first = wait_for("the lease to be taken", || server.state().renewed);
    wait_until("a renewal", || server.state().renewed > Some(first + Duration::from_secs(2)));
    assert_eq!(server.state().holders.len(), 1);
    replicas.sort_by_key(Replica::has_led);
    assert_eq!(replicas.each_ref().map(Replica::has_led), [false, true]);

    replicas[1].terminate();
    wait_until("the other to lead", || replicas[0].has_led());
}

#[test]
fn a_leader_whose_renewal_hangs_drops_its_write_before_the_lease_can_be_taken() {
    // The operator answers a restore that it cannot read with a write to its status.
    let unreadable = json!({"metadata": {"name": "r", "namespace": "auth", "uid": "1", "resourceVersion": "1"}});
    let server = ApiServer::start(json!({}), State { restores: vec![unreadable], ..State::default() });
    let _replica = Replica::start(&server, "a");

    let dropped = wait_for("the write to be dropped", || server.state().write_dropped);

    let state = server.state();
    let lasts = Duration::from_secs(state.lease["spec"]["leaseDurationSeconds"].as_u64().unwrap());
    assert!(dropped < state.renewed.unwrap() + lasts, "the write outlived the lease");
}

#[test]
fn the_lease_of_a_silent_holder_is_waited_out_whatever_its_clock_said() {
    let long_ago = "2020-01-01T00:00:00.000000Z";
    let lease =
        json!({"holderIdentity": "old", "acquireTime": long_ago, "renewTime": long_ago, "leaseDurationSeconds": 3});
    let (server, began) = (ApiServer::start(lease, State::default()), Instant::now());
    let replica = Replica::start(&server, "new");

    wait_until("the new replica to lead", || replica.has_led());

    assert!(began.elapsed() >= Duration::from_secs(3), "the holder may still have been acting");
    assert_eq!(server.state().holders, ["new"]);
}
