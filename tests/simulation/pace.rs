//! The order and the pauses that make a restore quick, in simulated time.

use crate::{
    run::Run,
    scenario::{PARTIAL, Scenario, THREE},
};

struct Story(Vec<String>);

impl Story {
    fn of(scenario: Scenario) -> Self {
        let mut run = Run::calm(scenario, true);
        run.finish().unwrap();
        Self(run.cluster.trace.unwrap())
    }

    /// The time of each line that has all of `parts`, in seconds.
    fn times(&self, parts: &[&str]) -> Vec<f64> {
        let lines = self.0.iter().filter(|line| parts.iter().all(|part| line.contains(part)));
        lines.map(|line| line.split_whitespace().next().unwrap().parse().unwrap()).collect()
    }

    #[track_caller]
    fn first(&self, parts: &[&str]) -> f64 {
        *self.times(parts).first().unwrap_or_else(|| panic!("no {parts:?} in:\n{}", self.0.join("\n")))
    }
}

#[test]
fn the_secondaries_get_their_short_grace_before_the_scale_down() {
    let story = Story::of(THREE);
    let steps = ["delete pod idm-1", "delete pod idm-2", "scale idm to 1"];
    assert!(steps.map(|step| story.first(&[step])).is_sorted_by(|a, b| a < b));
}

#[test]
fn large_refreshes_ask_in_turn_and_then_work_side_by_side() {
    let story = Story::of(Scenario { large: true, closed_link: true, ..THREE });
    let starts = story.times(&["-seed-", "starts"]);
    assert!(starts[1] - starts[0] > 10., "{starts:?}");
    assert!(starts[1] < story.first(&["-seed-", "reports"]), "{starts:?}");

    let starts = Story::of(Scenario { large: true, ..THREE }).times(&["-seed-", "starts"]);
    assert!(starts[1] - starts[0] < 1., "{starts:?}");
}

#[test]
fn a_partial_restore_restarts_the_primary_and_is_followed_from_before_that() {
    let story = Story::of(PARTIAL);
    assert_eq!((story.times(&["delete pod idm-"]).len(), story.times(&["-seed-"]).len()), (1, 0));
    let follows = story.times(&["create", "-follow-"]);
    assert!(follows.len() == 2 && follows[1] < story.first(&["delete pod idm-0"]), "{follows:?}");
}
