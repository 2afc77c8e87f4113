//! Turns `source.s3` or `destination.s3`, and the mounted secrets, into a client.

use std::{fs, time::Duration};

use encoding_rs::UTF_8;
use model::{Failure, Reason, S3Source};
use object_store::{
    Certificate, ClientOptions, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key, Checksum},
};
use url::Url;

use super::errors::{Context, Role};
use crate::Places;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// The variables of the pod that may supply an identity. None of them can redirect the bucket.
const IDENTITY_VARIABLES: [(&str, Key); 11] = [
    ("AWS_WEB_IDENTITY_TOKEN_FILE", Key::WebIdentityTokenFile),
    ("AWS_ROLE_ARN", Key::RoleArn),
    ("AWS_ROLE_SESSION_NAME", Key::RoleSessionName),
    ("AWS_ENDPOINT_URL_STS", Key::StsEndpoint),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", Key::ContainerCredentialsFullUri),
    ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", Key::ContainerAuthorizationTokenFile),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", Key::ContainerCredentialsRelativeUri),
    ("AWS_EC2_METADATA_SERVICE_ENDPOINT", Key::MetadataEndpoint),
    ("AWS_ACCESS_KEY_ID", Key::AccessKeyId),
    ("AWS_SECRET_ACCESS_KEY", Key::SecretAccessKey),
    ("AWS_SESSION_TOKEN", Key::Token),
];

pub fn open(source: &S3Source, role: Role, places: &Places) -> Result<(AmazonS3, Context), Failure> {
    // It fails only when a provider is installed already.
    #[expect(deprecated, reason = "ring is the provider that the product is built with")]
    rustls::crypto::ring::default_provider().install_default().ok();

    let region = source.region.as_deref().filter(|region| !region.is_empty()).unwrap_or("us-east-1");
    plain_name(role, "bucket", &source.bucket)?;
    plain_name(role, "region", region)?;
    let path_style = source.force_path_style.unwrap_or(source.endpoint.is_some() || source.bucket.contains('.'));
    let endpoint =
        source.endpoint.as_deref().map(|text| endpoint(role, text, &source.bucket, path_style)).transpose()?;

    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(&source.bucket)
        .with_region(region)
        .with_virtual_hosted_style_request(!path_style)
        .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
        // Not every server has the request that deletes many objects.
        .with_disable_bulk_delete(true)
        .with_client_options(client_options(source, places)?);
    if let Some(endpoint) = &endpoint {
        builder = builder.with_endpoint(endpoint.as_str().trim_end_matches('/'));
    }
    if source.upload_checksums != Some(false) {
        builder = builder.with_checksum_algorithm(Checksum::SHA256);
    }
    let encryption = source.server_side_encryption.as_ref();
    let settings = [
        ("aws_server_side_encryption", encryption.map(|it| it.kind.to_string())),
        ("aws_sse_kms_key_id", encryption.and_then(|it| it.key_id.clone())),
    ];
    // The library keeps the type of these keys private.
    for (key, value) in settings.into_iter().filter_map(|(key, value)| key.parse().ok().zip(value)) {
        builder = builder.with_config(key, value);
    }
    let (builder, identity) = match &source.credentials_secret_ref {
        Some(secret) => (with_keys(builder, &secret.name, places)?, format!("the keys in Secret {:?}", secret.name)),
        None => {
            (with_workload_identity(builder, role, endpoint.as_ref(), places)?, "the pod's workload identity".into())
        }
    };
    let server = endpoint.map_or_else(|| format!("AWS S3 in {region}"), |url| url.origin().ascii_serialization());
    let store = builder.build().map_err(|error| invalid(format!("{role} cannot be used: {error}.")))?;
    let (bucket, encryption) = (source.bucket.clone(), encryption.map(|it| it.kind));
    Ok((store, Context { role, bucket, server, identity, encryption }))
}

fn plain_name(role: Role, field: &str, value: &str) -> Result<(), Failure> {
    if value.starts_with(|c: char| c.is_ascii_alphanumeric())
        && value.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
    {
        return Ok(());
    }
    Err(invalid(format!("{role}.{field} is {value:?}. Give the bare name, with no scheme, slash or space.")))
}

