//! The order and the pauses that make a restore quick, in simulated time.

use crate::{
    run::Run,
    scenario::{Scenario, THREE},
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
fn large_seeds_ask_in_turn_and_then_work_side_by_side() {
    let story = Story::of(Scenario { large: true, ..THREE });
    let starts = story.times(&["-seed-", "starts"]);
    assert!(starts[1] - starts[0] > 10., "{starts:?}");
    assert!(starts[1] < story.first(&["-seed-", "reports"]), "{starts:?}");

    let starts = Story::of(THREE).times(&["-seed-", "starts"]);
    assert!(starts[1] - starts[0] < 1., "{starts:?}");
}
