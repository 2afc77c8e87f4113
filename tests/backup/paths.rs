//! What a name or path may mean, on the primary's volume and on another PVC.

use std::os::unix::fs::symlink;

use nix::{sys::stat::Mode, unistd::mkfifo};

use crate::kit::*;

#[test]
fn a_backup_is_found_by_its_name_its_path_or_its_folder() {
    let pod = Pod::new();
    for (folder, name) in [("online", "a"), ("backups", "b"), ("kanidm/backups", "c"), (".", "d")] {
        let path = pod.write(&format!("data/{folder}/{name}"), backup_file(0));
        for given in [name, &format!("{folder}/{name}"), path.to_str().unwrap()] {
            assert_eq!(pod.chosen(&named(given)), name);
        }
    }
    let elsewhere = pod.write("data/old/e", backup_file(0));
    symlink("old/e", pod.path("data/latest")).unwrap();
    for given in ["old/e", "old", "old/", "latest"] {
        assert_eq!(pod.chosen(&named(given)), elsewhere.to_str().unwrap());
    }
}

#[test]
fn every_listed_name_chooses_its_own_backup_though_two_share_a_file_name() {
    let pod = Pod::new();
    pod.write("data/online/b.json", backup_file(1));
    let twin = pod.write("data/b.json", backup_file(2));
    let names = pod.list(&newest());
    let mut sizes: Vec<_> = names.iter().map(|name| pod.fetch(&named(name)).unwrap().info.entries).collect();
    sizes.sort_unstable();
    assert_eq!(sizes, [2, 3]);
    assert!(pod.fetch(&named("b.json")).unwrap().warnings[0].contains(twin.to_str().unwrap()));
}

#[test]
fn a_path_that_leaves_the_volume_is_refused_whether_or_not_it_exists() {
    let pod = Pod::new();
    let outside = pod.write("database/b", backup_file(0));
    pod.write("data/online/keep", "");
    symlink(&outside, pod.path("data/link")).unwrap();
    symlink("../../database", pod.path("data/online/folder")).unwrap();
    symlink("../gone", pod.path("data/dangling")).unwrap();
    symlink("loop", pod.path("data/loop")).unwrap();
    for name in ["../database/b", "../../gone", outside.to_str().unwrap(), "link", "folder/b", "dangling", "loop"] {
        refused(pod.fetch(&named(name)), Reason::InvalidPath, &[name, "outside"]);
    }
    assert_eq!(pod.list(&newest()), [""; 0]);
}

#[test]
fn what_cannot_be_a_file_is_refused() {
    let pod = Pod::new();
    pod.write("data/online/keep", "");
    mkfifo(&pod.path("data/pipe"), Mode::S_IRWXU).unwrap();
    refused(pod.fetch(&named("pipe")), Reason::InvalidPath, &["not a regular file"]);
    refused(pod.fetch(&named("a\0b")), Reason::InvalidPath, &[]);
    refused(pod.fetch(&named(&"n".repeat(1000))), Reason::InvalidPath, &["too long"]);
    refused(pod.fetch(&newest()), Reason::BackupNotFound, &[]);
}

#[test]
fn the_online_backup_folder_may_be_a_volume_of_its_own() {
    let mut pod = Pod::new();
    pod.places = places(&pod.path(""), "apart");
    pod.write("apart/b", backup_file(0));
    assert_eq!(pod.chosen(&newest()), "b");
}

#[test]
fn paths_on_a_pvc_start_at_its_top_and_stay_on_it() {
    let pod = Pod::new();
    pod.write("claim/top.json", backup_file(1));
    pod.write("claim/idm/night ly.json", backup_file(2));
    pod.write("data/b", backup_file(0));

    assert_eq!(pod.chosen(&claim(None)), "top.json");
    assert_eq!(pod.chosen(&claim(Some(""))), "top.json");
    for path in ["idm", "/idm/", "idm/night ly.json", "/idm/night ly.json"] {
        assert_eq!(pod.chosen(&claim(Some(path))), "idm/night ly.json");
    }
    refused(pod.fetch(&claim(Some("../data/b"))), Reason::InvalidPath, &["PVC archive"]);
    refused(pod.fetch(&claim(Some("nightly.json"))), Reason::BackupNotFound, &["PVC archive", "idm/night ly.json"]);
}
