//! The `age` command reads our files, and we read its.

use std::{fs, path::Path, process::Command};

use serde_json::json;

use super::*;
use crate::support::server::Outcome;

fn run(program: &str, args: &[&str], folder: &Path) -> String {
    Outcome::of(Command::new(program).args(args).current_dir(folder)).success()
}

/// The identity file's text, and its recipient.
pub fn key(folder: &Path, name: &str) -> (String, String) {
    run("age-keygen", &["-o", name], folder);
    (fs::read_to_string(folder.join(name)).unwrap(), run("age-keygen", &["-y", name], folder))
}

fn with_identity(server: &Server, name: Option<&str>, sha256: Option<&str>) -> Job {
    let work = stage(|stage| {
        stage.origin = Origin::Local(LocalSource { file_name: name.map(Into::into), before: None });
        (stage.dry_run, stage.sha256) = (true, sha256.map(Into::into));
        stage.age_keys = Some(AgeKeys::Secret(KeyRef { name: "backup-key".into(), key: None }));
    });
    Job::on(server, "r", work)
}

#[test]
fn each_recipient_decrypts_our_file_and_every_wrong_key_is_named() {
    let (server, keys) = (Server::started(), tempfile::tempdir().unwrap());
    server.backup(BACKUP);
    let [(own, first), (_, second), (wrong, _)] = ["own", "second", "wrong"].map(|name| key(keys.path(), name));
    let file = backup(&server, json!({"encryption": {"ageRecipients": [first, second]}})).backed_up().file;
    let path = shelf(&server).join(&file.name);
    assert!(file.name.ends_with(".json.gz.age"));
    run("age", &["-d", "-i", "second", "-o", "plain.gz", path.to_str().unwrap()], keys.path());
    let plain = digest(fs::read(keys.path().join("plain.gz")).unwrap());

    let as_notepad_saves: Vec<u8> =
        format!("\u{feff}{}", own.replace('\n', " \r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (identity, sha256) in [(format!("{wrong}{own}").into_bytes(), &plain), (as_notepad_saves, &file.sha256)] {
        let staged = with_identity(&server, None, Some(sha256)).offer(paths::AGE_IDENTITY, &identity).staged();
        assert_eq!((&staged.backup.name, staged.backup.sha256.as_ref()), (&file.name, Some(&file.sha256)));
    }

    // An older plain backup is not taken in its place.
    dry_run(&server, newest()).fails(Reason::WrongEncryptionKey, &[&file.name, "spec.ageIdentitySecretRef"]);
    with_identity(&server, None, None).fails(Reason::WrongEncryptionKey, &["\"backup-key\"", "\"identity\""]);
    for (identity, why) in [
        (&wrong, "other recipients"),
        (&first, "no age identity"),
        (&own.replace("KEY-1", "KEY-1Q"), "no age identity"),
    ] {
        let mut job = with_identity(&server, None, None).offer(paths::AGE_IDENTITY, identity.as_bytes());
        assert!(!job.fails(Reason::WrongEncryptionKey, &["\"backup-key\"", why]).contains("KEY-1"));
    }
    let mut altered = fs::read(&path).unwrap();
    altered[2000] ^= 1;
    fs::write(&path, altered).unwrap();
    with_identity(&server, None, None)
        .offer(paths::AGE_IDENTITY, own.as_bytes())
        .fails(Reason::BackupInvalid, &["does not decrypt"]);
}

#[test]
fn we_decrypt_what_the_age_command_wrote_armoured_or_not() {
    let server = Server::started();
    server.backup(BACKUP);
    let (identity, recipient) = key(server.folder(), "key");
    for (name, flags) in [("binary.age", &[][..]), ("armoured.txt", &["--armor"])] {
        run("age", &[flags, &["-r", recipient.trim(), "-o", name, BACKUP]].concat(), server.folder());
        let staged = with_identity(&server, Some(name), None).offer(paths::AGE_IDENTITY, identity.as_bytes()).staged();
        assert_eq!(staged.backup.sha256, Some(digest(fs::read(server.folder().join(name)).unwrap())));
    }
}
