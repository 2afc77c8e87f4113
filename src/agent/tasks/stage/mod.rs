//! Restoring, verifying and booting a backup in this restore's folder, which goes again if that does not succeed.

mod build;
pub mod comparison;
mod from_backup;
mod from_previous;
pub mod review;
mod suitability;
mod trial;

use std::path::PathBuf;

use api::protocol::{Report, Stage, Task, Work, paths};
use directory::Series;
use kanidmd::{Kanidmd, Result, files, shutdown};
use model::{Failure, Reason};
use serde::{Deserialize, Serialize};
use storage::CHOICE_FILE;

use self::build::Unverified;
use crate::agent::{Folder, Member, Pod, Space};

#[derive(Clone, Copy)]
struct Staging<'a> {
    member: &'a Member<'a>,
    stage: &'a Stage,
    folder: &'a Folder,
    space: &'a Space,
}

/// What the init container of `spec.backupImage` leaves. It stays within one pod, so it is no stored format.
#[derive(Serialize, Deserialize)]
enum Handover {
    /// The database is in the staging folder.
    Restored(Box<Unverified>),
    /// The backup is not one for this series.
    Unread(Series),
    Refused(Report),
}

fn handover_file(pod: &Pod) -> PathBuf {
    pod.path(paths::SCRATCH).join("handover.json")
}

pub fn run(member: &Member, stage: &Stage) -> Result<Report> {
    // It can hold a private key, so it is read once.
    let handover = files::read_json(&handover_file(member.pod))?;
    files::remove(&handover_file(member.pod))?;
    if let Some(Handover::Refused(report)) = handover {
        return Ok(report);
    }
    let staged = in_folder(member, stage, !stage.dry_run, |staging| staging.build(handover));
    Ok(staged.map_or_else(|refusal| *refusal, |staged| Report::Staged(Box::new(staged))))
}

/// Restores the backup with the series that wrote it. It leaves every report to the main container.
pub fn prepare(pod: &Pod, task: &Task) -> Result<()> {
    let Work::Stage(stage) = &task.work else { return Ok(()) };
    let member = Member::new(pod, task).map_err(|failure| Report::Failed(failure).into());
    let handover = member.and_then(|member| in_folder(&member, stage, true, |staging| staging.hand_over()));
    files::write_json(&handover_file(pod), &handover.unwrap_or_else(|refusal| Handover::Refused(*refusal)))
}

/// Does `work` in this restore's folder, which stays only if it succeeds and `keeps_it`.
fn in_folder<T>(
    member: &Member,
    stage: &Stage,
    keeps_it: bool,
    work: impl FnOnce(Staging) -> Result<T>,
) -> Result<T, Box<Report>> {
    let volume = &member.volume;
    let refuse_repeat = || volume.restores()?.refuse_repeat(&member.task.restore, &stage.fingerprints);
    stage.diff.as_ref().map_or_else(refuse_repeat, |_| Ok(())).map_err(Report::Failed)?;
    let space = Space::of(&member.config.db_path.with_file_name("")).map_err(Report::Failed)?;
    let space = if stage.may_free_space { space.reclaiming(volume, stage.keep_previous) } else { space };
    if !stage.dry_run {
        files::or_warn(volume.remove_stale_staging());
    }
    let done = volume.staging().and_then(|folder| {
        clean_up_on_stop(member, stage, &folder);
        let done = work(Staging { member, stage, folder: &folder, space: &space });
        if !keeps_it || done.is_err() {
            files::or_warn(volume.discard(folder));
        }
        done
    });
    volume.remove_empty_folders();
    done.map_err(|failure| match failure.reason {
        Reason::InsufficientSpace => space.out_of_space().into(),
        _ => Report::Failed(failure).into(),
    })
}

fn clean_up_on_stop(member: &Member, stage: &Stage, folder: &Folder) {
    let (volume, path, dry_run) = (member.volume.clone(), folder.path().to_owned(), stage.dry_run);
    shutdown::on_stop(move || {
        Folder::remove_all_in(&path, &[CHOICE_FILE])?;
        if dry_run {
            files::remove_tree(&path)?;
            volume.remove_empty_folders();
        }
        Ok(())
    });
}

impl<'a> Staging<'a> {
    fn kanidmd(self) -> Result<Kanidmd<'a>> {
        Ok(self.member.kanidmd()?.checking(|| self.space.check_reserve()))
    }

    fn start_afresh(self) -> Result<()> {
        self.folder.empty_except(&[CHOICE_FILE])?;
        self.space.recount()?;
        // The swap keeps the old database by a hard link. Find out now if the file system has none.
        let (file, link) = (self.folder.path().join("probe"), self.folder.path().join("probe-link"));
        files::create(&file)?;
        files::link(&file, &link).map_err(|failure| match failure.reason {
            Reason::InsufficientSpace => failure,
            reason => Failure::new(reason, format!("{failure} A restore needs a file system that has hard links.")),
        })?;
        files::remove(&link).and_then(|()| files::remove(&file))
    }

    fn hand_over(self) -> Result<Handover> {
        self.start_afresh()?;
        let kanidmd = self.kanidmd().map_err(|failure| match failure.reason {
            Reason::UnsupportedTarget => Failure::new(
                Reason::InvalidSpec,
                "spec.backupImage has no kanidmd that runs where the server's image has it. Set it to an earlier release of that image.",
            ),
            _ => failure,
        })?;
        let fetched = self.fetch()?;
        if from_backup::is_database(&fetched) || Series::find_in(&fetched.inspection.version) != Some(kanidmd.series) {
            return Ok(Handover::Unread(kanidmd.series));
        }
        let mut restored = self.restore(fetched, &kanidmd)?;
        restored.warnings.extend(self.space.reclaimed());
        Ok(Handover::Restored(restored.into()))
    }
}
