//! Deploys the Kanidm `idm`, as Kaniop would or through Kaniop itself, and then checks what a restore leaves of it.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    time::{Duration, Instant},
};

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{Pod, Secret, Service},
};
use kube::ResourceExt;

use super::{
    kanidm::{ExternalNode, Group, Kanidm, KanidmSpec, Role, install_crd, remove_crd},
    shapes::{self, CERTIFICATE_KEY, CONFIG_PATH},
};
use crate::{
    harness::{kaniop::ADMIN_SECRET, *},
    support::{
        client::{ADMIN, Client, Failure, Session},
        server::{DOMAIN, recovered_password, shown_certificate},
    },
};

pub const PAUSE: &str = "kanidm.kaniop.rs/restore-in-progress";
/// Kaniop restarts its members several times after it deploys them.
const CALM: Duration = Duration::from_secs(20);
const CRD_LOCK: &str = "kaniop-crd";

pub struct KaniopSite {
    pub site: Site,
    pub spec: KanidmSpec,
    /// Keeps the test that removes the CRD apart from those that use it.
    _crd: File,
}

impl KaniopSite {
    /// Deployed, with [`A`] in [`BACKUP`] and [`B`] added after it.
    pub fn with_mistake(groups: Vec<Group>) -> Self {
        let mut idm = Self::planned(groups);
        idm.deploy_with_mistake();
        idm
    }

    /// A namespace with an operator, and no Kanidm yet.
    pub fn planned(groups: Vec<Group>) -> Self {
        let crd = lock_file(CRD_LOCK);
        crd.lock_shared().expect("the lock");
        Self::new(groups, crd)
    }

    /// The same, with an operator that has never seen Kaniop's CRD.
    pub fn planned_before_the_crd(groups: Vec<Group>) -> Self {
        let crd = lock_file(CRD_LOCK);
        crd.lock().expect("the lock");
        remove_crd();
        Self::new(groups, crd)
    }

    fn new(replica_groups: Vec<Group>, crd: File) -> Self {
        let site = Setup::members(0).start();
        site.all::<StatefulSet>().delete("idm");
        site.all::<Service>().delete("idm");
        let mut selector = shapes::cluster_labels("idm");
        selector["app"] = json!(null);
        site.all::<Service>().patch("idm-clients", json!({"spec": {"selector": selector}}));
        let (domain, image) = (DOMAIN.into(), setting("SERVER_IMAGE"));
        let spec = KanidmSpec { domain, image, replica_groups, external_replication_nodes: Vec::new() };
        Self { site, spec, _crd: crd }
    }

    /// Lets a server that the restore cannot reach pull from the members. It never connects.
    pub fn add_external_node(&mut self, hostname: &str) {
        let mut tls = self.site.all::<Secret>().get("idm-tls").data.expect("data");
        let pem = String::from_utf8(tls.remove("tls.crt").expect("a certificate").0).expect("PEM");
        let base64: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
        let certificate = base64.replace('+', "-").replace('/', "_");
        let secret = json!({"metadata": {"name": "outsider"}, "stringData": {CERTIFICATE_KEY: certificate}});
        self.site.all::<Secret>().create(secret);
        self.spec.external_replication_nodes.push(ExternalNode {
            name: "outsider".into(),
            hostname: hostname.into(),
            port: 8444,
            certificate: serde_json::from_value(json!({"name": "outsider", "key": CERTIFICATE_KEY})).expect("a key"),
            link: "allow-pull".into(),
        });
    }