/// The message does not repeat the text, which may hold a password.
fn endpoint(role: Role, text: &str, bucket: &str, path_style: bool) -> Result<Url, Failure> {
    let text = text.trim();
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("https://{text}") }).ok();
    let mut url = url.filter(is_plain_url).ok_or_else(|| {
        invalid(format!("{role}.endpoint must be a URL such as https://s3.example.com, with no user or query."))
    })?;
    if !path_style {
        let host = url.domain().map(|host| format!("{bucket}.{host}"));
        host.and_then(|host| url.set_host(Some(&host)).ok()).ok_or_else(|| {
            invalid("The bucket cannot be part of this endpoint's host name. Set forcePathStyle: true.".into())
        })?;
    }
    Ok(url)
}

fn is_plain_url(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && (url.username(), url.password(), url.query(), url.fragment()) == ("", None, None, None)
        && url.as_str().parse::<hyper::Uri>().is_ok()
}

fn client_options(source: &S3Source, places: &Places) -> Result<ClientOptions, Failure> {
    // The agent runs in the user's image, which need not have any roots.
    let mut roots: Vec<_> =
        webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().flat_map(|der| Certificate::from_der(der)).collect();
    let private = [("Secret", &source.ca_secret_ref), ("ConfigMap", &source.ca_config_map_ref)];
    if let Some((kind, reference)) = private.into_iter().find_map(|(kind, found)| Some((kind, found.as_ref()?))) {
        let (name, key) = (&reference.name, reference.ca_key());
        let pem = fs::read(&places.mounts.ca).map_err(|_| {
            invalid(format!("The CA's {kind} {name:?} is missing or has no key {key:?}. Create it in this namespace."))
        })?;
        let bundle = Certificate::from_pem_bundle(&pem).ok().filter(|bundle| !bundle.is_empty());
        roots.extend(bundle.ok_or_else(|| {
            invalid(format!("Key {key:?} of {kind} {name:?} holds no PEM certificate. Put the CA's certificate there."))
        })?);
    }
    let options =
        ClientOptions::new().with_allow_http(true).with_timeout_disabled().with_connect_timeout(CONNECT_TIMEOUT);
    Ok(roots.into_iter().fold(options, ClientOptions::with_root_certificate))
}

fn with_keys(builder: AmazonS3Builder, secret: &str, places: &Places) -> Result<AmazonS3Builder, Failure> {
    let denied = |why: String| Failure::new(Reason::AccessDenied, format!("The Secret {secret:?} {why}"));
    let read = |key: &str| {
        // `echo` and editors leave a line end, and no key contains one.
        let text = fs::read(places.mounts.credentials.join(key)).unwrap_or_default();
        match UTF_8.decode_with_bom_removal(&text).0.trim() {
            "" => Ok(None),
            value if value.contains(char::is_control) => Err(denied(format!("has more than one line in {key}."))),
            value => Ok(Some(value.to_owned())),
        }
    };
    let required = |key: &str| {
        read(key)?.ok_or_else(|| denied(format!("is missing or has no key {key}. Create it in this namespace.")))
    };
    let builder = builder
        .with_access_key_id(required("AWS_ACCESS_KEY_ID")?)
        .with_secret_access_key(required("AWS_SECRET_ACCESS_KEY")?);
    Ok(read("AWS_SESSION_TOKEN")?.into_iter().fold(builder, AmazonS3Builder::with_token))
}

fn with_workload_identity(
    mut builder: AmazonS3Builder,
    role: Role,
    endpoint: Option<&Url>,
    places: &Places,
) -> Result<AmazonS3Builder, Failure> {
    for (name, key) in IDENTITY_VARIABLES {
        if let Some(value) = places.aws_variables.get(name) {
            builder = builder.with_config(key, value.trim());
        }
    }
    let has = |key| builder.get_config_value(&key).is_some();
    let has_identity = has(Key::AccessKeyId)
        || has(Key::WebIdentityTokenFile) && has(Key::RoleArn)
        || has(Key::ContainerCredentialsFullUri) && has(Key::ContainerAuthorizationTokenFile)
        || has(Key::ContainerCredentialsRelativeUri);
    // With none of those the client asks for the node's role, which means something only to AWS.
    let is_aws = endpoint.is_none_or(|url| url.domain().is_some_and(|host| host.ends_with(".amazonaws.com")));
    if has_identity || is_aws {
        return Ok(builder);
    }
    let message = format!(
        "There are no credentials for the bucket. Set {role}.credentialsSecretRef, \
         or set {role}.serviceAccountName to an account that has a workload identity."
    );
    Err(Failure::new(Reason::AccessDenied, message))
}

fn invalid(message: String) -> Failure {
    Failure::new(Reason::InvalidSpec, message)
}
