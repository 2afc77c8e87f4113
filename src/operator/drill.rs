//! A drill: one dry run of a target's newest backup, kept for a while as a record.

use std::{cmp::Reverse, num::NonZeroUsize, pin::pin};

use api::{
    KanidmRestore, KanidmRestoreSpec, Period, Phase,
    client::{self, Connection, News, Restores, name_stem},
    history::{self, Category},
    keys::{DRILL, DRILL_NAME},
    label_value,
};
use futures::TryStreamExt;
use kube::{ResourceExt, api::ObjectMeta};
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{info, warn};

#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The KanidmRestore's spec, as JSON. It always runs with dryRun
    #[arg(long, value_parser = read_spec)]
    spec: Box<KanidmRestoreSpec>,
    /// Tells it from other drills of the same target. Each has its own history and metrics
    #[arg(long)]
    name: Option<String>,
    /// How many drills of this target to keep. The last good one is kept as well
    #[arg(long, default_value = "3")]
    history: NonZeroUsize,
    /// How long to wait for the result
    #[arg(long, default_value = "2h")]
    timeout: Period,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] client::Error),
    #[error("drill {name} failed: {why}")]
    Failed { name: String, why: String },
    #[error("drill {0} was deleted before it finished")]
    Deleted(String),
    #[error("drill {0} did not finish in {1}: check that the operator runs and watches this namespace")]
    TimedOut(String, Period),
    #[error("told to stop: drill {0} goes on, and its status will have the result")]
    Stopped(String),
    #[error("cannot listen for signals: {0}")]
    Signals(#[from] std::io::Error),
}

/// Runs one drill and prunes the old ones. It is an error unless the backup restored.
pub async fn run(args: Args) -> Result<(), Error> {
    let restores = args.connection.open().await?;
    let target = label_value(&args.spec.target_ref.name);
    let name = args.name.as_deref().map(label_value);
    let selector = format!(
        "{DRILL}={target},{}",
        name.as_ref().map_or(format!("!{DRILL_NAME}"), |name| format!("{DRILL_NAME}={name}"))
    );
    let labels = [(DRILL.to_owned(), target.clone())].into_iter().chain(name.map(|name| (DRILL_NAME.to_owned(), name)));
    let metadata = ObjectMeta {
        generate_name: Some(format!("{}-drill-", name_stem(&target))),
        labels: Some(labels.collect()),
        ..Default::default()
    };
    let spec = KanidmRestoreSpec { dry_run: true, list_backups: false, ..*args.spec };
    let drill = restores.create(&KanidmRestore { metadata, spec, status: None }).await?;
    info!(drill = drill.name_any(), "started");

    // A container's first process ignores SIGTERM unless it listens, and would hold up a drain.
    let mut terminate = signal(SignalKind::terminate())?;
    let result = tokio::select! {
        result = result_of(&restores, &drill) => result,
        () = tokio::time::sleep(args.timeout.0.unsigned_abs()) => Err(Error::TimedOut(drill.name_any(), args.timeout)),
        _ = terminate.recv() => Err(Error::Stopped(drill.name_any())),
    };
    // A failure to prune says nothing about the backup, and the next drill prunes again.
    if let Err(error) = prune(&restores, &selector, args.history).await {
        warn!(%error, "cannot prune old drills");
    }
    result
}

async fn result_of(restores: &Restores, drill: &KanidmRestore) -> Result<(), Error> {
    let name = drill.name_any();
    let mut news = pin!(restores.watch(drill));
    loop {
        let status = match news.try_next().await? {
            Some(News::Changed(drill)) => drill.status.unwrap_or_default(),
            Some(News::Gone) | None => return Err(Error::Deleted(name)),
            Some(News::Reconnecting(why)) => {
                warn!(why, "reconnecting");
                continue;
            }
        };
        match status.phase {
            Phase::Completed => {
                let blockers: Vec<_> = status.blockers.iter().map(|blocker| &blocker.message).collect();
                info!(drill = name, backup = ?status.backup, warnings = ?status.warnings, ?blockers, "passed");
                return Ok(());
            }
            Phase::Failed => {
                let reason = status.reason.map_or("Failed", Into::into);
                return Err(Error::Failed { name, why: format!("{reason}: {:?}", status.message) });
            }
            _ => {}
        }
    }
}

