//! Files as people keep them.

use directory::backup::inspect;

use crate::kit::*;

#[test]
fn a_backup_is_described_and_loses_only_its_keys() {
    let file = backup_file(3);
    let (inspection, output) = read(&file[..]).unwrap();

    assert_eq!((&*inspection.version, &*inspection.domain, inspection.entries), ("1.10", DOMAIN, 4));
    assert_eq!((inspection.domain_uuid, &inspection.sha256), (id(1), &digest(&file)));
    assert_eq!(inspection.last_change.to_string(), "2026-01-01T00:00:00Z");
    assert_eq!(output, without_keys(backup(3)));
    assert!(!format!("{inspection:?}").contains(PRIVATE_KEY));
    let identity = inspection.identity.unwrap();
    assert_eq!(identity.certificate.0, "Y2VydGlmaWNhdGU");
    assert_eq!(identity.key_handle, backup(3)["keyhandles"]["ReplicationKey"].to_string());
}

#[test]
fn every_everyday_form_gives_the_same_backup() {
    let text = backup(3).to_string();
    let pretty = format!("{:#}\n", backup(3));
    let marked = format!("\u{feff}{text}");
    let (start, end) = text.as_bytes().split_at(700);
    let skipped_frame = b"\x50\x2a\x4d\x18\x02\0\0\0ab".to_vec();
    let forms: [(Vec<u8>, &str); 20] = [
        (text.clone().into(), "UTF-8"),
        (pretty.replace('\n', "\r\n").into(), "UTF-8"),
        (format!("{}{}", " \n".repeat(400), pretty.replace("  ", "\t")).into(), "UTF-8"),
        (format!("{text}\r\n\x1a").into(), "UTF-8"),
        (marked.clone().into(), "UTF-8 with a BOM"),
        (utf16(&marked, u16::to_le_bytes), "UTF-16"),
        (utf16(&marked, u16::to_be_bytes), "UTF-16"),
        (utf16(&text, u16::to_le_bytes), "UTF-16"),
        (utf16(&pretty, u16::to_be_bytes), "UTF-16"),
        (gzip(utf16(&marked, u16::to_le_bytes)), "gzip, UTF-16"),
        (gzip(gzip(&text)), "gzip, gzip, UTF-8"),
        ([gzip(start), gzip(end)].concat(), "gzip, UTF-8"),
        ([gzip(&text), b"\n".into()].concat(), "gzip, UTF-8"),
        ([gzip(&text), vec![0; 4096]].concat(), "gzip, UTF-8"),
        ([gzip(start), vec![0; 512], gzip(end)].concat(), "gzip, UTF-8"),
        (zstd(&text), "zstd, UTF-8"),
        ([zstd(start), vec![0; 512], zstd(end), b"\n".into()].concat(), "zstd, UTF-8"),
        ([zstd(&text), skipped_frame.clone()].concat(), "zstd, UTF-8"),
        ([skipped_frame, zstd(start), zstd(end)].concat(), "zstd, UTF-8"),
        (zstd(gzip(&pretty)), "zstd, gzip, UTF-8"),
    ];
    for (number, (file, form)) in forms.iter().enumerate() {
        let (inspection, output) = read(&file[..]).unwrap_or_else(|failure| panic!("form {number}: {failure}"));
        assert_eq!((inspection.form.to_string().as_str(), inspection.sha256), (*form, digest(file)));
        assert_eq!(output, without_keys(backup(3)), "form {number}");
    }
}

#[test]
fn the_name_says_nothing_about_the_form() {
    let pod = Pod::new();
    let plain = backup(1).to_string().into_bytes();
    for (name, content) in [("a.json", backup_file(1)), ("b.gz", plain), ("Copy of C (2).JSON.GZ", backup_file(1))] {
        let path = pod.write(&format!("data/{name}"), content);
        assert_eq!(inspect(&path).unwrap().entries, 2);
        assert!(pod.fetch(&named(name)).unwrap().file.ends_with("backup.json.gz"));
    }
    refused(inspect(&pod.path("gone")), Reason::BackupNotFound, &["gone"]);
    refused(inspect(&pod.path("data")), Reason::InvalidPath, &["directory"]);
}

