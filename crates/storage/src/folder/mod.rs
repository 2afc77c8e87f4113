//! Folders as a repository: on the primary's volume, or on another PVC.

mod writing;

use std::{
    fs::{self, File},
    io::{ErrorKind, Seek, SeekFrom},
    path::{Component, Path, PathBuf},
    thread,
    time::Duration,
};

use directory::backup::{Problem, Sniffed, sniff};
use itertools::Itertools;
use jiff::Timestamp;
use kanidmd::{Server, files};
use model::{ClaimDestination, ClaimName, ClaimSource, Failure, Reason};

use super::{
    Places,
    candidate::{PassedOver, Why},
    dates::time_in_name,
    names::{base_name, is_named_as_backup, may_be_meant, not_found},
    record,
    repository::{Attempt, Content, Files, Found, Object, Part, Repository, Rewindable},
};

/// How long a cut-off file is watched for growth.
const GROWTH_WAIT: Duration = Duration::from_millis(500);

pub struct Folders {
    /// No path may lead outside these.
    roots: Vec<PathBuf>,
    /// Where a relative path is looked for, in order. Files are written to the first.
    folders: Vec<PathBuf>,
    /// On a PVC, the user's paths start at its top, and its mount is not shown.
    claim: Option<ClaimName>,
    /// The server's own database. Another mount may show it under another path.
    live: Option<PathBuf>,
}

impl Folders {
    pub fn of_volume(places: &Places, live: Option<&Path>) -> Self {
        let roots: Vec<_> = places.volumes.iter().map(|root| resolve(root)).collect();
        let all = places.backup_folders.iter().map(|folder| resolve(folder)).unique();
        let folders = all.filter(|folder| roots.iter().any(|root| folder.starts_with(root))).collect();
        Self { roots, folders, claim: None, live: live.map(Path::to_owned) }
    }

    pub fn of_pvc(places: &Places, source: &ClaimSource, live: Option<&Path>) -> Self {
        let (top, claim) = (vec![resolve(&places.mounts.claim)], Some(source.claim_name.clone()));
        Self { roots: top.clone(), folders: top, claim, live: live.map(Path::to_owned) }
    }

    /// A folder that has our backups already or, failing that, the first that is not the server's own.
    pub fn to_volume(places: &Places, online_backups: Option<&Path>, server: &Server) -> Result<Self, Failure> {
        let all = Self::of_volume(places, None);
        let is_record = |path: &PathBuf| path.to_string_lossy().ends_with(record::ENDING);
        let has_ours = |folder: &PathBuf| files::children(folder).is_ok_and(|paths| paths.iter().any(is_record));
        let is_servers = |folder: &PathBuf| online_backups.is_some_and(|own| resolve(own) == *folder);
        let usable = all.folders.iter().filter(|folder| server.is_on_pvc(folder));
        let Some(folder) = usable.min_by_key(|folder| (!has_ours(folder), is_servers(folder))) else {
            let message = "The primary's PVC has no folder for backups. Choose another destination.";
            return Err(Failure::new(Reason::VolumeUnusable, message));
        };
        Ok(Self { folders: vec![folder.clone()], ..all })
    }

    pub fn to_pvc(mount: &Path, claim: &ClaimDestination) -> Result<Self, Failure> {
        let path = claim.path.as_deref().unwrap_or_default();
        let (top, folder) = (resolve(mount), resolve(&mount.join(path.trim_start_matches('/'))));
        if !folder.starts_with(&top) {
            let message = format!("The path {path:?} leads outside PVC {}. Give a folder on it.", claim.claim_name);
            return Err(Failure::new(Reason::InvalidPath, message));
        }
        Ok(Self { roots: vec![top], folders: vec![folder], claim: Some(claim.claim_name.clone()), live: None })
    }

    pub fn own_folder(&self) -> &Path {
        self.folders.first().map_or(Path::new(""), PathBuf::as_path)
    }

    /// Every place on the volume that `name` may mean, whether or not something is there.
    fn possible_paths(&self, name: &str) -> Vec<PathBuf> {
        let name = if self.claim.is_some() { name.trim_start_matches('/') } else { name };
        self.folders.iter().map(|folder| resolve(&folder.join(name))).collect()
    }

