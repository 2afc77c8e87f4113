//! Each kind of holder, and the advice that it gets.

use api::HolderState;
use k8s_openapi::api::{
    apps::v1::Deployment,
    batch::v1::{CronJob, Job},
    core::v1::Pod,
};
use kube::ResourceExt;

use super::{blocker, is_rebuilding, lost_node::LostNode};
use crate::harness::*;

fn add_running_deployment(site: &Site, name: &str, ordinal: usize) {
    let mut pod = site.holder_spec(ordinal, "trap exit TERM; sleep 3600 & wait");
    pod["restartPolicy"] = "Always".into();
    let labels = json!({"holder": name});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    site.all::<Deployment>().create(json!({"metadata": {"name": name}, "spec": spec}));
    site.kubectl(&["rollout", "status", &format!("deployment/{name}"), "--timeout=5m"]);
}

fn run_cron_job_once(site: &Site, name: &str, ordinal: usize) {
    let template = json!({"spec": {"template": {"spec": site.holder_spec(ordinal, "true")}}});
    let spec = json!({"schedule": "@yearly", "suspend": true, "jobTemplate": template});
    site.all::<CronJob>().create(json!({"metadata": {"name": name}, "spec": spec}));
    let job = format!("{name}-1");
    site.kubectl(&["create", "job", &job, &format!("--from=cronjob/{name}")]);
    site.kubectl(&["wait", &format!("job/{job}"), "--for=condition=Complete", "--timeout=5m"]);
}

#[test]
fn each_kind_of_holder_is_told_apart_and_its_advice_frees_the_claim() {
    let site = Setup::members(3).volume_rights().start();
    let lost = LostNode::add(&site, "lost");
    site.make_mistake();
    add_running_deployment(&site, "viewer", 1);
    run_cron_job_once(&site, "nightly", 1);
    let mut gated = site.holder_spec(2, "true");
    gated["schedulingGates"] = json!([{"name": "example.com/later"}]);
    let waiting = site.all::<Pod>().create(json!({"metadata": {"name": "waiting"}, "spec": gated}));
    // Its owner's name now belongs to another Job. The garbage collector deletes it, and no kubelet confirms that.
    let namesake = json!({"suspend": true, "template": {"spec": site.holder_spec(0, "true")}});
    site.all::<Job>().create(json!({"metadata": {"name": "export"}, "spec": namesake}));
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "export", "uid": "0-gone", "controller": true});
    let metadata = json!({"name": "marooned", "ownerReferences": [owner]});
    site.all::<Pod>().create(json!({"metadata": metadata, "spec": lost.holder_spec(&site, 2)}));
    lost.attach(&site.volume_of(&claim_of(2)).name_any());

    let restore = site.restore("undo", json!({}));
    let status = restore.until("every holder to be traced", |status| {
        let traced = blocker(status, 1).is_some_and(|claim| claim.pods.iter().all(|pod| pod.top_owner.is_some()));
        let stuck = blocker(status, 2).is_some_and(|claim| claim.pods[0].state == HolderState::StuckTerminating);
        is_rebuilding(status) && traced && stuck
    });

    let (first, second) = (blocker(&status, 1).unwrap(), blocker(&status, 2).unwrap());
    let pods = first.pods.iter().chain(&second.pods);
    let kinds: Vec<_> = pods.map(|pod| (pod.state, pod.top_owner.as_deref().or(pod.owner.as_deref()))).collect();
    assert_eq!(
        kinds,
        [
            (HolderState::Running, Some("Deployment/viewer")),
            (HolderState::Finished, Some("CronJob/nightly")),
            (HolderState::StuckTerminating, Some("Job/export")),
            (HolderState::Unscheduled, None),
        ]
    );
    assert_mentions(&first.message, &["ReplicaSet/viewer-", "Job/nightly-1", "will make another"]);
    assert_mentions(&second.message, &["which is gone", "may be lost", "blocks nothing", "VolumeAttachment"]);
    assert_eq!((first.attachments.len(), &second.attachments), (0, &vec![lost.name.clone()]));
    site.await_event("ReplicaCleanupBlocked", "Deployment/viewer");
    site.await_event("ReplicaCleanupBlocked", "marooned");
    assert_eq!(site.people(0), [A], "the primary serves meanwhile");

    follow_advice(&first.message);
    follow_advice(&second.message);
    restore.completed();
    site.assert_restored();
    assert_eq!(site.all::<Pod>().get("waiting").uid(), waiting.uid(), "an unscheduled pod blocks nothing, and stays");
    assert!(lost.is_attached(), "a detach was forced");
}
