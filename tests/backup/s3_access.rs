//! Reaching a bucket: trust, credentials and bad networks. Every address here is on loopback.

use std::{fs, net::Ipv4Addr, sync::mpsc};

use crate::{
    kit::*,
    storage::{
        minio::{ACCESS_KEY, Minio, SECRET_KEY},
        mocks::{Fault, proxy, token_service},
    },
};

#[test]
fn a_private_ca_is_trusted_only_when_it_is_given() {
    let (minio, pod) = (Minio::with_private_ca(Ipv4Addr::LOCALHOST), Pod::new());
    minio.put("b", backup_file(1));
    let trusting = |endpoint: &str| pod.fetch(&bucket(endpoint, json!({"caConfigMapRef": {"name": "roots"}})));

    refused(
        pod.fetch(&bucket(&minio.endpoint, json!({}))),
        Reason::SourceUnreachable,
        &["certificate", "caConfigMapRef"],
    );
    refused(trusting(&minio.endpoint), Reason::InvalidSpec, &["ConfigMap \"roots\"", "ca.crt"]);
    pod.write("ca.crt", "not PEM");
    refused(trusting(&minio.endpoint), Reason::InvalidSpec, &["no PEM certificate"]);
    pod.write("ca.crt", minio.ca().replace('\n', "\r\n"));
    for endpoint in [format!("{}/", minio.endpoint), minio.address.to_string()] {
        assert_eq!(trusting(&endpoint).unwrap().info.name, "b");
    }
    refused(trusting(&format!("http://{}", minio.address)), Reason::InvalidSpec, &["scheme"]);
}

#[test]
fn wrong_or_missing_keys_are_named_and_never_shown() {
    let (minio, pod) = (Minio::plain(), Pod::new());
    minio.put("b", backup_file(1));
    let fetch = || pod.fetch(&bucket(&minio.endpoint, json!({"path": "b"})));

    pod.write("s3/AWS_SESSION_TOKEN", "hunter2");
    assert!(!refused(fetch(), Reason::AccessDenied, &["s3-keys"]).contains("hunter2"));
    pod.write("s3/AWS_SESSION_TOKEN", "");
    let secret = pod.write("s3/AWS_SECRET_ACCESS_KEY", "hunter2");
    assert!(!refused(fetch(), Reason::AccessDenied, &["SignatureDoesNotMatch", "s3-keys"]).contains("hunter2"));
    pod.write("s3/AWS_SECRET_ACCESS_KEY", "two\nlines");
    refused(fetch(), Reason::AccessDenied, &["more than one line"]);
    fs::remove_file(secret).unwrap();
    refused(fetch(), Reason::AccessDenied, &["s3-keys", "AWS_SECRET_ACCESS_KEY"]);
}

#[test]
fn a_workload_identity_is_exchanged_for_keys() {
    let (minio, mut pod) = (Minio::with_private_ca(Ipv4Addr::LOCALHOST), Pod::new());
    minio.put("b", backup_file(1));
    pod.write("ca.crt", minio.ca());
    let token = pod.write("token", "projected-token");
    let origin = bucket(&minio.endpoint, json!({"credentialsSecretRef": null, "caSecretRef": {"name": "roots"}}));
    let mut fetch_through = |service: String| {
        let variables = [
            ("AWS_ENDPOINT_URL_STS", service),
            ("AWS_ROLE_ARN", "reader".into()),
            ("AWS_WEB_IDENTITY_TOKEN_FILE", token.display().to_string()),
        ];
        pod.places.aws_variables.extend(variables.map(|(name, value)| (name.into(), value)));
        pod.fetch(&origin)
    };

    let granted = format!(
        "<Response><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>{ACCESS_KEY}</AccessKeyId>\
         <SecretAccessKey>{SECRET_KEY}</SecretAccessKey><SessionToken></SessionToken>\
         <Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult></Response>"
    );
    let (service, requests) = token_service(minio.folder.path(), 200, granted);
    assert_eq!(fetch_through(service).unwrap().info.name, "b");
    let request = requests.recv().unwrap();
    assert!(request.contains("RoleArn=reader") && request.contains("WebIdentityToken=projected-token"), "{request}");

    let denied = "<Error><Code>InvalidIdentityToken</Code><Message>projected-token</Message></Error>";
    let (service, _requests) = token_service(minio.folder.path(), 400, denied.into());
    let message = refused(fetch_through(service), Reason::AccessDenied, &["InvalidIdentityToken", "workload identity"]);
    assert!(!message.contains("projected-token"));
    let message = refused(fetch_through(closed_endpoint().replace("http", "https")), Reason::SourceUnreachable, &[]);
    assert!(!message.contains("projected-token"));
}

