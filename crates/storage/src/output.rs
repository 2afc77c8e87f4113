//! The file that kanidmd restores. It gets its name only after every check, and is removed otherwise.

use std::{
    fs::{self, File},
    io::{self, BufReader, BufWriter, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use directory::backup::Inspection;
use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};
use kanidmd::files;
use model::{Failure, Reason};

use super::Error;

const PARTIAL: &str = "backup.partial";
/// kanidmd goes by the ending. It reads a plain file with a system call for each byte, so gzip is also faster.
const COMPRESSED: &str = "backup.json.gz";
const PLAIN: &str = "backup.json";
/// The one supported series that cannot read gzip.
const PLAIN_ONLY_SERIES: &str = "1.7";

pub struct Output {
    partial: Partial,
    pub writer: BufWriter<GzEncoder<Metered>>,
}

impl Output {
    pub fn create(folder: &Path, budget: u64) -> Self {
        // An earlier attempt may have been killed. If these cannot go, creating the file fails and says why.
        for name in [PARTIAL, COMPRESSED, PLAIN] {
            fs::remove_file(folder.join(name)).ok();
        }
        let partial = Partial(folder.join(PARTIAL));
        let file = Metered::create(&partial.0, budget);
        Self { partial, writer: BufWriter::with_capacity(64 << 10, GzEncoder::new(file, Compression::fast())) }
    }

    pub fn keep(self, inspection: &Inspection) -> Result<PathBuf, Error> {
        let partial = &self.partial.0;
        let encoder = self.writer.into_inner().map_err(io::IntoInnerError::into_error);
        let mut metered = encoder.and_then(GzEncoder::finish).map_err(|error| unwritable(partial, &error))?;
        let plain = inspection.version == PLAIN_ONLY_SERIES;
        let path = partial.with_file_name(if plain { PLAIN } else { COMPRESSED });
        metered.wanted += if plain { inspection.plain_bytes } else { 0 };
        metered.fits(&path)?;
        if let Err(error) = if plain { decompress(partial, &path) } else { fs::rename(partial, &path) } {
            fs::remove_file(&path).ok();
            return Err(metered.refusal(&path, &error));
        }
        Ok(path)
    }
}

struct Partial(PathBuf);

impl Drop for Partial {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}

/// Goes on counting once it cannot write, so that the error can say how much space would do.
pub struct Metered {
    file: io::Result<File>,
    budget: u64,
    pub wanted: u64,
    written: u64,
}

impl Metered {
    pub fn create(path: &Path, budget: u64) -> Self {
        Self { file: create_private(path), budget, wanted: 0, written: 0 }
    }

    /// Goes on in another file. The first failure stays.
    pub fn go_on_in(&mut self, path: &Path) {
        if self.file.is_ok() {
            self.file = create_private(path);
        }
    }

    pub fn fits(&self, path: &Path) -> Result<(), Error> {
        if self.wanted > self.budget {
            return Err(Error::OutOfSpace { needed: self.wanted, available: self.budget });
        }
        self.file.as_ref().map(drop).map_err(|error| self.refusal(path, error))
    }

    fn refusal(&self, path: &Path, error: &io::Error) -> Error {
        let full = Error::OutOfSpace { needed: self.wanted, available: self.written };
        if files::is_full(error) { full } else { unwritable(path, error).into() }
    }
}

impl Write for Metered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.wanted += bytes.len() as u64;
        if let (Ok(file), true) = (&mut self.file, self.wanted <= self.budget) {
            match file.write_all(bytes) {
                Ok(()) => self.written = self.wanted,
                Err(error) => self.file = Err(error),
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

fn decompress(from: &Path, to: &Path) -> io::Result<()> {
    io::copy(&mut GzDecoder::new(BufReader::new(File::open(from)?)), &mut create_private(to)?).map(drop)
}

pub fn unwritable(path: &Path, error: &io::Error) -> Failure {
    let message = format!("Cannot write to {path:?}: {error}. Check that the server's user may write to its volume.");
    Failure::new(Reason::VolumeUnusable, message)
}
