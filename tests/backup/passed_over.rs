//! What the choice of the newest says about the rest, and when it takes a backup to have been made.

use std::{fs::File, os::unix::fs::symlink};

use ::storage::Fetched;
use jiff::{SignedDuration, Timestamp};

use crate::{
    kit::*,
    storage::{minio::Minio, repository::Upload},
};

fn nightly(day: u32) -> String {
    format!("backup-2026-03-{day:02}T22:00:00Z.json.gz")
}

#[test]
fn every_newer_file_that_may_have_been_meant_is_named() {
    let cases: [(&str, &[u8], &str); 5] = [
        ("backup-2026-03-09T22:00:00Z.json.gz.age", b"age-encryption.org/v1", "ageIdentitySecretRef"),
        ("kanidm.tar.xz", b"\xfd7zXZ\0", "cannot be read"),
        ("kanidm-export.json", b"", "cannot be read"),
        ("kanidm.db", b"SQLite format 3\0", "SQLite"),
        ("2026/backup-2026-03-09T22:00:00Z.json.gz", &backup_file(1), "subfolder"),
    ];
    for (name, content, why) in cases {
        let pod = Pod::new();
        pod.write(&format!("claim/{}", nightly(2)), backup_file(1));
        pod.write(&format!("claim/{}.sha256", nightly(2)), "0");
        pod.write(&format!("claim/{}.age", nightly(1)), "older");
        pod.write(&format!("claim/{name}"), content);
        let fetched = pod.fetch(&claim(None)).unwrap();
        assert_eq!(fetched.info.name, nightly(2));
        assert!(
            matches!(&fetched.warnings[..], [it] if it.contains(name) && it.contains(why)),
            "{:?}",
            fetched.warnings
        );
    }
    let pod = Pod::new();
    pod.write("claim/notes.txt", "");
    symlink("/absent", pod.path(&format!("claim/{}", nightly(3)))).unwrap();
    refused(pod.fetch(&claim(None)), Reason::BackupNotFound, &[&nightly(3)]);
}

#[test]
fn the_newest_backup_of_another_installation_is_offered_however_far_back_it_is() {
    for since in [1, 20] {
        let mut pod = Pod::new();
        let mut reinstalled = backup(0);
        reinstalled["db_d_uuid"] = json!(id(2));
        for day in 1..=5 + since {
            pod.write(
                &format!("data/{}", nightly(day)),
                if day <= 5 { backup_file(3) } else { gzip(reinstalled.to_string()) },
            );
        }
        for live in [None, Some(id(2))] {
            pod.own.installation = live;
            let Err(Error::Failed(refusal)) = pod.fetch(&newest()) else { panic!("it has guessed") };
            let choices: Vec<_> = refusal.choices.into_iter().map(|it| (it.name, it.live_entries)).collect();
            assert_eq!(choices, [(nightly(5 + since), Some(0)), (nightly(5), Some(3))]);
        }
        assert_eq!(pod.chosen(&local(json!({"before": "2026-03-06T00:00:00Z"}))), nightly(5));
        pod.own.installation = Some(id(1));
        assert_eq!(pod.chosen(&newest()), nightly(5));
    }
}

#[test]
fn a_time_that_cannot_be_true_does_not_make_a_backup_the_newest() {
    let pod = Pod::new();
    pod.write(&format!("data/{}", nightly(2)), backup_file(2));
    pod.write("data/backup-2099-01-01T00:00:00Z.json.gz", backup_file(1));
    // Its date has come since, but it was on the disk before that.
    let early = File::open(pod.write(&format!("data/{}", nightly(9)), backup_file(1))).unwrap();
    early.set_modified("2026-02-01T00:00:00Z".parse::<Timestamp>().unwrap().into()).unwrap();
    let fetched = pod.fetch(&newest()).unwrap();
    assert_eq!((fetched.info.name, fetched.warnings), (nightly(2), vec![]));

    let mut all_wrong = backup(1);
    all_wrong["db_ts_max"]["secs"] = json!(4_000_000_000u64);
    pod.write("data/backup-2096-10-02T07:06:40Z.json", all_wrong.to_string());
    let fetched = pod.fetch(&newest()).unwrap();
    assert!(fetched.info.name == nightly(2) && fetched.warnings[0].contains("in the future"), "{fetched:?}");
}

