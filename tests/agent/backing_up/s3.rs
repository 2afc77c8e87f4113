//! A bucket as the destination.

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, TcpListener},
};

use serde_json::{Value, json};

use super::{retention::keeping, *};
use crate::storage::{
    minio::{ACCESS_KEY, BUCKET, Minio, SECRET_KEY, request, unused_address},
    seaweed::Seaweed,
};

pub fn bucket(endpoint: &str, name: &str) -> Value {
    json!({"bucket": name, "path": "/idm/nightly", "endpoint": endpoint, "credentialsSecretRef": {"name": "keys"}})
}

pub fn with_keys(job: Job, secret: &str) -> Job {
    job.offer(&format!("{}/AWS_ACCESS_KEY_ID", paths::S3_CREDENTIALS), ACCESS_KEY.as_bytes())
        .offer(&format!("{}/AWS_SECRET_ACCESS_KEY", paths::S3_CREDENTIALS), secret.as_bytes())
}

#[test]
fn minio_takes_a_large_file_in_parts_and_retention_deletes_the_one_before() {
    stores_lists_and_deletes(&Minio::plain().endpoint);
}

#[test]
fn seaweedfs_does_the_same() {
    stores_lists_and_deletes(&Seaweed::start().endpoint);
}

pub fn keys(url: &str) -> Vec<String> {
    let listing = request("GET", url, &[], "").success();
    listing.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0.to_owned()).collect()
}

/// Empty gzip members after the backup make it larger than two parts, and leave its content alone.
pub fn padded(job: Job, server: &Server) -> Job {
    let padding = server.folder().join("padding");
    let member = [&b"\x1f\x8b\x08\x10\0\0\0\0\0\xff"[..], &[b'x'; 60_000], b"\0\x03\0\0\0\0\0\0\0\0\0"].concat();
    std::fs::write(&padding, member.repeat(190)).unwrap();
    let real = crate::support::server::kanidmd();
    job.meddle("database backup", &format!(r#"'{}' "$@"; cat '{}' >>"$3"; exit 0"#, real.display(), padding.display()))
}

fn stores_lists_and_deletes(endpoint: &str) {
    let (server, s3) = (Server::started(), bucket(endpoint, BUCKET));
    let keys = || keys(&format!("{endpoint}/{BUCKET}"));
    let to_bucket = |occasion: Value| {
        with_keys(backup(&server, json!({"destination": {"s3": s3}, "occasion": occasion})), SECRET_KEY)
    };
    assert_eq!(to_bucket(json!("safetyTrial")).finish(), Report::Tidied);
    assert_eq!(keys(), [""; 0]);

    let large = padded(to_bucket(keeping(1)), &server).backed_up().file;
    assert!(large.bytes > 10 << 20 && large.name.starts_with("idm/nightly/kanidm-backup-"), "{large:?}");
    let origin = || Origin::S3(serde_json::from_value(s3.clone()).unwrap());
    assert_eq!(with_keys(dry_run(&server, origin()), SECRET_KEY).staged().backup.sha256, Some(large.sha256));

    let BackedUp { file, deleted, .. } = to_bucket(keeping(1)).backed_up();
    assert_eq!((deleted, keys()), (1, vec![file.name.clone(), format!("{}.record", file.name)]));
    let staged = with_keys(dry_run(&server, origin()), SECRET_KEY).staged();
    assert_eq!((staged.backup.name, staged.warnings), (file.name, vec![]));
}

#[test]
fn a_bucket_that_refuses_is_named_and_gets_nothing() {
    let (server, minio) = (Server::started(), Minio::plain());
    let closed = format!("http://{}", unused_address(Ipv4Addr::LOCALHOST));
    for (s3, secret, reason, why) in [
        (bucket(&minio.endpoint, BUCKET), "wrong", Reason::AccessDenied, "s3:PutObject"),
        (bucket(&minio.endpoint, "absent"), SECRET_KEY, Reason::DestinationUnreachable, "destination.s3.bucket"),
    ] {
        with_keys(backup(&server, json!({"destination": {"s3": s3}})), secret).fails(reason, &[why]);
    }
    assert_eq!(minio.keys(), [""; 0]);
    let away = backup(&server, json!({"destination": {"s3": bucket(&closed, BUCKET)}})).meddle("database", "exit 1");
    assert!(matches!(with_keys(away, SECRET_KEY).finish(), Report::Unreachable(it) if it.message.contains(&closed)));
}

#[test]
fn a_bucket_that_stalls_is_left_to_the_next_job() {
    let (server, listener) = (Server::started(), TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    let s3 = bucket(&format!("http://{}", listener.local_addr().unwrap()), BUCKET);
    let mut job = with_keys(backup(&server, json!({"destination": {"s3": s3}})), SECRET_KEY).start();
    let (mut client, _) = listener.accept().unwrap();
    client.read_exact(&mut [0; 4]).and_then(|()| client.write_all(b"HTTP/1.1 2")).unwrap();
    assert!(matches!(job.finish(), Report::Unreachable(failure) if failure.message.contains("stalled")));
}
