//! What restores and queries both ask of a spec and its source.

use std::path::{Component, Path};

use api::{
    Failure, KanidmRestore, KanidmRestoreSpec, Reason, Source, command_line,
    protocol::{AgeKeys, DiffTo, Origin},
};
use kube::ResourceExt;
use model::text::some_of;

use super::{
    runner::{Runner, Slot},
    storing,
    world::World,
};

pub fn is_understood(spec: &KanidmRestoreSpec) -> Result<(), Failure> {
    if spec.unknown_fields.is_empty() {
        return Ok(());
    }
    let message = format!(
        "This release of the operator does not know {}, and will not restore as if it were not there. Upgrade the operator to the release of its CRD.",
        some_of(spec.unknown_fields.iter().map(|path| format!("spec.{path}")), 5)
    );
    Err(Failure::new(Reason::InvalidSpec, message))
}

/// What a Job reads, for every source but `primary`.
pub fn origin(spec: &KanidmRestoreSpec, world: &World) -> Result<Origin, Failure> {
    let own = world.own_backup.clone().transpose()?;
    if let Some(ambiguity) = own.as_ref().and_then(|own| own.ambiguity.clone()) {
        return Err(ambiguity);
    }
    Ok(match own.map_or_else(|| spec.source.clone(), |own| own.source) {
        Source::Local(local) => Origin::Local(local),
        Source::PersistentVolumeClaim(claim) => Origin::Claim(claim),
        Source::S3(s3) => Origin::S3(s3),
        Source::Previous(previous) => Origin::Previous(previous),
        Source::Upload(transfer) => Origin::Upload(transfer),
        Source::BackupRef(backup) => {
            let missing =
                || Failure::new(Reason::BackupNotFound, format!("There is no KanidmBackup named {}.", backup.name));
            Origin::S3(Box::new(world.backup_ref.clone().ok_or_else(missing)??))
        }
        Source::Primary(_) => return Err(Failure::new(Reason::InvalidSpec, "source.primary has no backups.")),
    })
}

/// Puts the command for each of a refusal's choices into its message.
pub fn with_commands(restore: &KanidmRestore, world: &World, failure: &Failure) -> Failure {
    let (spec, flags) = (&restore.spec, format!("-n {}", restore.namespace().unwrap_or_default()));
    let source = world.own_backup.clone().and_then(Result::ok).map_or_else(|| spec.source.clone(), |own| own.source);
    let command = |backup: &str| command_line::of("run", &spec.with_source(source.clone().naming(backup)), &flags);
    Failure::new(failure.reason, command_line::with_choices(failure, command).to_string())
}

/// The agent checks again, with symbolic links followed.
fn stays_on_volume(origin: &Origin) -> Result<(), Failure> {
    let path = match origin {
        Origin::Local(local) => local.file_name.as_deref(),
        Origin::Claim(claim) => claim.path.as_deref(),
        Origin::S3(_) | Origin::Previous(_) | Origin::Upload(_) => None,
    };
    let leaves = |path: &&str| Path::new(path).components().any(|part| part == Component::ParentDir);
    let Some(path) = path.filter(leaves) else { return Ok(()) };
    let message = format!("The path {path:?} leaves the volume. Name the backup without \"..\".");
    Err(Failure::new(Reason::InvalidPath, message))
}

/// The [`origin`], once it is known to be within bounds and there.
pub fn checked_origin(spec: &KanidmRestoreSpec, world: &World) -> Result<Origin, Failure> {
    let origin = origin(spec, world)?;
    stays_on_volume(&origin)?;
    if let Origin::Claim(source) = &origin {
        let way_out = "Check source.persistentVolumeClaim.claimName.";
        storing::claim_exists(&source.claim_name, world, Reason::BackupNotFound, way_out)?;
    }
    Ok(origin)
}

pub fn is_within_reach(runner: Runner, slot: Slot, origin: &Origin) -> Result<(), Failure> {
    let Origin::Claim(source) = origin else { return Ok(()) };
    storing::within_reach(runner, slot, &source.claim_name, "Copy the backup to a PVC that is on that node, or to S3.")
}

pub fn diff_to(spec: &KanidmRestoreSpec) -> DiffTo {
    spec.download.clone().map_or(DiffTo::Report { recipient: spec.diff_recipient.clone() }, DiffTo::Plugin)
}

pub fn age_keys(spec: &KanidmRestoreSpec) -> Option<AgeKeys> {
    let from_plugin = spec.age_identity_transfer.clone().map(AgeKeys::Plugin);
    spec.age_identity_secret_ref.clone().map(AgeKeys::Secret).or(from_plugin)
}
