//! This build finishes what the operators of 965e109 and 43ae573 began.
//!
//! Each test takes a restore to the point at which a fixture was captured, kills the operator, and puts the fixture
//! in place of what that operator had stored. `tests/fixtures/965e109/README.md` says how to run the old one instead.

mod fixture;

use std::env;

use api::KanidmRestore;

use self::fixture::{Facts, Fixture, facts_before_restore};
use crate::harness::*;

const NAME: &str = "mistake";

struct Run {
    site: Site,
    facts: Facts,
    /// The image of the earlier operator, if that is to begin the restore.
    old_image: Option<String>,
}

impl Run {
    fn start() -> Self {
        let old_image = env::var("UPGRADE_FROM").ok();
        let mut setup = Setup::members(2);
        if let Some(image) = &old_image {
            let (repository, tag) = image.rsplit_once(':').expect("UPGRADE_FROM has a tag");
            setup = setup.values(json!({"image": {"repository": repository, "tag": tag}}));
        }
        let site = setup.start();
        site.make_mistake();
        Self { facts: facts_before_restore(&site), site, old_image }
    }

    fn upgrade(&self, restore: &Restore, fixture: &str) {
        let site = &self.site;
        site.kill_operator();
        restore.thaw();
        let found = Fixture::take(site, restore, self.facts.clone());
        if self.old_image.is_some() {
            if env::var_os("UPDATE_FIXTURES").is_some() {
                found.save(fixture);
            }
            site.install_operator(json!({"replicas": 0}));
        } else {
            Fixture::load(fixture, &found).replace(&found, site, restore);
        }
        site.start_operator();
    }
}

/// Upgrades at the first status in `phase` whose checkpoint matches `pattern`.
fn completes_from(fixture: &str, phase: Phase, pattern: &str) {
    let run = Run::start();
    let restore = run.site.restore_frozen(phase, pattern, NAME, json!({}));
    restore.await_freeze();

    run.upgrade(&restore, fixture);

    assert_eq!(restore.completed().data, Data::Restored);
    run.site.assert_restored();
    assert_eq!(run.site.kept_databases(0).len(), 1);
    assert_eq!(run.site.staged_databases(), [""; 0]);
}

#[test]
fn a_restore_left_in_validating_completes() {
    completes_from("validating", Phase::Validating, r#""target""#);
}

#[test]
fn a_restore_left_in_staging_with_its_surveys_completes() {
    completes_from("staging", Phase::Staging, r#""surveys":\{"idm-0":\{.*"idm-1":\{"#);
}

#[test]
fn a_restore_left_in_quiescing_completes() {
    completes_from("quiescing", Phase::Quiescing, "");
}

#[test]
fn a_restore_left_in_restoring_primary_with_its_swap_armed_completes() {
    completes_from("restoring-primary", Phase::RestoringPrimary, r#""restarted""#);
}

#[test]
fn a_restore_left_in_verifying_completes() {
    completes_from("verifying", Phase::Verifying, "");
}

#[test]
fn a_restore_left_in_rebuilding_replicas_completes() {
    completes_from("rebuilding-replicas", Phase::RebuildingReplicas, "");
}

#[test]
fn a_restore_left_in_resuming_completes() {
    completes_from("resuming", Phase::Resuming, "");
}

#[test]
fn a_restore_left_rolling_back_after_its_swap_brings_the_old_database_back() {
    let run = Run::start();
    let (site, pvcs) = (&run.site, run.site.claim_uids());
    let restore = site.restore_until(Phase::Verifying, NAME, json!({}));
    site.kill_operator();
    site.all::<KanidmRestore>().delete(NAME);
    restore.freeze_at(Phase::RollingBack, "").release();
    site.start_operator();
    restore.await_freeze();

    run.upgrade(&restore, "rolling-back");

    wait_until("the restore to go", || site.all::<KanidmRestore>().find(NAME).is_none());
    site.assert_not_restored();
    assert_eq!(site.claim_uids(), pvcs);
}

#[test]
fn a_dry_run_left_rolling_back_fails_for_its_own_reason_and_stops_nothing() {
    let run = Run::start();
    let (site, members) = (&run.site, run.site.incarnations());
    // A later operator need not pass through RollingBack, so it is stopped just before.
    let (phase, pattern) =
        if run.old_image.is_some() { (Phase::RollingBack, "") } else { (Phase::Staging, r#""litter""#) };
    let spec = json!({"dryRun": true, "source": {"local": {"fileName": "missing.json.gz"}}});
    let restore = site.restore_frozen(phase, pattern, NAME, spec);
    restore.await_freeze();

    run.upgrade(&restore, "dry-run-rolling-back");

    assert_eq!(restore.failed(Reason::BackupNotFound).data, Data::Untouched);
    site.assert_not_restored();
    assert_eq!(site.incarnations(), members);
}

#[test]
fn a_completed_restore_is_undone_and_is_not_run_again() {
    let run = Run::start();
    let site = &run.site;
    let restore = site.restore(NAME, json!({}));
    restore.completed();
    wait_until("its finalizer to go", || site.all::<KanidmRestore>().get(NAME).metadata.finalizers.is_none());

    run.upgrade(&restore, "completed");

    site.restore("undo", json!({"source": {"previous": {"restoreName": NAME}}})).completed();
    assert_eq!(restore.status().phase, Phase::Completed);
    restore.delete();
    site.restore(NAME, json!({})).failed(Reason::AlreadyRestored);
    site.assert_whole(&[A, B]);
}

#[test]
fn a_restore_that_43ae573_left_waiting_for_approval_completes() {
    let run = Run::start();
    let restore = run.site.restore(NAME, json!({"approval": "Manual"}));
    restore.reports(Reason::AwaitingApproval);

    run.upgrade(&restore, "43ae573/awaiting-approval");

    restore.edit(json!({"approved": true}));
    assert_eq!(restore.completed().warnings, [""; 0]);
    run.site.assert_restored();
}

#[test]
fn a_selection_that_43ae573_completed_is_not_run_again() {
    let run = Run::start();
    let (site, selection) = (&run.site, json!({"except": [B]}));
    let restore = site.restore(NAME, selection.clone());
    restore.completed();
    wait_until("its finalizer to go", || site.all::<KanidmRestore>().get(NAME).metadata.finalizers.is_none());

    run.upgrade(&restore, "43ae573/completed");

    for again in [selection, json!({"except": [B], "keepCredentials": true})] {
        restore.delete();
        site.restore(NAME, again).failed(Reason::AlreadyRestored);
    }
}
