//! Locks, versions, policies, cold storage and bad links. A proxy plays the rules of AWS that MinIO does not have.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    retention::keeping,
    s3::{bucket, keys, padded, with_keys},
    *,
};
use crate::storage::{
    minio::{BUCKET, KMS_KEY, Minio, SECRET_KEY, request},
    mocks::{Fault, proxy},
};

const DENIED: Fault = Fault::Answer(403, "<Error><Code>AccessDenied</Code></Error>");
const ARCHIVED: Fault = Fault::Answer(403, "<Error><Code>InvalidObjectState</Code></Error>");

fn to(server: &Server, s3: &Value, occasion: Value) -> Job {
    with_keys(backup(server, json!({"destination": {"s3": s3}, "occasion": occasion})), SECRET_KEY)
}

fn newest_in(server: &Server, s3: &Value) -> Job {
    with_keys(dry_run(server, Origin::S3(serde_json::from_value(s3.clone()).unwrap())), SECRET_KEY)
}

/// Whether this request is for that very key.
fn names(head: &str, key: &str) -> bool {
    head.split(' ').nth(1).is_some_and(|path| path.replace("%3A", ":").ends_with(key))
}

#[test]
fn a_bucket_with_object_lock_and_versions_takes_backups_and_retention() {
    let (server, minio) = (Server::started(), Minio::plain());
    let url = format!("{}/locked", minio.endpoint);
    request("PUT", &url, &["x-amz-bucket-object-lock-enabled: true"], "").success();
    let rule = "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule><DefaultRetention>\
                <Mode>COMPLIANCE</Mode><Days>1</Days></DefaultRetention></Rule></ObjectLockConfiguration>";
    request("PUT", &format!("{url}?object-lock="), &[], rule).success();
    let strict =
        proxy(minio.address, |head| match head.starts_with("PUT") && !head.contains("x-amz-checksum-sha256: ") {
            true => Fault::Answer(400, "<Error><Code>InvalidRequest</Code></Error>"),
            false => Fault::None,
        });
    let mut s3 = bucket(&strict, "locked");

    let first = padded(to(&server, &s3, keeping(1)), &server).backed_up().file.name;
    let headers = request("GET", &format!("{url}/{}?retention=", first.replace(':', "%3A")), &[], "").success();
    assert!(headers.contains("COMPLIANCE"), "{headers}");
    let BackedUp { file, deleted, retention_error, .. } = to(&server, &s3, keeping(1)).backed_up();
    assert_eq!((deleted, retention_error, keys(&url).len()), (1, None, 2));
    assert!(keys(&format!("{url}?versions=")).contains(&first), "the lock keeps the deleted version");
    assert_eq!(newest_in(&server, &s3).staged().backup.name, file.name);

    s3["uploadChecksums"] = false.into();
    to(&server, &s3, keeping(1)).fails(Reason::InvalidSpec, &["InvalidRequest", "Object Lock"]);
}

#[test]
fn a_policy_that_demands_an_encryption_header_gets_it() {
    let (server, minio) = (Server::started(), Minio::plain());
    let demanding = proxy(minio.address, |head| {
        let begins_object = (head.starts_with("PUT") && !head.contains("partNumber")) || head.contains("?uploads");
        if begins_object && !head.contains("x-amz-server-side-encryption: ") { DENIED } else { Fault::None }
    });
    let mut s3 = bucket(&demanding, BUCKET);
    to(&server, &s3, keeping(1)).fails(Reason::AccessDenied, &["serverSideEncryption"]);

    for setting in [json!({"type": "AES256"}), json!({"type": "aws:kms", "keyId": KMS_KEY})] {
        s3["serverSideEncryption"] = setting.clone();
        let stored = padded(to(&server, &s3, keeping(1)), &server).backed_up();
        let record = format!("{}/{BUCKET}/{}.record", minio.endpoint, stored.file.name.replace(':', "%3A"));
        let headers = request("GET", &record, &[], "").success();
        assert!(headers.contains(&format!("Encryption: {}", setting["type"].as_str().unwrap())), "{headers}");
        assert_eq!((stored.retention_error, newest_in(&server, &s3).staged().backup.name), (None, stored.file.name));
    }
}

