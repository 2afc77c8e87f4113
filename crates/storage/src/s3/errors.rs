//! Says why an S3 request failed. A server's answer can echo the request's token, so only a known code is repeated.

use std::{error::Error, io, iter, time::Duration};

use model::{Failure, Reason, ServerSideKind};
use object_store::client::HttpError;

use crate::repository::RequestError;

/// How long a request may bring next to nothing.
pub const STALL_LIMIT: Duration = Duration::from_secs(30);

/// Codes that are about the credentials, though they come with status 400.
const BAD_CREDENTIALS: [&str; 6] = [
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidIdentityToken",
    "InvalidToken",
    "InvalidTokenId",
    "TokenRefreshRequired",
];
const WRONG_REGION: [&str; 3] = ["AuthorizationHeaderMalformed", "InvalidRegion", "PermanentRedirect"];
const OTHER_CODES: [&str; 24] = [
    "AccessDenied",
    "AccountProblem",
    "AllAccessDisabled",
    "BadDigest",
    "IDPCommunicationError",
    "IDPRejectedClaim",
    "InternalError",
    "InvalidAccessKeyId",
    "InvalidArgument",
    "InvalidBucketName",
    "InvalidClientTokenId",
    "InvalidObjectState",
    "InvalidRange",
    "InvalidRequest",
    "KMS.NotFoundException",
    "MethodNotAllowed",
    "NoSuchBucket",
    "NotImplemented",
    "RequestTimeTooSkewed",
    "RequestTimeout",
    "ServiceUnavailable",
    "SignatureDoesNotMatch",
    "SlowDown",
    "XAmzContentChecksumMismatch",
];

/// What the bucket is to its user. It displays as the field that names it.
#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Role {
    #[strum(to_string = "source.s3")]
    Source,
    #[strum(to_string = "destination.s3")]
    Destination,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    List,
    Read,
    Download,
    Write,
    #[strum(to_string = "abort the upload of")]
    Abort,
    Delete,
}

pub struct Context {
    pub role: Role,
    pub bucket: String,
    pub server: String,
    pub identity: String,
    pub encryption: Option<ServerSideKind>,
}

