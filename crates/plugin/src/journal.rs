//! `journal`, which prints the sidecar's patch, and how the journal stands, for `status`.

use std::time::{Duration, Instant};

use api::{
    AgentImageRef, Destination, KanidmBackupSchedule, KanidmBackupSpec, TargetKind, TargetRef,
    client::{Connection, Restores},
    protocol::journal::{self, Health, Settings},
    resource_of,
};
use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::PersistentVolumeClaim};
use kube::{ResourceExt, api::ApiResource};
use serde::Serialize;
use serde_json::Value;
use target::{Target, kaniop, sidecar};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{
    Error,
    page::{Format, PLAIN, Page, print_data},
    places,
    session::Session,
};

const PATIENCE: Duration = Duration::from_secs(3);
const MOST_BYTES: u64 = 64 << 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    #[serde(flatten)]
    pub health: Option<Health>,
    /// Why its lag is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
    /// No schedule has its destination and recipients any more.
    pub outdated: bool,
}

pub async fn print_patch(connection: &Connection, reference: TargetRef, format: Option<Format>) -> Result<(), Error> {
    let session = Session::open(connection).await?;
    let (api, name) = (&session.restores, &reference.name);
    let (backups, image) = &scheduled(api, &reference).await?;
    let reference = with_hints(reference.clone(), &backups.target_ref);
    let found = find(api, &reference).await?;
    let (target, spec) =
        found.ok_or_else(|| Error::Failed(format!("namespace {} has no target named {name}.", api.namespace)))?;
    check_claim(api, &target, &backups.destination).await?;
    print_data(&sidecar::patch(&target, &spec, backups, image)?, format.unwrap_or(Format::Yaml))?;

    let (kind, how) =
        (target.kind.to_string().to_lowercase(), if target.kind == TargetKind::Kanidm { " --type merge" } else { "" });
    let flags = &session.flags;
    let command = format!(
        "kubectl kanidm-restore journal {kind}/{name} {flags} | kubectl patch {kind} {name} {flags}{how} --patch-file /dev/stdin"
    );
    if std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        Page::default()
            .gap()
            .line(PLAIN, "Put this in Git, or apply it now. That restarts Kanidm:")
            .line(PLAIN, &command)
            .eprint();
    }
    Ok(())
}

/// How the target's schedule stores its backups, and the operator's image.
async fn scheduled(api: &Restores, target: &TargetRef) -> Result<(KanidmBackupSpec, AgentImageRef), Error> {
    let began = Instant::now();
    loop {
        let schedule = places::schedules(api, target).await?.into_iter().next().ok_or_else(|| {
            Error::Failed(format!(
                "no KanidmBackupSchedule in namespace {} backs {} up. The journal lies beside a schedule's backups, so create one first.",
                api.namespace, target.name
            ))
        })?;
        let name = schedule.name_any();
        match schedule.status.and_then(|status| status.agent_image) {
            Some(image) => return Ok((schedule.spec.template, image)),
            // A script may have only just created it.
            None if began.elapsed() < PATIENCE => tokio::time::sleep(PATIENCE / 10).await,
            None => {
                return Err(Error::Failed(format!(
                    "no operator has taken schedule {name} up, so its image is not known. Check that the operator runs, and is as new as this plugin."
                )));
            }
        }
    }
}

fn with_hints(typed: TargetRef, scheduled: &TargetRef) -> TargetRef {
    let TargetRef { kind, container, config_path, volume, .. } = scheduled.clone();
    TargetRef {
        kind: typed.kind.or(kind),
        container: typed.container.or(container),
        config_path: typed.config_path.or(config_path),
        volume: typed.volume.or(volume),
        ..typed
    }
}