async fn prune(restores: &Restores, selector: &str, keep: NonZeroUsize) -> Result<(), client::Error> {
    for old in surplus(restores.list(selector).await?, keep) {
        restores.delete(&old).await?;
        info!(drill = old.name_any(), "pruned");
    }
    Ok(())
}

/// All but the newest `keep` and the last good one, which the metrics are read from.
fn surplus(mut drills: Vec<KanidmRestore>, keep: NonZeroUsize) -> Vec<KanidmRestore> {
    // The label alone is not enough: deleting a real restore would cancel it.
    drills.retain(|drill| history::category(drill) == Category::Drill);
    drills.sort_by_key(|drill| Reverse((history::created_at(drill), history::moved_at(drill))));
    let last_good = drills.iter().position(|drill| history::phase(drill) == Phase::Completed);
    let older = drills.into_iter().enumerate().skip(keep.get());
    older.filter(|&(place, _)| Some(place) != last_good).map(|(_, drill)| drill).collect()
}

fn read_spec(json: &str) -> Result<Box<KanidmRestoreSpec>, String> {
    let text = |error: serde_json::Error| error.to_string();
    let given: Value = serde_json::from_str(json).map_err(text)?;
    let spec: Box<KanidmRestoreSpec> = serde_json::from_value(given.clone()).map_err(text)?;
    let kept = serde_json::to_value(&spec).map_err(text)?;
    match dropped_field(&given, &kept) {
        Some(field) => Err(format!("{field} is not a field of a drill")),
        None => Ok(spec),
    }
}

/// A misspelt field would be ignored, and the drill would pass on some other backup.
fn dropped_field(given: &Value, kept: &Value) -> Option<String> {
    let says_nothing = |value: &Value| matches!(value.to_string().as_str(), "null" | "false" | "[]" | "{}");
    given.as_object()?.iter().find_map(|(key, value)| match kept.get(key) {
        Some(kept) => dropped_field(value, kept).map(|inner| format!("{key}.{inner}")),
        None => (!says_nothing(value)).then(|| key.clone()),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn drill(day: u8, phase: Phase, dry_run: bool) -> KanidmRestore {
        let created = format!("2026-01-0{day}T00:00:00Z");
        serde_json::from_value(json!({
            "metadata": { "name": day.to_string(), "creationTimestamp": created, "labels": { DRILL: "idm" } },
            "spec": { "targetRef": { "name": "idm" }, "source": { "local": {} }, "dryRun": dry_run },
            "status": { "phase": phase },
        }))
        .unwrap()
    }

    fn pruned(drills: Vec<KanidmRestore>, keep: usize) -> Vec<String> {
        surplus(drills, keep.try_into().unwrap()).iter().map(ResourceExt::name_any).collect()
    }

    #[test]
    fn the_last_good_drill_outlives_the_history() {
        let phases = [Phase::Completed, Phase::Completed, Phase::Pending, Phase::Failed, Phase::Failed];
        let drills = (1..).zip(phases).map(|(day, phase)| drill(day, phase, true)).collect();
        assert_eq!(pruned(drills, 2), ["3", "1"]);
    }

    #[test]
    fn a_real_restore_with_the_label_is_never_pruned() {
        let drills =
            vec![drill(1, Phase::Staging, false), drill(2, Phase::Failed, true), drill(3, Phase::Failed, true)];
        assert_eq!(pruned(drills, 1), ["2"]);
    }

    #[test]
    fn a_misspelt_field_is_refused() {
        let spec =
            |source: &str| read_spec(&format!(r#"{{"targetRef":{{"name":"idm"}},"allow":[],"source":{source}}}"#));
        assert!(spec(r#"{"s3":{"bucket":"b","path":"p"}}"#).is_ok());
        assert_eq!(
            spec(r#"{"s3":{"bucket":"b","prefix":"p"}}"#).unwrap_err(),
            "source.s3.prefix is not a field of a drill"
        );
    }
}
