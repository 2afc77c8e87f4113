//! The metrics of restores and drills.

use api::{
    KanidmRestore, Phase,
    history::{self, Category},
    keys::DRILL_NAME,
};
use jiff::Timestamp;
use prometheus_client::registry::Registry;
use strum::IntoEnumIterator;

use super::{Gauge, Gauges, Labels, grouped, labels, with};
use crate::target::label;

pub fn record<'a>(registry: &mut Registry, restores: impl Iterator<Item = &'a KanidmRestore>, now: Timestamp) {
    let by_target = grouped(restores, |restore| target_of(restore));
    let is = |mode| move |restore: &&KanidmRestore| history::category(restore) == mode;
    let current =
        by_target.values().filter_map(|all| history::current(all.iter().copied().filter(is(Category::Restore))));
    record_current(registry, current, now);
    let finished = || by_target.values().flatten().copied().filter(|restore| history::phase(restore).is_finished());
    record_outcomes(registry, finished());
    record_drills(registry, finished().filter(is(Category::Drill)), now);

    let targets = Gauge::default();
    targets.set(by_target.len() as f64);
    registry.register("targets", "How many targets have a KanidmRestore", targets);
}

fn target_of(restore: &KanidmRestore) -> Labels {
    labels(restore, &restore.spec.target_ref)
}

fn record_current<'a>(registry: &mut Registry, restores: impl Iterator<Item = &'a KanidmRestore>, now: Timestamp) {
    let mut gauges = |name, help| Gauges::register(registry, name, help);
    let phases = gauges("phase", "1 for the phase of the target's current restore, 0 for the others");
    let start = gauges("phase_start_timestamp_seconds", "When the current restore entered its phase");
    let durations = gauges("phase_duration_seconds", "The time that the current restore spent in each phase");
    let outage = gauges("outage_seconds", "How long the current restore had the primary down");
    let blocked_claims = gauges("blocked_claims", "PVCs that the current restore waits for and cannot free");
    for restore in restores {
        let target = &target_of(restore);
        let in_phase = |phase: Phase| with(target, "phase", <&str>::from(phase));
        Phase::iter().for_each(|phase| phases.set(&in_phase(phase), phase == history::phase(restore)));
        start.set(target, history::moved_at(restore).as_second() as f64);

        let Some(status) = &restore.status else { continue };
        for span in history::timeline(status, now) {
            if let Some(length) = span.length {
                durations.set(&in_phase(span.phase), length.as_secs_f64());
            }
        }
        if let Some(length) = history::outage(status, now) {
            outage.set(target, length.as_secs_f64());
        }
        blocked_claims.set(target, history::blocking(status).len() as f64);
    }
}

fn record_outcomes<'a>(registry: &mut Registry, finished: impl Iterator<Item = &'a KanidmRestore>) {
    let outcomes = Gauges::register(registry, "outcomes", "Finished KanidmRestores that still exist");
    let outcome_of = |restore: &&KanidmRestore| {
        let reason = restore.status.as_ref().and_then(|status| status.reason).map_or("", Into::into);
        let (mode, phase) = (history::category(restore).into(), history::phase(restore).into());
        let outcome = [("mode", mode), ("phase", phase), ("reason", reason)];
        outcome.into_iter().fold(target_of(restore), |labels, (name, value)| with(&labels, name, value))
    };
    grouped(finished, outcome_of).iter().for_each(|(labels, restores)| outcomes.set(labels, restores.len() as f64));
}

fn record_drills<'a>(registry: &mut Registry, finished: impl Iterator<Item = &'a KanidmRestore>, now: Timestamp) {
    let mut gauges = |name, help| Gauges::register(registry, name, help);
    let passed = gauges("drill_passed", "1 if the last drill to finish passed, else 0");
    let last_good = gauges("drill_last_success_timestamp_seconds", "When the last successful drill finished");
    let age = gauges("backup_age_seconds", "The present age of the backup that the last successful drill restored");
    let series_of = |drill: &&KanidmRestore| with(&target_of(drill), "drill", label(&drill.metadata, DRILL_NAME));
    for (ref labels, mut drills) in grouped(finished, series_of) {
        drills.sort_by_key(|drill| history::moved_at(drill));
        let is_good = |drill: &&KanidmRestore| history::phase(drill) == Phase::Completed;
        passed.set(labels, drills.last().is_some_and(is_good));
        let Some(good) = drills.into_iter().rfind(is_good) else { continue };
        last_good.set(labels, history::moved_at(good).as_second() as f64);
        if let Some(taken_at) = good.status.as_ref().and_then(|status| status.backup.as_ref()?.taken_at) {
            age.set(labels, history::since(taken_at, now).as_secs() as f64);
        }
    }
}
