//! `releaseFinishedPods` and `removeFinalizers`, and what each must leave alone.

use std::{thread::sleep, time::Duration};

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{PersistentVolumeClaim, Pod},
};
use kube::ResourceExt;

use super::{PROTECTION, blocker, holders, is_rebuilding, lost_node::LostNode};
use crate::harness::*;

const LISTED: &str = "backup.example.com/hold";
const UNLISTED: &str = "audit.example.com/hold";
/// Long enough for an operator that was going to do something to have done it.
const A_WHILE: Duration = Duration::from_secs(3);

fn add_a_hundred_finished_holders(site: &Site, node: &LostNode, ordinal: usize) {
    let names: Vec<_> = (0..100).map(|number| format!("batch-{number:03}")).collect();
    for name in &names {
        site.all::<Pod>().create(json!({"metadata": {"name": name}, "spec": node.holder_spec(site, ordinal)}));
    }
    node.report(site, &names.iter().map(String::as_str).collect::<Vec<_>>(), json!({"phase": "Succeeded"}));
}

#[test]
fn remedies_that_are_switched_on_while_blocked_touch_only_what_they_name() {
    let site = Setup::members(3).start();
    let node = LostNode::add(&site, "batch");
    site.make_mistake();
    let failed = site.finished_job("export", 1, 1);
    let on_primary = site.finished_job("report", 0, 0);
    let running = site.holder_spec(1, "trap exit TERM; sleep 3600 & wait");
    site.all::<Pod>().create(json!({"metadata": {"name": "shell"}, "spec": running}));
    site.kubectl(&["wait", "pod/shell", "--for=condition=Ready", "--timeout=5m"]);
    add_a_hundred_finished_holders(&site, &node, 1);
    site.set_finalizers(0, &[LISTED]);
    site.set_finalizers(2, &[LISTED, UNLISTED]);
    site.add_claim(json!({"name": "bystander", "finalizers": [LISTED]}));
    site.all::<PersistentVolumeClaim>().delete("bystander");
    let has = |claim: &str, finalizer: &str| site.claim(claim).finalizers().contains(&finalizer.to_owned());

    // Both are off by default.
    let restore = site.restore("undo", json!({}));
    let status =
        restore.until("both claims to be blocked", |status| is_rebuilding(status) && status.blockers.len() == 2);
    assert_eq!((holders(&status, 1).len(), holders(&status, 1)[0]), (100, "shell"));
    let message = &blocker(&status, 1).unwrap().message;
    assert!(message.len() <= 1024, "{message}");
    assert_mentions(message, &["shell", "batch-000", " more", "releaseFinishedPods"]);
    let note = site.await_event("ReplicaCleanupBlocked", "shell").message.expect("a note");
    assert_eq!(note, Vec::from_iter(message.lines().take(2)).join(" "));
    assert!(site.all::<Pod>().find(&failed).is_some() && has(&claim_of(2), LISTED));

    follow_advice(commands_in(message).iter().find(|it| it.contains("releaseFinishedPods")).expect("a command"));
    restore.edit(json!({"cleanup": {"removeFinalizers": [LISTED, PROTECTION]}}));
    restore.until("only the running pod and the unlisted finalizer to be left", |status| {
        holders(status, 1) == ["shell"] && blocker(status, 2).is_some_and(|claim| claim.finalizers == [UNLISTED])
    });
    site.await_event("ReleasedFinishedPod", &failed);
    site.await_event("RemovedFinalizers", LISTED);
    sleep(A_WHILE);
    assert_eq!(site.all::<Pod>().get("shell").metadata.deletion_timestamp, None);
    assert!(has(&claim_of(1), PROTECTION), "a claim lost its protection while a pod used it");
    assert!(has(&claim_of(2), UNLISTED));

    site.all::<Pod>().delete("shell");
    restore.edit(json!({"cleanup": {"removeFinalizers": [LISTED, UNLISTED]}}));
    restore.completed();
    site.assert_restored();
    assert!(site.all::<Job>().find("export").is_some(), "a pod's owner was deleted");
    assert!(site.all::<Pod>().find(&on_primary).is_some(), "a pod that pinned nothing was deleted");
    assert!(
        has(&claim_of(0), LISTED) && has("bystander", LISTED),
        "a claim that the restore never deleted was changed"
    );
}

#[test]
fn a_remedy_that_lacks_its_right_names_the_value_to_set() {
    let site = Setup::members(2).values(json!({"rights": {"releaseFinishedPods": false}})).start();
    site.make_mistake();
    let before = site.incarnations();
    let status = site.restore("keep", json!({"cleanup": {"volumes": "Retain"}})).failed(Reason::MissingRight);
    assert_mentions(&status.message, &["rights.persistentVolumes"]);
    assert_eq!((status.data, site.incarnations()), (Data::Untouched, before));

    let pod = site.finished_job("report", 1, 0);
    let restore = site.restore("undo", json!({"cleanup": {"releaseFinishedPods": true}}));
    assert_mentions(&restore.reports(Reason::ReplicaCleanupBlocked).message, &["rights.releaseFinishedPods"]);
    sleep(A_WHILE);
    assert!(site.all::<Pod>().find(&pod).is_some());

    site.install_operator(json!({"rights": {"releaseFinishedPods": true}}));
    restore.completed();
    site.assert_restored();
}
