//! One test's namespace, from its creation to the report of what went wrong in it.

use std::{
    fs::{self, File},
    panic::{AssertUnwindSafe, catch_unwind},
    process::Command,
};

use api::{KanidmRestore, keys};
use k8s_openapi::{
    NamespaceResourceScope,
    api::{
        apps::v1::StatefulSet,
        batch::v1::Job,
        core::v1::{Namespace, PersistentVolumeClaim, Pod, Secret},
    },
};
use kube::ResourceExt;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{
    cluster::{Kind, Objects, cluster_wide, namespaced},
    wait_until,
};
use crate::support::server::Outcome;

/// Removed when dropped, unless the test failed and `KEEP_FAILED` is set.
pub struct Site {
    pub namespace: String,
    pub operator_namespace: String,
    /// How many members it started with.
    pub members: usize,
    /// Its one member is run by a Deployment.
    pub is_deployment: bool,
    /// The password of `idm_admin`.
    pub password: String,
    /// Keeps an operator for the whole cluster and all the others apart.
    pub(super) turn: Option<File>,
}

impl Site {
    /// Only chooses the name: the caller creates the namespace.
    pub(super) fn with_new_name(members: usize) -> Self {
        let namespace = format!("e2e-{:08x}", fastrand::u32(..));
        eprintln!("namespace {namespace}");
        Self {
            operator_namespace: namespace.clone(),
            namespace,
            members,
            is_deployment: false,
            password: String::new(),
            turn: None,
        }
    }

    pub fn all<K: Kind<Scope = NamespaceResourceScope>>(&self) -> Objects<K> {
        namespaced(&self.namespace)
    }

    /// The output of a `kubectl` command in this namespace, which must succeed.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.try_kubectl(args).success()
    }

    pub fn try_kubectl(&self, args: &[&str]) -> Outcome {
        Outcome::of(Command::new("kubectl").args(["--namespace", &self.namespace]).args(args))
    }

    /// Runs `kubectl ARGS -f FILE`, where the file holds `object`.
    pub fn try_manifest(&self, args: &[&str], object: Value) -> Outcome {
        let file = NamedTempFile::new().expect("a file");
        fs::write(&file, object.to_string()).expect("the manifest is written");
        self.try_kubectl(&[args, &["-f", &file.path().to_string_lossy()]].concat())
    }

    /// The operator's Jobs, pods and Secrets.
    pub fn leftovers(&self) -> Vec<String> {
        let jobs = self.all::<Job>().list(keys::TASK).into_iter().map(|job| job.name_any());
        let pods = self.all::<Pod>().list(keys::TASK).into_iter().map(|pod| pod.name_any());
        let secrets = self.all::<Secret>().list("").into_iter();
        let secrets = secrets.filter(|secret| secret.immutable == Some(true));
        jobs.chain(pods).chain(secrets.map(|secret| secret.name_any())).collect()
    }

    /// Nothing of the operator's is left, and the target is free.
    #[track_caller]
    pub fn assert_tidy(&self) {
        let target = self.workload();
        for key in [keys::HOLD, keys::SCALED_DOWN, keys::HELD_ROLLOUTS] {
            assert_eq!(target["metadata"]["annotations"].get(key), None, "{key} is left");
        }
        wait_until("the operator's objects to go", || self.leftovers().is_empty());
    }

    fn report(&self) {
        let show = |args: &[&str]| eprintln!("--- kubectl {}\n{}", args.join(" "), self.try_kubectl(args).log);
        show(&["get", "statefulsets,jobs,pods,pvc"]);
        show(&["get", "events", "--field-selector=type=Warning"]);
        show(&["logs", "-l", keys::TASK, "--all-containers", "--prefix", "--tail=30", "--ignore-errors"]);
        show(&["logs", "-l", "app=idm", "--all-containers", "--prefix", "--tail=8", "--ignore-errors"]);
        eprintln!("--- the operator's log\n{}", self.operator_log());
        show(&["describe", "kdr,kdb,kdbs"]);
    }

    /// Takes off whatever would make the namespace linger, since its operator is going too.
    fn remove(&self) {
        let released = || json!({"metadata": {"finalizers": null}});
        self.uninstall_operator();
        self.all::<StatefulSet>().delete("idm");
        for pod in self.all::<Pod>().list("") {
            self.all::<Pod>().delete(&pod.name_any());
        }
        cluster_wide::<Namespace>().delete(&self.namespace);
        for restore in self.all::<KanidmRestore>().list("") {
            self.all::<KanidmRestore>().delete(&restore.name_any());
            self.all::<KanidmRestore>().patch(&restore.name_any(), released());
        }
        for claim in self.all::<PersistentVolumeClaim>().list("") {
            if claim.finalizers().iter().any(|name| !name.starts_with("kubernetes.io/")) {
                self.all::<PersistentVolumeClaim>().patch(&claim.name_any(), released());
            }
        }
        self.remove_static_class();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return self.remove();
        }
        // A second panic that left this function would abort the test runner.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            self.report();
            if std::env::var_os("KEEP_FAILED").is_none() {
                self.remove();
            }
        }));
    }
}
