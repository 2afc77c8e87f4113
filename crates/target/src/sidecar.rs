//! The journal's sidecar, as a patch for a target.

use api::protocol::journal::{self, CONTAINER, Primary, Settings};
use api::{AgentImageRef, Destination, Failure, Format, KanidmBackupSpec, Reason, TargetKind, protocol::paths};
use k8s_openapi::api::core::v1::{
    Container, ContainerPort, EmptyDirVolumeSource, EnvVar, EnvVarSource, ObjectFieldSelector,
    PersistentVolumeClaimVolumeSource, PodSpec, ResourceRequirements, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde_json::{Map, Value, json};

use crate::{Controller, Group, Target, Workload, mounts, quantity};

/// The container, or one of its volumes.
fn is_ours(name: &str) -> bool {
    name.strip_prefix(CONTAINER).is_some_and(|rest| ["", "-no-token", "-s3", "-ca", "-claim"].contains(&rest))
}

impl Workload {
    fn sidecar(&self) -> Option<&Container> {
        self.template.spec.as_ref()?.containers.iter().find(|container| container.name == CONTAINER)
    }
}

impl Target {
    /// What the primary's sidecar has been told, if it has one.
    pub fn journal(&self) -> Result<Option<Settings>, Failure> {
        let Some(group) = self.groups.first() else { return Ok(None) };
        let sidecar = group.workload.as_ref().map_err(Failure::clone)?.sidecar();
        let variable = sidecar.and_then(|it| it.env.iter().flatten().find(|it| it.name == journal::SETTINGS_VARIABLE));
        let settings = variable.map(|it| serde_json::from_str(it.value.as_deref().unwrap_or_default())).transpose();
        settings.map_err(|error| {
            let why = format!("Its sidecar's {} cannot be read: {error}.", journal::SETTINGS_VARIABLE);
            Failure::new(Reason::UnsupportedTarget, why + " Use the plugin of the operator's version.")
        })
    }
}

/// A strategic merge patch. For a Kanidm it is a merge patch, which repeats the lists of its `spec`.
pub fn patch(
    target: &Target,
    spec: &Value,
    backups: &KanidmBackupSpec,
    image: &AgentImageRef,
) -> Result<Value, Failure> {
    let unsupported = |message: String| Failure::new(Reason::UnsupportedTarget, message);
    let no_group = || unsupported(format!("{} has no StatefulSet. Let Kaniop create it first.", target.name));
    let group = target.groups.first().ok_or_else(no_group)?;
    let workload = group.workload.as_deref().map_err(Failure::clone)?;
    if let Some(kanidm) = &target.owning_kanidm {
        return Err(unsupported(format!("Kaniop would take the patch off again. Name kanidm/{kanidm} as the target.")));
    }
    let pod = workload.template.spec.clone().unwrap_or_default();
    let (mut container, mut volumes) = (container(target, group, workload, backups, image)?, Vec::new());
    for (purpose, path, source) in places(&backups.destination, &pod)? {
        let claim_of = |volume: &Volume| Some(volume.persistent_volume_claim.as_ref()?.claim_name.clone());
        // The kubelet cannot mount one PVC as two volumes.
        let mut own = pod.volumes.iter().flatten().filter(|it| !is_ours(&it.name));
        let same = own.find(|it| claim_of(it).is_some() && claim_of(it) == claim_of(&source));
        let name = same.map_or_else(|| format!("{CONTAINER}-{purpose}"), |volume| volume.name.clone());
        let read_only = Some(claim_of(&source).is_none());
        let mount = VolumeMount { name: name.clone(), mount_path: path.to_owned(), read_only, ..Default::default() };
        container.volume_mounts.get_or_insert_default().push(mount);
        volumes.extend(same.is_none().then(|| json!(Volume { name, ..source })));
    }
    let secrets = image.pull_secrets.iter().map(|name| json!({"name": name})).collect();
    let ours = [("containers", vec![json!(container)]), ("volumes", volumes), ("imagePullSecrets", secrets)];
    let ours = ours.into_iter().filter(|(_, items)| !items.is_empty());
    Ok(match target.kind {
        TargetKind::Kanidm => {
            json!({"spec": Map::from_iter(ours.map(|(list, items)| (list.into(), whole(list, items, spec, workload))))})
        }
        _ => {
            let lists = Map::from_iter(ours.map(|(list, items)| (list.into(), merged(list, items, workload))));
            json!({"spec": {"template": {"spec": lists}}})
        }
    })
}

/// One list of a Kanidm's, with our items in place of any earlier ones.
fn whole(list: &str, ours: Vec<Value>, spec: &Value, workload: &Workload) -> Value {
    let is_other = |item: &&Value| !ours.contains(item) && !item["name"].as_str().is_some_and(is_ours);
    let mut others = Vec::from_iter(spec[list].as_array().into_iter().flatten().filter(is_other).cloned());
    // Kaniop would put the server last. First, it starts first and stays kubectl's default.
    if list == "containers" && others.iter().all(|it| it["name"] != workload.container.name) {
        others.insert(0, json!({"name": workload.container.name}));
    }
    [others, ours].concat().into()
}

/// One list of a pod's, which Kubernetes merges by name. What an earlier patch has left must go.
fn merged(list: &str, mut ours: Vec<Value>, workload: &Workload) -> Value {
    let pod = json!(workload.template.spec);
    let names = || pod[list].as_array().into_iter().flatten().filter_map(|item| item["name"].as_str());
    for item in ours.iter_mut().filter(|_| workload.sidecar().is_some()) {
        if list == "volumes" {
            item["$retainKeys"] = json!(item.as_object().map(|fields| Vec::from_iter(fields.keys().cloned())));
        }
        for inner in ["env", "volumeMounts"] {
            if let Some(Value::Array(items)) = item.get_mut(inner) {
                items.push(json!({"$patch": "replace"}));
            }
        }
    }
    // The order is the patch's, so the server is named before the sidecar.
    let first = names().filter(|name| list == "containers" && !is_ours(name)).map(|name| json!({"name": name}));
    let gone = names().filter(|name| is_ours(name) && ours.iter().all(|it| it["name"] != *name));
    first.chain(ours.clone()).chain(gone.map(|name| json!({"name": name, "$patch": "delete"}))).collect()
}

fn places(to: &Destination, pod: &PodSpec) -> Result<Vec<(&'static str, &'static str, Volume)>, Failure> {
    let no_token = Volume { empty_dir: Some(EmptyDirVolumeSource::default()), ..Volume::default() };
    let mut places = vec![("no-token", mounts::TOKEN_FOLDER, no_token)];
    match to {
        Destination::S3(s3) => {
            let own = pod.service_account_name.as_deref().unwrap_or("default");
            let other = s3.service_account_name.as_ref().filter(|it| *it != own && s3.credentials_secret_ref.is_none());
            if let Some(other) = other {
                let message = format!(
                    "The schedule reaches its bucket as the service account {other}, but a sidecar has its pod's, which is {own}. Run Kanidm as {other}, or give the schedule a credentialsSecretRef."
                );
                return Err(Failure::new(Reason::AccessDenied, message));
            }
            places.extend(mounts::of_bucket(s3));
        }
        Destination::PersistentVolumeClaim(claim) => {
            let source =
                PersistentVolumeClaimVolumeSource { claim_name: claim.claim_name.to_string(), read_only: None };
            let volume = Volume { persistent_volume_claim: Some(source), ..Volume::default() };
            places.push(("claim", paths::DESTINATION_CLAIM, volume));
        }
        Destination::Local(_) | Destination::Download(_) => {}
    }
    Ok(places)
}

/// It reads the server's configuration and files, so it has the server's variables, mounts and user.
fn container(
    target: &Target,
    group: &Group,
    workload: &Workload,
    backups: &KanidmBackupSpec,
    image: &AgentImageRef,
) -> Result<Container, Failure> {
    let server = &workload.container;
    let primary = if group.controller == Controller::Deployment { Primary::Deployment } else { Primary::Pod };
    let settings = Settings {
        format: Format,
        target: target.name.clone(),
        primary: primary(group.member(0).to_string()),
        server: workload.server.clone(),
        destination: backups.destination.clone(),
        encryption: backups.encryption.clone(),
    };
    let json =
        serde_json::to_string(&settings).map_err(|error| Failure::new(Reason::InvalidSpec, error.to_string()))?;
    let field = |name: &str, path: &str| {
        let field_ref = Some(ObjectFieldSelector { field_path: path.to_owned(), api_version: None });
        EnvVar { name: name.into(), value: None, value_from: Some(EnvVarSource { field_ref, ..Default::default() }) }
    };
    // Kubernetes would expand `$(NAME)` in a path.
    let value = Some(json.replace('$', "\\u0024"));
    let ours = [
        field(journal::POD_VARIABLE, "metadata.name"),
        field(journal::NAMESPACE_VARIABLE, "metadata.namespace"),
        EnvVar { name: journal::SETTINGS_VARIABLE.to_owned(), value, value_from: None },
    ];
    let mounts =
        server.volume_mounts.iter().flatten().filter(|it| it.mount_path.trim_end_matches('/') != mounts::TOKEN_FOLDER);
    let is_data = |mount: &VolumeMount| {
        mount.name == workload.data.volume() || workload.undecided.iter().any(|it| it.volume() == mount.name)
    };
    let mounts =
        mounts.map(|it| VolumeMount { read_only: it.read_only.max((!is_data(it)).then_some(true)), ..it.clone() });

    let mut security = server.security_context.clone().unwrap_or_default();
    let of_pod = workload.template.spec.as_ref().and_then(|pod| pod.security_context.clone()).unwrap_or_default();
    // Kanidm's image runs as root unless it is told otherwise, and ours does not.
    let is_root = of_pod.run_as_user.is_none() && security.run_as_non_root.or(of_pod.run_as_non_root) != Some(true);
    security.run_as_user = security.run_as_user.or(is_root.then_some(0));
    (security.read_only_root_filesystem, security.privileged) = (Some(true), None);

    let command =
        workload.unexpanded_command().into_iter().flat_map(|words| ["--".to_owned()].into_iter().chain(words));
    let (name, container_port) = (Some(journal::PORT_NAME.into()), journal::PORT.into());
    Ok(Container {
        name: CONTAINER.to_owned(),
        image: Some(image.reference.clone()),
        image_pull_policy: image.pull_policy.clone(),
        args: Some(["agent", "journal"].map(str::to_owned).into_iter().chain(command).collect()),
        working_dir: server.working_dir.clone(),
        env: Some(server.env.iter().flatten().cloned().chain(ours).collect()),
        env_from: server.env_from.clone(),
        ports: Some(vec![ContainerPort { name, container_port, ..Default::default() }]),
        volume_mounts: Some(mounts.collect()),
        resources: Some(resources(server)),
        security_context: Some(security),
        ..Container::default()
    })
}

/// It has a limit only where the server has, as a quota may demand: running out of memory would end the container.
fn resources(server: &Container) -> ResourceRequirements {
    let limits = server.resources.as_ref().and_then(|it| it.limits.clone()).map(|mut limits| {
        limits.retain(|name, _| ["cpu", "memory"].contains(&name.as_str()));
        limits
    });
    let requests = [("cpu", "10m"), ("memory", "32Mi")].map(|(name, least)| {
        let (least, limit) = (Quantity(least.to_owned()), limits.as_ref().and_then(|it| it.get(name)));
        (name.to_owned(), limit.filter(|it| quantity::value(it) < quantity::value(&least)).cloned().unwrap_or(least))
    });
    ResourceRequirements { requests: Some(requests.into()), limits, claims: None }
}
