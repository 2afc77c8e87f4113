//! The directory's rules, on made-up entries and on backups that Kanidm wrote. No server runs.

mod changes;
mod codec;
#[expect(dead_code, reason = "other tests use the rest")]
mod fixture;
mod preview;
mod snapshots;

use kanidm_restore_directory::Snapshot;
use rusqlite::Connection;
use serde_json::Value;

fn snapshot(entries: &[Value]) -> Snapshot {
    let database = Connection::open_in_memory().unwrap();
    fixture::fill(&database, entries);
    Snapshot::read(database).unwrap()
}

/// The entries of a backup of each series.
fn real_entries() -> impl Iterator<Item = Vec<Value>> {
    ["1.7", "1.10", "1.11"].into_iter().map(|series| {
        let folder = format!("{}/../../tests/fixtures/43ae573/backups/{series}", env!("CARGO_MANIFEST_DIR"));
        let mut paths = std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
        let file = std::fs::File::open(paths.find(|path| path.extension().unwrap() == "gz").unwrap()).unwrap();
        let mut backup: Value = serde_json::from_reader(flate2::read::GzDecoder::new(file)).unwrap();
        let entries: Vec<Value> = serde_json::from_value(backup["entries"].take()).unwrap();
        assert!(entries.len() > 50);
        entries
    })
}