    pub fn deploy_with_mistake(&mut self) {
        if kaniop::is_at_hand() {
            self.deploy_through_kaniop();
            return self.make_mistake();
        }
        install_crd();
        let kanidm = self.site.all::<Kanidm>().create(json!(Kanidm::new("idm", self.spec.clone())));
        self.site.all::<Service>().create(shapes::service(&kanidm));
        for group in &self.spec.replica_groups {
            self.site.all::<StatefulSet>().create(shapes::stateful_set(&kanidm, group));
        }
        self.await_members();
        for member in self.spec.members() {
            let certificate = shown_certificate(&self.kanidmd(&member, &["show-replication-certificate"]));
            let secret = shapes::secret(&kanidm, &format!("{member}-cert"), CERTIFICATE_KEY, &certificate);
            self.site.all::<Secret>().create(secret);
        }
        self.reset_admin_password();
        self.make_mistake();

        // Members read each other's certificates when they start.
        let primary = self.spec.primary();
        self.restart(&primary);
        for member in self.spec.members().iter().filter(|member| **member != primary) {
            self.restart(member);
            wait_until(&format!("{member} to refresh"), || self.try_login(member).is_ok());
        }
    }

    fn deploy_through_kaniop(&mut self) {
        kaniop::start(&self.site);
        // Kaniop sets the admin's password in the first group, where only the primary's would last.
        let mut primary_first = self.spec.clone();
        primary_first.replica_groups.sort_by_key(|group| !group.primary_node);
        let mut spec = json!(primary_first);
        spec["env"] = json!([{"name": "KANIDM_REPLICATION_TASK_POLL_INTERVAL", "value": "1"}]);
        kaniop::deploy(&self.site, spec);
        self.read_admin_secret();
        self.site.all::<Kanidm>().patch("idm", json!({"spec": {"replicaGroups": self.spec.replica_groups}}));
        let members = self.spec.members();
        let mut calm = (Vec::new(), Instant::now());
        wait_until("Kaniop's members to settle", || {
            let pods = self.pod_uids();
            if pods != calm.0 || !members.iter().all(|member| self.is_ready(member)) {
                calm = (pods, Instant::now());
            }
            if calm.1.elapsed() < CALM {
                return false;
            }
            // Kanidm's automatic refresh can stall for good while its peers restart.
            let empty: Vec<_> = members.iter().filter(|member| self.try_login(member).is_err()).collect();
            empty.iter().for_each(|member| self.restart(member));
            empty.is_empty()
        });
    }

    /// Waits for Kaniop to make it.
    pub fn read_admin_secret(&mut self) {
        self.site.password = wait_for("Kaniop to set a password", || kaniop::admin_password(&self.site));
    }

    fn make_mistake(&self) {
        let primary = self.spec.primary();
        self.login(&primary).add_person(A).expect("the person is added");
        // Kaniop's own restore looks only there.
        fs::create_dir_all(self.site.folder_of(&format!("kanidm-data-{primary}")).join("backups")).expect("a folder");
        self.kanidmd(&primary, &["scripting", "backup", &format!("/data/backups/{BACKUP}")]);
        self.login(&primary).add_person(B).expect("the person is added");
    }

    /// Gives `idm_admin` a new password, and puts it in a new admin Secret.
    pub fn reset_admin_password(&mut self) {
        if kaniop::is_at_hand() {
            self.site.all::<Secret>().delete(ADMIN_SECRET);
            return self.read_admin_secret();
        }
        let output = self.kanidmd(&self.spec.primary(), &["scripting", "recover-account", ADMIN]);
        self.site.password = recovered_password(&output);
        let secret = shapes::secret(&self.kanidm(), ADMIN_SECRET, "IDM_ADMIN_PASSWORD", &self.site.password);
        self.site.all::<Secret>().delete(ADMIN_SECRET);
        self.site.all::<Secret>().create(secret);
    }

    fn kanidmd(&self, member: &str, args: &[&str]) -> String {
        // Kaniop writes no file for a lone member.
        let has_file = !kaniop::is_at_hand() || self.spec.members().len() > 1;
        let config: &[_] = if has_file { &["-c", CONFIG_PATH] } else { &[] };
        self.site.kubectl(&[&["exec", member, "-c", "kanidm", "--", "kanidmd"], config, args].concat())
    }

    fn restart(&self, member: &str) {
        let old = self.pod(member).and_then(|pod| pod.uid());
        self.site.all::<Pod>().delete(member);
        wait_until(&format!("{member} to restart"), || {
            self.pod(member).is_some_and(|pod| pod.uid() != old) && self.is_ready(member)
        });
    }

