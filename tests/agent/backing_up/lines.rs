//! Clones, reinstalls and recoveries that back up to one folder.

use std::{fs, os::unix::fs::symlink, path::Path};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{retention::keeping, *};
use crate::servers::swap_in;

/// A PVC that every server can mount.
pub struct Shared(pub TempDir);

impl Shared {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn mount(&self, job: Job, at: &str) -> Job {
        symlink(self.0.path(), job.path(at)).unwrap();
        job
    }

    pub fn backup(&self, server: &Server, occasion: Value) -> Job {
        let destination = json!({"persistentVolumeClaim": {"claimName": "shared"}});
        self.mount(backup(server, json!({"destination": destination, "occasion": occasion})), paths::DESTINATION_CLAIM)
    }

    pub fn stage(&self, server: &Server, restore: &str, change: impl FnOnce(&mut ClaimSource)) -> Job {
        let mut source = ClaimSource { claim_name: "shared".into(), ..ClaimSource::default() };
        change(&mut source);
        self.mount(Job::on(server, restore, stage(|stage| stage.origin = Origin::Claim(source))), paths::SOURCE_CLAIM)
    }

    /// A Job of the same name would keep to its first choice.
    fn look(&self, server: &Server) -> Job {
        self.stage(server, &format!("look-{}", fastrand::u32(..)), |_| {})
    }

    #[track_caller]
    pub fn newest(&self, server: &Server) -> (String, Vec<String>) {
        let staged = self.look(server).staged();
        (staged.backup.name, staged.warnings)
    }

    /// The newest of each line, with its size.
    #[track_caller]
    fn choices(&self, server: &Server) -> Vec<(String, Option<u32>)> {
        let report = self.look(server).finish();
        let Report::Failed(Failure { reason: Reason::AmbiguousBackup, choices, .. }) = report else {
            panic!("{report:?}")
        };
        choices.into_iter().map(|it| (it.name, it.live_entries)).collect()
    }

    pub fn restore(&self, server: &mut Server, restore: &str, name: Option<&str>) {
        self.stage(server, restore, |source| source.path = name.map(Into::into)).staged();
        swap_in(server, restore);
    }

    pub fn backups(&self) -> Vec<String> {
        files_under(self.0.path()).into_iter().filter(|name| !name.ends_with(".record")).collect()
    }
}

#[test]
fn after_a_reinstall_the_user_chooses_and_the_recovered_line_goes_on_from_there() {
    let ((lost, password), mut fresh, shared) = (after_mistake(), Server::started(), Shared::new());
    let full = shared.backup(&lost, keeping(1)).backed_up().file.name;
    assert_eq!(shared.newest(&fresh).0, full, "it is the only line there is");

    let empty = shared.backup(&fresh, keeping(1)).backed_up().file.name;
    assert_eq!(shared.choices(&fresh), [(empty.clone(), Some(0)), (full.clone(), Some(2))]);
    assert_eq!(shared.choices(&Server::started()).len(), 2);

    shared.restore(&mut fresh, "recover", Some(&full));
    assert_eq!(fresh.login(&password).people().unwrap(), [A, B]);
    assert_eq!(shared.newest(&fresh).0, full);
    let recovered = [(); 2].map(|()| shared.backup(&fresh, keeping(1)).backed_up().file);
    assert_eq!(shared.backups(), [full.clone(), empty, recovered[1].name.clone()]);
    assert_eq!(shared.newest(&fresh), (recovered[1].name.clone(), vec![]));
    let earlier = shared.stage(&fresh, "earlier", |source| source.before = Some(recovered[0].taken_at)).staged();
    assert_eq!(earlier.backup.name, full);
}

#[test]
fn a_clone_and_its_original_each_keep_to_their_own() {
    let ((original, password), mut clone, shared) = (after_mistake(), Server::started(), Shared::new());
    let older = shared.backup(&original, keeping(2)).backed_up().file.name;
    shared.restore(&mut clone, "rehearsal", None);
    let newer = shared.backup(&original, keeping(2)).backed_up().file.name;
    assert_eq!(shared.newest(&clone).0, newer, "one that only reads gets the newest each time");

    clone.login(&password).add_person("only-in-the-clone").unwrap();
    let [_, of_clone] = [(); 2].map(|()| shared.backup(&clone, keeping(1)).backed_up().file.name);
    assert_eq!(shared.backups(), [older, newer.clone(), of_clone.clone()]);

    let (chosen, warnings) = shared.newest(&original);
    assert!(chosen == newer && warnings[0].contains(&of_clone) && warnings[0].contains("another line"), "{warnings:?}");
    assert_eq!(shared.newest(&clone).0, of_clone);
    assert_eq!(shared.choices(&Server::started()), [(of_clone.clone(), Some(3)), (newer.clone(), Some(2))]);

    // Copies without their records, and a database that is lost.
    shared.backups().iter().for_each(|name| fs::remove_file(shared.0.path().join(format!("{name}.record"))).unwrap());
    let mut original = original;
    original.kill();
    fs::write(original.db_path(), "").unwrap();
    assert_eq!(shared.newest(&original).0, newer);
}

#[test]
fn a_copy_of_the_volume_is_a_clone_too() {
    let (server, shared) = (Server::started(), Shared::new());
    let of_original = shared.backup(&server, keeping(1)).backed_up().file.name;
    let mut on_copy = shared.backup(&server, keeping(1));
    on_copy.task.claim = Some(ClaimId { uid: "from-a-snapshot".into(), created: jiff::Timestamp::now() });
    let of_copy = on_copy.backed_up().file.name;
    assert_eq!(shared.backups(), [of_original, of_copy]);
}

#[test]
fn kanidms_own_backups_are_told_apart_by_installation() {
    let ((lost, _), fresh, shared) = (after_mistake(), Server::started(), Shared::new());
    let copy = |from: &Path, day: u8| {
        let name = format!("backup-2026-03-{day:02}T22:00:00Z.json.gz");
        fs::copy(from, shared.0.path().join(&name)).map(|_| name).unwrap()
    };
    let (full, empty) = (copy(&lost.backup("last.json.gz"), 1), copy(&fresh.backup(BACKUP), 2));
    assert_eq!(shared.choices(&fresh), [(empty, Some(0)), (full.clone(), Some(2))]);
    assert_eq!(shared.newest(&lost).0, full);
}

#[test]
fn a_kanidm_backup_that_is_made_again_names_the_file_of_the_first() {
    let (server, shared) = (Server::started(), Shared::new());
    let made = |uid: &str| {
        let mut job = shared.backup(&server, json!("request"));
        job.task.restore.uid = uid.into();
        job.backed_up()
    };
    let first = made("first").file.name;
    assert_eq!(made("first").namesakes, [], "a Job that is run again is the same backup");
    assert_eq!(made("second").namesakes[0].name, first);
}
