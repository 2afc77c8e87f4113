//! One run: a scenario, a schedule of faults, and the steps from the first restore to a settled cluster.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ::api::{Allowance, Phase, Reason, Uid};

use crate::{
    aftermath, backups,
    clock::Millis,
    cluster::Cluster,
    faults::{self, Fault, Strike, TAKEOVERS},
    operator::Operator,
    people::{self, Meddler},
    promises::{self, Broken, Kept, Promise, promise},
    scenario::{GOOD_BACKUP, Request, Scenario, pick},
};

/// Far more than the longest run that settles.
const MOST_STEPS: u32 = 20_000;

#[derive(Clone)]
pub struct Run {
    pub cluster: Cluster,
    pub operator: Operator,
    pub schedule: Vec<Strike>,
    /// What the user tries first if the hold outlives its restore.
    takeover: Request,
    first: Uid,
    meddler: Meddler,
    delayed: Vec<(Millis, Fault)>,
    ended_agent: bool,
    scaled_up: bool,
    steps: u32,
}

impl Run {
    /// Everything happens promptly, and nothing goes wrong.
    pub fn calm(scenario: Scenario, traced: bool) -> Self {
        let mut cluster = Cluster::new(scenario, 0);
        cluster.trace = traced.then(Vec::new);
        let mut spec = cluster.scenario.spec(cluster.scenario.request);
        spec.dry_run |= cluster.scenario.previewed;
        Self {
            first: people::ask(&mut cluster, spec),
            cluster,
            operator: Operator::default(),
            schedule: Vec::new(),
            takeover: Request::Primary,
            meddler: Meddler::default(),
            delayed: Vec::new(),
            ended_agent: false,
            scaled_up: false,
            steps: 0,
        }
    }

