//! `cleanup.volumes`, on volumes that are made on demand and on static ones.

use std::{fs, path::Path};

use k8s_openapi::api::core::v1::PersistentVolume;
use kube::ResourceExt;

use super::blocker;
use crate::harness::*;

/// Whether the database in `folder`, or its WAL, has a person's name in it.
fn has_person(folder: &Path, name: &str) -> bool {
    let mut files = ["kanidm.db", "kanidm.db-wal"].into_iter().flat_map(|file| fs::read(folder.join(file)));
    files.any(|content| content.windows(name.len()).any(|bytes| bytes == name.as_bytes()))
}

fn await_release(volume: &str) -> PersistentVolume {
    wait_for("the volume to be released", || {
        let volume = cluster_wide::<PersistentVolume>().get(volume);
        (volume.status.as_ref()?.phase.as_deref() == Some("Released")).then_some(volume)
    })
}

#[test]
fn retain_keeps_and_labels_a_stale_volume_and_no_other_and_the_default_deletes_it() {
    let site = Setup::members(2).volume_rights().start();
    let volumes = cluster_wide::<PersistentVolume>();
    site.make_mistake();
    site.add_claim(json!({"name": "bystander"}));
    let untouched =
        || [claim_of(0), "bystander".into()].map(|claim| site.volume_of(&claim)).map(|v| (v.labels().clone(), v.spec));
    let before = untouched();
    let (stale, folder, old_claim) = (site.volume_of(&claim_of(1)).name_any(), site.volume(1), site.claim_uid(1));

    site.restore("forensic", json!({"cleanup": {"volumes": "Retain"}})).completed();
    site.assert_restored();
    site.await_event("RetainedVolume", &stale);
    let kept = await_release(&stale);
    assert_eq!([keys::RESTORE, keys::MEMBER].map(|key| kept.labels()[key].as_str()), ["forensic", "idm-1"]);
    let spec = kept.spec.expect("a spec");
    assert_eq!(spec.persistent_volume_reclaim_policy.as_deref(), Some("Retain"));
    assert_eq!(spec.claim_ref.and_then(|claim| claim.uid), old_claim, "only this keeps a new claim from binding it");
    assert!(has_person(&folder, B));
    assert_eq!(untouched(), before);

    let replacement = site.volume_of(&claim_of(1)).name_any();
    assert_ne!(replacement, stale);
    site.restore("again", json!({})).completed();
    wait_until("the second stale volume to go", || volumes.find(&replacement).is_none());
    assert!(has_person(&folder, B), "a later restore removed the kept volume");
    volumes.patch(&stale, json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}}));
}

#[test]
fn with_no_volume_to_be_had_nothing_is_deleted_and_reuse_rebuilds_in_place() {
    let site = Setup::members(3).static_volumes(0).volume_rights().start();
    site.make_mistake();
    site.add_person(2, C);
    let (claims, pods) = (site.claim_uids(), site.incarnations());

    let status = site.restore("replace", json!({})).failed(Reason::NoReplacementVolume);
    assert_mentions(&status.message, &[&claim_of(1), &claim_of(2), "cleanup.volumes: Reuse"]);
    assert_eq!((status.data, site.claim_uids(), site.incarnations()), (Data::Untouched, claims.clone(), pods));

    // With Reuse nothing needs to be freed, and what else is on the volume stays.
    site.finished_job("report", 1, 0);
    fs::write(site.volume(1).join("notes.txt"), "mine").expect("a file");
    let logins = site.keep_logging_in();
    let restore = site.restore("reuse", json!({"cleanup": {"volumes": "Reuse"}}));
    restore.completed();
    logins.assert_outages(1);
    site.assert_restored();
    assert_eq!((site.claim_uids(), restore.warnings()), (claims, vec![]));
    assert!(site.volume(1).join("notes.txt").exists());
    for ordinal in 1..3 {
        let [kept] = &site.kept_databases(ordinal)[..] else { panic!("not one kept database") };
        assert!(has_person(Path::new(kept).parent().expect("a folder"), C));
    }
}

#[test]
fn a_claim_that_cannot_bind_is_named_and_a_volume_that_comes_back_dirty_never_replicates() {
    let site = Setup::members(2).static_volumes(1).volume_rights().start();
    let volumes = cluster_wide::<PersistentVolume>();
    site.make_mistake();
    site.add_person(1, C);
    let (dirty, folder) = (site.volume_of(&claim_of(1)).name_any(), site.volume(1));
    site.set_finalizers(1, &["example.com/hold"]);

    // The spare that the restore counted on goes while the old claim lingers.
    let restore = site.restore("undo", json!({}));
    restore.reports(Reason::ReplicaCleanupBlocked);
    for volume in volumes.list("") {
        let spec = volume.spec.clone().unwrap_or_default();
        if spec.storage_class_name.as_ref() == Some(&site.namespace) && spec.claim_ref.is_none() {
            volumes.delete(&volume.name_any());
        }
    }
    site.set_finalizers(1, &[]);
    let status = restore.reports(Reason::ClaimUnbound);
    let diagnosis = &blocker(&status, 1).expect("a blocker").message;
    assert_mentions(diagnosis, &[&site.namespace, "no Available volume"]);
    assert_mentions(&follow_advice(diagnosis), &["Pending"]);
    assert_eq!(site.people(0), [A], "the primary serves meanwhile");

    await_release(&dirty);
    assert!(has_person(&folder, C));
    volumes.patch(&dirty, json!({"spec": {"claimRef": null}}));
    restore.completed();
    assert_eq!(site.volume_of(&claim_of(1)).name_any(), dirty);
    site.assert_restored();
    assert_eq!(site.kept_databases(1).len(), 1);
}
