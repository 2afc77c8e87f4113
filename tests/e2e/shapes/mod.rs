//! Kanidm as people deploy it: one server, in a StatefulSet or a Deployment, restored and undone.

mod lone;

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
};

use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use kube::ResourceExt;
use serde_json::Value;

use self::lone::{Lone, NAME, Shape, TOML};
use crate::harness::*;

fn newest() -> Value {
    Lone::from(json!({"local": {}}))
}

fn restore_and_undo(shape: Shape, before: fn(&Lone), after: fn(&Lone)) {
    let lone = shape.deploy();
    lone.make_mistake();
    before(&lone);
    let spec = lone.spec();

    let status = lone.site.restore("restore", newest()).completed();
    assert_eq!((lone.people(), status.warnings), (vec![A.to_owned()], vec![]));
    lone.site.restore("undo", Lone::from(json!({"previous": {}}))).completed();
    assert_eq!(lone.people(), [A, B]);

    assert_eq!(lone.spec(), spec);
    wait_until("the operator's objects to go", || lone.site.leftovers().is_empty());
    after(&lone);
}

/// One test a row: its name, the shape, and what else is tried before and after.
macro_rules! shapes {
    ($($name:ident: $shape:expr, $before:expr, $after:expr;)+) => {
        $(#[test] fn $name() { restore_and_undo($shape, $before, $after) })+
    };
}

shapes! {
    app_template_with_two_claims_and_a_sub_path: app_template(), is_backed_up, restores_a_volume_copy;
    a_deployment_that_rolls: deployment("RollingUpdate"), rolls_back_while_gitops_scales_up, |_| {};
    a_deployment_that_recreates: deployment("Recreate"), is_backed_up, refuses_two_replicas;
    a_chart_with_its_configuration_in_a_config_map: chart(), |_| {}, says_who_verified;
    a_server_with_no_probe: no_probe(), refuses_a_configuration_that_would_not_start, |_| {};
}

/// Only the variables in `envFrom` say that the database is not on the PVC at `/data`.
fn app_template() -> Shape {
    let mounts =
        json!([{"name": "other", "mountPath": "/data"}, {"name": "state", "mountPath": "/db", "subPath": "idm"}]);
    Shape { container: json!({"volumeMounts": mounts}), home: ("/db", "idm"), ..Shape::new("StatefulSet") }
}

fn deployment(strategy: &str) -> Shape {
    Shape { spec: json!({"strategy": {"type": strategy}}), ..Shape::new("Deployment") }
}

fn chart() -> Shape {
    let env = json!([
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "FILE", "value": "$(POD).toml"},
        {"name": "STAND_IN_RELEASE", "value": "broken-verify"},
    ]);
    let container = json!({"envFrom": null, "env": env, "args": ["-c", "/config/$(FILE)"]});
    Shape { container, ..Shape::new("StatefulSet") }
}

fn no_probe() -> Shape {
    let container = json!({"envFrom": null, "readinessProbe": null, "args": ["-c", "/config/kanidm-0.toml"]});
    Shape { container, ..Shape::new("StatefulSet") }
}

/// To a PVC of its own, so that the newest on the primary's volume is still the one from before the mistake.
fn is_backed_up(lone: &Lone) {
    lone.site.add_claim(json!({"name": "backups"}));
    let destination = json!({"persistentVolumeClaim": {"claimName": "backups"}});
    lone.site.start_backup("taken", json!({"targetRef": {"name": NAME}, "destination": destination}));
    let file = lone.site.backup_reports("taken", Reason::BackedUp).backup.unwrap();
    assert!(file.verified && lone.site.folder_of("backups").join(file.name).exists());
}

fn restores_a_volume_copy(lone: &Lone) {
    lone.login().add_person(C).unwrap();
    lone.site.add_claim(json!({"name": "copy"}));
    let copy = lone.site.folder_of("copy");
    for file in ["kanidm.db", "kanidm.db-wal"] {
        fs::copy(lone.home().join(file), copy.join(file)).unwrap();
    }
    lone.login().delete_person(C).unwrap();

    lone.site.restore("copy", Lone::from(json!({"persistentVolumeClaim": {"claimName": "copy"}}))).completed();
    assert_eq!(lone.people(), [A, B, C]);
    assert_eq!(fs::read_dir(copy).unwrap().count(), 2);
}

