//! Finds the server and its data volume in a pod template.

use std::path::{Path, PathBuf};

use k8s_openapi::api::{
    apps::v1::StatefulSetSpec,
    core::v1::{Container, PersistentVolumeClaim, PodSpec, PodTemplateSpec},
};

use crate::{
    api::{ClaimName, Failure, GroupName, PodName, Reason, TargetRef, digest},
    model::quantity,
    protocol::Server,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub template: PodTemplateSpec,
    /// The container that runs kanidmd.
    pub container: Container,
    pub server: Server,
    pub data: DataVolume,
    /// The names of all the volumeClaimTemplates.
    pub claim_templates: Vec<String>,
    /// Changes when the pod would start differently.
    pub digest: String,
}

/// The pod volume that holds the database.
#[derive(Clone, Debug, PartialEq)]
pub enum DataVolume {
    Template {
        volume: String,
        template: Box<PersistentVolumeClaim>,
    },
    /// One PVC named in the pod template, which only a lone member can have.
    Fixed {
        volume: String,
        claim: ClaimName,
    },
}

impl DataVolume {
    pub fn volume(&self) -> &str {
        match self {
            Self::Template { volume, .. } | Self::Fixed { volume, .. } => volume,
        }
    }

    pub fn claim_of(&self, member: &PodName) -> ClaimName {
        match self {
            Self::Template { volume, .. } => format!("{volume}-{member}").into(),
            Self::Fixed { claim, .. } => claim.clone(),
        }
    }

    /// The storage class that a new PVC would name. Without one it gets the cluster's default.
    pub(crate) fn class(&self) -> Option<&str> {
        let Self::Template { template, .. } = self else { return None };
        template.spec.as_ref()?.storage_class_name.as_deref().filter(|class| !class.is_empty())
    }

    /// Whether a new PVC would be ReadWriteOncePod.
    pub fn is_exclusive(&self) -> bool {
        let Self::Template { template, .. } = self else { return false };
        template.spec.iter().flat_map(|spec| spec.access_modes.iter().flatten()).any(|mode| mode == "ReadWriteOncePod")
    }

    /// The pod that would be given `claim`, going by its name alone.
    pub fn pod_of<'a>(&self, claim: &'a ClaimName) -> Option<&'a str> {
        match self {
            Self::Template { volume, .. } => claim.as_str().strip_prefix(volume.as_str())?.strip_prefix('-'),
            Self::Fixed { .. } => None,
        }
    }
}

impl Workload {
    /// The PVCs that a member's pod has besides the one with its database.
    pub(crate) fn other_claims(&self, member: &PodName) -> Vec<ClaimName> {
        let volumes = self.template.spec.iter().flat_map(|pod| pod.volumes.iter().flatten());
        let fixed = volumes.filter(|volume| !self.claim_templates.contains(&volume.name));
        let fixed =
            fixed.filter_map(|volume| Some(volume.persistent_volume_claim.as_ref()?.claim_name.as_str().into()));
        let own = self.claim_templates.iter().map(|name| ClaimName::from(format!("{name}-{member}")));
        own.chain(fixed).filter(|claim| *claim != self.data.claim_of(member)).collect()
    }

    /// The server's, in bytes.
    pub(crate) fn memory_limit(&self) -> Option<u64> {
        self.container.resources.as_ref()?.limits.as_ref()?.get("memory").map(quantity::whole)
    }

    /// How long a member's pod is given to stop, unless its deletion says otherwise.
    pub(crate) fn grace_seconds(&self) -> i64 {
        const DEFAULT: i64 = 30;
        self.template.spec.as_ref().and_then(|pod| pod.termination_grace_period_seconds).unwrap_or(DEFAULT)
    }

    pub(super) fn read(group: &GroupName, spec: StatefulSetSpec, reference: &TargetRef) -> Result<Self, Failure> {
        let pod = spec.template.spec.clone().unwrap_or_default();
        let templates = spec.volume_claim_templates.unwrap_or_default();
        let container = server_container(group, &pod, reference)?.clone();
        let data = data_volume(&container, &pod, &templates).ok_or_else(|| {
            let message = format!(
                "Container {} of StatefulSet {group} mounts no PVC, so a restored database would not outlive its pod. Give it a volumeClaimTemplate.",
                container.name
            );
            Failure::new(Reason::NoPersistentVolume, message)
        })?;
        let mounts = |of_data: bool| {
            let mounts = container.volume_mounts.iter().flatten();
            mounts
                .filter(|mount| (mount.name == data.volume()) == of_data)
                .map(|mount| PathBuf::from(&mount.mount_path))
                .collect()
        };
        let server = Server {
            program: words(&container).find(|word| is_kanidmd(word)).map(PathBuf::from),
            config_path: reference.config_path.as_deref().or_else(|| config_argument(&container)).map(PathBuf::from),
            data_mounts: mounts(true),
            other_mounts: mounts(false),
        };
        Ok(Self {
            digest: digest(serde_json::to_vec(&pod).unwrap_or_default())[..16].to_owned(),
            claim_templates: templates.into_iter().filter_map(|template| template.metadata.name).collect(),
            template: spec.template,
            container,
            server,
            data,
        })
    }
}

