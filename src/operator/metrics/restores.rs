//! The metrics of restores and drills.

use std::collections::{BTreeMap, BTreeSet};

use api::{
    KanidmRestore, Phase,
    history::{self, Category},
    keys::DRILL_NAME,
};
use jiff::Timestamp;
use kube::ResourceExt;
use prometheus_client::registry::Registry;
use strum::IntoEnumIterator;

use super::{Gauges, Labels};
use crate::operator::metrics;

pub fn record<'a>(registry: &mut Registry, restores: impl Iterator<Item = &'a KanidmRestore>, now: Timestamp) {
    let mut by_target = BTreeMap::<Labels, Vec<&KanidmRestore>>::new();
    for restore in restores {
        by_target.entry(metrics::labels(restore, &restore.spec.target_ref)).or_default().push(restore);
    }

    let metrics = Metrics::new(registry);
    let targets = metrics::Gauge::default();
    targets.set(by_target.len() as f64);
    registry.register("targets", "How many targets have a KanidmRestore", targets);
    for (target, restores) in &by_target {
        let of = |mode| restores.iter().copied().filter(move |restore| history::category(restore) == mode);
        if let Some(restore) = history::current(of(Category::Restore)) {
            metrics.record_restore(target, restore, now);
        }
        let name_of = |drill: &'a KanidmRestore| drill.labels().get(DRILL_NAME);
        for name in of(Category::Drill).map(name_of).collect::<BTreeSet<_>>() {
            let labels = target.iter().cloned().chain(name.map(|name| ("drill", name.clone()))).collect();
            metrics.record_drills(&labels, of(Category::Drill).filter(|drill| name_of(drill) == name), now);
        }
        restores.iter().for_each(|restore| metrics.record_outcome(target, restore));
    }
}

struct Metrics {
    phase: Gauges,
    phase_start: Gauges,
    phase_duration: Gauges,
    outage: Gauges,
    blocked_claims: Gauges,
    outcomes: Gauges,
    drill_passed: Gauges,
    last_good_drill: Gauges,
    backup_age: Gauges,
}

impl Metrics {
    fn new(registry: &mut Registry) -> Self {
        let mut gauges = |name, help| metrics::register(registry, name, help);
        Self {
            phase: gauges("phase", "1 for the phase of the target's current restore, 0 for the others"),
            phase_start: gauges("phase_start_timestamp_seconds", "When the current restore entered its phase"),
            phase_duration: gauges("phase_duration_seconds", "The time that the current restore spent in each phase"),
            outage: gauges("outage_seconds", "How long the current restore had the primary down"),
            blocked_claims: gauges("blocked_claims", "PVCs that the current restore waits for and cannot free"),
            outcomes: gauges("outcomes", "Finished KanidmRestores that still exist"),
            drill_passed: gauges("drill_passed", "1 if the last drill to finish passed, else 0"),
            last_good_drill: gauges("drill_last_success_timestamp_seconds", "When the last successful drill finished"),
            backup_age: gauges(
                "backup_age_seconds",
                "The present age of the backup that the last successful drill restored",
            ),
        }
    }

    fn record_restore(&self, target: &Labels, restore: &KanidmRestore, now: Timestamp) {
        let in_phase = |phase: Phase| with(target, [("phase", phase.into())]);
        for phase in Phase::iter() {
            self.phase.get_or_create(&in_phase(phase)).set(f64::from(phase == history::phase(restore)));
        }
        self.phase_start.get_or_create(target).set(history::moved_at(restore).as_second() as f64);

        let Some(status) = &restore.status else { return };
        for span in history::timeline(status, now) {
            if let Some(length) = span.length {
                self.phase_duration.get_or_create(&in_phase(span.phase)).set(length.as_secs_f64());
            }
        }
        if let Some(outage) = history::outage(status, now) {
            self.outage.get_or_create(target).set(outage.as_secs_f64());
        }
        self.blocked_claims.get_or_create(target).set(history::blocking(status).len() as f64);
    }

    fn record_drills<'a>(&self, target: &Labels, drills: impl Iterator<Item = &'a KanidmRestore>, now: Timestamp) {
        let mut finished: Vec<_> = drills.filter(|drill| history::phase(drill).is_finished()).collect();
        finished.sort_by_key(|drill| history::moved_at(drill));
        let passed = |drill: &KanidmRestore| history::phase(drill) == Phase::Completed;
        if let Some(last) = finished.last() {
            self.drill_passed.get_or_create(target).set(f64::from(passed(last)));
        }

        let Some(good) = finished.into_iter().rfind(|drill| passed(drill)) else { return };
        self.last_good_drill.get_or_create(target).set(history::moved_at(good).as_second() as f64);
        if let Some(taken_at) = good.status.as_ref().and_then(|status| status.backup.as_ref()?.taken_at) {
            self.backup_age.get_or_create(target).set(history::since(taken_at, now).as_secs() as f64);
        }
    }

    fn record_outcome(&self, target: &Labels, restore: &KanidmRestore) {
        let Some(status) = restore.status.as_ref().filter(|status| status.phase.is_finished()) else { return };
        let reason = status.reason.map_or("", Into::into);
        let outcome = [("mode", history::category(restore).into()), ("phase", status.phase.into()), ("reason", reason)];
        self.outcomes.get_or_create(&with(target, outcome)).inc();
    }
}

fn with<const N: usize>(target: &Labels, more: [(&'static str, &'static str); N]) -> Labels {
    target.iter().cloned().chain(more.map(|(name, value)| (name, value.to_owned()))).collect()
}
