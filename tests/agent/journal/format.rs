//! What format 1 of the journal has stored.

use std::path::Path;

use super::*;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/current/journal");

fn has(entries: &Entries, name: &str) -> bool {
    entries.values().any(|it| it["name"]["N8"][0] == name && !it["class"].to_string().contains("recycled"))
}

#[test]
fn a_backup_and_a_journal_of_format_1_are_replayed() {
    let (volume, keys) = (Path::new(FIXTURE), ::storage::Identities::none(""));
    let end = replayed(volume, None, &keys).unwrap();
    assert!(has(&end, "carol") && !has(&end, "bob"));
    let names = files_under(&volume.join("backups/kanidm-journal"));
    let first = ::storage::journal::Span::of(&names[1]).unwrap().at;
    let earlier = replayed(volume, Some(first), &keys).unwrap();
    assert!(has(&earlier, "carol") && has(&earlier, "bob"));
}

#[test]
fn a_sidecar_with_settings_of_format_1_stores_the_queue_of_format_1() {
    let server = Server::new(crate::support::server::DOMAIN);
    Outcome::of(Command::new("cp").arg("-a").arg(Path::new(FIXTURE).join(".")).arg(server.folder())).success();
    let mut sidecar = Sidecar::new(&server);
    let settings = fs::read_to_string(server.folder().join("settings.json")).unwrap();
    sidecar.settings = serde_json::from_str(&settings.replace("/data", server.folder().to_str().unwrap())).unwrap();
    let stored = files(&server).len();
    sidecar.start();
    crate::support::wait::wait_until("the queue to be stored", || files(&server).len() > stored);
    assert!(has(&replayed(server.folder(), None, &::storage::Identities::none("")).unwrap(), "dave"));
}
