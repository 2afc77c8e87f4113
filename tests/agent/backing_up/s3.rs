//! A bucket as the destination.

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, TcpListener},
};

use serde_json::{Value, json};

use super::{retention::keeping, *};
use crate::storage::minio::{ACCESS_KEY, BUCKET, Minio, SECRET_KEY, unused_address};

fn bucket(endpoint: &str, name: &str) -> Value {
    json!({"bucket": name, "path": "/idm/nightly", "endpoint": endpoint, "credentialsSecretRef": {"name": "keys"}})
}

fn with_keys(job: Job, secret: &str) -> Job {
    job.offer(&format!("{}/AWS_ACCESS_KEY_ID", paths::S3_CREDENTIALS), ACCESS_KEY.as_bytes())
        .offer(&format!("{}/AWS_SECRET_ACCESS_KEY", paths::S3_CREDENTIALS), secret.as_bytes())
}

#[test]
fn a_large_file_goes_in_parts_and_retention_deletes_the_one_before() {
    let (server, minio) = (Server::started(), Minio::plain());
    let s3 = bucket(&minio.endpoint, BUCKET);
    let to_bucket = |occasion: Value| {
        with_keys(backup(&server, json!({"destination": {"s3": s3}, "occasion": occasion})), SECRET_KEY)
    };
    assert_eq!(to_bucket(json!("safetyTrial")).finish(), Report::Tidied);
    assert_eq!(minio.keys(), [""; 0]);

    // Empty gzip members after the backup make it larger than two parts, and leave its content alone.
    let padding = server.folder().join("padding");
    let member = [&b"\x1f\x8b\x08\x10\0\0\0\0\0\xff"[..], &[b'x'; 60_000], b"\0\x03\0\0\0\0\0\0\0\0\0"].concat();
    std::fs::write(&padding, member.repeat(190)).unwrap();
    let real = crate::support::server::kanidmd();
    let pad = format!(r#"'{}' "$@"; cat '{}' >>"$3"; exit 0"#, real.display(), padding.display());
    let large = to_bucket(keeping(1)).meddle("database backup", &pad).backed_up().file;
    assert!(large.bytes > 10 << 20 && large.name.starts_with("idm/nightly/backup-"), "{large:?}");
    let origin = || Origin::S3(serde_json::from_value(s3.clone()).unwrap());
    assert_eq!(with_keys(dry_run(&server, origin()), SECRET_KEY).staged().backup.sha256, Some(large.sha256));

    let BackedUp { file, deleted, .. } = to_bucket(keeping(1)).backed_up();
    assert_eq!((deleted, minio.keys()), (1, vec![file.name.clone(), format!("{}.record", file.name)]));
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
        (bucket(&closed, BUCKET), SECRET_KEY, Reason::DestinationUnreachable, &closed),
    ] {
        with_keys(backup(&server, json!({"destination": {"s3": s3}})), secret).fails(reason, &[why]);
    }
    assert_eq!(minio.keys(), [""; 0]);
}

#[test]
fn a_bucket_that_stalls_is_given_up_on() {
    let (server, listener) = (Server::started(), TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    let s3 = bucket(&format!("http://{}", listener.local_addr().unwrap()), BUCKET);
    let mut job = with_keys(backup(&server, json!({"destination": {"s3": s3}})), SECRET_KEY).start();
    let (mut client, _) = listener.accept().unwrap();
    client.read_exact(&mut [0; 4]).and_then(|()| client.write_all(b"HTTP/1.1 2")).unwrap();
    job.fails(Reason::DestinationUnreachable, &["stalled"]);
}
