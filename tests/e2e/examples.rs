//! The manifests under `examples/`, and what the GitOps page says of applying things.

use std::fs;

use crate::harness::*;

fn example(name: &str) -> String {
    repository(&format!("examples/{name}.yaml")).display().to_string()
}

fn apply(site: &Site, name: &str) {
    site.kubectl(&["apply", "-f", &example(name)]);
    site.existing_restore(name).completed();
}

#[test]
fn the_examples_are_accepted_and_those_with_a_source_here_complete() {
    let site = Setup::members(2).start();
    let folder = repository("examples");
    let accepted = site.kubectl(&["apply", "--dry-run=server", "--validate=strict", "-f", folder.to_str().unwrap()]);
    assert_eq!(accepted.lines().count(), fs::read_dir(folder).unwrap().count(), "{accepted}");

    site.make_mistake();
    site.add_claim(json!({"name": "backups"}));
    let backups = site.folder_of("backups").join("kanidm");
    fs::create_dir(&backups).unwrap();
    fs::copy(site.volume(0).join(BACKUP), backups.join("backup-2026-03-01T03:00:00Z.json.gz")).unwrap();

    for (name, people) in
        [("preview", &[A, B][..]), ("local", &[A]), ("undo", &[A, B]), ("rebuild", &[A, B]), ("claim", &[A])]
    {
        apply(&site, name);
        site.assert_people(people);
    }
    site.finished_job("holder", 1, 0);
    site.set_finalizers(1, &["example.com/backup-protection"]);
    apply(&site, "unattended");
    site.assert_restored();
}

#[test]
fn gitops_tools_can_wait_for_a_restore_and_apply_the_target_afterwards() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let apply_replicas = |replicas: u8, flag: &str| {
        let spec = json!({"replicas": replicas});
        let manifest =
            json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "idm"}, "spec": spec});
        site.try_manifest(&["apply", "--server-side", flag], manifest)
    };
    apply_replicas(2, "--force-conflicts").success();

    let wait = |name: &str, condition: &str| site.kubectl(&["wait", "kdr", name, "--for", condition, "--timeout=10m"]);
    let restore = site.restore_until(Phase::Staging, "good", json!({}));
    wait("good", "condition=Reconciling");
    wait("good", "condition=Ready=False");
    restore.release();
    wait("good", "condition=Ready");
    wait("good", "condition=Reconciling=False");
    assert_eq!(restore.status().observed_generation, Some(1));
    site.assert_restored();
    site.restore("bad", json!({"targetRef": {"name": "missing"}}));
    wait("bad", "condition=Stalled");

    apply_replicas(2, "--force-conflicts=false").success();
    assert_mentions(&apply_replicas(1, "--force-conflicts=false").log, &["conflict", keys::MANAGER]);
    apply_replicas(1, "--force-conflicts").success();
    apply_replicas(2, "--force-conflicts=false").success();
}