    /// What `name` leads to, best first.
    fn locate(&self, name: &str) -> Result<Vec<PathBuf>, Failure> {
        let (possible, mut present) = (self.possible_paths(name), Vec::new());
        for path in possible.iter().filter(|path| self.holds(path)).dedup() {
            match fs::metadata(path) {
                Ok(_) => present.push(path.clone()),
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(error) if present.is_empty() => return Err(Problem::from(error).failure(name)),
                Err(_) => {}
            }
        }
        if present.is_empty() && !possible.iter().all(|path| self.holds(path)) {
            return Err(self.outside(name));
        }
        Ok(present)
    }

    fn holds(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }

    fn outside(&self, name: &str) -> Failure {
        invalid(name, &format!("leads outside {}", self.describe(&self.roots)))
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

    fn object(&self, path: &Path) -> Option<Object> {
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some(Object {
            name: self.name_of(path)?,
            key: path.to_str()?.to_owned(),
            bytes: metadata.len(),
            modified: modified(&metadata),
            // Closing any descriptor of a database drops this process's SQLite locks on it.
            is_database: path.extension().is_some_and(|ending| ending == "db"),
            is_nested: false,
        })
    }

    fn files(&self, folders: &[PathBuf]) -> Result<Files, Failure> {
        let (mut paths, mut files) = (Vec::new(), Files { place: self.describe(folders), ..Files::default() });
        for folder in folders.iter().filter(|folder| folder.is_dir()) {
            let entries = fs::read_dir(folder).map_err(|error| Problem::from(error).failure(&self.shown(folder)))?;
            for entry in entries.flatten() {
                match resolve(&entry.path()) {
                    path if self.holds(&path) && path.exists() => paths.push(path),
                    _ => files.passed_over.extend(self.unusable_link(&entry)),
                }
            }
        }
        let is_side_file = |path: &Path| path.extension().is_some_and(|it| it == "db-wal" || it == "db-shm");
        for path in paths.iter().sorted().dedup().filter(|path| !self.is_live(path) && !is_side_file(path)) {
            match self.object(path) {
                Some(file) => files.objects.push(file),
                None if folders.contains(path) => {}
                None => files.passed_over.extend(self.newest_below(path)),
            }
        }
        Ok(files)
    }

    fn is_live(&self, path: &Path) -> bool {
        let live = self.live.as_ref().and_then(|live| fs::metadata(live).ok());
        live.is_some_and(|live| files::is_same_file(path, &live) == Ok(true))
    }

    /// One that dangles, or leads off the volume.
    fn unusable_link(&self, link: &fs::DirEntry) -> Option<PassedOver> {
        let name = Some(self.shown(&link.path())).filter(|name| may_be_meant(name))?;
        let time = time_in_name(&name).unwrap_or(modified(&link.metadata().ok()?));
        Some(PassedOver { name, time, why: Why::Unusable })
    }

    fn newest_below(&self, folder: &Path) -> Option<PassedOver> {
        let paths = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).filter(|path| !self.is_live(path));
        let files = paths.filter_map(|path| self.object(&path));
        let files = files.filter(|file| is_named_as_backup(&file.name) || file.name.ends_with("kanidm.db"));
        let (time, name) = files.map(|file| (time_in_name(&file.name).unwrap_or(file.modified), file.name)).max()?;
        Some(PassedOver { name, time, why: Why::Subfolder })
    }

    fn missing(&self, name: &str) -> Failure {
        let beside = self.possible_paths(name).into_iter().filter_map(|path| path.parent().map(Path::to_owned));
        let below = self.roots.iter().filter(|_| self.claim.is_some()).flat_map(fs::read_dir).flatten().flatten();
        let folders = beside.chain(self.folders.clone()).chain(below.map(|entry| resolve(&entry.path())));
        let folders = folders.filter(|path| self.holds(path)).sorted().dedup();
        let is_backup = |file: &Object| match file.is_database {
            true => self.claim.is_some(),
            false if is_named_as_backup(&file.name) => true,
            false => file.bytes > 0 && File::open(&file.key).is_ok_and(|file| sniff(file) != Sniffed::Other),
        };
        let files = folders.flat_map(|folder| self.files(&[folder])).flat_map(|files| files.objects);
        not_found(name, &self.describe(&self.folders), files.filter(is_backup).map(|file| file.name).collect())
    }

