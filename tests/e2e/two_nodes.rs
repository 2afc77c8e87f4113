//! Two members, each with a node and a local volume of its own. Only node2 is disturbed: other tests use node1.

use std::fs::{self, File};

use k8s_openapi::api::core::v1::{Node, PersistentVolumeClaim, Pod};
use kube::ResourceExt;

use crate::harness::*;

/// One test has it at a time, and leaves it in working order.
struct SecondNode {
    _turn: File,
}

impl SecondNode {
    fn take() -> Self {
        let turn = lock_file(NODE2);
        turn.lock().expect("the lock");
        Self { _turn: turn }
    }

    fn cordon(&self, cordoned: bool) {
        cluster_wide::<Node>().patch(NODE2, json!({"spec": {"unschedulable": cordoned}}));
    }

    fn drain(&self) {
        run("kubectl", &["drain", NODE2, "--force", "--delete-emptydir-data", "--grace-period=1"]);
    }

    fn power(&self, verb: &str) {
        run(&repository("scripts/cluster").to_string_lossy(), &[NODE2, verb]);
    }
}

impl Drop for SecondNode {
    fn drop(&mut self) {
        self.cordon(false);
        self.power("start");
    }
}

fn nodes(site: &Site) -> Vec<String> {
    (0..site.members).filter_map(|ordinal| site.pod(ordinal)?.spec?.node_name).collect()
}

#[test]
fn spread_members_are_restored_and_rebuilt_although_a_source_on_the_other_node_is_out_of_reach() {
    let _node = SecondNode::take();
    let site = Setup::members(2).spread(1).start();
    site.make_mistake();
    let source = |name: &str, node| {
        site.add_static_volume(json!({"namespace": site.namespace, "name": name}), node);
        let mut claim = json!({"metadata": {"name": name}, "spec": claim_spec()});
        claim["spec"]["storageClassName"] = site.namespace.as_str().into();
        site.all::<PersistentVolumeClaim>().create(claim);
        fs::copy(site.volume(0).join(BACKUP), site.folder_of(name).join(BACKUP)).expect("a copy");
        json!({"source": {"persistentVolumeClaim": {"claimName": name, "path": BACKUP}}})
    };
    let before = site.incarnations();

    let status = site.restore("far", source("far", NODE2)).failed(Reason::VolumeUnusable);
    assert_mentions(&status.message, &["far", NODE1, "Copy"]);
    assert_eq!(site.incarnations(), before);

    let logins = site.keep_logging_in();
    site.restore("near", source("near", NODE1)).completed();
    let in_place = json!({"source": {"primary": {}}, "cleanup": {"volumes": "Reuse"}});
    site.restore("rebuild", in_place).completed();
    logins.assert_outages(1);
    assert_eq!(nodes(&site), [NODE1, NODE2]);
    site.assert_restored();
}

#[test]
fn a_member_on_a_cordoned_node_is_not_stopped() {
    let node = SecondNode::take();
    for (members, on_node2) in [(1, 0), (2, 1)] {
        let site = Setup::members(members).spread(on_node2).start();
        site.make_mistake();
        let before = site.incarnations();
        node.cordon(true);

        for (name, dry_run) in [("preview", true), ("undo", false)] {
            let status = site.restore(name, json!({"dryRun": dry_run})).failed(Reason::MemberUnschedulable);
            assert_mentions(&status.message, &[&member(on_node2), "unschedulable", "Uncordon"]);
            assert_eq!(status.data, Data::Untouched);
        }
        assert_eq!(site.incarnations(), before);
        node.cordon(false);
    }
}

fn survives_a_drain_in_each_phase(on_node2: usize) {
    use Phase::*;
    let node = SecondNode::take();
    let site = Setup::members(2).spread(on_node2).start();
    site.make_mistake();

    let restore = site.restore_until(Validating, "undo", json!({}));
    for phase in [Validating, Staging, Quiescing, RestoringPrimary, Verifying, RebuildingReplicas, Resuming] {
        restore.advance_to(phase);
        node.drain();
        node.cordon(false);
    }
    restore.release().completed();
    site.await_members();
    site.assert_restored();
}

#[test]
fn the_node_of_the_primary_is_drained_in_each_phase() {
    survives_a_drain_in_each_phase(0);
}

#[test]
fn the_node_of_the_secondary_is_drained_in_each_phase() {
    survives_a_drain_in_each_phase(1);
}

#[test]
fn a_node_that_dies_during_the_rebuild_is_named_and_logins_go_on() {
    let node = SecondNode::take();
    let site = Setup::members(2).spread(1).start();
    site.make_mistake();
    let restore = site.restore("undo", json!({}));
    let seed = wait_for("the seed to get its node", || {
        let seed = site.all::<Pod>().list(&format!("{}=seed", keys::TASK)).pop()?;
        seed.spec.as_ref()?.node_name.as_ref().map(|_| seed.name_any())
    });

    node.power("stop");
    let logins = site.keep_logging_in();
    // Kubernetes would evict it after five minutes.
    site.all::<Pod>().delete(&seed);
    let status = restore.until("the node to be named", |status| status.message.contains("may be lost"));
    assert_mentions(&status.message, &[NODE2, &format!("delete pod {seed} --force")]);

    node.power("start");
    restore.completed();
    logins.assert_outages(0);
    site.assert_restored();
}
