//! Faults that random schedules once found. Each is a scenario and an incident, which strikes at every write in turn,
//! so none depends on a seed or on how many writes come before it.

use crate::{
    clock::{Millis, SECOND},
    faults::Fault::{self, *},
    operator::Mishap::{Ambiguous, Failed},
    sabotage::Sabotage,
    scenario::{
        self, Backup, DEPLOYMENT, Forbidden, GOOD_BACKUP, KANIOP, Primary, Rule, Scenario, Sharing, THREE, TWO,
        UNBOOTABLE,
    },
    search::sweep,
    watches::Kind,
};

const ZERO: Scenario = Scenario { replicas: &[0], deletes_when_scaled: true, ..THREE };
const LONG: Millis = 2000 * SECOND;

fn survives(scenario: Scenario, incident: &[(Millis, Fault)]) {
    sweep(&scenario, incident, &Sabotage::None).unwrap_or_else(|finding| panic!("{finding}"));
}

#[test]
fn a_new_pvc_that_the_watch_has_not_shown_yet_is_not_taken_for_deleted() {
    let scenario = Scenario { primary: Primary::Unclaimed, ..ZERO };
    survives(scenario, &[(0, Stall(Kind::Claims, 15 * SECOND)), (0, Request(Ambiguous))]);
}

#[test]
fn a_finished_job_whose_pod_the_watch_has_not_shown_yet_is_not_taken_for_lost() {
    let scenario = Scenario { request: scenario::Request::Backup(Backup::Invalid), ..TWO };
    survives(scenario, &[(0, Stall(Kind::Pods, 120 * SECOND))]);
}

#[test]
fn a_takeover_deletes_the_saved_identity_of_a_leftover_whose_pvc_is_gone() {
    let scenario = Scenario { leftovers: 1, leftovers_pinned: true, ..TWO };
    survives(scenario, &[(0, Vanish), (SECOND, Another(GOOD_BACKUP))]);
}

#[test]
fn a_target_that_goes_back_to_zero_keeps_the_pvc_of_its_primary() {
    survives(Scenario { leftovers: 1, ..ZERO }, &[(0, Request(Ambiguous))]);
}

#[test]
fn the_fence_is_not_lifted_past_a_placeholder_that_the_watch_has_not_shown_yet() {
    let rebuild = Scenario { request: scenario::Request::Primary, replicas: &[1], ..TWO };
    survives(rebuild, &[(0, Stall(Kind::Pods, 20 * SECOND)), (0, Request(Ambiguous))]);
}

#[test]
fn a_rollback_that_runs_out_of_time_names_the_staged_database_that_it_leaves() {
    survives(TWO, &[(0, Downtime(LONG)), (LONG + 300, Downtime(LONG))]);
}

#[test]
fn a_rebuild_that_cannot_read_the_primary_still_notices_a_secondary_that_it_does_not_trust() {
    let rebuild = Scenario { request: scenario::Request::Primary, sharing: Sharing::ReadWriteOncePod, ..THREE };
    survives(rebuild, &[(0, ReplaceClaim)]);
}

#[test]
fn no_job_relabels_the_volume_of_a_primary_that_was_down_at_first() {
    survives(
        Scenario { sharing: Sharing::Selinux, leftovers: 1, leftovers_pinned: true, ..ZERO },
        &[(0, Request(Ambiguous))],
    );
}

#[test]
fn a_takeover_publishes_a_certificate_again_that_a_rollback_had_withdrawn() {
    survives(Scenario { damaged_secondary: true, ..KANIOP }, &[(0, Cancel), (SECOND, Vanish)]);
}

#[test]
fn a_pvc_that_cannot_be_read_is_not_deleted_when_the_primary_has_lost_its_database() {
    let rule = Some(Rule::Cordon { of_primary: false });
    let scenario = Scenario { primary: Primary::CrashLooping, damaged_secondary: true, rule, ..THREE };
    survives(scenario, &[(0, DeleteMember), (0, DeleteMember), (200 * SECOND, Another(GOOD_BACKUP))]);
}

#[test]
fn the_seed_of_a_leftover_is_tried_before_members_that_stop_first_do() {
    let rule = Some(Rule::Policy(Forbidden::Seeds));
    let exclusive = Scenario { replicas: &[1], sharing: Sharing::ReadWriteOncePod, rule, ..TWO };
    survives(Scenario { leftovers: 1, leftovers_pinned: true, ..exclusive }, &[(0, Request(Ambiguous))]);
}

#[test]
fn a_swap_that_the_watch_has_not_shown_to_end_is_not_taken_for_a_lost_race() {
    for delay in [SECOND, 2 * SECOND, 3 * SECOND] {
        survives(DEPLOYMENT, &[(0, SlowServers), (delay, Stall(Kind::Pods, 60 * SECOND))]);
    }
}

#[test]
fn a_rollback_that_has_waited_for_a_member_in_vain_has_time_left_to_retry_a_request() {
    let rule = Some(Rule::Cordon { of_primary: false });
    survives(Scenario { request: UNBOOTABLE.request, rule, ..KANIOP }, &[(0, Request(Failed))]);
}

#[test]
fn a_write_on_a_member_that_joins_during_a_replicated_restore_does_not_undo_it() {
    for seconds in 3..9 {
        survives(Scenario { partial: true, ..TWO }, &[(0, ScaleUp(2)), (seconds * SECOND, ContestedWrite)]);
    }
}