    fn shown(&self, path: &Path) -> String {
        let top = self.roots.first().filter(|_| self.claim.is_some());
        let within = top.and_then(|top| path.strip_prefix(top).ok()).map(|path| Path::new("/").join(path));
        within.as_deref().unwrap_or(path).to_string_lossy().into_owned()
    }

    fn describe(&self, folders: &[PathBuf]) -> String {
        let names = folders.iter().map(|folder| format!("{:?}", self.shown(folder))).join(", ");
        match &self.claim {
            Some(claim) if folders == self.roots => format!("PVC {claim}"),
            Some(claim) => format!("{names} on PVC {claim}"),
            None => format!("{names} on the primary"),
        }
    }
}

impl Repository for Folders {
    fn find(&self, name: Option<&str>) -> Attempt<Found> {
        let Some(name) = name else { return Ok(Found::Many(self.files(&self.folders)?)) };
        let present = self.locate(name)?;
        let (path, others) = present.split_first().ok_or_else(|| self.missing(name))?;
        if path.is_dir() {
            return Ok(Found::Many(self.files(&present[..1])?));
        }
        if self.is_live(path) {
            return Err(invalid(name, "is the live database").into());
        }
        let file = self.object(path).ok_or_else(|| invalid(name, "is not a regular file"))?;
        let twin = others.iter().find(|other| *other != path);
        let warning = twin.map(|twin| format!("Using {path:?}. There is also {twin:?}: give that path to use it."));
        Ok(Found::One(file, warning))
    }

    fn list(&self, folder: &str) -> Attempt<Vec<Object>> {
        let file = |path: &PathBuf| {
            Some(Object { name: self.shown(path), key: path.to_str()?.to_owned(), ..Object::default() })
        };
        Ok(files::children(folder.as_ref())?.iter().filter_map(file).collect())
    }

    fn key(&self, name: &str) -> String {
        self.own_folder().join(name).to_string_lossy().into_owned()
    }

    fn read(&self, key: &str, part: Part) -> Attempt<Content<'_>> {
        let (path, name) = (resolve(key.as_ref()), self.shown(key.as_ref()));
        if !self.holds(&path) {
            return Err(self.outside(&name).into());
        }
        let open = || -> Result<_, Problem> {
            let mut file = File::open(&path)?;
            if let Part::From(offset) = part {
                file.seek(SeekFrom::Start(offset))?;
            }
            let metadata = file.metadata()?;
            Ok(Content { bytes: metadata.len(), version: modified(&metadata).to_string(), body: Box::new(file) })
        };
        Ok(open().map_err(|problem| problem.failure(&name))?)
    }

    fn write(&self, name: &str, content: &mut dyn Rewindable) -> Attempt<String> {
        writing::write(Path::new(&self.key(name)).parent().unwrap_or(self.own_folder()), base_name(name), content)?;
        Ok(self.name_of(&self.own_folder().join(name)).unwrap_or_else(|| name.to_owned()))
    }

    fn try_writing(&self) -> Attempt<()> {
        Ok(writing::try_writing(self.own_folder())?)
    }

    fn remove(&self, key: &str) -> Attempt<()> {
        Ok(files::remove(key.as_ref())?)
    }

    fn is_growing(&self, file: &Object) -> bool {
        let has_grown = || fs::metadata(&file.key).is_ok_and(|now| now.len() > file.bytes);
        let is_recent = Timestamp::now().duration_since(file.modified).as_mins() < 1;
        if is_recent && !has_grown() {
            thread::sleep(GROWTH_WAIT);
        }
        has_grown()
    }
}

fn modified(metadata: &fs::Metadata) -> Timestamp {
    metadata.modified().ok().and_then(|time| time.try_into().ok()).unwrap_or_default()
}

fn invalid(name: &str, why: &str) -> Failure {
    Failure::new(Reason::InvalidPath, format!("{name:?} {why}. Give the name or path of a backup on that volume."))
}

/// As many as Linux follows.
const MOST_LINKS: u8 = 40;

/// Follows links and `..` as the kernel would, but also through parts that do not exist.
/// Unlike `kanidm::server::resolve` it follows a dangling link, so a path out of the volume is always refused.
pub fn resolve(path: &Path) -> PathBuf {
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
