//! One server, deployed in one of the ways that people do.

use std::path::PathBuf;

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::ResourceExt;
use serde_json::Value;

use crate::{
    harness::*,
    support::{
        client::{ADMIN, Client, Session},
        server::recovered_password,
    },
};

pub const NAME: &str = "kanidm";
pub const TOML: &str = r#"version = "2"
role = "WriteReplicaNoUI"
domain = "idm.example.com"
origin = "https://idm.example.com"
bindaddress = "[::]:8443"
db_path = "/data/kanidm.db"
tls_chain = "/etc/tls/tls.crt"
tls_key = "/etc/tls/tls.key"
"#;

/// What a shape changes in a server that has an existing PVC at `/data` and is configured by variables.
pub struct Shape {
    pub kind: &'static str,
    pub spec: Value,
    pub container: Value,
    /// The folder of its database, in the pod and on the PVC `state`.
    pub home: (&'static str, &'static str),
}

impl Shape {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, spec: json!({}), container: json!({}), home: ("/data", "") }
    }

    pub fn deploy(self) -> Lone {
        let site = Setup::members(0).start();
        site.add_claim(json!({"name": "state"}));
        site.add_claim(json!({"name": "other"}));
        let variables = json!({
            "KANIDM_DOMAIN": "idm.example.com", "KANIDM_ORIGIN": "https://idm.example.com",
            "KANIDM_BINDADDRESS": "0.0.0.0:8443", "KANIDM_DB_PATH": format!("{}/kanidm.db", self.home.0),
            "KANIDM_TLS_CHAIN": "/etc/tls/tls.crt", "KANIDM_TLS_KEY": "/etc/tls/tls.key",
            "KANIDM_ADMIN_BIND_PATH": "/data/kanidmd.sock",
        });
        site.all::<ConfigMap>().create(json!({"metadata": {"name": "variables"}, "data": variables}));
        site.all::<ConfigMap>().create(json!({"metadata": {"name": "config"}, "data": {"kanidm-0.toml": TOML}}));

        let mut container = json!({
            "name": "app", "image": setting("SERVER_IMAGE"), "command": ["/sbin/kanidmd", "server"],
            "envFrom": [{"configMapRef": {"name": "variables"}}],
            "readinessProbe": {"tcpSocket": {"port": 8443}, "periodSeconds": 1},
            "volumeMounts": [{"name": "state", "mountPath": "/data"}],
        });
        merge(&mut container, self.container);
        let mounts = container["volumeMounts"].as_array_mut().expect("mounts");
        mounts.extend([
            json!({"name": "tls", "mountPath": "/etc/tls"}),
            json!({"name": "config", "mountPath": "/config"}),
        ]);
        let is_mounted = |name: &&str| mounts.iter().any(|mount| mount["name"] == *name);
        let claims = ["other", "state"].into_iter().filter(is_mounted);
        let mut volumes: Vec<_> =
            claims.map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}})).collect();
        volumes.push(json!({"name": "tls", "secret": {"secretName": "idm-tls"}}));
        volumes.push(json!({"name": "config", "configMap": {"name": "config"}}));
        let labels = json!({"app": NAME});
        let pod = json!({"containers": [container], "volumes": volumes, "enableServiceLinks": false});
        let mut spec =
            json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
        merge(&mut spec, self.spec);
        let manifest = json!({"apiVersion": "apps/v1", "kind": self.kind, "metadata": {"name": NAME}, "spec": spec});
        site.try_manifest(&["create"], manifest).success();

        let mut lone = Lone { site, object: format!("{}/{NAME}", self.kind), home: self.home };
        lone.await_server();
        lone.site.password = recovered_password(&lone.kanidmd(&["scripting", "recover-account", ADMIN]));
        lone
    }
}

pub struct Lone {
    pub site: Site,
    /// As kubectl names it.
    pub object: String,
    home: (&'static str, &'static str),
}

impl Lone {
    pub fn pods(&self) -> Vec<Pod> {
        self.site.all::<Pod>().list(&format!("app={NAME}"))
    }

    fn client(&self) -> Option<Client> {
        let pod = self.pods().into_iter().find(|pod| pod.metadata.deletion_timestamp.is_none())?;
        Some(Client::new(format!("https://{}:8443", pod.status?.pod_ip?)))
    }

    pub fn await_server(&self) {
        wait_until("the server to answer", || self.pods().len() == 1 && self.client().is_some_and(|it| it.is_up()));
    }

    /// It must answer at once.
    #[track_caller]
    pub fn login(&self) -> Session {
        self.client().expect("a pod").login(ADMIN, &self.site.password).expect("a login")
    }

    #[track_caller]
    pub fn people(&self) -> Vec<String> {
        self.login().people().expect("the people")
    }

    fn kanidmd(&self, args: &[&str]) -> String {
        let pod = self.pods().pop().expect("a pod");
        let mut container = pod.spec.clone().expect("a spec").containers.remove(0);
        let config = container.args.take().map(|_| ["-c", "/config/kanidm-0.toml"]);
        let name = pod.name_any();
        let exec = ["exec", &name, "--", "/sbin/kanidmd"];
        self.site.kubectl(&[&exec[..], args, config.as_ref().map_or(&[][..], |words| &words[..])].concat())
    }

    /// The folder of the database, as the test sees it.
    pub fn home(&self) -> PathBuf {
        self.site.folder_of("state").join(self.home.1)
    }

    /// Adds [`A`], takes [`BACKUP`], and adds [`B`].
    pub fn make_mistake(&self) {
        self.login().add_person(A).expect("A is added");
        self.kanidmd(&["scripting", "backup", &format!("{}/{BACKUP}", self.home.0)]);
        self.login().add_person(B).expect("B is added");
    }

    /// The spec of a restore that sets nothing but the target's name and `source`.
    pub fn from(source: Value) -> Value {
        json!({"targetRef": {"name": NAME}, "source": source})
    }

    pub fn spec(&self) -> Value {
        let json = self.site.kubectl(&["get", &self.object, "-o", "json"]);
        let mut object: Value = serde_json::from_str(&json).expect("JSON");
        for key in [keys::HOLD, keys::SCALED_DOWN, keys::HELD_ROLLOUTS] {
            assert_eq!(object["metadata"]["annotations"].get(key), None);
        }
        object["spec"].take()
    }
}
