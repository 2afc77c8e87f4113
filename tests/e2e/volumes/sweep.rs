//! What is stale goes, by its labels and never by its name.

use std::fs;

use api::KanidmRestore;
use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{Pod, Secret},
};
use kube::ResourceExt;

use crate::harness::*;

#[test]
fn the_claim_of_a_scaled_down_member_is_cleared_and_those_with_similar_names_are_not() {
    let site = Setup::members(4).start();
    site.make_mistake();
    site.add_person(3, C);
    site.scale(3);
    let leftover = site.claim_uid(3);
    let similar = [
        json!({"name": "data-idm-7"}),
        json!({"name": "data-idm-8", "labels": {"app": "other"}}),
        json!({"name": "data-idm-extra-1", "labels": {"app": "idm"}}),
        json!({"name": "logs-idm-1", "labels": {"app": "idm"}}),
    ];
    let similar = similar.map(|metadata| site.add_claim(metadata));

    let status = site.restore("undo", json!({})).completed();
    assert_ne!(site.claim_uid(3), leftover);
    assert_eq!(site.replicas(), 3);
    assert_mentions(&status.warnings.join("\n"), &["data-idm-7"]);
    for claim in similar {
        let now = site.claim(&claim.name_any());
        assert_eq!((now.uid(), now.metadata.deletion_timestamp), (claim.uid(), None));
    }
    site.scale(4);
    site.assert_restored();
}

#[test]
fn what_a_vanished_restore_left_goes_with_the_next_and_other_peoples_things_stay() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let vanished = site.restore_until(Phase::Staging, "vanished", json!({}));
    let stage = wait_for("a Job", || site.all::<Job>().list(&format!("{}=stage", keys::TASK)).pop());
    vanished.advance_to(Phase::Quiescing);
    wait_until("the fence", || !site.all::<Pod>().list(&format!("{}=fence", keys::TASK)).is_empty());
    site.kill_operator();
    let restores = site.all::<KanidmRestore>();
    restores.patch("vanished", json!({"metadata": {"finalizers": null}}));
    site.kubectl(&["delete", "kdr/vanished", "--cascade=orphan"]);

    // Its stage Job is gone by now, so one like it stands for a Job that it had no time to delete.
    let idle = json!({"suspend": true, "template": {"spec": site.holder_spec(0, "true")}});
    let like_ours = json!({"name": stage.name_any(), "labels": stage.labels(), "annotations": stage.annotations()});
    site.all::<Job>().create(json!({"metadata": like_ours, "spec": idle}));
    let name = format!("{}-2", stage.name_any());
    site.all::<Job>().create(json!({"metadata": {"name": name}, "spec": idle}));
    site.all::<Secret>().create(json!({"metadata": {"name": name}}));
    let mut gated = site.holder_spec(0, "true");
    gated["schedulingGates"] = json!([{"name": keys::GATE}]);
    site.all::<Pod>().create(json!({"metadata": {"name": "idm-9"}, "spec": gated}));
    let neighbour = site.volume(0).join("staging");
    fs::create_dir(&neighbour).expect("a folder");
    assert_eq!(site.staged_databases().len(), 1);
    assert!(site.leftovers().len() >= 4, "{:?}", site.leftovers());

    site.start_operator();
    site.restore("next", json!({})).completed();
    site.assert_restored();
    assert_eq!(site.staged_databases(), [""; 0]);
    assert!(site.all::<Job>().find(&name).is_some() && site.all::<Secret>().find(&name).is_some());
    assert!(site.all::<Pod>().find("idm-9").is_some() && neighbour.exists());
}
