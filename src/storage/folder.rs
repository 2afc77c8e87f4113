//! Backups in folders: on the primary's volume, or on another PVC.

use std::{
    fs::{self, File},
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use jiff::Timestamp;

use super::{
    Places,
    candidate::{Candidate, Listing},
    links::resolve,
    names::not_found,
    passed_over::{PassedOver, Why, may_be_meant},
    store::{Found, Store},
};
use crate::{
    kanidm::{
        backup::{Problem, Sniffed, sniff},
        host::files,
    },
    model::{ClaimName, ClaimSource, Failure, Reason},
};

/// How long a cut-off file is watched for growth.
const GROWTH_WAIT: Duration = Duration::from_millis(500);

pub struct Folders {
    /// No path may lead outside these.
    roots: Vec<PathBuf>,
    /// Where a relative path is looked for, in order.
    folders: Vec<PathBuf>,
    /// On a PVC, the user's paths start at its top, and its mount is not shown.
    claim: Option<ClaimName>,
    /// The server's own database. Another mount may show it under another path.
    live: Option<PathBuf>,
}

impl Folders {
    pub fn of_volume(places: &Places, live: Option<&Path>) -> Self {
        let roots: Vec<_> = places.volumes.iter().map(|root| resolve(root)).collect();
        let mut folders = Vec::new();
        for folder in places.backup_folders.iter().map(|folder| resolve(folder)) {
            if !folders.contains(&folder) && roots.iter().any(|root| folder.starts_with(root)) {
                folders.push(folder);
            }
        }
        Self { roots, folders, claim: None, live: live.map(Path::to_owned) }
    }

    pub fn of_pvc(places: &Places, source: &ClaimSource, live: Option<&Path>) -> Self {
        let top = vec![resolve(&places.claim)];
        Self {
            roots: top.clone(),
            folders: top,
            claim: Some(source.claim_name.clone()),
            live: live.map(Path::to_owned),
        }
    }

    /// Every place on the volume that `name` may mean, whether or not something is there.
    fn possible_paths(&self, name: &str) -> Vec<PathBuf> {
        let name = if self.claim.is_some() { name.trim_start_matches('/') } else { name };
        self.folders.iter().map(|folder| resolve(&folder.join(name))).collect()
    }

    /// What `name` leads to, best first.
    fn locate(&self, name: &str) -> Result<Vec<PathBuf>, Failure> {
        let (mut inside, outside): (Vec<_>, Vec<_>) =
            self.possible_paths(name).into_iter().partition(|path| self.holds(path));
        let mut present = Vec::new();
        inside.dedup();
        for path in inside {
            match fs::metadata(&path) {
                Ok(_) => present.push(path),
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(error) if present.is_empty() => return Err(Problem::from(error).failure(name)),
                Err(_) => {}
            }
        }
        if present.is_empty() && !outside.is_empty() {
            return Err(invalid(name, &format!("leads outside {}", self.describe(&self.roots))));
        }
        Ok(present)
    }

    fn holds(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }

    /// The shortest name that leads back to `path`.
    fn name_of(&self, path: &Path) -> Option<String> {
        let bare = path.file_name()?.to_str()?;
        let name = match (&self.claim, self.roots.first()) {
            (Some(_), Some(top)) => path.strip_prefix(top).ok()?.to_str()?,
            _ if self.locate(bare).is_ok_and(|found| found.first().is_some_and(|first| first == path)) => bare,
            _ => path.to_str()?,
        };
        Some(name.to_owned())
    }

    fn candidate(&self, path: &Path) -> Option<Candidate> {
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let modified = metadata.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
        Some(Candidate::file(self.name_of(path)?, metadata.len(), modified.unwrap_or_default()))
    }

    fn listing(&self, folders: &[PathBuf]) -> Result<Listing, Failure> {
        let (mut paths, mut listing) = (Vec::new(), Listing::new(self.describe(folders)));
        for folder in folders.iter().filter(|folder| folder.is_dir()) {
            let entries = fs::read_dir(folder).map_err(|error| Problem::from(error).failure(&self.shown(folder)))?;
            for entry in entries.flatten() {
                match resolve(&entry.path()) {
                    path if self.holds(&path) && path.exists() => paths.push(path),
                    _ => listing.passed_over.extend(self.unusable_link(&entry)),
                }
            }
        }
        paths.sort_unstable();
        paths.dedup();
        for path in paths.iter().filter(|path| !self.is_live(path)) {
            match self.candidate(path) {
                Some(file) if file.is_record() => listing.add_record(&file),
                Some(file) if file.is_known() => listing.candidates.push(file),
                Some(file) => listing.add(file, start_of(path)),
                None if folders.contains(path) => {}
                None => listing.passed_over.extend(self.newest_below(path)),
            }
        }
        if self.claim.is_none() {
            // A copy beside the live database is often of the state that someone wants gone.
            listing.pass_over(Why::Database, Candidate::is_database);
            listing.passed_over.retain(|file| file.why != Why::Database || self.live.is_some());
        }
        Ok(listing)
    }

    fn is_live(&self, path: &Path) -> bool {
        let live = self.live.as_ref().and_then(|live| fs::metadata(live).ok());
        live.is_some_and(|live| files::is_same_file(path, &live) == Ok(true))
    }

    /// One that dangles, or leads off the volume.
    fn unusable_link(&self, link: &fs::DirEntry) -> Option<PassedOver> {
        let name = Some(self.shown(&link.path())).filter(|name| may_be_meant(name))?;
        let file = Candidate::file(name, 0, link.metadata().ok()?.modified().ok()?.try_into().ok()?);
        Some(file.passed_over(Why::Unusable))
    }

    fn newest_below(&self, folder: &Path) -> Option<PassedOver> {
        let paths = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).filter(|path| !self.is_live(path));
        let files = paths.filter_map(|path| self.candidate(&path));
        let files = files.filter(|file| file.is_named_as_backup() || file.name.ends_with("kanidm.db"));
        Some(files.max_by_key(Candidate::time)?.passed_over(Why::Subfolder))
    }

    fn missing(&self, name: &str) -> Failure {
        let beside = self.possible_paths(name).into_iter().filter_map(|path| path.parent().map(Path::to_owned));
        let mut folders: Vec<_> = beside.chain(self.folders.iter().cloned()).filter(|path| self.holds(path)).collect();
        if self.claim.is_some() {
            let below =
                self.roots.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| resolve(&entry.path()));
            folders.extend(below.filter(|path| self.holds(path)));
        }
        folders.sort_unstable();
        folders.dedup();
        let listings = folders.chunks(1).flat_map(|folder| self.listing(folder));
        let names = listings.flat_map(|listing| listing.candidates).map(|candidate| candidate.name);
        not_found(name, &self.describe(&self.folders), names.collect())
    }

    fn shown(&self, path: &Path) -> String {
        let top = self.roots.first().filter(|_| self.claim.is_some());
        let within = top.and_then(|top| path.strip_prefix(top).ok()).map(|path| Path::new("/").join(path));
        within.as_deref().unwrap_or(path).to_string_lossy().into_owned()
    }

    fn describe(&self, folders: &[PathBuf]) -> String {
        let names = folders.iter().map(|folder| format!("{:?}", self.shown(folder))).collect::<Vec<_>>().join(", ");
        match &self.claim {
            Some(claim) if folders == self.roots => format!("PVC {claim}"),
            Some(claim) => format!("{names} on PVC {claim}"),
            None => format!("{names} on the primary"),
        }
    }

    fn path_of(&self, candidate: &Candidate) -> Result<PathBuf, Failure> {
        self.locate(&candidate.name)?.into_iter().next().ok_or_else(|| self.missing(&candidate.name))
    }
}

