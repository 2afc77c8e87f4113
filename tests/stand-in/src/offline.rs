//! The commands that work on the database file itself.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use kanidmd_lib::be::BackendTransaction;
use kanidmd_lib::prelude::duration_from_epoch_now as now;
use tracing::{error, info};

use crate::config::{Compression, Config};
use crate::engine::{Database, Explain};
use crate::exit::Failure::{self, Hidden};
use crate::release::Release;

/// Writes to standard output when there is no path. The name has no say in the compression.
pub fn backup(config: &Config, path: Option<&Path>) -> Result<(), Failure> {
    let database = Database::open(config).map_err(Hidden)?;
    let output: Box<dyn Write> = match path {
        None => Box::new(io::stdout()),
        Some(path) => Box::new(
            File::create_new(path)
                .with_context(|| format!("will not write the backup file {path:?}"))
                .map_err(Hidden)?,
        ),
    };
    let mut plain = Scratch::new(config)?;
    let mut transaction = database.backend.read().explain("Backup failed")?;
    transaction.backup(&plain.path()).explain("Backup failed")?;
    plain.relabel(Release::Own, Release::chosen())?;
    compress(&mut plain.0, output, config.backup_compression).context("Backup failed")?;
    info!("Backup success!");
    Ok(())
}

fn compress(plain: &mut File, mut output: impl Write, how: Compression) -> io::Result<()> {
    match how {
        Compression::None => io::copy(plain, &mut output).and_then(|_| output.flush()),
        Compression::Gzip => {
            let mut gzip = GzEncoder::new(output, flate2::Compression::default());
            io::copy(plain, &mut gzip)?;
            gzip.finish()?.flush()
        }
    }
}

pub async fn restore(config: &Config, path: &Path) -> Result<(), Failure> {
    const FAILED: &str = "Failed to restore database";
    let database = Database::open(config).map_err(Hidden)?;
    let file =
        File::open(path).with_context(|| format!("File::open error reading {}", path.display())).map_err(Hidden)?;
    // The name alone decides, and its case matters.
    let mut input: Box<dyn Read + Send> =
        if path.to_string_lossy().ends_with(".gz") { Box::new(GzDecoder::new(file)) } else { Box::new(file) };
    let mut plain = Scratch::new(config)?;
    io::copy(&mut input, &mut plain.0).context(FAILED)?;
    plain.relabel(Release::chosen(), Release::Own)?;
    database
        .backend
        .write()
        .and_then(|mut transaction| {
            transaction.restore(&plain.path())?;
            transaction.commit()
        })
        .explain(FAILED)?;
    info!("Database loaded successfully");
    match rebuild_indexes(database, config).await {
        // The real server goes on to claim success, for another domain's backup too.
        Err(Hidden(error)) => crate::log::error(&error),
        outcome => outcome?,
    }
    info!("✅ Restore Success!");
    Ok(())
}

pub async fn reindex(config: &Config) -> Result<(), Failure> {
    rebuild_indexes(Database::open(config).map_err(Hidden)?, config).await?;
    info!("✅ Reindex Success!");
    Ok(())
}

/// First the indexes that the engine needs to start, then those that the stored schema asks for.
async fn rebuild_indexes(database: Database, config: &Config) -> Result<(), Failure> {
    database
        .backend
        .write()
        .and_then(|mut transaction| {
            transaction.reindex(false)?;
            transaction.commit()
        })
        .explain("Failed to reindex database")?;
    let engine = database.start(config).await.map_err(Hidden)?;
    let mut transaction = engine.queries.write(now()).await.explain("Reindex failed")?;
    transaction.reindex(false).explain("Reindex failed")?;
    Ok(transaction.commit().explain("Reindex failed")?)
}

pub async fn verify(config: &Config) -> Result<(), Failure> {
    let queries = Database::open(config).and_then(|database| database.into_queries(config)).map_err(Hidden)?;
    if Release::chosen() == Release::BrokenVerify {
        error!("reload schema internal search failed SchemaViolation(InvalidAttribute(\"attributetype\"))");
        return Err(anyhow!("Err(Unknown)").into());
    }
    let faults = queries.verify().await;
    if faults.is_empty() {
        eprintln!("Verification passed!");
        return Ok(());
    }
    for fault in &faults {
        error!("{fault:?}");
    }
    Err(anyhow!("{} faults", faults.len()).into())
}

/// The engine reads and writes only plain files, by path. This one has no name to leave behind.
struct Scratch(File);

impl Scratch {
    fn new(config: &Config) -> anyhow::Result<Self> {
        let folder = config.db_path.parent().context("db_path has no folder")?;
        Ok(Self(tempfile::tempfile_in(folder).context("cannot write beside the database")?))
    }

    /// The engine writes and reads only its own series.
    fn relabel(&self, from: Release, to: Release) -> anyhow::Result<()> {
        if from.series() == to.series() {
            return Ok(());
        }
        let mut backup: serde_json::Value = serde_json::from_slice(&fs::read(self.path())?)?;
        backup["version"] = if backup["version"] == from.series() { to.series() } else { "another" }.into();
        Ok(fs::write(self.path(), backup.to_string())?)
    }

    fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}