/// Every member's pod would mount it, and those on other nodes could never start.
async fn check_claim(api: &Restores, target: &Target, destination: &Destination) -> Result<(), Error> {
    let Some(name) = destination.claim().map(|claim| claim.claim_name.as_str()) else { return Ok(()) };
    let claim = api.other(&ApiResource::erase::<PersistentVolumeClaim>(&()), name).await?;
    let claim =
        claim.ok_or_else(|| Error::Failed(format!("Kanidm could not start without PVC {name}. Create it first.")))?;
    let is_shared = claim.data["spec"]["accessModes"].as_array().is_some_and(|it| it.contains(&"ReadWriteMany".into()));
    if is_shared || target.groups.iter().map(|group| group.replicas).sum::<u32>() <= 1 {
        return Ok(());
    }
    Err(Error::Failed(format!(
        "every member would mount PVC {name}, which is not ReadWriteMany. Have the schedule write to a bucket, or to such a PVC."
    )))
}

/// With its `spec`.
async fn find(api: &Restores, reference: &TargetRef) -> Result<Option<(Target, Value)>, Error> {
    let kinds = [TargetKind::Kanidm, TargetKind::StatefulSet, TargetKind::Deployment];
    let mut refusal = Ok(None);
    for kind in kinds.into_iter().filter(|kind| reference.kind.is_none_or(|wanted| wanted == *kind)) {
        let object = match api.other(&resource_of(kind), &reference.name).await {
            Ok(Some(object)) => object,
            other => {
                refusal = refusal.and(other.map(|_| None));
                continue;
            }
        };
        let (spec, unreadable) =
            (object.data["spec"].clone(), |error| Error::Failed(format!("cannot read the target: {error}")));
        let target = match kind {
            TargetKind::StatefulSet => Target::from_stateful_set(&object.try_parse().map_err(unreadable)?, reference),
            TargetKind::Deployment => Target::from_deployment(&object.try_parse().map_err(unreadable)?, reference),
            TargetKind::Kanidm => {
                let sets =
                    api.of_kind::<StatefulSet>().list(&format!("{}={}", kaniop::CLUSTER_LABEL, reference.name)).await?;
                Target::from_kanidm(&object, sets.iter(), reference)
            }
        };
        return Ok(Some((target, spec)));
    }
    Ok(refusal?)
}

/// Nothing, if the target has no sidecar.
pub async fn standing(api: &Restores, reference: &TargetRef, schedules: &[KanidmBackupSchedule]) -> Option<Standing> {
    let reference =
        schedules.first().map_or(reference.clone(), |it| with_hints(reference.clone(), &it.spec.template.target_ref));
    let (target, _) = find(api, &reference).await.ok()??;
    let settings = target.groups.first()?.workload.as_ref().ok()?.journal()?;
    let mut templates = schedules.iter().map(|schedule| &schedule.spec.template);
    let outdated = !templates.any(|it| it.destination == settings.destination && it.encryption == settings.encryption);
    let answer = tokio::time::timeout(PATIENCE, ask(api, &target, &settings)).await;
    let (health, unknown) = match answer.unwrap_or_else(|_| Err(Error::Failed("its sidecar does not answer".into()))) {
        Ok(health) => (Some(health), None),
        Err(error) => (None, Some(error.to_string())),
    };
    Some(Standing { health, unknown, outdated })
}

async fn ask(api: &Restores, target: &Target, settings: &Settings) -> Result<Health, Error> {
    let (pods, silent) = (api.job_pods(), || Error::Failed("its sidecar does not answer".into()));
    let labels = target.groups.first().into_iter().flat_map(|group| &group.labels);
    let selector = labels.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",");
    let running = pods.with_labels(&selector).await?.into_iter().find(|pod| settings.primary.is(pod));
    let pod = running.ok_or_else(|| Error::Failed("the primary does not run".into()))?;
    let mut stream = pods.forward(&pod, journal::PORT).await?.take_stream(journal::PORT).ok_or_else(silent)?;
    let mut answer = String::new();
    stream.write_all(b"GET /status HTTP/1.0\r\n\r\n").await?;
    stream.take(MOST_BYTES).read_to_string(&mut answer).await?;
    answer.split_once("\r\n\r\n").and_then(|(_, body)| serde_json::from_str(body).ok()).ok_or_else(silent)
}
