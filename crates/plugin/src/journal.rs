//! `journal`, which prints the sidecar's patch, and how the journal stands, for `status`.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use api::client::{Connection, Restores};
use api::protocol::journal::{self, Health, Settings};
use api::{AgentImageRef, Destination, KanidmBackupSchedule, TargetKind, TargetRef};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{ResourceExt, api::ApiResource};
use serde::Serialize;
use target::{Target, sidecar};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::page::{print_data, say};
use crate::{Error, Format, Result, Session, lookup, time};

const PATIENCE: Duration = Duration::from_secs(3);
const MOST_BYTES: u64 = 64 << 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    #[serde(flatten)]
    pub health: Option<Health>,
    /// Why its lag is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    unknown: Option<String>,
    /// No schedule has its destination and recipients any more. Nothing, if not even the target could be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outdated: Option<bool>,
}

pub async fn print_patch(connection: &Connection, reference: TargetRef, format: Option<Format>) -> Result<()> {
    let session = Session::open(connection).await?;
    let (api, name) = (&session.restores, &reference.name);
    let (schedules, image) = &scheduled(api, &reference).await?;
    let backups = &schedules[0].spec.template;
    let found = lookup::target(api, &lookup::with_hints(&reference, schedules)).await?;
    let lookup::Found { target, spec, unlisted } =
        found.ok_or_else(|| Error::Failed(format!("namespace {} has no target named {name}.", api.namespace)))?;
    unlisted.map_or(Ok(()), Err)?;
    check_claim(api, &target, &backups.destination).await?;
    print_data(&sidecar::patch(&target, &spec, backups, image)?, format.unwrap_or(Format::Yaml))?;

    if std::io::stdout().is_terminal() {
        let (kind, flags) = (target.kind.to_string().to_lowercase(), &session.flags);
        let how = if target.kind == TargetKind::Kanidm { " --type merge" } else { "" };
        let patch = format!("kubectl patch {kind} {name} {flags}{how} --patch-file /dev/stdin");
        say("");
        say("Put this in Git, or apply it now. That restarts Kanidm:");
        say(&format!("kubectl kanidm-restore journal {kind}/{name} {flags} | {patch}"));
    }
    Ok(())
}

/// The target's schedules, of which there is at least one, and the operator's image.
async fn scheduled(api: &Restores, target: &TargetRef) -> Result<(Vec<KanidmBackupSchedule>, AgentImageRef)> {
    let began = Instant::now();
    loop {
        let schedules = lookup::schedules(api, target).await?;
        let Some(first) = schedules.first() else {
            return Err(Error::Failed(format!(
                "no KanidmBackupSchedule in namespace {} backs {} up. The journal lies beside a schedule's backups, so create one first.",
                api.namespace, target.name
            )));
        };
        if let Some(image) = first.status.as_ref().and_then(|status| status.agent_image.clone()) {
            return Ok((schedules, image));
        }
        // A script may have only just created it.
        if began.elapsed() >= PATIENCE {
            return Err(Error::Failed(format!(
                "no operator has taken schedule {} up, so its image is not known. Check that the operator runs, and is as new as this plugin.",
                first.name_any()
            )));
        }
        tokio::time::sleep(PATIENCE / 10).await;
    }
}

/// Every member's pod would mount it, and those on other nodes could never start.
async fn check_claim(api: &Restores, target: &Target, destination: &Destination) -> Result<()> {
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

impl Standing {
    /// Nothing, if the target has no sidecar.
    pub async fn of(api: &Restores, target: &Target, schedules: &[KanidmBackupSchedule]) -> Option<Self> {
        let settings = match target.journal() {
            Ok(settings) => settings?,
            Err(failure) => return Some(Self::unread(&failure.into())),
        };
        let mut templates = schedules.iter().map(|schedule| &schedule.spec.template);
        let is_current =
            templates.any(|it| it.destination == settings.destination && it.encryption == settings.encryption);
        let answer =
            tokio::time::timeout(PATIENCE, ask(api, target, &settings)).await.unwrap_or_else(|_| Err(silent()));
        let unknown = answer.as_ref().err().map(Error::to_string);
        Some(Self { health: answer.ok(), unknown, outdated: Some(!is_current) })
    }

    /// The target cannot be read, so it may have a journal or not.
    pub fn unread(error: &Error) -> Self {
        Self { health: None, unknown: Some(error.to_string()), outdated: None }
    }

    pub fn in_words(&self, now: Timestamp) -> String {
        let Some(health) = &self.health else {
            let what = if self.outdated.is_some() { "lag unknown" } else { "unknown" };
            return format!("{what}: {}", self.unknown.as_deref().unwrap_or_default());
        };
        let last = health.last_change.map(|at| format!(", last change {}", time::with_age(at, now)));
        format!("lag {}{}", lag(health), last.unwrap_or_default())
    }
}

pub fn lag(health: &Health) -> String {
    time::length(SignedDuration::try_from_secs_f64(health.lag_seconds).unwrap_or_default())
}

fn silent() -> Error {
    Error::Failed("its sidecar does not answer".into())
}

async fn ask(api: &Restores, target: &Target, settings: &Settings) -> Result<Health> {
    let pods = api.job_pods();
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
