//! The manual way, scripted well: stop everything, restore the primary, wipe the secondaries, start.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::{
    client, eventually,
    harness::{B, BACKUP, Site, json, make_alone, member, wait_until},
    ours, people,
    results::{Measure, Sheet},
    within,
};

const POD: &str = "manual-restore";
/// How often a secondary's log is read for a refresh that has stalled.
const STALL_CHECK: Duration = Duration::from_secs(10);

/// Restores a site that has made the mistake, and makes it again.
pub fn restore(site: &Site, sheet: Sheet) {
    let (took, attempts) = client::during(site, None, || {
        let began = Instant::now();
        stop(site);
        restore_primary(site);
        // Kind to this way: it takes no pod, and the kept identities spare an exchange of certificates and a restart.
        (1..site.members).for_each(|ordinal| people::replace_database(&site.volume(ordinal), None));
        // The primary first, because a refresh that finds no supplier can stall.
        site.scale(1);
        site.scale(site.members);
        (1..site.members).for_each(|ordinal| await_refresh(site, ordinal));
        began.elapsed()
    });
    ours::assert_undone(site);
    attempts.record(sheet);
    sheet.add(Measure::Duration, took.as_secs_f64());
    site.login(0).add_person(B).expect("the mistake is made again");
}

/// All at once, with a short grace period. A pod that its controller has begun to stop would keep the long one.
pub fn stop(site: &Site) {
    let delete_all = || {
        let running: Vec<_> = (0..site.members).filter_map(|ordinal| site.pod(ordinal)).collect();
        running.iter().for_each(|pod| site.all::<Pod>().delete(&pod.name_any()));
        running.is_empty()
    };
    if site.members > 1 {
        delete_all();
    }
    site.patch_spec(json!({"replicas": 0}));
    wait_until("the members to go", delete_all);
}

fn restore_primary(site: &Site) {
    let mut spec = site.workload()["spec"]["template"]["spec"].take();
    spec["restartPolicy"] = json!("Never");
    make_alone(&mut spec);
    spec["containers"][0]["command"] = json!(["/sbin/kanidmd", "database", "restore", format!("/data/{BACKUP}")]);
    spec["containers"][0]["readinessProbe"].take();
    let pods = site.all::<Pod>();
    pods.create(json!({"metadata": {"name": POD}, "spec": spec}));
    let exit_code = || Some(pods.get(POD).status?.container_statuses?.pop()?.state?.terminated?.exit_code);
    eventually("kanidmd to restore", || exit_code().is_some());
    assert_eq!(exit_code(), Some(0), "{}", site.kubectl(&["logs", POD]));
    pods.delete(POD);
}

fn await_refresh(site: &Site, ordinal: usize) {
    eventually("a secondary to refresh", || {
        let refreshed = within(STALL_CHECK, || site.try_login(ordinal).is_ok());
        let recent_log = || site.try_kubectl(&["logs", &member(ordinal), "-c", "kanidm", "--since=5s"]).log;
        if !refreshed && recent_log().contains("refresh task was lost") {
            eprintln!("restarting {}, whose refresh has stalled", member(ordinal));
            site.delete_pod(ordinal);
        }
        refreshed
    });
}
