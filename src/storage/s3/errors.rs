//! Says why an S3 request failed. A server's answer can echo the request's token, so only a known code is repeated.

use std::{error::Error, io, iter, time::Duration};

use object_store::client::HttpError;

use crate::model::{Failure, Reason};

/// How long a request may bring nothing, retries included.
pub const STALL_LIMIT: Duration = Duration::from_secs(60);
const OVERWRITTEN: &str = "it was overwritten meanwhile. Create a new restore.";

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
const OTHER_CODES: [&str; 21] = [
    "AccessDenied",
    "AccountProblem",
    "AllAccessDisabled",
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
    "MethodNotAllowed",
    "NoSuchBucket",
    "NotImplemented",
    "RequestTimeTooSkewed",
    "RequestTimeout",
    "ServiceUnavailable",
    "SignatureDoesNotMatch",
    "SlowDown",
];

/// What the bucket is to its user. It displays as the field that names it.
#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Role {
    #[strum(to_string = "source.s3")]
    Source,
    #[strum(to_string = "destination.s3")]
    Destination,
}

pub struct Context {
    pub role: Role,
    pub bucket: String,
    pub server: String,
    pub identity: String,
}

impl Context {
    pub fn failure(&self, verb: &str, key: &str, error: &object_store::Error) -> Failure {
        let Self { identity, role, .. } = self;
        let (unreachable, no_bucket) =
            (self.unreachable(), if *role == Role::Source { Reason::BackupNotFound } else { self.unreachable() });
        let rights = match verb {
            "write" => "s3:PutObject",
            "delete" => "s3:DeleteObject",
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

        let (reason, why) = match status {
            _ if matches!(error, object_store::Error::InvalidPath { .. }) => (
                Reason::InvalidPath,
                "a key there has an empty part or a control character. Name the backup, or a longer prefix.".into(),
            ),
            _ if WRONG_REGION.contains(&code) || cause.contains("redirect without LOCATION") => {
                (Reason::InvalidSpec, format!("the bucket is in another region. Set {role}.region."))
            }
            _ if code == "NoSuchBucket" => (no_bucket, format!("there is no such bucket. Check {role}.bucket.")),
            _ if code == "RequestTimeTooSkewed" => {
                (Reason::AccessDenied, "the server's clock and the node's disagree. Synchronise them.".into())
            }
            _ if code == "InvalidObjectState" => {
                (Reason::AccessDenied, "it is archived. Restore it from cold storage first.".into())
            }
            Some(404) => (Reason::BackupNotFound, "it is not there. Check the path, or choose another backup.".into()),
            Some(status) if matches!(status, 401 | 403) || BAD_CREDENTIALS.contains(&code) => {
                (Reason::AccessDenied, format!("access is denied ({answer}). Check that {identity} may use {rights}."))
            }
            Some(412) => (Reason::ChecksumMismatch, OVERWRITTEN.into()),
            Some(429 | 500..) => (unreachable, format!("the server keeps answering {answer}. Try again later.")),
            Some(_) => (
                Reason::InvalidSpec,
                format!("the server answers {answer}. Check the endpoint's scheme and port, and the region."),
            ),
            None if cause.contains("token file") => (
                Reason::AccessDenied,
                "the workload identity's token is not mounted. Check the service account.".into(),
            ),
            None if !is_transport => (
                unreachable,
                "the reply is malformed. Check that the endpoint, and any token service or proxy, speaks the S3 API."
                    .into(),
            ),
            None if cause.contains("certificate") => {
                (unreachable, format!("{}. For a private CA, set {role}.caConfigMapRef or caSecretRef.", brief(&cause)))
            }
            None => (
                unreachable,
                format!("{}. Check that the endpoint is an S3 API, and that the pod may reach it.", brief(&cause)),
            ),
        };
        self.cannot(verb, key, reason, &why)
    }

    pub fn stall(&self, verb: &str, key: &str) -> Failure {
        let why = format!(
            "the server has stalled, and sent next to nothing for {} s. Check it and any proxy on the way, then try again.",
            STALL_LIMIT.as_secs()
        );
        self.cannot(verb, key, self.unreachable(), &why)
    }

    pub fn overwritten(&self, key: &str) -> Failure {
        self.cannot("download", key, Reason::ChecksumMismatch, OVERWRITTEN)
    }

    fn unreachable(&self) -> Reason {
        match self.role {
            Role::Source => Reason::SourceUnreachable,
            Role::Destination => Reason::DestinationUnreachable,
        }
    }

    fn cannot(&self, verb: &str, key: &str, reason: Reason, why: &str) -> Failure {
        let Self { bucket, server, .. } = self;
        Failure::new(reason, format!("Cannot {verb} {:?} at {server}: {why}", format!("s3://{bucket}/{key}")))
    }
}

/// A cause up to any URL query or markup, on one line.
fn brief(cause: &str) -> String {
    cause.chars().take_while(|c| !c.is_control() && !matches!(c, '?' | '<')).take(200).collect()
}