#[test]
fn two_kaniop_clusters_of_one_domain_are_two_lines() {
    let (minio, mut pod) = (Minio::plain(), Pod::new());
    let of_cluster = |uid: &str, created: &str, people| {
        let mut upload = Upload::new("repo", uid, created, &backup_file(people));
        let (tenant, _) = upload.folder.split_once("/clusters/").unwrap();
        upload.folder = format!("{tenant}/clusters/{uid}/backups/{uid}");
        upload.put(&minio)
    };
    let (old, _) = (of_cluster("old", "2026-03-01T00:00:00Z", 3), of_cluster("new", "2026-03-02T00:00:00Z", 0));
    let source = bucket(&minio.endpoint, json!({"path": "repo"}));
    for target in ["another", "new"] {
        pod.own.target = target.into();
        refused(pod.fetch(&source), Reason::AmbiguousBackup, &[]);
    }
    pod.own.target = "old".into();
    assert_eq!(pod.chosen(&source), old);
}

#[test]
fn kaniops_safety_backup_is_taken_only_by_name() {
    let (minio, pod) = (Minio::plain(), Pod::new());
    let usual = Upload::new("repo", "a", "2026-03-01T00:00:00Z", &backup_file(1)).put(&minio);
    let mut safety = Upload::new("repo", "b", "2026-03-02T00:00:00Z", &backup_file(2));
    safety.manifest["backup"] = json!({"reason": "restore-safety"});
    let safety = safety.put(&minio);

    let fetched = pod.fetch(&bucket(&minio.endpoint, json!({"path": "repo"}))).unwrap();
    assert_eq!(fetched.info.name, usual);
    assert!(matches!(&fetched.warnings[..], [it] if it.contains(&safety) && it.contains("before a restore")));
    assert_eq!(pod.chosen(&bucket(&minio.endpoint, json!({"path": safety}))), safety);
}

#[test]
fn a_date_in_any_form_dates_the_backup_of_an_idle_directory() {
    let written: Timestamp = "2026-03-04T05:06:00Z".parse().unwrap();
    let taken = |name: &str, modified: Timestamp| {
        let pod = Pod::new();
        File::open(pod.write(&format!("claim/{name}"), backup_file(0))).unwrap().set_modified(modified.into()).unwrap();
        pod.fetch(&claim(Some(name))).unwrap().info.taken_at.unwrap()
    };
    let copied = written + SignedDuration::from_hours(24 * 9);
    for name in [
        "kanidm-2026-03-04.json.gz",
        "kanidm_20260304_050600.json.gz",
        "k8s-idm1-20260304T0506.json.gz",
        "backup-2026-03-04T07:06:00+02:00.json.gz",
        "2026-03-03 21.06.00.json.gz",
        "04.03.2026.json.gz",
        "1772600760.json.gz",
        "2026/3/4/kanidm.json.gz",
    ] {
        assert_eq!(taken(name, written), written, "{name}");
        assert!(taken(name, copied).duration_since(written).abs().as_hours() < 24, "{name}");
    }
    assert_eq!(taken("latest.json.gz", written).as_second().unsigned_abs(), LAST_CHANGE);
}

#[test]
fn a_compressed_database_in_a_bucket_comes_with_its_wal() {
    let (minio, mut pod) = (Minio::plain(), Pod::new());
    let path = pod.write("server/kanidm.db", "");
    let database = rusqlite::Connection::open(&path).unwrap();
    let mut domain = backup(0)["entries"][0].clone();
    domain["ent"]["V3"]["attrs"]["version"] = json!({"UI": [14]});
    fill(&database, [domain]);
    let tables = format!(
        r#"CREATE TABLE keyhandles (id TEXT PRIMARY KEY, data TEXT); CREATE TABLE db_did AS SELECT '"{}"' AS data;
        CREATE TABLE db_op_ts AS SELECT '{{"secs":{LAST_CHANGE},"nanos":0}}' AS data; PRAGMA journal_mode = WAL"#,
        id(1)
    );
    database.execute_batch(&tables).unwrap();
    database.execute("INSERT INTO id2entry (data) VALUES (?1)", [person(5, "last", json!({})).to_string()]).unwrap();
    minio.put("copy/kanidm.db.zst", zstd(std::fs::read(&path).unwrap()));
    minio.put("copy/kanidm.db-wal.zst", zstd(std::fs::read(path.with_extension("db-wal")).unwrap()));

    let source = bucket(&minio.endpoint, json!({"path": "copy"}));
    let Fetched { info, warnings, .. } = pod.fetch(&source).unwrap();
    assert_eq!(
        (&*info.name, info.entries, info.version.as_deref(), warnings),
        ("copy/kanidm.db.zst", 2, Some("1.10"), vec![])
    );
    pod.budget = 1000;
    assert!(matches!(pod.fetch(&source), Err(Error::OutOfSpace { needed: 1001.., .. })));
}
