//! Finds the server and its data volume in a pod template.

use std::path::{Path, PathBuf};

use api::protocol::{Server, journal};
use api::{ClaimName, Failure, PodName, Reason, TargetRef, digest};
use k8s_openapi::api::core::v1::{Container, PersistentVolumeClaim, PodSpec, PodTemplateSpec};
use kanidmd::server::{ENTRYPOINT, is_kanidmd};

use crate::{DataVolume, data_volume, quantity};

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub template: PodTemplateSpec,
    /// The container that runs kanidmd.
    pub container: Container,
    pub server: Server,
    pub data: DataVolume,
    /// The server's PVCs, if it has several and the template does not say which is `data`. That is then a guess.
    pub undecided: Vec<DataVolume>,
    /// The names of all the volumeClaimTemplates.
    pub claim_templates: Vec<String>,
    /// Changes when the pod would start differently.
    pub digest: String,
}

impl Workload {
    /// The PVCs that a member's pod has besides the one with its database.
    pub fn other_claims(&self, member: &PodName) -> Vec<ClaimName> {
        let volumes = self.template.spec.iter().flat_map(|pod| pod.volumes.iter().flatten());
        let fixed = volumes.filter(|volume| !self.claim_templates.contains(&volume.name));
        let fixed =
            fixed.filter_map(|volume| Some(volume.persistent_volume_claim.as_ref()?.claim_name.as_str().into()));
        let own = self.claim_templates.iter().map(|name| ClaimName::from(format!("{name}-{member}")));
        own.chain(fixed).filter(|claim| *claim != self.data.claim_of(member)).collect()
    }

    /// The server's, in bytes.
    pub fn memory_limit(&self) -> Option<u64> {
        self.container.resources.as_ref()?.limits.as_ref()?.get("memory").map(quantity::whole)
    }

    /// How long a member's pod is given to stop, unless its deletion says otherwise.
    pub fn grace_seconds(&self) -> i64 {
        const DEFAULT: i64 = 30;
        self.template.spec.as_ref().and_then(|pod| pod.termination_grace_period_seconds).unwrap_or(DEFAULT)
    }

    /// Without one, a pod is ready as soon as kanidmd runs.
    pub fn has_probe(&self) -> bool {
        self.container.readiness_probe.is_some() || self.container.startup_probe.is_some()
    }

    /// The server's command line, if it has a `$(VAR)` and so can be read only in a pod.
    pub fn unexpanded_command(&self) -> Option<Vec<String>> {
        Some(command_line(&self.container)).filter(|words| has_variables(words))
    }

    /// Of the undecided volumes, the one for a database at this path.
    pub fn volume_for(&self, database: Option<&Path>) -> &str {
        data_volume::nearest(&self.undecided, &self.container, database).unwrap_or(&self.data).volume()
    }

    /// `owner` is the kind and name of what has the template.
    pub(super) fn read(
        owner: &str,
        template: PodTemplateSpec,
        claim_templates: &[PersistentVolumeClaim],
        reference: &TargetRef,
    ) -> Result<Self, Failure> {
        let pod = template.spec.clone().unwrap_or_default();
        let container = server_container(owner, &pod, reference)?.clone();
        let mut candidates = data_volume::candidates(&container, &pod, claim_templates);
        let stated = data_volume::stated_path(&container);
        let data = match &reference.volume {
            Some(name) => candidates.iter().find(|candidate| candidate.volume() == name),
            None => data_volume::nearest(&candidates, &container, stated),
        };
        let data = data.cloned().ok_or_else(|| no_volume(owner, &container, &candidates))?;
        if candidates.len() == 1 || stated.is_some() || reference.volume.is_some() {
            candidates.clear();
        }
        let mounts = |of_data: bool| {
            let mounts = container.volume_mounts.iter().flatten().filter(|it| (it.name == data.volume()) == of_data);
            mounts.map(|mount| PathBuf::from(&mount.mount_path)).collect()
        };
        let server = Server {
            program: None,
            config_path: reference.config_path.as_deref().map(PathBuf::from),
            data_mounts: mounts(true),
            other_mounts: mounts(false),
        };
        let words = command_line(&container);
        Ok(Self {
            digest: digest(serde_json::to_vec(&pod).unwrap_or_default())[..16].to_owned(),
            claim_templates: claim_templates.iter().filter_map(|template| template.metadata.name.clone()).collect(),
            server: if has_variables(&words) { server } else { server.with_command(&words) },
            undecided: candidates,
            template,
            container,
            data,
        })
    }
}