#[test]
fn a_busy_server_is_retried_and_a_cut_download_is_resumed() {
    let (minio, pod) = (Minio::plain(), Pod::new());
    let (key, file) = ("backup-2026-03-01T00:00:00Z.json", backup(200).to_string());
    minio.put(key, file.clone());
    let (heads, requests) = mpsc::channel();
    let busy = || Fault::Answer(503, "<Error><Code>SlowDown</Code></Error>");
    let mut faults = [busy(), busy(), Fault::None, busy()].into_iter();
    let flaky = proxy(minio.address, move |head| {
        heads.send(head.to_owned()).unwrap();
        faults.next().unwrap_or(if head.contains("range: ") { Fault::None } else { Fault::CutAfter(20_000) })
    });
    assert_eq!(pod.fetch(&bucket(&flaky, json!({}))).unwrap().info.sha256, Some(digest(file)));
    assert!(requests.try_iter().last().unwrap().contains("range: bytes="));

    let down = proxy(minio.address, move |_| busy());
    refused(pod.fetch(&bucket(&down, json!({}))), Reason::SourceUnreachable, &["503 SlowDown"]);

    // A download that keeps failing must not pass for an unfinished backup, or an older one would be taken.
    let cutting = proxy(minio.address, |head| match head {
        _ if head.contains("list-type") => Fault::None,
        _ if head.contains("range: ") => Fault::CutAfter(0),
        _ => Fault::CutAfter(2000),
    });
    refused(pod.fetch(&bucket(&cutting, json!({}))), Reason::SourceUnreachable, &["download", key]);

    let no_listing =
        proxy(minio.address, |head| if head.contains("list-type") { Fault::Answer(403, "") } else { Fault::None });
    assert_eq!(pod.chosen(&bucket(&no_listing, json!({"path": key}))), key);
    refused(pod.fetch(&bucket(&no_listing, json!({}))), Reason::AccessDenied, &["Cannot list", "s3:ListBucket"]);

    let elsewhere =
        proxy(minio.address, |_| Fault::Answer(400, "<Error><Code>AuthorizationHeaderMalformed</Code></Error>"));
    refused(pod.fetch(&bucket(&elsewhere, json!({"path": key}))), Reason::InvalidSpec, &["source.s3.region"]);
}

#[test]
fn a_source_that_cannot_work_says_which_field_is_wrong() {
    let (pod, endpoint) = (Pod::new(), closed_endpoint());
    let fetch = |fields| pod.fetch(&bucket(&endpoint, fields));
    refused(fetch(json!({"path": "b"})), Reason::SourceUnreachable, &[&endpoint, "refused"]);
    refused(fetch(json!({"bucket": "s3://backups/idm"})), Reason::InvalidSpec, &["source.s3.bucket"]);
    refused(fetch(json!({"credentialsSecretRef": null})), Reason::AccessDenied, &["credentialsSecretRef"]);
    refused(fetch(json!({"region": "eu west"})), Reason::InvalidSpec, &["source.s3.region"]);
    refused(fetch(json!({"forcePathStyle": false})), Reason::InvalidSpec, &["forcePathStyle"]);
    for bad in [endpoint.replace("//", "//user:hunter2@"), endpoint.replace("http", "ftp"), "http://".into()] {
        let message = refused(pod.fetch(&bucket(&bad, json!({}))), Reason::InvalidSpec, &["source.s3.endpoint"]);
        assert!(!message.contains("hunter2"));
    }
}

#[test]
fn an_unreadable_object_matters_only_if_it_may_be_the_newest_backup() {
    let (minio, pod) = (Minio::plain(), Pod::new());
    minio.put("archived", backup_file(1));
    let newest = format!("backup-{}.json.gz", jiff::Timestamp::now() + jiff::SignedDuration::from_mins(1));
    for key in [&newest, "backup-2001-01-01T00:00:00Z.json.gz"] {
        minio.put(key, backup_file(1));
    }
    let cold = || Fault::Answer(403, "<Error><Code>InvalidObjectState</Code></Error>");
    let endpoint = proxy(minio.address, move |head| if head.contains("/archived") { cold() } else { Fault::None });
    assert_eq!(pod.chosen(&bucket(&endpoint, json!({}))), newest);
    let earlier = bucket(&endpoint, json!({"before": jiff::Timestamp::now()}));
    refused(pod.fetch(&earlier), Reason::AccessDenied, &["archived", "cold storage"]);
}
