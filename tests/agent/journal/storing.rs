//! The journal in its destination: requests, outages, packs and retention.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::sleep,
    time::Duration,
};

use super::*;
use crate::{
    backing_up::{
        encryption::key,
        retention::keeping,
        s3::{bucket, with_keys},
    },
    storage::{
        minio::{BUCKET, Minio, SECRET_KEY, request},
        mocks::{Fault, proxy},
        seaweed::Seaweed,
    },
    support::wait::wait_until,
};

#[test]
fn a_bucket_gets_no_request_for_a_login_and_an_outage_past_the_bound_is_a_gap() {
    let (office, minio, keys) = (Office::open(), Minio::plain(), tempfile::tempdir().unwrap());
    let (server, (identity, recipient)) = (&office.server, key(keys.path(), "key"));
    let (is_away, requests) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(Vec::new())));
    let (away, seen) = (is_away.clone(), requests.clone());
    let endpoint = proxy(minio.address, move |head| {
        seen.lock().unwrap().push(head.lines().next().unwrap().to_owned());
        if away.load(Relaxed) { Fault::Answer(503, "") } else { Fault::None }
    });
    let storing =
        json!({"destination": {"s3": bucket(&endpoint, BUCKET)}, "encryption": {"ageRecipients": [recipient]}});
    let mut sidecar = Sidecar::new(server);
    sidecar.pod = with_keys(Job::on(server, "journal", Work::Discard), SECRET_KEY);
    sidecar.settings.as_object_mut().unwrap().extend(storing.as_object().unwrap().clone());
    sidecar.flags = vec!["--queue=2KiB".into()];
    sidecar.start().catch_up();
    with_keys(backup(server, storing), SECRET_KEY).backed_up();

    sidecar.settle();
    requests.lock().unwrap().clear();
    (0..3).for_each(|_| assert!(office.alice_logs_in(&office.alices_password)));
    sidecar.settle();
    sidecar.settle();
    assert_eq!(*requests.lock().unwrap(), [""; 0]);

    is_away.store(true, Relaxed);
    let mut people = Vec::new();
    wait_until("the queue to be full", || {
        people.push(format!("queued-{}", people.len()));
        office.admin.add_person(&people[people.len() - 1]).unwrap();
        sidecar.health().trouble.iter().any(|it| it.contains("will be a gap"))
    });
    let (in_gap, queued) = (Timestamp::now(), sidecar.health().queued_bytes);
    sleep(Duration::from_secs(6));
    office.admin.add_person("late").unwrap();
    let health = sidecar.health();
    assert!(health.queued_bytes == queued && health.lag_seconds > 6., "{health:?}");
    is_away.store(false, Relaxed);
    let end = sidecar.settle();
    assert_eq!(sidecar.health().trouble, [""; 0]);

    let dry_run = |at| {
        let work = stage(|stage| {
            stage.origin = Origin::S3(serde_json::from_value(bucket(&minio.endpoint, BUCKET)).unwrap());
            (stage.at, stage.dry_run) = (Some(at), true);
            stage.age_keys = Some(AgeKeys::Secret(KeyRef { name: "key".into(), key: None }));
        });
        with_keys(Job::on(server, "r", work), SECRET_KEY).offer(paths::AGE_IDENTITY, identity.as_bytes())
    };
    let refusal = dry_run(in_gap).fails(Reason::TimeNotInJournal, &["gap"]);
    let [before, after] = offered(&Failure::new(Reason::TimeNotInJournal, refusal))[..] else {
        panic!("not two times")
    };
    let lacks = |at| dry_run(at).staged().changes.unwrap().accounts.removed.names;
    assert!(lacks(before).contains(&"late".to_owned()) && !lacks(before).contains(&people[0]));
    assert_eq!((lacks(after), lacks(end)), (vec![], vec![]));

    let stored = minio.keys();
    let journal = Vec::from_iter(stored.iter().filter(|key| key.starts_with("idm/nightly/kanidm-journal/idp/idm/")));
    assert!(journal.len() > 2 && journal.iter().all(|key| key.ends_with(".journal.age")), "{stored:?}");
}