fn no_volume(owner: &str, server: &Container, candidates: &[DataVolume]) -> Failure {
    let (name, volumes) = (&server.name, candidates.iter().map(DataVolume::volume).collect::<Vec<_>>().join(", "));
    let message = match candidates {
        [] => format!(
            "Container {name} of {owner} mounts no PVC, so a restored database would not outlive its pod. Give it a PVC or a volumeClaimTemplate."
        ),
        _ => format!(
            "spec.targetRef.volume names no PVC that container {name} of {owner} mounts. Set it to one of: {volumes}."
        ),
    };
    Failure::new(Reason::NoPersistentVolume, message)
}

fn words(container: &Container) -> impl Iterator<Item = &str> {
    container.command.iter().chain(&container.args).flatten().map(String::as_str)
}

fn command_line(container: &Container) -> Vec<String> {
    let entrypoint = (container.command.is_none() && !words(container).any(is_kanidmd)).then_some(ENTRYPOINT);
    entrypoint.into_iter().chain(words(container)).map(str::to_owned).collect()
}

fn has_variables(words: &[String]) -> bool {
    words.iter().any(|word| word.contains('$'))
}

fn server_container<'a>(owner: &str, pod: &'a PodSpec, reference: &TargetRef) -> Result<&'a Container, Failure> {
    let only = |test: &dyn Fn(&Container) -> bool| {
        let mut found =
            pod.containers.iter().filter(|container| container.name != journal::CONTAINER && test(container));
        found.next().filter(|_| found.next().is_none())
    };
    let found = match &reference.container {
        Some(name) => only(&|container| container.name == *name),
        None => only(&|_| true)
            .or_else(|| only(&|container| ["kanidm", "kanidmd"].contains(&container.name.as_str())))
            .or_else(|| only(&|container| words(container).any(is_kanidmd)))
            .or_else(|| only(&|container| container.image.iter().any(|image| image.contains("kanidm/server")))),
    };
    found.ok_or_else(|| {
        let names: Vec<_> = pod.containers.iter().map(|container| container.name.as_str()).collect();
        let message = format!(
            "Cannot tell which container of {owner} runs kanidmd. Set spec.targetRef.container to one of: {}.",
            names.join(", ")
        );
        Failure::new(Reason::UnsupportedTarget, message)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(containers: Value) -> Result<Workload, Failure> {
        let template = serde_json::from_value(json!({"spec": {"containers": containers}})).unwrap();
        let claims = ["backups", "db"].map(|name| serde_json::from_value(json!({"metadata": {"name": name}})).unwrap());
        Workload::read("StatefulSet idm", template, &claims, &TargetRef::default())
    }

    fn server(command: &[&str]) -> Value {
        let mounts = json!([{"name": "backups", "mountPath": "/data/backups"}, {"name": "db", "mountPath": "/data"}]);
        json!({"name": "main", "command": command, "volumeMounts": mounts})
    }

    #[test]
    fn the_server_and_its_database_are_found_among_others() {
        let workload =
            read(json!([{"name": "proxy"}, server(&["/sbin/kanidmd", "server", "-c", "/etc/s.toml"])])).unwrap();
        assert_eq!(workload.container.name, "main");
        assert_eq!(workload.data.claim_of(&"idm-1".into()).as_str(), "db-idm-1");
        assert_eq!(workload.server.config_path, Some("/etc/s.toml".into()));
        assert_eq!(workload.server.other_mounts, [PathBuf::from("/data/backups")]);
    }

    #[test]
    fn the_volume_stays_undecided_until_the_databases_path_is_known() {
        let with_path = |path: &str| {
            let mut container = server(&[]);
            container["env"] = json!([{"name": "KANIDM_DB_PATH", "value": path}]);
            read(json!([container])).unwrap()
        };
        let (stated, expanded) = (with_path("/data/backups/kanidm.db"), with_path("$(HOME)/kanidm.db"));
        assert_eq!((stated.data.volume(), stated.undecided.len()), ("backups", 0));
        assert_eq!((expanded.data.volume(), expanded.undecided.len()), ("db", 2));
        assert_eq!(expanded.volume_for(Some("/data/backups/kanidm.db".as_ref())), "backups");
    }

    #[test]
    fn a_shell_script_is_not_a_configuration_path() {
        let workload = read(json!([server(&["sh", "-c", "exec /sbin/kanidmd"])])).unwrap();
        assert_eq!((workload.server.program, workload.server.config_path), (None, None));
    }

    #[test]
    fn an_unclear_container_and_a_missing_pvc_are_named() {
        let unclear = read(json!([{"name": "a"}, {"name": "b"}])).unwrap_err();
        assert!(unclear.message.ends_with("one of: a, b."), "{unclear}");
        assert_eq!(read(json!([{"name": "a"}])).unwrap_err().reason, Reason::NoPersistentVolume);
    }
}
