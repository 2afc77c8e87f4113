//! Why a request failed, in words for the plugin's user.

use std::time::Duration;

use model::text::root_cause;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load the cluster's settings: {0}. Check KUBECONFIG, --kubeconfig and --context.")]
    Settings(String),
    #[error("{0:?} is not a valid name: use lower-case letters, digits, '-' and '.'")]
    Name(String),
    #[error("cannot reach the cluster: {0}")]
    Unreachable(String),
    #[error("this cluster has no KanidmRestore resource: install the operator's Helm chart first")]
    NotInstalled,
    #[error("{0}. Ask for the operator's restorer role in this namespace.")]
    Forbidden(String),
    #[error("the cluster refused: {0}")]
    Refused(String),
    #[error("cannot read a KanidmRestore: {0}. Use the same version as the operator.")]
    Unreadable(String),
    #[error("the cluster's CRD is older than this request: {0}. Upgrade the operator's chart.")]
    UnknownField(String),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            // A missing object or namespace is named in the details; a missing resource type is not.
            kube::Error::Api(status) if status.code == 404 && status.details.iter().all(|it| it.name.is_empty()) => {
                Self::NotInstalled
            }
            kube::Error::Api(status) if status.code == 403 && status.message.contains("cannot") => {
                Self::Forbidden(status.message)
            }
            kube::Error::Api(status) if status.code >= 500 || matches!(status.code, 410 | 429) => {
                Self::Unreachable(status.message)
            }
            kube::Error::Api(status) if status.message.contains("strict decoding error") => {
                Self::UnknownField(status.message)
            }
            kube::Error::Api(status) => Self::Refused(status.message),
            kube::Error::SerdeError(error) => Self::Unreadable(error.to_string()),
            other => Self::Unreachable(root_cause(&other)),
        }
    }
}

pub async fn within_deadline<T>(request: impl Future<Output = T>) -> Result<T, Error> {
    let late = |_| Error::Unreachable(format!("no answer in {} s", REQUEST_TIMEOUT.as_secs()));
    tokio::time::timeout(REQUEST_TIMEOUT, request).await.map_err(late)
}

pub async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    Ok(within_deadline(request).await??)
}