    /// The scenario, the faults and every delay follow from the seed.
    pub fn random(seed: u64, traced: bool) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut run = Self::calm(Scenario::random(&mut rng), traced);
        run.schedule = faults::random(&mut rng, &run.cluster.scenario);
        run.takeover = pick(&mut rng, &TAKEOVERS);
        run.cluster.clock.dawdling = pick(&mut rng, &[0, 10, 30, 60]);
        run.cluster.clock.rng = rng;
        run
    }

    /// Goes on until the operator has tried this many writes. False if it never will.
    pub fn reach(&mut self, requests: u32) -> Result<bool, Broken> {
        while self.operator.requests < requests {
            if !self.step()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A panic is a finding like any other, so that it too comes with its seed and trace.
    pub fn finish(&mut self) -> Kept {
        let played = catch_unwind(AssertUnwindSafe(|| self.play()));
        played.unwrap_or_else(|_| Err(Broken { promise: Promise::Settles, how: "it panicked".to_owned() }))
    }

    fn play(&mut self) -> Kept {
        let dry_run_passed = self.cluster.scenario.previewed && self.preview()?;
        self.settle()?;
        self.check_outcome(dry_run_passed)?;

        // Faults have stopped. Whatever they left, one restore from a good backup must mend it.
        self.schedule.clear();
        self.operator.mishaps.clear();
        people::remove_obstacle(&mut self.cluster);
        self.cluster.rule = None;
        self.cluster.clock.stir();
        self.settle()?;
        for (request, is_whole) in [(self.takeover, false), (GOOD_BACKUP, false), (GOOD_BACKUP, true)] {
            if self.cluster.target.holding.hold().is_none() {
                break;
            }
            people::scale_deployment_to_one(&mut self.cluster);
            self.settle()?;
            let mut spec = self.cluster.scenario.spec(request);
            spec.allow = vec![Allowance::LostIdentity];
            spec.only.take_if(|_| is_whole);
            let is_partial = spec.only.is_some();
            let restore = people::ask(&mut self.cluster, spec);
            self.settle()?;
            let reason = self.reason_of(&restore);
            // A primary that has lost its volume has nothing to merge into.
            let needs_whole =
                is_partial && matches!(reason, Some(Reason::PrimaryUnusable | Reason::UnreplicatedWrites));
            promise!(
                Settles,
                request != GOOD_BACKUP || needs_whole || reason == Some(Reason::Restored),
                "a takeover ended in {reason:?}"
            );
        }
        aftermath::check_released(&self.cluster)
    }

    /// Lets the dry run end undisturbed, and asks for the real restore. Whether the dry run passed.
    fn preview(&mut self) -> Result<bool, Broken> {
        let schedule = std::mem::take(&mut self.schedule);
        self.settle()?;
        let passed = self.reason_of(&self.first) == Some(Reason::DryRunPassed);
        (self.schedule, self.operator.requests) = (schedule, 0);
        let spec = self.cluster.scenario.spec(self.cluster.scenario.request);
        self.first = people::ask(&mut self.cluster, spec);
        Ok(passed)
    }

    fn check_outcome(&self, dry_run_passed: bool) -> Kept {
        let Cluster { scenario, ledger, .. } = &self.cluster;
        let (reason, wanted) = (self.reason_of(&self.first), scenario.outcome());
        if ledger.is_disturbed || reason == Some(wanted) {
            return Ok(());
        }
        let rule = scenario.rule.map(|rule| rule.refusal());
        promise!(Settles, rule.is_some(), "it ended in {reason:?}, not {wanted}");
        promise!(DryRun, !dry_run_passed, "the dry run passed, and the restore ended in {reason:?}");
        let stopped =
            ledger.deeds[&self.first].status().is_some_and(|it| it.phase_timestamps.contains_key(&Phase::Quiescing));
        promise!(DryRun, !stopped, "it stopped members, and then ended in {reason:?}");
        promise!(Settles, reason == rule, "it was refused with {reason:?}, not {rule:?}");
        Ok(())
    }

    pub fn reason_of(&self, restore: &Uid) -> Option<Reason> {
        self.cluster.ledger.deeds[restore].status()?.reason
    }

    fn settle(&mut self) -> Kept {
        self.reach(u32::MAX)?;
        backups::check_ended(&self.cluster)?;
        aftermath::check_ended(&self.cluster)
    }

    /// False once nothing will ever happen again.
    pub fn step(&mut self) -> Result<bool, Broken> {
        self.steps += 1;
        promise!(Settles, self.steps < MOST_STEPS, "it is still going after {MOST_STEPS} steps");
        self.strike_when_due();
        for restore in self.operator.plan(&mut self.cluster) {
            let (request, now) = (self.operator.requests, self.cluster.clock.now);
            let strikes = self.schedule.extract_if(.., |strike| strike.request == request);
            self.delayed.extend(strikes.map(|strike| (now + strike.delay, strike.fault)));
            self.strike_when_due();
            self.operator.send(&mut self.cluster, &restore);
        }
        people::read_statuses(&mut self.cluster);
        self.meddler.tick(&mut self.cluster);
        self.cluster.tick();
        promises::check_state(&self.cluster)?;
        Ok(self.cluster.clock.advance())
    }

    fn strike_when_due(&mut self) {
        let due: Vec<_> = self.delayed.extract_if(.., |(at, _)| self.cluster.clock.reached(*at)).collect();
        due.into_iter().for_each(|(_, fault)| self.strike(fault));
    }

    fn strike(&mut self, fault: Fault) {
        let cluster = &mut self.cluster;
        cluster.note(format_args!("FAULT {fault:?}"));
        cluster.clock.stir();
        cluster.ledger.is_disturbed |= !fault.is_harmless();
        // GitOps may put the one replica back at any time, so long as the swap's agent is left alone.
        let ends_agent = matches!(fault, Fault::EvictAgent | Fault::Cancel | Fault::Vanish | Fault::NewTemplate);
        self.ended_agent |= ends_agent || matches!(fault, Fault::Downtime(_));
        self.scaled_up |= fault == Fault::ScaleUp(0);
        let adds_pod = matches!(
            fault,
            Fault::ScaleUp(1..)
                | Fault::QuickScaleUp
                | Fault::DeleteMember
                | Fault::Rollout
                | Fault::NewTemplate
                | Fault::ReplaceTarget
        );
        cluster.ledger.overlap_is_users |=
            cluster.is_deployment() && (adds_pod || (self.ended_agent && self.scaled_up));
        match fault {
            Fault::Request(mishap) => self.operator.mishaps.push(mishap),
            Fault::Downtime(length) => self.operator.crash(cluster, length),
            Fault::Stall(kind, length) => drop(self.operator.stalls.insert(kind, cluster.clock.now + length)),
            Fault::LoseRace => cluster.races_to_lose += 1,
            Fault::SlowAgents(length) => cluster.agent_exit = length,
            Fault::SlowServers => cluster.slow_servers = true,
            Fault::EvictAgent => people::evict_agent(cluster),
            Fault::Rollout | Fault::NewTemplate => people::roll_out(cluster, fault == Fault::NewTemplate),
            Fault::ClientWrite => people::write(cluster),
            Fault::ContestedWrite => people::contest(cluster),
            Fault::ScaleUp(extra) => self.meddler.scale_up(cluster, extra),
            Fault::QuickScaleUp => {
                self.meddler.scale_up(cluster, 1);
                cluster.tick();
            }
            Fault::DeleteMember => people::delete_member(cluster),
            Fault::DeletePlaceholder => self.meddler.delete_placeholder(cluster),
            Fault::ReplaceClaim => self.meddler.replace_claim(cluster, false),
            Fault::ReplacePrimaryClaim => self.meddler.replace_claim(cluster, true),
            Fault::ReplaceTarget => people::replace_target(cluster),
            Fault::Cancel => people::cancel(cluster, false),
            Fault::Vanish => people::cancel(cluster, true),
            Fault::Backup => backups::ask(cluster),
            Fault::Another(request) => drop(people::ask(cluster, cluster.scenario.spec(request))),
        }
    }
}
