//! This restore's folder beside the live database, and its removal when staging does not succeed.

use api::protocol::{Report, Stage};
use kanidmd::host::{Result, files, shutdown};
use model::{Failure, Reason};
use storage::CHOICE_FILE;

use crate::agent::{
    member::Member,
    volume::{Folder, space::Space},
};

/// Does `work` in this restore's folder, which stays only if it succeeds and `keeps_it`.
pub fn in_folder<T>(
    member: &Member,
    stage: &Stage,
    keeps_it: bool,
    work: impl FnOnce(&Folder, &Space) -> Result<T>,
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
        let done = work(&folder, &space);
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

pub fn start_afresh(folder: &Folder, space: &Space) -> Result<()> {
    folder.empty_except(&[CHOICE_FILE])?;
    space.recount()?;
    check_hard_links(folder)
}

/// The swap keeps the old database by a hard link. Find out now if the file system has none.
fn check_hard_links(folder: &Folder) -> Result<()> {
    let (file, link) = (folder.path().join("probe"), folder.path().join("probe-link"));
    files::create(&file)?;
    files::link(&file, &link).map_err(|failure| match failure.reason {
        Reason::InsufficientSpace => failure,
        reason => Failure::new(reason, format!("{failure} A restore needs a file system that has hard links.")),
    })?;
    files::remove(&link).and_then(|()| files::remove(&file))
}
