//! The operator's own executor against the API server.

use api::{KanidmRestore, PodName, TargetRef, Uid, protocol::Work};
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    batch::v1::Job,
    core::v1::{LimitRange, PersistentVolume, PersistentVolumeClaim, Pod},
};
use kanidm_restore_operator::{
    jobs::{JobOrder, Likeness, Placement},
    operator::Executor,
    plan::{Action, Eviction, world::SecretAddress},
    target::Target,
};
use kube::ResourceExt;
use serde_json::Value;

use crate::harness::*;

const NAME: &str = "namesake";

fn execute(site: &Site, action: &Action) -> Result<(), String> {
    let restores = site.all::<KanidmRestore>();
    let restore = restores.find("undo").unwrap_or_else(|| restores.get(&site.restore("undo", json!({})).name));
    let sets = site.all::<StatefulSet>();
    let target = Target::from_stateful_set(&sets.find(NAME).unwrap_or_else(|| sets.get("idm")), &TargetRef::default());
    let executor = Executor {
        client: client(),
        restore: &restore,
        target: Some(&target),
        image: &api::AgentImageRef { reference: setting("OPERATOR_IMAGE"), ..Default::default() },
        dry_run: false,
    };
    block_on(executor.run(action)).map(drop).map_err(|error| error.to_string())
}

/// Makes `object` twice. Each action is refused with the first one's UID, and takes effect with the second's.
fn spares_a_namesake<K: Kind>(site: &Site, objects: Objects<K>, object: Value, actions: &[&dyn Fn(Uid) -> Action]) {
    let first = objects.create(object.clone());
    let name = first.name_any();
    objects.delete(&name);
    wait_until("the first to go", || objects.find(&name).is_none());
    let second = objects.create(object);
    // Controllers add finalizers and a status of their own.
    let state = || {
        let found = objects.find(&name).filter(|found| found.meta().deletion_timestamp.is_none())?;
        Some(json!(found)["spec"].clone())
    };
    for action in actions {
        let [stale, current] = [&first, &second].map(|object| action(object.uid().expect("a UID").into()));
        let before = state();
        let refusal = execute(site, &stale).expect_err("the write reached a namesake");
        assert!(refusal.to_lowercase().contains("uid"), "{stale}: {refusal}");
        assert_eq!(state(), before, "{stale}");
        execute(site, &current).unwrap_or_else(|error| panic!("{current}: {error}"));
        assert_ne!(state(), before, "{current}");
    }
}

#[test]
fn deletes_and_patches_spare_an_object_that_was_made_again() {
    let site = Setup::members(0).values(json!({"replicas": 0})).start();
    let metadata = json!({"name": NAME});
    let mut pod = site.holder_spec(0, "true");
    pod["schedulingGates"] = json!([{"name": "example.com/later"}]);

    spares_a_namesake(
        &site,
        site.all::<Pod>(),
        json!({"metadata": metadata, "spec": pod}),
        &[&|uid| Action::DeletePod { name: NAME.into(), uid, why: Eviction::Stop }],
    );

    let job = json!({"metadata": metadata, "spec": {"suspend": true, "template": {"spec": pod}}});
    spares_a_namesake(&site, site.all::<Job>(), job, &[&|uid| Action::DeleteJob { name: NAME.into(), uid }]);

    let mut claim = json!({"metadata": metadata, "spec": claim_spec()});
    claim["spec"]["storageClassName"] = "none".into();
    let claims = site.all::<PersistentVolumeClaim>();
    spares_a_namesake(&site, claims, claim, &[&|uid| Action::DeleteClaim { name: NAME.into(), uid }]);

    let mut set = json!({"metadata": metadata, "spec": site.all::<StatefulSet>().get("idm").spec});
    set["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] = "Delete".into();
    spares_a_namesake(
        &site,
        site.all::<StatefulSet>(),
        set,
        &[
            &|uid| Action::Scale {
                group: NAME.into(),
                uid,
                resource_version: None,
                replicas: 0,
                down: true,
                deletes_when_scaled: false,
            },
            &|uid| Action::ReleaseRollouts { group: NAME.into(), uid },
        ],
    );

    let name = site.namespace.as_str();
    let volume = json!({
        "metadata": {"name": name, "labels": {OWNER_LABEL: name}},
        "spec": {
            "storageClassName": name, "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"],
            "persistentVolumeReclaimPolicy": "Delete", "csi": {"driver": "csi.example.com", "volumeHandle": name},
        },
    });
    let secret = SecretAddress { namespace: name.to_owned(), name: NAME.to_owned() };
    spares_a_namesake(
        &site,
        cluster_wide::<PersistentVolume>(),
        volume,
        &[&|uid| Action::RetainVolume { volume: name.into(), uid, member: member(1).into() }, &|uid| {
            Action::SetExpandSecret { volume: name.into(), uid, secret: secret.clone() }
        }],
    );
}

#[test]
fn a_job_gets_the_memory_that_it_needs_only_in_place_of_a_lower_limit() {
    let site = Setup::members(0).values(json!({"replicas": 0})).start();
    let limit_of = |name: &str| {
        let likeness = Likeness { memory_limit: Some(300 << 20), ..Likeness::default() };
        let (member, placement) = (PodName::from(member(1)), Placement::Anywhere);
        let order = JobOrder {
            claim_id: None,
            name: name.into(),
            template_of: member.clone(),
            member,
            claim: None,
            placement,
            work: Work::Discard,
            likeness,
        };
        execute(&site, &Action::CreateJob(order.into())).expect("the Job is made");
        let job = site.all::<Job>().get(name);
        json!(job)["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"].take()
    };
    assert_eq!(limit_of("unlimited"), Value::Null);
    site.all::<LimitRange>().create(json!({"metadata": {"name": "low"}, "spec": {"limits": [{"type": "Container", "default": {"memory": "150Mi"}}]}}));
    wait_until("the default to apply", || limit_of(&format!("limited-{:x}", fastrand::u32(..))) == "300Mi");
}
