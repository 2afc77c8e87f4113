//! Downloads that are cut or stall, and replies that are not S3's. Every address here is on loopback.

use std::{
    net::Ipv4Addr,
    sync::{Arc, mpsc},
};

use crate::{
    kit::*,
    storage::{
        minio::Minio,
        mocks::{Fault, proxy, token_service},
    },
};

const KEY: &str = "backup-2026-03-01T00:00:00Z.json";
const TOKEN: &str = "EchoedToken";

fn is_download(head: &str) -> bool {
    head.starts_with("GET") && !head.contains("list-type")
}

#[test]
fn a_download_goes_on_for_as_long_as_each_resume_makes_progress() {
    let (minio, pod, file) = (Minio::plain(), Pod::new(), backup(200).to_string());
    minio.put(KEY, file.clone());
    let (step, (cut, cuts)) = (file.len() as u64 / 10, mpsc::channel());
    let cutting = proxy(minio.address, move |head| match is_download(head) {
        true => cut.send(()).map(|()| Fault::CutAfter(step)).unwrap(),
        false => Fault::None,
    });
    assert_eq!(pod.fetch(&bucket(&cutting, json!({}))).unwrap().info.sha256, Some(digest(file)));
    assert!(cuts.try_iter().count() > 10);
}

#[test]
fn a_download_is_never_resumed_from_another_version_of_the_object() {
    let (minio, pod, file) = (Arc::new(Minio::plain()), Pod::new(), backup(200).to_string());
    minio.put(KEY, file.clone());
    let writer = Arc::downgrade(&minio);
    let overwriting = proxy(minio.address, move |head| {
        if head.contains("range: ") {
            writer.upgrade().unwrap().put(KEY, file.replace("person-", "nosrep-"));
            return Fault::None;
        }
        if is_download(head) { Fault::CutAfter(20_000) } else { Fault::None }
    });
    refused(pod.fetch(&bucket(&overwriting, json!({}))), Reason::ChecksumMismatch, &["overwritten"]);
}

#[test]
fn a_server_that_stalls_before_or_during_its_answer_is_named_as_the_cause() {
    let minio = Minio::plain();
    minio.put(KEY, backup(200).to_string());
    let stalls = |is_stalled: fn(&str) -> bool, bytes, parts: &[&str]| {
        let stalling = proxy(minio.address, move |head| match is_stalled(head) {
            true => Fault::StallAfter(if head.contains("range: ") { 0 } else { bytes }),
            false => Fault::None,
        });
        refused(Pod::new().fetch(&bucket(&stalling, json!({}))), Reason::SourceUnreachable, parts);
    };
    // Each waits out the limit.
    std::thread::scope(|scope| {
        scope.spawn(|| stalls(is_download, 20_000, &["download", KEY, "stalled"]));
        scope.spawn(|| stalls(is_download, 0, &[KEY, "stalled"]));
        scope.spawn(|| stalls(|_| true, 0, &["list", "stalled"]));
    });
}

#[test]
fn a_malformed_reply_is_never_quoted() {
    let (minio, mut pod) = (Minio::with_private_ca(Ipv4Addr::LOCALHOST), Pod::new());
    let replies = [
        (200, "<ListBucketResult></EchoedToken>"),
        (200, "<ListBucketResult><Contents><Key>k</Key><Size>EchoedToken</Size></Contents></ListBucketResult>"),
        (200, "<ListBucketResult><Contents><Key>k</Key><Size>EchoedToken certificate</Size></Contents>"),
        (400, "<Error><Code>EchoedToken</Code></Error>"),
        (503, "<Error><Code>EchoedToken</Code></Error>"),
    ];
    let assert_silent = |outcome: Result<_, Error>| match outcome {
        Err(Error::Failed(failure)) => {
            assert!(!failure.message.contains(TOKEN) && !failure.message.contains("caSecretRef"), "{failure}");
        }
        other => panic!("not refused: {other:?}"),
    };
    for (status, body) in replies {
        let endpoint = proxy(minio.address, move |_| Fault::Answer(status, body));
        assert_silent(pod.fetch(&bucket(&endpoint, json!({}))));
    }

    pod.write("ca.crt", minio.ca());
    let (service, _requests) = token_service(minio.folder.path(), 200, format!("<Response></{TOKEN}>"));
    let variables = [
        ("AWS_ENDPOINT_URL_STS", service),
        ("AWS_ROLE_ARN", "reader".into()),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", pod.write("token", TOKEN).display().to_string()),
    ];
    pod.places.aws_variables.extend(variables.map(|(name, value)| (name.into(), value)));
    let source = json!({"credentialsSecretRef": null, "caSecretRef": {"name": "roots"}});
    assert_silent(pod.fetch(&bucket(&minio.endpoint, source)));
}
