//! One of our backups as the source of a restore.

use kube::ResourceExt;

use crate::{
    api::{ClaimSource, Destination, Failure, KanidmBackup, LocalSource, Reason, S3Source},
    plan::world::OwnBackup,
    protocol::Origin,
};

pub fn as_source(backup: &KanidmBackup, target: &str) -> Result<OwnBackup, Failure> {
    let refuse =
        |why: String| Failure::new(Reason::BackupNotFound, format!("KanidmBackup {} {why}", backup.name_any()));
    let Some(file) = backup.status.as_ref().and_then(|status| status.backup.as_ref()) else {
        let way_out = if backup.phase().is_finished() { "Choose another." } else { "Wait for it, then restore again." };
        return Err(refuse(format!("is {}, and has stored no file. {way_out}", backup.phase())));
    };
    let (name, own_target) = (Some(file.name.clone()), &backup.spec.target_ref.name);
    let origin = match &backup.spec.destination {
        Destination::Local(_) if own_target != target => {
            return Err(refuse(format!(
                "lies on the volume of {own_target}. Give that PVC as source.persistentVolumeClaim."
            )));
        }
        Destination::Local(_) => Origin::Local(LocalSource { file_name: name, before: None }),
        Destination::PersistentVolumeClaim(to) => {
            Origin::Claim(ClaimSource { claim_name: to.claim_name.clone(), path: name, before: None })
        }
        Destination::S3(s3) => Origin::S3(Box::new(S3Source { path: name, ..S3Source::clone(s3) })),
        Destination::Download(_) => {
            return Err(refuse(
                "was saved on someone's machine. Restore it from there, with the plugin's run --file.".into(),
            ));
        }
    };
    Ok(OwnBackup { origin, sha256: file.sha256.clone() })
}
