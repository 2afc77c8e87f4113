//! The real planner against a cluster in memory, under every fault. `README.md` here describes it.

mod aftermath;
mod backups;
mod clock;
mod cluster;
mod faults;
mod guards;
mod ledger;
mod moment;
mod operator;
mod pace;
mod people;
mod promises;
mod regressions;
mod run;
mod sabotage;
mod scenario;
mod search;
mod status;
mod watches;

use ::api::{Phase, Reason};

use clock::{Millis, SECOND};
use faults::{Fault, MISHAPS};
use promises::Promise;
use run::Run;
use sabotage::Sabotage;
use scenario::{
    APPROVED, Answer, Backup, DEPLOYMENT, Forbidden, KANIOP, NAMED, PARTIAL, RULES, Request, Rule, Scenario, Sharing,
    THREE, TWO, UNBOOTABLE, UNBOOTABLE_DEPLOYMENT,
};
use search::{Finding, in_parallel, sweep};

/// How many random schedules to run. Setting it also sweeps every scenario.
const SCHEDULES: &str = "SIMULATION_SCHEDULES";
/// The one schedule to run.
const SEED: &str = "SIMULATION_SEED";
const USUAL_SCHEDULES: u64 = 300;

type Incident<'a> = &'a [(Millis, Fault)];

const SCALE_UP_UNWATCHED: Incident = &[(0, Fault::Downtime(60 * SECOND)), (10 * SECOND, Fault::ScaleUp(0))];
const GITOPS: Incident = &[(0, Fault::SlowServers), (0, Fault::ScaleUp(0)), (700, Fault::ScaleUp(0))];
const SLOW_CANCEL: Incident = &[(0, Fault::SlowServers), (0, Fault::Cancel)];
const REPLACED_CLAIM: Incident = &[(0, Fault::ReplaceClaim)];
/// Each goes to a member that is chosen by chance.
const WRITES: Incident = &[(0, Fault::ClientWrite); 4];
const CONTEST: Incident =
    &[(0, Fault::ContestedWrite), (3 * SECOND, Fault::ContestedWrite), (9 * SECOND, Fault::ContestedWrite)];
const BACKUP: Incident = &[(0, Fault::Backup)];
const ROLLOUT: Incident = &[(0, Fault::Rollout)];
const REBUILD: Scenario = Scenario { request: Request::Primary, ..TWO };
const FAILED_TAKEOVER: Incident = &[(0, Fault::Vanish), (SECOND, Fault::Another(Request::Backup(Backup::Invalid)))];

fn variable(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}

fn assert_survives(usual: &[Scenario], incidents: &[Incident]) {
    let every: Vec<_> = NAMED.iter().map(|(_, scenario)| scenario.clone()).collect();
    let scenarios = if variable(SCHEDULES).is_some() { &every } else { usual };
    let mut runs = 0;
    for scenario in scenarios {
        for incident in incidents {
            runs += sweep(scenario, incident, &Sabotage::None).unwrap_or_else(|finding| panic!("{finding}"));
        }
    }
    println!("{runs} runs");
}

fn assert_breaks(promise: Promise, scenario: &Scenario, incident: Incident, sabotage: Sabotage) {
    let Err(finding) = sweep(scenario, incident, &sabotage) else { panic!("the sabotage went unnoticed") };
    assert_eq!(finding.broken.promise, promise, "{finding}");
}

#[test]
fn every_scenario_ends_as_it_should_when_nothing_goes_wrong() {
    for (name, scenario) in NAMED {
        if let Some(finding) = Finding::of(Run::calm(scenario.clone(), true)) {
            panic!("{name}: {finding}");
        }
    }
}

#[test]
fn a_crash_before_or_after_any_write_changes_nothing() {
    assert_survives(&[KANIOP, UNBOOTABLE], &[&[(0, Fault::Request(MISHAPS[0]))], &[(0, Fault::Request(MISHAPS[1]))]]);
}

#[test]
fn a_failed_or_ambiguous_request_at_any_step_changes_nothing() {
    assert_survives(&[KANIOP, UNBOOTABLE], &[&[(0, Fault::Request(MISHAPS[2]))], &[(0, Fault::Request(MISHAPS[3]))]]);
}

#[test]
fn a_restore_can_be_deleted_at_any_step() {
    assert_survives(&[KANIOP, UNBOOTABLE], &[&[(0, Fault::Cancel)]]);
}

#[test]
fn a_scale_up_at_any_step_with_the_operator_down_starts_nothing_stale() {
    assert_survives(&[TWO], &[SCALE_UP_UNWATCHED]);
}

#[test]
fn a_scale_up_at_any_step_costs_a_target_found_at_zero_no_claim() {
    let scenario = Scenario { replicas: &[0], deletes_when_scaled: true, ..TWO };
    assert_survives(&[scenario], &[&[(0, Fault::QuickScaleUp)]]);
}