    pub fn kanidm(&self) -> Kanidm {
        self.site.all().get("idm")
    }

    pub fn annotation(&self, key: &str) -> Option<String> {
        self.kanidm().annotations().get(key).cloned()
    }

    pub fn annotate(&self, key: &str, value: Option<&str>) {
        self.site.all::<Kanidm>().patch("idm", json!({"metadata": {"annotations": {key: value}}}));
    }

    /// The member's own pod: never a placeholder that has taken its name.
    pub fn pod(&self, member: &str) -> Option<Pod> {
        self.site.all::<Pod>().find(member).filter(|pod| !pod.labels().contains_key(keys::TASK))
    }

    fn is_ready(&self, member: &str) -> bool {
        let containers = self.pod(member).and_then(|pod| pod.status?.container_statuses);
        containers.is_some_and(|containers| containers.iter().all(|container| container.ready))
    }

    pub fn await_members(&self) {
        for member in self.spec.members() {
            wait_until(&format!("{member} to be ready"), || self.is_ready(&member));
        }
    }

    pub fn pod_uids(&self) -> Vec<Option<String>> {
        self.spec.members().iter().map(|member| self.pod(member)?.uid()).collect()
    }

    /// The UID of each Secret of the Kanidm's that Kaniop made, by name.
    pub fn secrets(&self) -> BTreeMap<String, Option<String>> {
        let secrets = self.site.all::<Secret>().list("app.kubernetes.io/managed-by=kaniop-kanidm");
        secrets.iter().map(|secret| (secret.name_any(), secret.uid())).collect()
    }

    /// Each group's live `spec.replicas`.
    pub fn replicas(&self) -> Vec<i32> {
        let live = |group: &Group| self.site.all::<StatefulSet>().get(&group.stateful_set()).spec?.replicas;
        self.spec.replica_groups.iter().map(|group| live(group).expect("replicas")).collect()
    }

    /// Scales every group as the Kanidm asks, which is what each of Kaniop's reconciles does.
    pub fn reconcile(&self) {
        for group in &self.spec.replica_groups {
            self.site.all::<StatefulSet>().patch(&group.stateful_set(), json!({"spec": {"replicas": group.replicas}}));
        }
    }

    pub fn try_login(&self, member: &str) -> Result<Session, Failure> {
        let address = self.pod(member).and_then(|pod| pod.status?.pod_ip).expect("an address");
        Client::new(format!("https://{address}:8443")).login(ADMIN, &self.site.password)
    }

    #[track_caller]
    pub fn login(&self, member: &str) -> Session {
        self.try_login(member).unwrap_or_else(|failure| panic!("{member}: {failure}"))
    }

    /// Every member is ready, has exactly these people, and hears from every writer. Kaniop is in charge again.
    #[track_caller]
    pub fn assert_whole(&self, people: &[&str]) {
        let members = self.spec.members();
        assert!(members.iter().all(|member| self.is_ready(member)), "a member is not ready");
        let sessions: Vec<_> = members.iter().map(|member| self.login(member)).collect();
        let writable = self.spec.replica_groups.iter().filter(|group| group.role == Role::WriteReplica);
        let writers: Vec<_> = writable.flat_map(Group::members).map(|member| self.login(&member)).collect();
        assert_writes_spread(&writers, &sessions);
        for (member, session) in members.iter().zip(&sessions) {
            assert_eq!(session.people().expect("the people are listed"), people, "on {member}");
        }
        assert_eq!((self.annotation(PAUSE), self.annotation(keys::HOLD)), (None, None));
        wait_until("the operator's Jobs, pods and Secrets to go", || self.site.leftovers().is_empty());
    }
}

impl Drop for KaniopSite {
    /// Kaniop goes with the namespace, and would leave its finalizer.
    fn drop(&mut self) {
        self.site.try_kubectl(&["delete", "kanidm/idm", "--wait=false", "--cascade=orphan"]);
        self.site.try_kubectl(&["patch", "kanidm/idm", "--type=merge", "-p", r#"{"metadata":{"finalizers":null}}"#]);
    }
}
