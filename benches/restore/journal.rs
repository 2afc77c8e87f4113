//! The journal beside Litestream, under five logins and one write a second, and restores with it.

use std::{
    fs,
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use ::storage::journal::Span;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;

use crate::{
    client, eventually,
    harness::{GATEWAY, Site, json},
    minio::{ACCESS_KEY, BUCKET, Minio, SECRET_KEY},
    ours,
    people::Database,
    results::{Case, Keeper, MIB, Measure, Results, Sheet},
    within,
};

/// Neither has packed or deleted a file by then.
const WRITES: u32 = 120;
const CHANGES: u32 = 10_000;
/// Each transaction's first file, which is deleted once it has been compacted.
const LITESTREAM_FRESH: &str = "litestream/0000/";

/// When a write was sent, and when it was acknowledged.
type Write = (Timestamp, Timestamp);

pub fn run(people: u32, tries: u32, minutes: u32, results: &Results) {
    let (mut site, minio) = (ours::setup(1).default_poll().start(), Minio::start(GATEWAY, false));
    let sheet = |keeper| results.of(Case::Journal { people, keeper });
    Database::get(people).install(&mut site);
    site.make_mistake();
    load(&site, WRITES, sheet(Keeper::Nobody));
    (0..tries).for_each(|_| ours::restore(&site, results.of(Case::JournalRestore { people, keeper: Keeper::Nobody })));

    let keys = tempfile::tempdir().expect("a folder");
    let key = keys.path().join("key");
    assert!(
        Command::new("age-keygen")
            .arg("-o")
            .arg(&key)
            .stderr(Stdio::null())
            .status()
            .expect("age-keygen runs")
            .success()
    );
    let identity = fs::read_to_string(&key).expect("the key");
    let recipient = identity.lines().find_map(|line| line.strip_prefix("# public key: ")).expect("its recipient");
    let secret =
        |name: &str, data| site.all::<Secret>().create(json!({"metadata": {"name": name}, "stringData": data}));
    secret("keys", json!({"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}));
    secret("age", json!({"identity": identity}));
    let s3 =
        json!({"bucket": BUCKET, "path": "ours", "endpoint": minio.endpoint, "credentialsSecretRef": {"name": "keys"}});
    site.add_schedule(
        "nightly",
        json!({"template": {"destination": {"s3": s3}, "encryption": {"ageRecipients": [recipient]}}}),
    );
    site.schedule_reports("nightly", api::Reason::Scheduled);
    site.add_journal();

    let (used, began) = (sidecar(processor_seconds), Instant::now());
    let writes = load(&site, WRITES, sheet(Keeper::Sidecar));
    sheet(Keeper::Sidecar)
        .add(Measure::Processor, 100. * (sidecar(processor_seconds) - used) / began.elapsed().as_secs_f64());
    sheet(Keeper::Sidecar).add(Measure::PeakMemory, sidecar(peak_memory));
    site.await_journal();
    let files = minio.objects("ours").into_iter().filter_map(|(key, _, stored)| Some((Span::of(&key)?.at, stored)));
    record_delays(&writes, |(sent, _)| *sent, files.collect(), sheet(Keeper::Sidecar));
    (0..tries).for_each(|_| ours::restore(&site, results.of(Case::JournalRestore { people, keeper: Keeper::Sidecar })));

    replay(&site, people, tries, json!({"source": {"s3": s3}, "ageIdentitySecretRef": {"name": "age"}}), results);
    beside_litestream(&site, &minio, minutes, sheet(Keeper::Sidecar), sheet(Keeper::Litestream));
}

/// A new person, a membership and a display name in turn, at no fixed point of the second.
fn load(site: &Site, count: u32, sheet: Sheet) -> Vec<Write> {
    let (admin, run) = (site.login(0), fastrand::u32(..));
    admin.add_group(&format!("group-{run:08x}")).expect("a write");
    let (writes, logins) = client::during(site, None, || {
        let began = Instant::now();
        Vec::from_iter((0..count).map(|number| {
            sleep(
                (Duration::from_secs(number.into()) + Duration::from_millis(fastrand::u64(..900)))
                    .saturating_sub(began.elapsed()),
            );
            let (person, sent) = (format!("new-{run:08x}-{}", number / 3), Timestamp::now());
            let written = match number % 3 {
                0 => admin.add_person(&person),
                1 => admin.add_member(&format!("group-{run:08x}"), &person),
                _ => admin.set(&format!("person/{person}"), "displayname", "Another Name"),
            };
            written.map(|()| (sent, Timestamp::now())).expect("the write succeeds")
        }))
    });
    logins.record(sheet);
    writes
}

/// Each file has the time up to which it has the writes, and the time at which the bucket got it.
fn record_delays(
    writes: &[Write],
    made: impl Fn(&Write) -> Timestamp,
    files: Vec<(Timestamp, Timestamp)>,
    sheet: Sheet,
) {
    for write in writes {
        let stored = files.iter().filter(|(until, _)| *until >= made(write)).map(|(_, stored)| *stored).min();
        sheet.add(Measure::UntilInBucket, stored.expect("a file has the write").duration_since(write.1).as_secs_f64());
    }
}

fn replay(site: &Site, people: u32, tries: u32, mut spec: serde_json::Value, results: &Results) {
    site.await_journal();
    let backup = site.start_schedule("nightly");
    eventually("the backup", || site.all::<api::KanidmBackup>().get(&backup).phase().is_finished());
    let (admin, last) = (site.login(0), format!("person-{}", (CHANGES - 1) % people));
    for number in 0..CHANGES {
        admin
            .set(&format!("person/person-{}", number % people), "displayname", &format!("Change {number}"))
            .expect("a write");
    }
    let at = site.await_journal();
    admin.add_group("afterwards").expect("a write");
    site.await_journal();
    for changes in (0..tries).flat_map(|_| [0, CHANGES]) {
        spec["source"]["at"] = json!((changes > 0).then_some(at));
        let began = Instant::now();
        ours::await_completion(&ours::begin_with(site, spec.clone()));
        results.of(Case::Replay { people, changes }).add(Measure::Duration, began.elapsed().as_secs_f64());
        let person = site.login(0).person(&last).expect("an answer").expect("the person");
        assert_eq!(person.values("displayname") == [format!("Change {}", CHANGES - 1)], changes > 0);
        site.await_journal();
    }
}

/// Both store the same writes. Neither's first, whole copy is counted.
fn beside_litestream(site: &Site, minio: &Minio, minutes: u32, ours: Sheet, theirs: Sheet) {
    let replica =
        format!("s3://{BUCKET}/litestream?endpoint={}&force-path-style=true&region=us-east-1", minio.endpoint);
    let mut command = Command::new("litestream");
    command.arg("replicate").arg(site.volume(0).join("kanidm.db")).arg(replica).stdout(Stdio::null());
    // It cannot start with this one set.
    command.env_remove("AWS_CA_BUNDLE");
    command.envs([("AWS_ACCESS_KEY_ID", ACCESS_KEY), ("AWS_SECRET_ACCESS_KEY", SECRET_KEY)]);
    let mut litestream = command.spawn().expect("litestream starts");
    assert!(within(Duration::from_mins(2), || !minio.objects("litestream").is_empty()), "Litestream stores nothing");

    let began = Timestamp::now();
    let writes = load(site, WRITES, theirs);
    sleep(Duration::from_secs(3));
    let fresh = minio.objects(LITESTREAM_FRESH).into_iter().map(|(key, _, stored)| {
        // An LTX header has the time at which the WAL was read, in milliseconds.
        let time = i64::from_be_bytes(minio.get(&key)[32..40].try_into().expect("a header"));
        (Timestamp::from_millisecond(time).expect("a time"), stored)
    });
    record_delays(&writes, |(_, acknowledged)| *acknowledged, fresh.collect(), theirs);
    if let Some(more @ 1..) = (minutes * 60).checked_sub(WRITES) {
        load(site, more, theirs);
    }
    let hours = Timestamp::now().duration_since(began).as_secs_f64() / 3600.;
    litestream.kill().and_then(|()| litestream.wait()).expect("litestream ends");
    let is_lasting = |key: &str| !key.starts_with(LITESTREAM_FRESH) && !key.contains("/0000000000000001-");
    for (folder, sheet) in [("ours", ours), ("litestream", theirs)] {
        let added = minio.objects(folder).into_iter().filter(|(key, _, stored)| *stored > began && is_lasting(key));
        sheet.add(Measure::StoredAnHour, added.map(|(_, bytes, _)| bytes as f64).sum::<f64>() / MIB / hours);
    }
}

/// The sum over its two processes.
fn sidecar(measure: impl Fn(&str) -> f64) -> f64 {
    let found =
        Command::new("pgrep").args(["-f", "^/kanidm-restore-operator agent journal"]).output().expect("pgrep runs");
    let pids = String::from_utf8(found.stdout).expect("text");
    assert_eq!(pids.lines().count(), 2);
    pids.lines().map(measure).sum()
}

fn processor_seconds(pid: &str) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).expect("its figures");
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().expect("ticks") / 100.).sum()
}

fn peak_memory(pid: &str) -> f64 {
    crate::costs::memory_of_process(pid, "VmHWM").expect("its memory")
}
