//! What the operator costs, and whether a crowd changes that.

use std::{
    fs,
    process::Command,
    thread::{self, sleep},
    time::{Duration, Instant},
};

use api::{KanidmBackupSchedule, KanidmRestore};
use flate2::{Compression, write::GzEncoder};
use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::{
    audit::Mark,
    harness::{B, Reason, Restore, SHELL_IMAGE, Setup, Site, json, setting},
    ours,
    results::{Case, MIB, Measure, Results, Sheet},
};

const QUIET: Duration = Duration::from_secs(30);
/// Time for an operator to finish what it was doing.
const SETTLE: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 20;
const FINISHED: usize = 1000;
const FOREIGN_PODS: usize = 10_000;
const HOLDER: &str = "report";

pub fn quiet(tries: u32, results: &Results) {
    let site = ours::setup(3).start();
    site.make_mistake();
    let restore = blocked_restore(&site);
    restore.reports(Reason::ReplicaCleanupBlocked);
    // The other secondary is still being rebuilt.
    restore.until("the other secondary", |status| !status.checkpoint.rebuilt.is_empty());
    sleep(SETTLE);
    (0..tries).for_each(|_| results.of(Case::Blocked).add(Measure::Requests, requests_in(&site, QUIET)));
    site.all::<Job>().delete(HOLDER);
    ours::await_completion(&restore);
    sleep(SETTLE);
    for _ in 0..tries {
        results.of(Case::Idle).add(Measure::IdleRequests, requests_in(&site, QUIET));
        results.of(Case::Idle).add(Measure::IdleMemory, memory(&site, "VmRSS"));
    }
}

/// Beside a schedule that is not due.
pub fn idle_with_schedule(site: &Site, results: &Results) {
    let template = json!({"targetRef": {"name": "idm"}, "destination": {"local": {}}});
    site.all::<KanidmBackupSchedule>().create(json!({
        "apiVersion": "kanidm-restore.dev/v1beta1", "kind": "KanidmBackupSchedule", "metadata": {"name": "yearly"},
        "spec": {"schedule": "@yearly", "template": template},
    }));
    sleep(SETTLE);
    results.of(Case::IdleWithSchedule).add(Measure::IdleRequests, requests_in(site, QUIET));
}

/// One operator, and two members in each namespace. The others must all end while the first is blocked.
pub fn at_once(tries: u32, results: &Results) {
    let sheet = results.of(Case::AtOnce { restores: AT_ONCE });
    let prepare = |_| {
        let site = Setup::members(2).without_operator().start();
        site.make_mistake();
        site
    };
    let sites = in_parallel(0..AT_ONCE, prepare);
    let namespaces: Vec<_> = sites.iter().map(|site| &site.namespace).collect();
    sites[0].install_operator(json!({"namespaces": namespaces, "rights": {"persistentVolumes": true}}));
    (0..tries).for_each(|_| restore_all(&sites, sheet));
}

/// Leaves every site with the mistake made again.
fn restore_all(sites: &[Site], sheet: Sheet) {
    let (first, others) = sites.split_first().expect("sites");
    let blocked = blocked_restore(first);
    let durations = in_parallel(others, |site| {
        let (began, restore) = (Instant::now(), ours::begin(site));
        // Twenty clients that poll quickly would take a good part of the machine.
        crate::eventually("the restore to end", || {
            sleep(Duration::from_secs(1));
            restore.status().phase.is_finished()
        });
        ours::await_completion(&restore);
        began.elapsed()
    });
    blocked.reports(Reason::ReplicaCleanupBlocked);
    first.all::<Job>().delete(HOLDER);
    ours::await_completion(&blocked);
    in_parallel(sites, Site::assert_restored);
    in_parallel(sites, |site| site.add_person(0, B));
    durations.iter().for_each(|took| sheet.add(Measure::Duration, took.as_secs_f64()));
    sheet.add(Measure::PeakMemory, memory(first, "VmHWM"));
}

