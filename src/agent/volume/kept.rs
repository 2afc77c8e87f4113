//! The databases that restores have moved aside, and the list of those restores.

use std::{cmp::Reverse, num::NonZeroU8, path::PathBuf};

use jiff::Timestamp;
use kanidmd::{DbFile, Result, ServerLock, files};
use model::clock::days;
use storage::{Descent, PastRestore, Restores};
use tracing::{info, warn};

use super::{Access, Folder, Notes, Record, Subfolder, Volume, folder::RECORD};

const USUAL_COUNT: u8 = 2;
const RECENT_DAYS: i64 = 7;

pub struct Kept {
    pub folder: PathBuf,
    pub record: Record,
    /// The later restore has the higher. The order in which the volume remembers them outranks the clock.
    pub order: (Option<usize>, Timestamp),
}

#[derive(Default)]
pub struct Limits {
    /// With one, no database stays beyond it, however precious.
    pub count: Option<NonZeroU8>,
    /// This restore has yet to add its own.
    pub is_before_swap: bool,
    /// The name of a folder that stays in any case.
    pub spared: Option<PathBuf>,
    /// How many more bytes must be free.
    pub missing: u64,
}

impl Kept {
    pub fn database(&self) -> DbFile {
        DbFile::in_folder(&self.folder)
    }

    pub fn bytes(&self) -> u64 {
        self.database().size().unwrap_or_default()
    }

    pub fn folder_name(&self) -> PathBuf {
        self.folder.file_name().unwrap_or_default().into()
    }

    /// It is recent, or may be the only copy of some writes. A blank file stands for a database that was missing.
    pub fn is_precious(&self) -> bool {
        let is_recent = Timestamp::now().duration_since(self.record.at) < days(RECENT_DAYS);
        self.bytes() > 0 && (is_recent || !self.record.notes.redundant)
    }
}

impl Volume {
    /// The databases in a subfolder: this restore's own, then the newest first.
    pub fn kept(&self, subfolder: Subfolder) -> Result<Vec<Kept>> {
        let mut kept = self.recorded(subfolder)?;
        kept.retain(|kept| kept.database().path().exists());
        Ok(kept)
    }

    /// The restores that an undo could name, the newest first.
    pub fn undoable(&self) -> Result<Vec<String>> {
        let kept = self.kept(Subfolder::Previous)?.into_iter();
        Ok(kept.filter(|kept| kept.bytes() > 0).map(|kept| kept.record.restore.name).collect())
    }

    /// A restore whose database must not go with this volume's PVC.
    pub fn precious(&self) -> Option<String> {
        Some(self.kept(Subfolder::Previous).ok()?.into_iter().find(Kept::is_precious)?.record.restore.name)
    }

    /// A folder with no record that we can read is not ours to use or remove.
    fn records(&self, subfolder: Subfolder) -> Result<Vec<(PathBuf, Record)>> {
        let read = |folder: PathBuf| {
            let record = files::read_json(&folder.join(RECORD)).inspect_err(|failure| warn!("{failure}"));
            Some((folder, record.ok()??))
        };
        Ok(files::children(&self.subfolder(subfolder))?.into_iter().filter_map(read).collect())
    }

    fn recorded(&self, subfolder: Subfolder) -> Result<Vec<Kept>> {
        let past = self.restores().unwrap_or_default();
        let kept =
            |(folder, record): (_, Record)| Kept { folder, order: (past.position(&record.restore), record.at), record };
        let mut kept: Vec<_> = self.records(subfolder)?.into_iter().map(kept).collect();
        kept.sort_by_key(|kept| (kept.record.restore != self.restore, Reverse(kept.order)));
        Ok(kept)
    }