#[test]
fn something_else_is_named_for_what_it_is() {
    let mut tar = b"backup.json".to_vec();
    tar.resize(257, 0);
    tar.extend(b"ustar\0");
    let others: [(&[u8], &str); 16] = [
        (b"SQLite format 3\0\x10\0", "SQLite database"),
        (&tar, "tar archive"),
        (&gzip(&tar), "tar archive"),
        (b"\r\n<!DOCTYPE html><title>403</title>", "HTML page"),
        (b"<?xml version=\"1.0\"?><Error/>", "XML document"),
        (b"PK\x03\x04", "zip archive"),
        (b"\xfd7zXZ\0", "xz file"),
        (b"age-encryption.org/v1\n", "encrypted with age"),
        (b"\xff\xfe\0\0{\0\0\0", "UTF-32"),
        (b"\0\0\xfe\xff\0\0\0{", "UTF-32"),
        (b"H4sIAAAAAAAA", "base64"),
        (b"Defaulted container \"kanidm\"\n{}", "log lines"),
        (b"{\"error\": \"denied\"}", "JSON of another kind"),
        (b"{\"entries\": [{\"title\": 1}]}", "JSON of another kind"),
        (b"{\"apiVersion\": \"backup.kaniop.rs/v1alpha1\"}", "Kaniop manifest"),
        (b"\x93\xfe\x01\x88", "binary data"),
    ];
    for (file, what) in others {
        refused(read(file), Reason::BackupInvalid, &[what, "not a Kanidm backup"]);
    }
}

#[test]
fn a_backup_with_something_missing_says_what() {
    let without = |key: &str| {
        let mut backup = backup(1);
        backup.as_object_mut().unwrap().remove(key);
        read(backup.to_string().as_bytes())
    };
    let with_entries = |entries: Value| {
        let mut backup = backup(1);
        backup["entries"] = entries;
        read(backup.to_string().as_bytes())
    };
    for empty in [vec![], b" \r\n".into(), gzip(""), "\u{feff}".into()] {
        refused(read(&empty[..]), Reason::BackupEmpty, &["is empty"]);
    }
    refused(with_entries(json!([])), Reason::BackupEmpty, &["no entries"]);
    refused(with_entries(json!([person(9, "a", json!({}))])), Reason::BackupInvalid, &["domain entry"]);
    refused(with_entries(json!([{"ent": PRIVATE_KEY}])), Reason::BackupInvalid, &["entry 1"]);
    refused(without("version"), Reason::WrongVersion, &["no version"]);
    for key in ["db_s_uuid", "db_ts_max", "repl_meta"] {
        refused(without(key), Reason::BackupInvalid, &[key]);
    }
    assert_eq!(without("keyhandles").unwrap().0.identity, None);
}

#[test]
fn damage_is_refused_and_never_repaired_into_something_else() {
    let text = backup(1).to_string();
    let mut bad_sum = gzip(&text);
    let at = bad_sum.len() - 6;
    bad_sum[at] ^= 1;
    let mut bad_zstd_sum = zstd(&text);
    *bad_zstd_sum.last_mut().unwrap() ^= 1;
    let latin1: Vec<u8> = text.chars().map(|c| u8::try_from(c).unwrap_or(b'?')).collect();
    let damaged: [(Vec<u8>, &str); 9] = [
        (bad_sum, "gzip data is corrupt"),
        (bad_zstd_sum, "zstd data is corrupt"),
        ([zstd(&text), b"command terminated".into()].concat(), "follows its zstd data"),
        (latin1, "not UTF-8"),
        (text.repeat(2).into(), "follows the end"),
        ([gzip(&text), b"command terminated".into()].concat(), "follows its gzip data"),
        (text.replacen("\"nanos\":5", "\"nanos\":5 5", 1).into(), "malformed"),
        (text.replacen('{', "{\"version\":\"1.9\",", 1).into(), "twice"),
        (text.replace(DOMAIN, "\\u001b[2J").into(), "domain entry"),
    ];
    for (file, why) in damaged {
        refused(read(&file[..]), Reason::BackupInvalid, &["damaged", why]);
    }
}
