//! Drills from the chart's CronJob, and a real Prometheus with the chart's alert rules.

use std::{
    fs,
    net::TcpListener,
    process::{Child, Command, Stdio},
};

use api::{KanidmRestore, keys::DRILL};
use k8s_openapi::api::batch::v1::{CronJob, Job};
use kube::ResourceExt;
use serde_json::Value;
use tempfile::TempDir;

use crate::{harness::*, support::server::Outcome};

pub struct Prometheus {
    process: Child,
    url: String,
    _folder: TempDir,
}

impl Prometheus {
    /// Starts with no history, and scrapes the operator's present pods.
    pub fn scraping(site: &Site) -> Self {
        let addresses = site.operator_pods().into_iter().filter_map(|pod| pod.status?.pod_ip);
        let targets: Vec<_> = addresses.map(|address| format!("{address}:8080")).collect();
        let config = json!({
            "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
            "rule_files": [repository(CHART).join("files/alerts.yaml")],
            "scrape_configs": [{"job_name": "operator", "honor_labels": true, "static_configs": [{"targets": targets}]}],
        });
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("prometheus.yml"), config.to_string()).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = Command::new("prometheus");
        command.current_dir(&folder).arg(format!("--web.listen-address={address}")).arg("--log.level=warn");
        Self {
            process: command.stdout(Stdio::null()).spawn().unwrap(),
            url: format!("http://{address}"),
            _folder: folder,
        }
    }

    /// Waits until the query returns something.
    pub fn sees(&self, query: &str) {
        wait_until(query, || {
            let answer = Outcome::of(Command::new("promtool").args(["query", "instant", &self.url, query]));
            answer.code == Some(0) && answer.log.contains("=>")
        });
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// On 29 February only, so that the test decides when a drill runs.
fn drill_values(site: &Site, max_age: &str) -> Value {
    let target = json!({"namespace": site.namespace, "name": "idm"});
    json!({"drills": {"targets": [target], "schedule": "0 0 29 2 *", "history": 1, "maxAge": max_age}})
}

/// Whether the Job succeeded, and its log.
fn run_drill(site: &Site, name: &str) -> (bool, String) {
    let cron_job = site.all::<CronJob>().list("").remove(0).name_any();
    site.kubectl(&["create", "job", name, "--from", &format!("cronjob/{cron_job}")]);
    let passed = wait_for("the drill's Job to end", || {
        let status = site.all::<Job>().get(name).status?;
        status.succeeded.map(|_| true).or(status.failed.map(|_| false))
    });
    (passed, site.kubectl(&["logs", &format!("job/{name}")]))
}

#[test]
fn a_drill_passes_then_fails_on_age_and_prometheus_alerts_after_an_operator_restart() {
    let site = Setup::members(1).without_operator().start();
    site.install_operator(drill_values(&site, "1h"));
    site.make_mistake();
    let before = site.incarnations();
    let (passed, log) = run_drill(&site, "fresh");
    assert!(passed, "{log}");

    site.install_operator(drill_values(&site, "1s"));
    for name in ["stale", "stale-again"] {
        let (passed, log) = run_drill(&site, name);
        assert!(!passed && log.contains("BackupTooOld"), "{log}");
    }
    wait_until("only the last drill and the last good one to be left", || {
        let mut phases: Vec<_> =
            site.all::<KanidmRestore>().list(DRILL).into_iter().filter_map(|it| Some(it.status?.phase)).collect();
        phases.sort();
        phases == [Phase::Completed, Phase::Failed]
    });
    assert_eq!(site.incarnations(), before);
    site.assert_not_restored();

    site.kill_operator();
    site.start_operator();
    let prometheus = Prometheus::scraping(&site);
    let target = format!(r#"namespace="{}",target="idm""#, site.namespace);
    prometheus.sees(&format!(r#"ALERTS{{alertname="KanidmDrillFailed",alertstate="firing",{target}}}"#));
    prometheus.sees("time() - kanidm_restore_drill_last_success_timestamp_seconds < kanidm_restore_backup_age_seconds");
    prometheus.sees(r#"kanidm_restore_outcomes{mode="drill",reason="BackupTooOld"} == 1"#);
}

#[test]
fn prometheus_alerts_on_a_blocked_claim_and_both_replicas_report_the_outage() {
    let site = Setup::members(2).values(json!({"replicas": 2})).start();
    let prometheus = Prometheus::scraping(&site);
    site.make_mistake();
    site.set_finalizers(1, &["example.com/keep"]);
    let restore = site.restore("blocked", json!({}));
    restore.reports(Reason::ReplicaCleanupBlocked);
    prometheus.sees(r#"count(ALERTS{alertname="KanidmRestoreBlocked",alertstate="firing"}) == 1"#);

    site.set_finalizers(1, &[]);
    let outage = restore.completed().outage.and_then(|outage| outage.duration()).unwrap().as_secs_f64();
    prometheus.sees(&format!("count(abs(kanidm_restore_outage_seconds - {outage}) < 0.001) == 2"));
    prometheus.sees(r#"kanidm_restore_phase{phase="Completed"} == 1 and on () absent(ALERTS)"#);
}
