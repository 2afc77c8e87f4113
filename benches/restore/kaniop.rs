//! Kaniop's own restore of three small members that Kaniop itself has deployed.

use std::{
    fs,
    time::{Duration, Instant},
};

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Service};
use serde_json::Value;

use crate::{
    audit::Mark,
    client,
    costs::in_parallel,
    eventually,
    harness::{BACKUP, Setup, Site, json, kaniop, logins, setting},
    results::{Case, Measure, Results, Shape, Sheet, Way},
    support::server::DOMAIN,
    within,
};

const PRIMARY: &str = "idm-default-0";
const RESTORE: &str = "kanidmrestores.kaniop.rs/bench";
const KANIDM: &str = "kanidms.kaniop.rs/idm";
/// Kaniop restarts its members several times after it deploys them.
const CALM: Duration = Duration::from_secs(20);

/// A namespace of Kaniop's. Its finalizers are taken off at the end, since a restore may have been cut off.
struct Managed(Site);

pub fn run(tries: u32, cap: Duration, results: &Results) {
    if !kaniop::is_at_hand() {
        return eprintln!("Kaniop is not measured: set KANIOP and KANIOP_CRDS");
    }
    let home = empty_site();
    kaniop::start(&home);

    // A restore that is cut off leaves its members unfit for another.
    for managed in in_parallel(0..tries, |_| Managed::deploy(&home)) {
        managed.restore(&home, cap, results.of(Case::Compared { people: 0, shape: Shape::Three, way: Way::Kaniop }));
    }
}

fn empty_site() -> Site {
    let site = Setup::members(0).without_operator().start();
    site.all::<StatefulSet>().delete("idm");
    site.all::<Service>().delete("idm");
    site
}

fn create(site: &Site, object: Value) {
    site.try_manifest(&["create"], object).success();
}

impl Managed {
    fn deploy(home: &Site) -> Self {
        let mut managed = Self(empty_site());
        let site = &mut managed.0;
        kaniop::let_in(home, site);
        let selector = json!({"app": null, "kanidm.kaniop.rs/cluster": "idm"});
        site.all::<Service>().patch("idm-clients", json!({"spec": {"selector": selector}}));
        let spec = json!({
            "domain": DOMAIN, "image": setting("KANIOP_SERVER_IMAGE"),
            "replicaGroups": [{"name": "default", "replicas": 3, "primaryNode": true}],
        });
        kaniop::deploy(site, spec);

        eventually("Kaniop to set a password", || kaniop::admin_password(site).is_some());
        site.password = kaniop::admin_password(site).expect("the password");
        let all_serve = || {
            std::thread::sleep(Duration::from_secs(1));
            let endpoints = site.endpoints();
            endpoints.len() == 3
                && endpoints.iter().all(|endpoint| logins::log_in(vec![endpoint.clone()], &site.password).is_ok())
        };
        eventually("Kaniop's members to settle", || !within(CALM, || !all_serve()));

        fs::create_dir_all(site.folder_of(&format!("kanidm-data-{PRIMARY}")).join("backups")).expect("a folder");
        let path = format!("/data/backups/{BACKUP}");
        site.kubectl(&["exec", PRIMARY, "-c", "kanidm", "--", "kanidmd", "scripting", "backup", &path]);
        managed
    }

    fn restore(&self, home: &Site, cap: Duration, sheet: Sheet) {
        let site = &self.0;
        let field = |object, path| site.kubectl(&["get", object, "-o", &format!("jsonpath={{{path}}}")]);
        let spec = json!({
            "targetRef": {"name": "idm", "uid": field(KANIDM, ".metadata.uid")},
            "source": {"local": {"fileName": BACKUP}},
            "restoreImage": setting("KANIOP_SERVER_IMAGE"),
        });
        let mark = Mark::now();
        let ((took, completed), attempts) = client::during(site, None, || {
            let (began, metadata) = (Instant::now(), json!({"name": "bench"}));
            create(
                site,
                json!({"apiVersion": "kaniop.rs/v1beta1", "kind": "KanidmRestore", "metadata": metadata, "spec": spec}),
            );
            let timeout = format!("--timeout={}s", cap.as_secs());
            let waited = site.try_kubectl(&["wait", RESTORE, "--for=jsonpath={.status.phase}=Completed", &timeout]);
            (began.elapsed(), waited.code == Some(0))
        });
        let phase = field(RESTORE, ".status.phase");
        eprintln!("Kaniop's restore is {phase}");
        assert_ne!(phase, "Failed", "{}", field(RESTORE, ".status.message"));
        let sheet = sheet.cut_off(!completed);
        attempts.record(sheet);
        sheet.add(Measure::Duration, took.as_secs_f64());
        // The same Kaniop keeps the members of the later tries.
        let requests = mark.requests(&home.namespace);
        sheet.add(Measure::Requests, requests.iter().filter(|request| request.is_in(&site.namespace)).count() as f64);
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        for object in [RESTORE, KANIDM] {
            self.0.try_kubectl(&["delete", object, "--wait=false"]);
            self.0.try_kubectl(&["patch", object, "--type=merge", "-p", r#"{"metadata":{"finalizers":null}}"#]);
        }
    }
}