fn words(container: &Container) -> impl Iterator<Item = &str> {
    container.command.iter().chain(&container.args).flatten().map(String::as_str)
}

fn is_kanidmd(word: &str) -> bool {
    !word.contains(char::is_whitespace) && Path::new(word).file_name().is_some_and(|name| name == "kanidmd")
}

fn server_container<'a>(group: &GroupName, pod: &'a PodSpec, reference: &TargetRef) -> Result<&'a Container, Failure> {
    let only = |test: &dyn Fn(&Container) -> bool| {
        let mut found = pod.containers.iter().filter(|container| test(container));
        found.next().filter(|_| found.next().is_none())
    };
    let found = match &reference.container {
        Some(name) => only(&|container| container.name == *name),
        None => only(&|_| true)
            .or_else(|| only(&|container| ["kanidm", "kanidmd"].contains(&container.name.as_str())))
            .or_else(|| only(&|container| words(container).any(is_kanidmd)))
            .or_else(|| {
                only(&|container| container.image.as_ref().is_some_and(|image| image.contains("kanidm/server")))
            }),
    };
    found.ok_or_else(|| {
        let names: Vec<_> = pod.containers.iter().map(|container| container.name.as_str()).collect();
        let message = format!(
            "Cannot tell which container of StatefulSet {group} runs kanidmd. Set spec.targetRef.container to one of: {}.",
            names.join(", ")
        );
        Failure::new(Reason::UnsupportedTarget, message)
    })
}

/// The value of kanidmd's `-c`. One that comes before `kanidmd` is a shell's.
fn config_argument(container: &Container) -> Option<&str> {
    let words: Vec<_> = words(container).collect();
    let start = match words.iter().position(|word| is_kanidmd(word)) {
        Some(position) => position,
        None if container.command.is_none() => 0,
        None => return None,
    };
    let mut arguments = words.into_iter().skip(start);
    while let Some(word) = arguments.next() {
        if ["-c", "--config", "--config-path"].contains(&word) {
            return arguments.next();
        }
        if let Some(path) = ["-c=", "--config=", "--config-path="].iter().find_map(|flag| word.strip_prefix(flag)) {
            return Some(path);
        }
    }
    None
}

/// Of the PVCs that the server mounts, the one nearest to its database. The agent checks the guess.
fn data_volume(container: &Container, pod: &PodSpec, templates: &[PersistentVolumeClaim]) -> Option<DataVolume> {
    let variable = container.env.iter().flatten().rfind(|variable| variable.name == "KANIDM_DB_PATH");
    let database = Path::new(variable.and_then(|variable| variable.value.as_deref()).unwrap_or("/data/kanidm.db"));
    let persistent = |name: &str| {
        let volume = name.to_owned();
        if let Some(template) = templates.iter().find(|template| template.metadata.name.as_deref() == Some(name)) {
            return Some(DataVolume::Template { volume, template: Box::new(template.clone()) });
        }
        let source =
            pod.volumes.iter().flatten().find(|volume| volume.name == name)?.persistent_volume_claim.as_ref()?;
        Some(DataVolume::Fixed { volume, claim: source.claim_name.as_str().into() })
    };
    let mounts = container.volume_mounts.iter().flatten().rev();
    mounts
        .filter_map(|mount| {
            Some((persistent(&mount.name)?, database.starts_with(&mount.mount_path).then_some(mount.mount_path.len())))
        })
        .max_by_key(|(_, depth)| *depth)
        .map(|(data, _)| data)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(containers: Value) -> Result<Workload, Failure> {
        let spec = json!({
            "selector": {},
            "template": {"spec": {"containers": containers}},
            "volumeClaimTemplates": [{"metadata": {"name": "backups"}}, {"metadata": {"name": "db"}}],
        });
        Workload::read(&"idm".into(), serde_json::from_value(spec).unwrap(), &TargetRef::default())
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