fn rolls_back_while_gitops_scales_up(lone: &Lone) {
    let (done, deployments) = (AtomicBool::new(false), lone.site.all::<Deployment>());
    std::thread::scope(|scope| {
        let gitops = scope.spawn(|| {
            let mut reverts = 0;
            wait_until("the rollback", || {
                let is_zero = deployments.get(NAME).spec.unwrap().replicas == Some(0);
                if is_zero && lone.pods().iter().all(|pod| pod.metadata.deletion_timestamp.is_some()) {
                    deployments.patch(NAME, json!({"spec": {"replicas": 1}}));
                    reverts += 1;
                }
                done.load(Ordering::Relaxed)
            });
            reverts
        });
        let restore = lone.site.restore_until(Phase::Verifying, "cancelled", newest());
        lone.await_server();
        assert_eq!(lone.people(), [A]);
        restore.delete();
        done.store(true, Ordering::Relaxed);
        assert!(gitops.join().unwrap() > 0, "the Deployment was never seen at zero");
    });
    assert_eq!(lone.people(), [A, B]);
}

fn refuses_two_replicas(lone: &Lone) {
    // Its second pod is never made.
    lone.site.kubectl(&["create", "quota", "no-more", "--hard=pods=0"]);
    lone.site.kubectl(&["scale", &lone.object, "--replicas=2"]);
    let status = lone.site.restore("two", newest()).failed(Reason::UnsupportedTarget);
    assert_mentions(&status.message, &["Deployment kanidm has 2 replicas", "Scale it to one"]);
}

fn says_who_verified(lone: &Lone) {
    let restore = lone.site.existing_restore("restore");
    // The stand-in has been told to behave as 1.11 does.
    let can_verify = restore.status().backup.unwrap().version.as_deref() == Some("1.10");
    assert_eq!(
        restore.status().verified_by,
        Some(if can_verify { Verifier::KanidmAndOperator } else { Verifier::Operator })
    );
}

fn refuses_a_configuration_that_would_not_start(lone: &Lone) {
    let configure = |text: &str| lone.site.all::<ConfigMap>().patch("config", json!({"data": {"kanidm-0.toml": text}}));
    let pod = lone.pods()[0].uid();
    configure(&format!("{TOML}no_such_key = 1\n"));
    lone.site.restore("refused", newest()).failed(Reason::InvalidConfiguration);
    assert_eq!((lone.people().len(), lone.pods()[0].uid()), (2, pod));
    configure(TOML);
}

#[test]
fn a_backup_of_the_earlier_series_is_restored_through_its_image() {
    let earlier = setting("EARLIER_SERVER_IMAGE");
    let lone = Shape { container: json!({"image": earlier}), ..deployment("Recreate") }.deploy();
    lone.make_mistake();
    lone.site.kubectl(&["set", "image", &lone.object, &format!("app={}", setting("SERVER_IMAGE"))]);
    lone.site.kubectl(&["rollout", "status", &lone.object]);
    let through = |image: &str| {
        let mut spec = newest();
        spec["backupImage"] = image.into();
        spec
    };

    let status = lone.site.restore("plain", newest()).failed(Reason::WrongVersion);
    assert_mentions(&status.message, &["spec.backupImage"]);
    let status = lone.site.restore("migrated", through(&earlier)).completed();

    assert_eq!(lone.people(), [A]);
    assert_mentions(&status.warnings.concat(), &["has been migrated"]);
    let changes = status.changes.unwrap();
    assert_eq!((changes.accounts.removed.names, changes.revived), (vec![B.to_owned()], 0));
    let status = lone.site.restore("absent", through("localhost/kanidm:absent")).failed(Reason::InvalidSpec);
    assert_mentions(&status.message, &["spec.backupImage"]);
}

#[test]
fn the_command_that_history_prints_brings_back_an_entry_of_the_earlier_series() {
    let lone =
        Shape { container: json!({"image": setting("EARLIER_SERVER_IMAGE")}), ..deployment("Recreate") }.deploy();
    lone.make_mistake();
    lone.login().delete_person(A).unwrap();
    lone.site.kubectl(&["set", "image", &lone.object, &format!("app={}", setting("SERVER_IMAGE"))]);
    lone.site.kubectl(&["rollout", "status", &lone.object]);
    let plugin = |words: &[&str]| crate::plugin::plugin_output(&lone.site, words);

    let log = plugin(&["log", NAME]);
    assert_mentions(&log, &[&format!("{B} was created"), &format!("{A} was deleted"), "version was changed"]);
    assert_eq!(log.lines().take_while(|line| !line.is_empty()).count(), 4, "the migration's writes are shown:\n{log}");
    crate::reverting::paste(&plugin(&["history", NAME, A]));
    assert_eq!(lone.people(), [A, B]);
}
