//! One moment of a calm run, taken out so that a test can change its world and ask the planner what then.

use ::api::{KanidmRestore, KanidmRestoreStatus};
use jiff::{SignedDuration, Timestamp};
use kanidm_restore_operator::plan::{
    Action, Freshness, Planned, Step, Trial,
    world::{Answers, Tried, World},
};

use crate::{run::Run, scenario::Scenario, watches::Watches};

pub struct Moment {
    pub restore: KanidmRestore,
    pub world: World,
    pub now: Timestamp,
}

impl Moment {
    /// The first moment at which the restore waits, and `holds`.
    pub fn when(scenario: Scenario, holds: impl Fn(&KanidmRestoreStatus, &World) -> bool) -> Self {
        Self::first(scenario, |moment| {
            let is_it = moment.restore.status.as_ref().is_some_and(|status| holds(status, &moment.world));
            is_it && matches!(moment.step(), Step::Sleep(_))
        })
    }

    /// The first moment at which the planner would take such a step.
    pub fn before(scenario: Scenario, is_it: impl Fn(&Step<KanidmRestoreStatus>) -> bool) -> Self {
        Self::first(scenario, |moment| is_it(&moment.step()))
    }

    pub fn first(scenario: Scenario, is_it: impl Fn(&Self) -> bool) -> Self {
        let mut run = Run::calm(scenario, false);
        loop {
            assert!(run.step().unwrap(), "the moment never came");
            let cluster = &run.cluster;
            let mut moment = Self {
                restore: (**cluster.restores.values().next().unwrap()).clone(),
                world: Watches::start(cluster).world(cluster, cluster.restores.version(), Freshness::EveryPod),
                now: cluster.clock.timestamp(),
            };
            moment.pass_trials();
            if is_it(&moment) {
                return moment;
            }
        }
    }

    /// Admits every write, if the planner is about to ask.
    fn pass_trials(&mut self) {
        if let Step::Act { action: Action::Try(trials), .. } = self.step() {
            let answers = Answers { refusals: Vec::new(), limits: Some(Vec::new()) };
            self.world.tried = Some(Tried { question: Trial::digest(&trials), at: self.now, answers });
        }
    }

    pub fn step(&self) -> Step<KanidmRestoreStatus> {
        self.restore.plan(&self.world, self.now)
    }

    /// The status if nothing moves for this long.
    #[track_caller]
    pub fn after(&self, seconds: i64) -> KanidmRestoreStatus {
        match self.restore.plan(&self.world, self.now + SignedDuration::from_secs(seconds)) {
            Step::Save(status) => *status,
            Step::Sleep(_) => self.restore.status.clone().unwrap(),
            other => panic!("it does not wait: {other:?}"),
        }
    }

    /// The status once the planner has nothing more to save.
    pub fn saved(mut self) -> KanidmRestoreStatus {
        while let Step::Save(status) = self.step() {
            self.restore.status = Some(*status);
            self.pass_trials();
        }
        self.restore.status.unwrap()
    }
}
