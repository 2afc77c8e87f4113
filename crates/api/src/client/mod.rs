//! The restores and backups of one namespace, as the plugin and the drills use them.

mod error;
mod job_pods;

use std::{env, fmt::Debug, path::PathBuf};

use futures::{Stream, StreamExt};
use hyper::{Request, Uri, header::CONTENT_TYPE};
use hyper_util::client::proxy::matcher::Matcher;
use k8s_openapi::{
    NamespaceResourceScope,
    api::{apps::v1::StatefulSet, core::v1::Pod},
};
use kube::{
    Api, Client, Config, Resource, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, Preconditions},
    config::{KubeConfigOptions, Kubeconfig},
    core::DeserializeGuard,
    runtime::{WatchStreamExt, watcher},
};
use serde::{Serialize, de::DeserializeOwned};

use self::error::{in_time, within_deadline};
pub use self::{error::Error, job_pods::JobPods};
use crate::{KanidmBackup, KanidmBackupSchedule, KanidmRestore};

/// Which cluster to talk to, in kubectl's flags.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The namespace of the target. Default: the context's
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub impersonate: Option<String>,
}

/// What a watch has to tell.
pub enum News<K = KanidmRestore> {
    Changed(Box<K>),
    Gone,
    /// The watch broke, and is being started again.
    Reconnecting(String),
}

pub struct Objects<K> {
    client: Client,
    api: Api<K>,
    pub namespace: String,
}

pub type Restores = Objects<KanidmRestore>;

/// One of our kinds, or one that we list.
pub trait Object:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
}

impl Object for KanidmRestore {}
impl Object for KanidmBackup {}
impl Object for KanidmBackupSchedule {}
impl Object for StatefulSet {}
impl Object for Pod {}

impl Connection {
    pub async fn open(&self) -> Result<Restores, Error> {
        let mut config = self.config().await.map_err(|error| Error::Settings(error.to_string()))?;
        let kubeconfig = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from).ok();
        config.proxy_url = proxy_as_kubectl(&config, kubeconfig, self.context.as_deref());
        // A create that is sent twice would start two restores.
        config.default_retry = false;
        if self.impersonate.is_some() {
            config.auth_info.impersonate.clone_from(&self.impersonate);
        }
        let namespace = object_name(self.namespace.as_ref().unwrap_or(&config.default_namespace))?;
        let client = Client::try_from(config).map_err(|error| Error::Settings(error.to_string()))?;
        Ok(Restores { api: Api::namespaced(client.clone(), &namespace), client, namespace })
    }

    async fn config(&self) -> Result<Config, Box<dyn std::error::Error>> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        Ok(match (&self.kubeconfig, &self.context) {
            (Some(path), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await?,
        })
    }
}

/// `text`, if it can be an object's name. Anything else would change the URL that it goes into.
pub fn object_name(text: &str) -> Result<String, Error> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let valid =
        |part: &str| part.starts_with(plain) && part.ends_with(plain) && part.chars().all(|c| plain(c) || c == '-');
    if text.len() <= 253 && text.split('.').all(valid) {
        Ok(text.to_owned())
    } else {
        Err(Error::Name(text.to_owned()))
    }
}

/// The start of a name for a restore of `target`, with room left for a suffix.
pub fn name_stem(target: &str) -> String {
    target.chars().take(30).collect::<String>().trim_end_matches(['-', '.']).to_owned()
}

impl<K: Object> Objects<K> {
    /// Another kind, in the same namespace.
    pub fn of_kind<O: Object>(&self) -> Objects<O> {
        let (client, namespace) = (self.client.clone(), self.namespace.clone());
        Objects { api: Api::namespaced(client.clone(), &namespace), client, namespace }
    }

    /// An object of any kind. Nothing, if it or its kind is not there.
    pub async fn other(&self, resource: &ApiResource, name: &str) -> Result<Option<DynamicObject>, Error> {
        if_found(Api::namespaced_with(self.client.clone(), &self.namespace, resource).get(name)).await
    }

    pub fn job_pods(&self) -> JobPods {
        self.of_kind()
    }

    /// A field that the cluster's CRD lacks is refused, where it would otherwise be dropped.
    pub async fn create(&self, object: &K) -> Result<K, Error> {
        let body = serde_json::to_vec(object).map_err(kube::Error::SerdeError)?;
        let request = Request::post(format!("{}?fieldValidation=Strict", self.api.resource_url()));
        let request = request.header(CONTENT_TYPE, "application/json").body(body).map_err(kube::Error::HttpError)?;
        in_time(self.client.request(request)).await
    }

