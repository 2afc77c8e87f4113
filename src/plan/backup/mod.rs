//! A backup, and a schedule of them.

mod jobs;
mod planner;
pub mod schedule;
mod secondaries;
mod standing;
mod timetable;

use api::{Destination, Failure, KanidmBackup, Reason, Source};
use kube::ResourceExt;

use super::world::OwnBackup;

pub fn as_source(backup: &KanidmBackup, target: &str) -> Result<OwnBackup, Failure> {
    let refuse =
        |why: String| Failure::new(Reason::BackupNotFound, format!("KanidmBackup {} {why}", backup.name_any()));
    let Some(file) = backup.status.as_ref().and_then(|status| status.backup.as_ref()) else {
        let way_out = if backup.phase().is_finished() { "Choose another." } else { "Wait for it, then restore again." };
        return Err(refuse(format!("is {}, and has stored no file. {way_out}", backup.phase())));
    };
    let (destination, own_target) = (&backup.spec.destination, &backup.spec.target_ref.name);
    if matches!(destination, Destination::Local(_)) && own_target != target {
        return Err(refuse(format!(
            "lies on the volume of {own_target}. Give that PVC as source.persistentVolumeClaim."
        )));
    }
    let elsewhere = "was saved on someone's machine. Restore it from there, with the plugin's run --file.";
    let source = Source::at(destination, None).ok_or_else(|| refuse(elsewhere.to_owned()))?.naming(&file.name);

    let earlier = backup.status.iter().flat_map(|status| status.namesakes.iter().cloned());
    let choices: Vec<_> = earlier.chain([file.available()]).collect();
    let message = format!(
        "KanidmBackup {} was deleted and made again, so its name has meant several files. Name the one that you mean.",
        backup.name_any()
    );
    let ambiguity = (choices.len() > 1).then(|| Failure { choices, ..Failure::new(Reason::AmbiguousBackup, message) });
    Ok(OwnBackup { source, sha256: file.sha256.clone(), ambiguity })
}