impl Store for Folders {
    fn look(&self, name: Option<&str>) -> Result<Found, Failure> {
        let Some(name) = name else { return self.listing(&self.folders).map(Found::Many) };
        let present = self.locate(name)?;
        let (path, others) = present.split_first().ok_or_else(|| self.missing(name))?;
        if path.is_dir() {
            return self.listing(&present[..1]).map(Found::Many);
        }
        if self.is_live(path) {
            return Err(invalid(name, "is the live database"));
        }
        let mut candidate = self.candidate(path).ok_or_else(|| invalid(name, "is not a regular file"))?;
        if let (None, Ok(file)) = (candidate.taken_at, File::open(path))
            && let Sniffed::Backup { last_change } = sniff(file)
        {
            candidate.taken_at = last_change;
        }
        let twin = others.iter().find(|other| *other != path);
        let warning = twin.map(|twin| format!("Using {path:?}. There is also {twin:?}: give that path to use it."));
        Ok(Found::One(candidate, warning.into_iter().collect()))
    }

    fn open(&self, candidate: &Candidate) -> Result<Box<dyn Read + '_>, Problem> {
        Ok(Box::new(File::open(self.path_of(candidate).map_err(Problem::Source)?)?))
    }

    fn open_beside(&self, candidate: &Candidate, sibling: &str) -> Result<Option<Box<dyn Read + '_>>, Problem> {
        let path = resolve(&self.path_of(candidate).map_err(Problem::Source)?.with_file_name(sibling));
        if !self.holds(&path) {
            return Err(Problem::Source(invalid(sibling, &format!("leads outside {}", self.describe(&self.roots)))));
        }
        Ok(files::if_present(File::open(path))?.map(|file| Box::new(file) as _))
    }

    fn is_growing(&self, candidate: &Candidate) -> bool {
        let has_grown = || {
            self.path_of(candidate).is_ok_and(|path| fs::metadata(path).is_ok_and(|now| now.len() > candidate.bytes))
        };
        let is_recent = Timestamp::now().duration_since(candidate.modified).as_mins() < 1;
        if is_recent && !has_grown() {
            thread::sleep(GROWTH_WAIT);
        }
        has_grown()
    }
}

/// Closing any descriptor of a database drops this process's SQLite locks on it, so such names are not opened.
fn start_of(path: &Path) -> Sniffed {
    match path.extension().and_then(|ending| ending.to_str()) {
        Some("db") => Sniffed::Database,
        Some("db-wal" | "db-shm") => Sniffed::Other,
        _ => File::open(path).map_or(Sniffed::Other, sniff),
    }
}

fn invalid(name: &str, why: &str) -> Failure {
    Failure::new(Reason::InvalidPath, format!("{name:?} {why}. Give the name or path of a backup on that volume."))
}