#[test]
fn segments_are_packed_and_go_with_the_backups_that_they_build_on() {
    let office = Office::open();
    let (server, sidecar) = (&office.server, Sidecar::beside(&office.server));
    fs::remove_file(server.folder().join(BACKUP)).unwrap();
    let scheduled = || backup(server, json!({"occasion": keeping(2)})).backed_up();
    scheduled();
    let mut moments = Vec::new();
    while position(server.folder()).unwrap().number < 270 {
        let number = position(server.folder()).unwrap().number;
        office.admin.set("person/bob", "displayname", &format!("Bob {number}")).unwrap();
        let now = Timestamp::now();
        while position(server.folder()).unwrap().number == number {
            sleep(Duration::from_millis(5));
        }
        moments.extend(number.is_multiple_of(130).then(|| (now, live_entries(server))));
    }
    wait_until("the packed files to go", || files(server).len() < 20);
    moments.iter().for_each(|(time, expected)| assert_same(&at(server, *time).unwrap(), expected, "in a pack"));

    let all = files(server);
    scheduled();
    assert_eq!(files(server), all);
    office.admin.add_person("carol").unwrap();
    let (between, expected) = (sidecar.settle(), live_entries(server));
    assert_eq!((scheduled().retention_error, files(server).len()), (None, 1));
    assert_same(&at(server, between).unwrap(), &expected, "after the oldest backup");
    assert_eq!(at(server, moments[1].0).unwrap_err().reason, Reason::BackupNotFound);
}

#[test]
fn a_clone_that_writes_to_the_same_place_is_not_taken_for_the_original() {
    let (office, sidecar) = journaled(Office::open());
    office.admin.add_person("carol").unwrap();
    let mut clone = successor(&office.server);
    sidecar.catch_up();
    restore(&clone, "r", None, json!({})).staged();
    swap_in(&mut clone, "r");
    // It has the same names, as it would in another cluster.
    let theirs = Sidecar::beside(&clone);
    clone.login(&office.admin_password).delete_person("alice").unwrap();
    theirs.catch_up();
    office.admin.add_person("dave").unwrap();
    let (now, expected) = (sidecar.settle(), live_entries(&office.server));
    clone.login(&office.admin_password).delete_person("bob").unwrap();
    theirs.catch_up();
    let journal = clone.folder().join("backups/kanidm-journal");
    Outcome::of(Command::new("cp").arg("-a").arg(journal).arg(office.server.folder().join("backups"))).success();

    assert_same(&at(&office.server, now).unwrap(), &expected, "that moment");
    assert_same(
        &replayed(office.server.folder(), None, &::storage::Identities::none("")).unwrap(),
        &expected,
        "the end",
    );
}

#[test]
fn a_search_for_backups_steps_over_a_journal_and_finds_what_comes_after_it() {
    let (server, minio, seaweed) = (Server::started(), Minio::plain(), Seaweed::start());
    for endpoint in [&minio.endpoint, &seaweed.endpoint] {
        // Its name would pass for a backup's.
        let bait = "idm/kanidm-journal/idp/backup-2026-01-01T00-00-00Z.json";
        request("PUT", &format!("{endpoint}/{BUCKET}/{bait}"), &[], "{}").success();
        let mut s3 = bucket(endpoint, BUCKET);
        let name = with_keys(backup(&server, json!({"destination": {"s3": s3}})), SECRET_KEY).backed_up().file.name;
        s3["path"] = Value::Null;
        let list = Work::List(Origin::S3(serde_json::from_value(s3).unwrap()).into());
        let listed = format!("{:?}", with_keys(Job::on(&server, "l", list), SECRET_KEY).finish());
        assert!(listed.contains(&name) && !listed.contains("kanidm-journal"), "{listed}");
    }
}