#[test]
fn a_deployment_never_has_two_servers_whatever_happens_at_any_step() {
    let crash = [(0, Fault::Request(MISHAPS[1]))];
    assert_survives(&[DEPLOYMENT, UNBOOTABLE_DEPLOYMENT], &[&crash, SLOW_CANCEL, GITOPS]);
}

#[test]
fn without_the_wait_for_the_old_pod_a_deployment_has_two_servers() {
    assert_breaks(Promise::WholeDatabase, &DEPLOYMENT, SLOW_CANCEL, Sabotage::NoDrain);
}

#[test]
fn a_claim_that_is_replaced_at_any_step_is_not_deleted() {
    assert_survives(&[TWO], &[REPLACED_CLAIM]);
}

#[test]
fn a_takeover_that_fails_at_any_step_leaves_stale_members_fenced() {
    assert_survives(&[TWO], &[FAILED_TAKEOVER]);
}

#[test]
fn a_primary_that_loses_its_volume_at_any_step_can_be_restored_again() {
    assert_survives(&[TWO], &[&[(0, Fault::ReplacePrimaryClaim)]]);
}

#[test]
fn a_rebuild_loses_no_write_that_is_made_at_any_step() {
    assert_survives(&[REBUILD, Scenario { sharing: Sharing::ReadWriteOncePod, ..REBUILD }], &[WRITES]);
}

#[test]
fn a_restore_keeps_every_write_that_is_made_at_any_step() {
    assert_survives(&[TWO], &[WRITES]);
}

#[test]
fn a_partial_restore_loses_no_write_that_is_made_at_any_step() {
    let scenarios = [PARTIAL, Scenario { partial: true, purged: true, ..TWO }];
    assert_survives(&scenarios, &[WRITES, CONTEST, &[(0, Fault::Request(MISHAPS[1]))]]);
}

#[test]
fn a_partial_restore_that_is_cut_short_at_any_step_leaves_the_members_agreed() {
    let [cancel, evict, delete, claim] =
        [Fault::Cancel, Fault::EvictAgent, Fault::DeleteMember, Fault::ReplacePrimaryClaim]
            .map(|it| [CONTEST, &[(0, it)]].concat());
    assert_survives(&[PARTIAL], &[&cancel, &evict, &delete, &claim]);
}

#[test]
fn a_change_that_is_not_dated_before_the_writes_that_race_with_it_loses_one() {
    assert_breaks(Promise::NoLostWrite, &PARTIAL, CONTEST, Sabotage::LateChange);
}

#[test]
fn without_noticing_a_write_that_overtakes_it_a_change_is_completed_and_gone() {
    assert_breaks(Promise::Completed, &PARTIAL, CONTEST, Sabotage::BlindFollowers);
}

#[test]
fn nothing_stops_or_is_swapped_before_approval_whatever_happens_at_any_step() {
    let [crash, deleted, evicted] =
        [Fault::Request(MISHAPS[1]), Fault::DeleteMember, Fault::EvictAgent].map(|it| [(0, it)]);
    let late = Scenario { answer: Some(Answer::Late), replicas: &[1], ..TWO };
    assert_survives(&[APPROVED, late], &[&crash, &deleted, &evicted, &[(0, Fault::Cancel)]]);
}

#[test]
fn a_rollout_at_any_step_spares_a_primary_that_serves_alone() {
    assert_survives(&[TWO], &[ROLLOUT, &[(0, Fault::NewTemplate)]]);
}

#[test]
fn under_every_rule_a_restore_completes_or_is_refused_with_nothing_stopped() {
    for (name, scenario) in NAMED {
        for rule in RULES {
            if let Some(finding) =
                Finding::of(Run::calm(Scenario { rule: Some(rule), previewed: true, ..scenario.clone() }, true))
            {
                panic!("{name}: {finding}");
            }
        }
    }
}

#[test]
fn a_quota_is_refused_only_if_it_is_too_small() {
    let reason = |pods| {
        let mut run = Run::calm(Scenario { rule: Some(Rule::Quota { pods }), ..THREE }, false);
        run.finish().unwrap();
        run.reason_of(run.cluster.ledger.deeds.keys().next().unwrap())
    };
    assert_eq!([reason(4), reason(5)], [Some(Reason::InsufficientQuota), Some(Reason::Restored)]);
}

#[test]
fn without_the_preflight_a_dry_run_passes_and_its_restore_is_stranded() {
    for rule in [Rule::Quota { pods: 4 }, Rule::Policy(Forbidden::Seeds), Rule::Cordon { of_primary: true }] {
        let mut run = Run::calm(Scenario { rule: Some(rule), previewed: true, ..THREE }, false);
        run.operator.sabotage = Sabotage::NoPreflight;
        assert_eq!(run.finish().map_err(|broken| broken.promise), Err(Promise::DryRun), "{rule:?}");
    }
}

