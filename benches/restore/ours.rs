//! One restore by this operator, measured.

use std::time::Instant;

use jiff::{SignedDuration, Timestamp};

use crate::audit::{self, Mark};
use crate::harness::{B, Phase, Restore, Setup, Site, json};
use crate::results::{Measure, Sheet};
use crate::{client, eventually};

/// How long after the fence a primary that polls every second may still be dialling a stopped secondary.
const LAST_DIAL: SignedDuration = SignedDuration::from_millis(6500);

/// Members, and an operator for their namespace with the rights that a default install has.
pub fn setup(members: usize) -> Setup {
    Setup::members(members).values(json!({"rights": {"persistentVolumes": true}}))
}

/// A target refuses a name that it has seen before.
pub fn begin(site: &Site) -> Restore<'_> {
    site.restore(&format!("bench-{:08x}", fastrand::u32(..)), json!({}))
}

/// Restores a site that has made the mistake, and makes it again.
pub fn restore(site: &Site, sheet: Sheet) {
    let mark = Mark::now();
    let ((applied, took, status), attempts) = client::during(site, None, || {
        let (applied, began) = (Timestamp::now(), Instant::now());
        let restore = begin(site);
        await_completion(&restore);
        (applied, began.elapsed(), restore.status())
    });
    let requests = mark.requests(&site.namespace);
    let mut changes = mark.changes(&site.namespace);
    changes.push(status.phase_timestamps[&Phase::RestoringPrimary] + LAST_DIAL);
    let share = audit::share(applied, &requests, &changes);
    assert_undone(site);

    attempts.record(sheet);
    sheet.add(Measure::Duration, took.as_secs_f64());
    sheet.add(Measure::Requests, requests.len() as f64);
    sheet.add(Measure::OwnShare, share.own.as_secs_f64());
    sheet.add(Measure::InRequests, share.in_requests.as_secs_f64());
    let phases = &status.phase_timestamps;
    for ((&phase, began), ended) in phases.iter().zip(phases.values().skip(1)) {
        sheet.add(Measure::Phase { phase }, ended.duration_since(*began).as_secs_f64());
    }
    site.add_person(0, B);
}

pub fn await_completion(restore: &Restore) {
    eventually("the restore to end", || restore.status().phase.is_finished());
    let status = restore.status();
    assert_eq!(status.phase, Phase::Completed, "{}", status.message);
}

/// A fast restore that is wrong must not be timed.
pub fn assert_undone(site: &Site) {
    for ordinal in 0..site.members {
        assert_eq!(site.login(ordinal).has_person(B), Ok(false), "on member {ordinal}");
    }
}