pub fn finished(tries: u32, results: &Results) {
    let site = ours::setup(3).start();
    site.make_mistake();
    ours::await_completion(&site.restore("model", json!({})));
    site.add_person(0, B);
    let model = site.all::<KanidmRestore>().get("model");

    // A running operator would carry them out before they had their status.
    site.kill_operator();
    let copies = in_parallel(0..4, |first| {
        let copy = |number| {
            let spec = json!(KanidmRestore::new(&format!("finished-{number}"), model.spec.clone()));
            json!(KanidmRestore { status: model.status.clone(), ..site.all::<KanidmRestore>().create(spec) })
        };
        (first..FINISHED).step_by(4).map(copy).collect::<Vec<Value>>()
    });
    let list = NamedTempFile::new().expect("a file");
    let items = json!({"apiVersion": "v1", "kind": "List", "items": copies.concat()});
    fs::write(&list, items.to_string()).expect("the list is written");
    site.kubectl(&["replace", "--subresource=status", "--validate=false", "-f", &list.path().to_string_lossy()]);
    site.start_operator();
    idle_then_restoring(&site, tries, results.of(Case::Finished { restores: FINISHED }));
}

/// The pods are in Kanidm's own namespace. A gate keeps them from the scheduler.
pub fn foreign_pods(tries: u32, results: &Results) {
    let site = ours::setup(3).start();
    site.make_mistake();
    let spec = json!({
        "schedulingGates": [{"name": "example.com/never"}],
        "containers": [{"name": "idle", "image": SHELL_IMAGE}],
    });
    in_parallel(0..4, |first| {
        for number in (first..FOREIGN_PODS).step_by(4) {
            let metadata = json!({"name": format!("foreign-{number}"), "labels": {"foreign": "true"}});
            site.all::<Pod>().create(json!({"metadata": metadata, "spec": spec}));
        }
    });
    idle_then_restoring(&site, tries, results.of(Case::ForeignPods { pods: FOREIGN_PODS }));
    let pods = format!("/api/v1/namespaces/{}/pods?labelSelector=foreign", site.namespace);
    // The API server may give up on so long a request. The rest then go with the namespace.
    site.try_kubectl(&["delete", "--raw", &pods]);
}

/// The whole archive, with gzip as a registry would have it.
pub fn image(results: &Results) {
    let mut archive = fs::File::open(setting("OPERATOR_ARCHIVE")).expect("the archive");
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    std::io::copy(&mut archive, &mut gzip).expect("the archive is read");
    results.of(Case::Image).add(Measure::Compressed, gzip.finish().expect("gzip").len() as f64 / MIB);
}

fn idle_then_restoring(site: &Site, tries: u32, sheet: Sheet) {
    sleep(SETTLE);
    sheet.add(Measure::IdleRequests, requests_in(site, SETTLE));
    sheet.add(Measure::IdleMemory, memory(site, "VmRSS"));
    for _ in 0..tries {
        ours::restore(site, sheet);
        sheet.add(Measure::PeakMemory, memory(site, "VmHWM"));
        sheet.add(Measure::IdleMemory, memory(site, "VmRSS"));
    }
}

fn blocked_restore(site: &Site) -> Restore<'_> {
    site.finished_job(HOLDER, 1, 0);
    ours::begin(site)
}

fn requests_in(site: &Site, time: Duration) -> f64 {
    let mark = Mark::now();
    sleep(time);
    mark.requests(&site.namespace).len() as f64
}

fn memory(site: &Site, field: &str) -> f64 {
    memory_of(&format!("^/kanidm-restore-operator run .*--namespace={}", site.namespace), field).expect("one operator")
}

/// A field of `/proc/PID/status`, in MiB. It counts the pages of the binary too.
pub fn memory_of(command_line: &str, field: &str) -> Option<f64> {
    let pid = String::from_utf8(Command::new("pgrep").args(["-f", command_line]).output().ok()?.stdout).ok()?;
    memory_of_process(pid.trim(), field)
}

pub fn memory_of_process(pid: &str, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse::<f64>().ok());
    Some(kib? / 1024.)
}

pub fn in_parallel<I: Send, T: Send>(items: impl IntoIterator<Item = I>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().expect("the work is done")).collect()
    })
}