#[test]
fn without_the_held_update_strategy_a_rollout_stops_the_primary() {
    assert_breaks(Promise::OneRestart, &TWO, ROLLOUT, Sabotage::NoHeldRollouts);
}

#[test]
fn a_large_parallel_scale_up_gets_past_a_placeholder_but_starts_nothing_stale() {
    let scenario = Scenario { replicas: &[1], leftovers: 1, parallel: true, ..TWO };
    assert_survives(&[scenario], &[&[(0, Fault::Downtime(60 * SECOND)), (10 * SECOND, Fault::ScaleUp(8))]]);
}

#[test]
fn without_the_last_comparison_a_rebuild_or_a_restore_loses_a_write() {
    assert_breaks(Promise::NoLostWrite, &TWO, WRITES, Sabotage::NoLastComparison);
    assert_breaks(Promise::NoLostWrite, &REBUILD, WRITES, Sabotage::NoLastComparison);
}

#[test]
fn a_backup_at_any_step_waits_its_turn_and_changes_no_outcome() {
    let scenarios = [
        TWO,
        DEPLOYMENT,
        Scenario { sharing: Sharing::Selinux, ..TWO },
        Scenario { rule: Some(Rule::Quota { pods: 5 }), ..THREE },
    ];
    assert_survives(&scenarios, &[BACKUP]);
}

#[test]
fn a_backup_that_is_under_way_delays_no_restore() {
    let end_of = |with_backup: bool| {
        let mut run = Run::calm(TWO, false);
        if with_backup {
            // The restore is seen only once the backup's Job, which would take minutes, is at work.
            let restores = std::mem::take(run.cluster.restores.edit());
            run.cluster.scenario.large = true;
            backups::ask(&mut run.cluster);
            while !run.cluster.is_backing_up() {
                assert!(run.step().unwrap());
            }
            (*run.cluster.restores.edit(), run.cluster.scenario.large) = (restores, false);
        }
        run.finish().unwrap();
        let times = &run.cluster.ledger.deeds.values().next().unwrap().status().unwrap().phase_timestamps;
        times[&Phase::Completed].duration_since(times[&Phase::Validating])
    };
    // The restart waits for a point between two of the kubelet's checks.
    assert!((end_of(true) - end_of(false)).as_secs() < 1);
}

#[test]
fn without_the_wait_for_the_hold_a_backup_gets_in_a_restores_way() {
    assert_breaks(Promise::Backups, &TWO, BACKUP, Sabotage::BackupsIgnoreHolds);
}

#[test]
fn without_the_fence_a_stale_secondary_starts() {
    assert_breaks(Promise::Fence, &TWO, SCALE_UP_UNWATCHED, Sabotage::NoFence(Default::default()));
}

#[test]
fn without_the_uid_precondition_a_strangers_claim_is_deleted() {
    assert_breaks(Promise::Deletions, &TWO, REPLACED_CLAIM, Sabotage::NoUidPrecondition);
}

#[test]
fn without_the_stale_mark_a_failed_takeover_lifts_the_fence() {
    assert_breaks(Promise::Fence, &TWO, FAILED_TAKEOVER, Sabotage::NoStaleMark(Default::default()));
}

#[test]
fn a_seed_always_gives_the_same_run() {
    let trace = |seed| {
        let mut run = Run::random(seed, true);
        (run.finish().is_ok(), run.cluster.trace)
    };
    assert_eq!(trace(1), trace(1));
    assert_ne!(trace(1), trace(2));
}

#[test]
fn random_schedules_keep_every_promise() {
    let seeds = variable(SEED).map_or(0..variable(SCHEDULES).unwrap_or(USUAL_SCHEDULES), |seed| seed..seed + 1);
    let failures = in_parallel(seeds, |seed| Run::random(seed, false).finish().err());
    let Some((first, _)) = failures.first() else { return };
    println!("{}", Finding::of(Run::random(*first, true)).expect("a run repeats itself"));
    for (seed, broken) in &failures {
        println!("seed {seed}: {:?}: {}", broken.promise, broken.how);
    }
    panic!("{} schedules failed. To replay one: {SEED}={first} cargo test --test simulation random", failures.len());
}

#[test]
fn a_rollback_gives_kaniop_the_replaced_certificate_back() {
    let mut run = Run::calm(Scenario { damaged_secondary: true, request: UNBOOTABLE.request, ..KANIOP }, false);
    let (before, mut was_replaced) = (run.cluster.pins.clone(), false);
    while run.step().unwrap() {
        was_replaced |= run.cluster.pins != before;
    }
    assert!(was_replaced);
    assert_eq!(run.cluster.pins, before);
}
