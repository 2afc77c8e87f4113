//! Blocking access to the cluster that the tests run in.

use std::{
    fmt::Debug,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};
use kube::{
    Api, Client, Resource,
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use crate::support::server::Outcome;

/// Who the API server records as making the tests' changes.
pub const FIELD_MANAGER: &str = "e2e-test";

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
    runtime.expect("a runtime")
});

static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    // These tests delete things, so they must never reach a cluster that someone uses.
    let local = Path::new(&setting("CLUSTER_STATE")).join("kubeconfig");
    assert_eq!(Path::new(&setting("KUBECONFIG")), local, "not the local cluster");
    RUNTIME.block_on(Client::try_default()).expect("a client")
});

pub fn client() -> &'static Client {
    &CLIENT
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// A variable that `scripts/test` sets.
pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run these tests with scripts/test e2e"))
}

/// The path of a file of this project.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path that every test on this cluster shares, and that goes with the cluster.
pub fn shared_path(name: &str) -> PathBuf {
    let folder = Path::new(&setting("CLUSTER_STATE")).join("e2e");
    fs::create_dir_all(&folder).expect("a shared folder");
    folder.join(name)
}

/// A file to lock. Tests are processes of their own, so no mutex would do.
pub fn lock_file(name: &str) -> File {
    File::create(shared_path(&format!("{name}.lock"))).expect("a lock file")
}

/// The output of a program that must succeed.
#[track_caller]
pub fn run(program: &str, args: &[&str]) -> String {
    Outcome::of(Command::new(program).args(args)).success()
}

#[track_caller]
fn from_json<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("the JSON fits the type")
}

/// Applies a JSON merge patch.
pub fn merge(base: &mut Value, patch: Value) {
    match (base, patch) {
        (Value::Object(base), Value::Object(patch)) => {
            for (key, value) in patch {
                if value.is_null() {
                    base.remove(&key);
                } else {
                    merge(base.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (base, patch) => *base = patch,
    }
}

pub trait Kind: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned {}
impl<K: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned> Kind for K {}

/// The objects of one kind. An error other than "not found" fails the test.
pub struct Objects<K>(Api<K>);

pub fn cluster_wide<K: Kind<Scope = ClusterResourceScope>>() -> Objects<K> {
    Objects(Api::all(CLIENT.clone()))
}

pub fn namespaced<K: Kind<Scope = NamespaceResourceScope>>(namespace: &str) -> Objects<K> {
    Objects(Api::namespaced(CLIENT.clone(), namespace))
}

impl<K: Kind> Objects<K> {
    #[track_caller]
    pub fn find(&self, name: &str) -> Option<K> {
        unless_missing(RUNTIME.block_on(self.0.get(name)))
    }

    #[track_caller]
    pub fn get(&self, name: &str) -> K {
        self.find(name).unwrap_or_else(|| panic!("there is no {} {name}", K::kind(&())))
    }

    /// Those that match a label selector. An empty one matches all.
    #[track_caller]
    pub fn list(&self, selector: &str) -> Vec<K> {
        let list = RUNTIME.block_on(self.0.list(&ListParams::default().labels(selector)));
        list.expect("a list").items
    }

    #[track_caller]
    pub fn create(&self, object: Value) -> K {
        self.try_create(object).expect("the object is created")
    }

    pub fn try_create(&self, object: Value) -> kube::Result<K> {
        RUNTIME.block_on(self.0.create(&PostParams::default(), &from_json(object)))
    }

    /// A JSON merge patch. Nothing happens if the object is gone.
    #[track_caller]
    pub fn patch(&self, name: &str, patch: Value) {
        unless_missing(self.try_patch(name, patch));
    }

    pub fn try_patch(&self, name: &str, patch: Value) -> kube::Result<K> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        RUNTIME.block_on(self.0.patch(name, &params, &Patch::Merge(patch)))
    }

    /// Asks whether a write to the status would be admitted, and changes nothing.
    pub fn try_status(&self, name: &str) -> kube::Result<K> {
        RUNTIME.block_on(self.0.patch_status(name, &PatchParams::default().dry_run(), &Patch::Merge(json!({}))))
    }

    /// Does not wait. Pods get one second, because kanidmd can hang on SIGTERM.
    #[track_caller]
    pub fn delete(&self, name: &str) {
        let params = DeleteParams::background().grace_period(1);
        unless_missing(RUNTIME.block_on(self.0.delete(name, &params)));
    }
}

#[track_caller]
fn unless_missing<T>(result: kube::Result<T>) -> Option<T> {
    match result {
        Err(kube::Error::Api(status)) if status.code == 404 => None,
        other => Some(other.expect("the request succeeds")),
    }
}
