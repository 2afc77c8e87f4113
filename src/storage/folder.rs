//! Backups in folders: on the primary's volume, or on another PVC.

use std::{
    fs::{self, File},
    io::{ErrorKind, Read},
    path::{Component, Path, PathBuf},
    thread,
    time::Duration,
};

use jiff::Timestamp;

use super::{
    Places,
    candidate::{Candidate, Listing},
    names::not_found,
    store::{Found, Store},
};
use crate::{
    kanidm::backup::{Problem, Sniffed, sniff},
    model::{ClaimName, ClaimSource, Failure, Reason},
};

/// How long a cut-off file is watched for growth.
const GROWTH_WAIT: Duration = Duration::from_millis(500);
/// As many as Linux follows.
const MOST_LINKS: u8 = 40;

pub struct Folders {
    /// No path may lead outside these.
    roots: Vec<PathBuf>,
    /// Where a relative path is looked for, in order.
    folders: Vec<PathBuf>,
    /// On a PVC, the user's paths start at its top, and its mount is not shown.
    claim: Option<ClaimName>,
}

impl Folders {
    pub fn of_volume(places: &Places) -> Self {
        let roots: Vec<_> = places.volumes.iter().map(|root| resolve(root)).collect();
        let mut folders = Vec::new();
        for folder in places.backup_folders.iter().map(|folder| resolve(folder)) {
            if !folders.contains(&folder) && roots.iter().any(|root| folder.starts_with(root)) {
                folders.push(folder);
            }
        }
        Self { roots, folders, claim: None }
    }

    pub fn of_pvc(places: &Places, source: &ClaimSource) -> Self {
        let top = vec![resolve(&places.claim)];
        Self { roots: top.clone(), folders: top, claim: Some(source.claim_name.clone()) }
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
        let mut paths = Vec::new();
        for folder in folders.iter().filter(|folder| folder.is_dir()) {
            let entries = fs::read_dir(folder).map_err(|error| Problem::from(error).failure(&self.shown(folder)))?;
            paths.extend(entries.flatten().map(|entry| resolve(&entry.path())).filter(|path| self.holds(path)));
        }
        paths.sort_unstable();
        paths.dedup();
        let candidates = paths.iter().filter_map(|path| {
            let candidate = self.candidate(path)?;
            if candidate.is_known() {
                return Some(candidate);
            }
            // Closing any descriptor of a database drops this process's SQLite locks on it.
            let opened = (!is_database(path)).then(|| File::open(path).ok()).flatten();
            candidate.with_sniffed(opened.map_or(Sniffed::Other, sniff))
        });
        Ok(Listing { place: self.describe(folders), candidates: candidates.collect(), warnings: Vec::new() })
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

fn is_database(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ["db", "db-wal", "db-shm"].iter().any(|known| ending == *known))
}

fn invalid(name: &str, why: &str) -> Failure {
    Failure::new(Reason::InvalidPath, format!("{name:?} {why}. Give the name or path of a backup on that volume."))
}

/// Follows links and `..` as the kernel would, but also through parts that do not exist.
/// Unlike `kanidm::server::resolve` it follows a dangling link, so a path out of the volume is always refused.
fn resolve(path: &Path) -> PathBuf {
    fn walk(resolved: &mut PathBuf, path: &Path, links_left: &mut u8) {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(resolved.pop()),
                _ => resolved.push(part),
            }
            if let (Component::Normal(_), Ok(target), 1..) = (part, fs::read_link(&*resolved), *links_left) {
                *links_left -= 1;
                resolved.pop();
                walk(resolved, &target, links_left);
            }
        }
    }
    let (mut resolved, mut links_left) = (PathBuf::new(), MOST_LINKS);
    walk(&mut resolved, &std::path::absolute(path).unwrap_or_else(|_| path.to_owned()), &mut links_left);
    // A loop of links leads nowhere, which counts as outside the volume.
    if links_left == 0 { PathBuf::new() } else { resolved }
}