    /// The databases that are to go. Precious ones beyond the usual count do only for space, the only copies last.
    pub fn surplus(&self, subfolder: Subfolder, limits: &Limits) -> Result<Vec<Kept>> {
        let is_coming = limits.is_before_swap && !self.live.is_blank()?;
        let mut room = limits.count.map_or(USUAL_COUNT, NonZeroU8::get) - u8::from(is_coming);
        let (mut surplus, mut precious) = (Vec::new(), Vec::new());
        for kept in self.recorded(subfolder)? {
            let is_own = kept.record.restore == self.restore && kept.database().exists()?;
            // A blank file must not push out a real one.
            if room > 0 && kept.bytes() > 0 {
                room -= 1;
            } else if !is_own && limits.spared != Some(kept.folder_name()) {
                if limits.count.is_none() && kept.is_precious() { &mut precious } else { &mut surplus }.push(kept);
            }
        }
        precious.sort_by_key(|kept| Reverse((!kept.record.notes.redundant, kept.order)));
        while surplus.iter().map(Kept::bytes).sum::<u64>() < limits.missing
            && let Some(kept) = precious.pop()
        {
            surplus.push(kept);
        }
        Ok(surplus)
    }

    pub fn prune(&self, subfolder: Subfolder, limits: &Limits) -> Result<()> {
        self.surplus(subfolder, limits)?.iter().try_for_each(|kept| self.remove(subfolder, kept))
    }

    /// Unless another agent is reading it.
    pub fn remove(&self, subfolder: Subfolder, kept: &Kept) -> Result<()> {
        let Some(folder) = Folder::open(&kept.folder, Access::WriteIfIdle)? else { return Ok(()) };
        let Some(folder) = self.finish_exchange(folder, subfolder)? else { return Ok(()) };
        info!(folder = %kept.folder.display(), "removing an old database");
        folder.remove()
    }

    /// Moves a stopped member's database to `previous`, and leaves none at its path.
    pub fn set_aside(&self, is_only_copy: bool) -> Result<()> {
        if !self.live.exists()? {
            return self.live.remove_side_files();
        }
        let _lock = ServerLock::of_stopped(&self.live)?;
        self.live.checkpoint()?;
        let mut folder = self.own(Subfolder::Previous);
        while DbFile::in_folder(&folder).exists()? {
            folder.as_mut_os_string().push("-again");
        }
        let kept = DbFile::in_folder(&folder);
        files::create_folder(&folder)?;
        self.write_record(&folder.join(RECORD), Notes { redundant: !is_only_copy, ..Notes::default() })?;
        if self.live.has_wal()? {
            files::rename(&self.live.wal(), &kept.wal())?;
        }
        self.live.remove_side_files()?;
        files::rename(self.live.path(), kept.path())?;
        files::sync(&folder)?;
        files::sync(&self.subfolder(Subfolder::Previous))?;
        files::sync(&self.root)?;
        files::sync_parent(self.live.path())
    }

    pub(super) fn restores_file(&self) -> PathBuf {
        self.root.join("restores.json")
    }

    /// Until there is such a file, the databases that earlier releases have kept stand for their restores.
    pub fn restores(&self) -> Result<Restores> {
        if let Some(restores) = files::read_json(&self.restores_file())? {
            return Ok(restores);
        }
        let mut kept = self.records(Subfolder::Previous)?;
        kept.extend(self.records(Subfolder::Rejected)?);
        kept.sort_by_key(|(_, record)| record.at);
        let past =
            |Record { restore, .. }| PastRestore { restore, spec: None, stands: false, descent: Descent::default() };
        Ok(Restores { restores: kept.into_iter().map(|(_, record)| past(record)).collect(), ..Restores::default() })
    }

    /// Before anything is exchanged.
    pub fn remember_swap(&self, spec: &str, descent: &Descent) -> Result<()> {
        let mut past = self.restores()?;
        if past.position(&self.restore).is_some() {
            return Ok(());
        }
        let (restore, spec, descent) = (self.restore.clone(), Some(spec.to_owned()), descent.clone());
        past.restores.push(PastRestore { restore, spec, stands: false, descent });
        files::write_json(&self.restores_file(), &past)
    }

    pub fn remember_outcome(&self, stands: bool) -> Result<()> {
        let mut past = self.restores()?;
        let Some(own) = past.restores.iter_mut().find(|it| it.restore == self.restore && it.stands != stands) else {
            return Ok(());
        };
        own.stands = stands;
        files::write_json(&self.restores_file(), &past)
    }
}