#[test]
fn retention_goes_on_past_an_archived_file_and_says_what_it_may_not_delete() {
    let (server, minio) = (Server::started(), Minio::plain());
    let s3 = bucket(&minio.endpoint, BUCKET);
    let [plain, undeletable, archived, unreadable] =
        [(); 4].map(|()| to(&server, &s3, keeping(9)).backed_up().file.name);
    let (kept, also_kept) = (undeletable.clone(), unreadable.clone());
    let faulty = proxy(minio.address, move |head| match head.split(' ').next() {
        Some("GET") if names(head, &archived) => ARCHIVED,
        Some("GET") if names(head, &format!("{unreadable}.record")) => DENIED,
        Some("DELETE") if names(head, &undeletable) => DENIED,
        _ => Fault::None,
    });

    let stored = to(&server, &bucket(&faulty, BUCKET), keeping(1)).backed_up();
    let left: Vec<_> = minio.keys().into_iter().filter(|key| !key.ends_with(".record")).collect();
    assert_eq!((stored.deleted, left), (2, vec![kept, also_kept, stored.file.name]), "{plain} is to go");
    assert!(stored.retention_error.unwrap().contains("and 1 more"));

    let no_deleting = proxy(minio.address, |head| if head.starts_with("DELETE") { DENIED } else { Fault::None });
    let stored = to(&server, &bucket(&no_deleting, BUCKET), keeping(1)).backed_up();
    assert!(stored.file.verified && stored.retention_error.unwrap().contains("s3:DeleteObject"));
}

#[test]
fn the_right_to_write_is_enough_without_retention() {
    let (server, minio) = (Server::started(), Minio::plain());
    let s3 = bucket(&proxy(minio.address, |head| if head.starts_with("PUT") { Fault::None } else { DENIED }), BUCKET);
    let stored = to(&server, &s3, keeping(0)).backed_up();
    assert_eq!((stored.retention_error, stored.warnings), (None, vec![]));
    assert!(to(&server, &s3, keeping(1)).backed_up().retention_error.unwrap().contains("s3:ListBucket"));
}

#[test]
fn a_backup_whose_record_cannot_be_read_is_restored_only_by_name() {
    let (server, minio) = (Server::started(), Minio::plain());
    let s3 = bucket(&minio.endpoint, BUCKET);
    let older = to(&server, &s3, json!("request")).backed_up().file.name;
    let safety = to(&server, &s3, json!("safety")).backed_up().file.name;
    let denied = Arc::new(Mutex::new(format!("{safety}.record")));
    let key = denied.clone();
    let mut s3 = bucket(
        &proxy(minio.address, move |head| if names(head, &key.lock().unwrap()) { DENIED } else { Fault::None }),
        BUCKET,
    );

    newest_in(&server, &s3).fails(Reason::AccessDenied, &[&safety, "may be a safety backup"]);
    s3["path"] = safety.clone().into();
    assert_eq!(newest_in(&server, &s3).staged().backup.name, safety);

    // One that is older than the newest does not matter.
    let newest = to(&server, &bucket(&minio.endpoint, BUCKET), json!("request")).backed_up().file.name;
    (*denied.lock().unwrap(), s3["path"]) = (format!("{older}.record"), "idm".into());
    assert_eq!(newest_in(&server, &s3).staged().backup.name, newest);
}

#[test]
fn an_upload_that_stalls_on_a_slow_link_or_meets_an_outage_gets_through() {
    let (server, minio) = (Server::started(), Minio::plain());
    let mut first_upload = None;
    let away_for_a_while = proxy(minio.address, move |head| {
        let is_away = head.starts_with("PUT") && first_upload.get_or_insert_with(Instant::now).elapsed().as_secs() < 30;
        if is_away { Fault::Answer(503, "") } else { Fault::None }
    });
    let slow = proxy(minio.address, |head| match head.contains("partNumber=1&") {
        true => Fault::Delay(Duration::from_secs(35)),
        false => Fault::None,
    });
    let jobs =
        [away_for_a_while, slow].map(|link| padded(to(&server, &bucket(&link, BUCKET), json!("request")), &server));
    for mut job in jobs.map(Job::start) {
        let name = job.backed_up().file.name;
        assert!(minio.keys().contains(&name));
    }
}