    /// Merges `fields` into the spec of this very object.
    pub async fn edit(&self, object: &K, fields: serde_json::Value) -> Result<K, Error> {
        let patch = Patch::Merge(serde_json::json!({"metadata": {"uid": object.uid()}, "spec": fields}));
        in_time(self.api.patch(&object.name_any(), &PatchParams::default().validation_strict(), &patch)).await
    }

    pub async fn find(&self, name: &str) -> Result<Option<K>, Error> {
        if_found(self.api.get(name)).await
    }

    /// Those that match the label selector. One that cannot be read is left out, and hides no other.
    pub async fn list(&self, selector: &str) -> Result<Vec<K>, Error> {
        let api = Api::<DeserializeGuard<K>>::namespaced(self.client.clone(), &self.namespace);
        let listed = in_time(api.list(&ListParams::default().labels(selector))).await?;
        Ok(listed.into_iter().filter_map(|guard| guard.0.ok()).collect())
    }

    /// Fails unless the cluster answers and lets this user see them.
    pub async fn check(&self) -> Result<(), Error> {
        in_time(self.api.list_metadata(&ListParams::default().limit(1))).await.map(drop)
    }

    /// Deletes this very object, if it is still there.
    pub async fn delete(&self, object: &K) -> Result<(), Error> {
        let only_it =
            DeleteParams::default().preconditions(Preconditions { uid: object.uid(), resource_version: None });
        match within_deadline(self.api.delete(&object.name_any(), &only_it)).await? {
            Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => Ok(()),
            other => Ok(other.map(drop)?),
        }
    }

    /// Every change to this very object. It outlasts a lost connection, and yields an error only for a refusal.
    pub fn watch(&self, object: &K) -> impl Stream<Item = Result<News<K>, Error>> + use<K> {
        let uid = object.uid();
        watcher::watch_object(self.api.clone(), &object.name_any()).default_backoff().map(move |seen| match seen {
            Ok(Some(object)) if object.uid() == uid => Ok(News::Changed(Box::new(object))),
            Ok(_) => Ok(News::Gone),
            Err(error) => match watch_error(error) {
                Error::Unreachable(why) => Ok(News::Reconnecting(why)),
                refusal => Err(refusal),
            },
        })
    }
}

async fn if_found<T>(request: impl Future<Output = kube::Result<T>>) -> Result<Option<T>, Error> {
    match within_deadline(request).await? {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        other => Ok(Some(other?)),
    }
}

fn watch_error(error: watcher::Error) -> Error {
    use watcher::Error::{InitialListFailed, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
        watcher::Error::WatchError(status) => kube::Error::Api(status).into(),
        other => Error::Unreachable(other.to_string()),
    }
}

const NO_PROXY: [&str; 2] = ["NO_PROXY", "no_proxy"];
const LOOPBACK: &str = "localhost,127.0.0.0/8,::1";

/// kube differs: it proxies loopback, takes `example.com` for that host alone, needs a scheme, and lets `NO_PROXY`
/// override a kubeconfig's `proxy-url`.
pub fn proxy_as_kubectl(config: &Config, kubeconfig: Option<Kubeconfig>, context: Option<&str>) -> Option<Uri> {
    kubeconfig.and_then(|file| of_cluster(&file, context)).or_else(|| {
        let proxy = config.proxy_url.as_ref()?;
        let exempt = NO_PROXY.iter().find_map(|name| env::var(name).ok().filter(|list| !list.is_empty()));
        let exempt = format!("{LOOPBACK},{}", exempt.unwrap_or_default());
        Matcher::builder().https(proxy.to_string()).no(exempt).build().intercept(&config.cluster_url)?;
        if proxy.scheme().is_some() { Some(proxy.clone()) } else { format!("http://{proxy}").parse().ok() }
    })
}

fn of_cluster(file: &Kubeconfig, context: Option<&str>) -> Option<Uri> {
    let name = context.or(file.current_context.as_deref())?;
    let cluster = &file.contexts.iter().find(|it| it.name == name)?.context.as_ref()?.cluster;
    file.clusters.iter().find(|it| it.name == *cluster)?.cluster.as_ref()?.proxy_url.as_ref()?.parse().ok()
}

/// kube refuses a list with an empty entry, as is left by `NO_PROXY=$NO_PROXY,host`.
///
/// # Safety
///
/// No other thread may be running.
#[expect(unsafe_code, reason = "kube reads the variable itself")]
pub unsafe fn tidy_no_proxy() {
    for name in NO_PROXY {
        let Ok(list) = env::var(name) else { continue };
        let entries: Vec<_> = list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).collect();
        // SAFETY: the caller's promise.
        unsafe { env::set_var(name, if entries.contains(&"*") { "*".to_owned() } else { entries.join(",") }) };
    }
}
