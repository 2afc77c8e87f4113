//! The secondaries' names lead to the primary while it waits for its restart, and at no other time.

use k8s_openapi::api::core::v1::ResourceQuota;
use k8s_openapi::api::discovery::v1::EndpointSlice;

use crate::harness::*;

/// The node, where the local cluster has its DNS.
const DNS: &str = "10.200.0.1";

/// What the cluster's DNS answers for a member.
fn addresses(site: &Site, ordinal: usize) -> Vec<String> {
    let name = format!("{}.idm.{}.svc.cluster.local", member(ordinal), site.namespace);
    let answer = std::process::Command::new("busybox").args(["nslookup", "-type=a", &name, DNS]).output();
    let answer = String::from_utf8(answer.expect("busybox runs").stdout).expect("text");
    answer.lines().filter_map(|line| line.strip_prefix("Address: ")).map(str::to_owned).collect()
}

fn address(site: &Site, ordinal: usize) -> String {
    site.pod(ordinal).and_then(|pod| pod.status?.pod_ip).expect("an address")
}

fn fenced(site: &Site) -> Restore<'_> {
    site.make_mistake();
    let restore = site.restore_until(Phase::Quiescing, "undo", json!({}));
    let fence = format!("{}=fence", keys::TASK);
    let placeholders = || site.kubectl(&["get", "pods", "-l", &fence, "-o", "name"]).lines().count();
    wait_until("the fence", || placeholders() == site.members);
    restore
}

fn has_aliases(site: &Site) -> bool {
    !site.all::<EndpointSlice>().list(keys::TARGET).is_empty()
}

#[test]
fn stopped_members_resolve_to_the_primary_until_it_restarts() {
    let site = Setup::members(3).start();
    let restore = fenced(&site);
    let primary = [address(&site, 0)];
    wait_until("both names to lead to the primary", || {
        addresses(&site, 1) == primary && addresses(&site, 2) == primary
    });

    restore.advance_to(Phase::RestoringPrimary);
    restore.advance_to(Phase::Verifying);
    wait_until("the aliases to go with the old pod", || !has_aliases(&site));
    restore.release().completed();

    site.assert_restored();
    wait_until("the name to be its member's", || addresses(&site, 1) == [address(&site, 1)]);
}

#[test]
fn a_cancel_takes_the_aliases_away_though_the_primary_stays() {
    let site = Setup::members(2).start();
    let primary = site.incarnations().remove(0);
    let restore = fenced(&site);
    assert!(has_aliases(&site));

    restore.delete();

    site.assert_not_restored();
    assert_eq!(site.incarnations()[0], primary);
    wait_until("the name to be its member's", || addresses(&site, 1) == [address(&site, 1)]);
}

#[test]
fn a_restore_goes_on_when_the_aliases_are_refused() {
    let site = Setup::members(2).start();
    let hard = json!({"count/endpointslices.discovery.k8s.io": "0"});
    let quotas = site.all::<ResourceQuota>();
    quotas.create(json!({"metadata": {"name": "none"}, "spec": {"hard": hard}}));
    wait_until("the quota to count", || quotas.get("none").status.is_some_and(|status| status.used.is_some()));
    let restore = fenced(&site);
    assert!(!has_aliases(&site));
    assert_mentions(&site.operator_log(), &["going on without aliases"]);
    quotas.delete("none");

    restore.release().completed();

    site.assert_restored();
    assert_eq!(restore.warnings(), []);
}

#[test]
fn a_primary_that_seldom_polls_gets_no_aliases() {
    let site = Setup::members(2).default_poll().start();
    let _restore = fenced(&site);
    assert!(!has_aliases(&site));
}