impl Context {
    /// People paste the whole URL.
    pub fn key_of<'a>(&self, path: &'a str) -> &'a str {
        path.strip_prefix(&format!("s3://{}/", self.bucket)).unwrap_or(path)
    }

    pub fn url(&self, key: &str) -> String {
        format!("{:?}", format!("s3://{}/{key}", self.bucket))
    }

    pub fn failure(&self, verb: Verb, key: &str, error: &object_store::Error) -> RequestError {
        let Self { identity, role, .. } = self;
        let unreachable = self.unreachable();
        let no_bucket = if *role == Role::Source { Reason::BackupNotFound } else { unreachable };
        let rights = match (verb, self.encryption) {
            (Verb::Write, None) => {
                "s3:PutObject. If the bucket's policy demands an encryption header, set serverSideEncryption"
            }
            (Verb::Write, Some(ServerSideKind::Aes256)) => "s3:PutObject",
            (Verb::Write, Some(ServerSideKind::Kms)) => "s3:PutObject, kms:GenerateDataKey and kms:Decrypt",
            (Verb::Abort, _) => "s3:AbortMultipartUpload",
            (Verb::Delete, _) => "s3:DeleteObject, and that no lock keeps the object",
            _ => "s3:GetObject and s3:ListBucket",
        };
        // The library keeps the type that holds the status private, which leaves its text.
        let chain = || iter::successors(Some(error as &(dyn Error + 'static)), |&error| error.source());
        let cause = chain().last().map(ToString::to_string).unwrap_or_default();
        // Only these are worded on our side. A parser's error quotes the reply.
        let is_transport = chain().any(|error| error.is::<HttpError>() || error.is::<io::Error>());
        let status = cause.split_once("status code: ").and_then(|(_, rest)| rest.get(..3)?.parse::<u16>().ok());
        let code = cause.split_once("<Code>").and_then(|(_, rest)| Some(rest.split_once("</Code>")?.0));
        let mut known = BAD_CREDENTIALS.into_iter().chain(WRONG_REGION).chain(OTHER_CODES);
        let code = known.find(|known| Some(*known) == code).unwrap_or_default();
        let answer = format!("{} {code}", status.unwrap_or_default());
        let answer = answer.trim_end();

        let is_busy =
            matches!(status, Some(408 | 429 | 500 | 502..)) || ["RequestTimeout", "BadDigest"].contains(&code);
        let is_transient = is_busy || (status.is_none() && is_transport && !cause.contains("certificate"));
        let (reason, why): (_, &str) = match status {
            _ if matches!(error, object_store::Error::InvalidPath { .. }) => (
                Reason::InvalidPath,
                "a key there has an empty part or a control character. Name the backup, or a longer prefix.",
            ),
            _ if WRONG_REGION.contains(&code) || cause.contains("redirect without LOCATION") => {
                (Reason::InvalidSpec, &format!("the bucket is in another region. Set {role}.region."))
            }
            _ if code == "NoSuchBucket" => (no_bucket, &format!("there is no such bucket. Check {role}.bucket.")),
            _ if code == "RequestTimeTooSkewed" => {
                (Reason::AccessDenied, "the server's clock and the node's disagree. Synchronise them.")
            }
            _ if code == "InvalidObjectState" => {
                let why = "it is archived. Restore it from cold storage first.";
                return RequestError::Archived(self.cannot(verb, key, Reason::AccessDenied, why));
            }
            Some(404) => (Reason::BackupNotFound, "it is not there. Check the path, or choose another backup."),
            Some(status) if matches!(status, 401 | 403) || BAD_CREDENTIALS.contains(&code) => {
                (Reason::AccessDenied, &format!("access is denied ({answer}). Check that {identity} may use {rights}."))
            }
            _ if is_busy => (unreachable, &format!("the server keeps answering {answer}. Try again later.")),
            Some(_) if verb == Verb::Write => (
                Reason::InvalidSpec,
                &format!(
                    "the server answers {answer}. Check the endpoint, the region and {role}.serverSideEncryption. Object Lock needs checksums. For a server that refuses them, set {role}.uploadChecksums: false."
                ),
            ),
            Some(_) => (
                Reason::InvalidSpec,
                &format!("the server answers {answer}. Check the endpoint's scheme and port, and the region."),
            ),
            None if cause.contains("token file") => {
                (Reason::AccessDenied, "the workload identity's token is not mounted. Check the service account.")
            }
            None if !is_transport => (
                unreachable,
                "the reply is malformed. Check that the endpoint, and any token service or proxy, speaks the S3 API.",
            ),
            None if cause.contains("certificate") => (
                unreachable,
                &format!("{}. For a private CA, set {role}.caConfigMapRef or caSecretRef.", brief(&cause)),
            ),
            None => (
                unreachable,
                &format!("{}. Check that the endpoint is an S3 API, and that the pod may reach it.", brief(&cause)),
            ),
        };
        let failure = self.cannot(verb, key, reason, why);
        if is_transient && reason == unreachable { RequestError::Transient(failure) } else { failure.into() }
    }

    pub fn stall(&self, verb: Verb, key: &str) -> RequestError {
        let why = format!(
            "the server has stalled, and sent next to nothing for {} s. Check it and any proxy on the way, then try again.",
            STALL_LIMIT.as_secs()
        );
        RequestError::Transient(self.cannot(verb, key, self.unreachable(), &why))
    }

    fn unreachable(&self) -> Reason {
        match self.role {
            Role::Source => Reason::SourceUnreachable,
            Role::Destination => Reason::DestinationUnreachable,
        }
    }

    fn cannot(&self, verb: Verb, key: &str, reason: Reason, why: &str) -> Failure {
        Failure::new(reason, format!("Cannot {verb} {} at {}: {why}", self.url(key), self.server))
    }
}

/// A cause up to any URL query or markup, on one line.
fn brief(cause: &str) -> String {
    cause.chars().take_while(|c| !c.is_control() && !matches!(c, '?' | '<')).take(200).collect()
}
