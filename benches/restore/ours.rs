//! One restore by this operator, measured.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use api::KanidmRestoreStatus;
use jiff::Timestamp;

use crate::{
    audit::{self, Mark},
    client, eventually,
    harness::{A, B, Phase, Reason, Restore, Setup, Site, json},
    results::{Measure, Sheet},
};

/// Members, and an operator for their namespace with the rights that a default install has.
pub fn setup(members: usize) -> Setup {
    Setup::members(members).values(json!({"rights": {"persistentVolumes": true}}))
}

/// A target refuses a name that it has seen before.
pub fn begin(site: &Site) -> Restore<'_> {
    begin_with(site, json!({}))
}

pub fn begin_with(site: &Site, spec: serde_json::Value) -> Restore<'_> {
    site.restore(&format!("bench-{:08x}", fastrand::u32(..)), spec)
}

/// As [`restore`], with an approval that comes `pause` after it is asked for. Its duration leaves that wait out.
pub fn approve(site: &Site, pause: Duration, sheet: Sheet) {
    let (mark, applied) = (Mark::now(), Instant::now());
    let restore = begin_with(site, json!({"approval": "Manual"}));
    eventually("the question", || restore.status().reason == Some(Reason::AwaitingApproval));
    let staging = applied.elapsed();
    sleep(pause);
    let ((approved, took), attempts) = client::during(site, None, || {
        let approved = Instant::now();
        restore.edit(json!({"approved": true}));
        await_completion(&restore);
        (approved, approved.elapsed())
    });
    sheet.add(Measure::Requests, mark.requests(&site.namespace).len() as f64);
    assert_undone(site);
    attempts.record(sheet);
    sheet.add(Measure::UntilServed, attempts.back_at().duration_since(approved).as_secs_f64());
    sheet.add(Measure::UntilCompleted, took.as_secs_f64());
    sheet.add(Measure::Duration, (staging + took).as_secs_f64());
    record_phases(&restore.status(), sheet);
    site.login(0).add_person(B).expect("the mistake is made again");
}

/// Deletes a person who is in the backup, and restores that one alone.
pub fn restore_in_part(site: &Site, sheet: Sheet) {
    site.login(0).delete_person(A).expect("the person is deleted");
    let mark = Mark::now();
    let ((took, status), attempts) = client::during(site, None, || {
        let (began, restore) = (Instant::now(), begin_with(site, json!({"only": {"names": [A]}})));
        await_completion(&restore);
        (began.elapsed(), restore.status())
    });
    record_phases(&status, sheet);
    sheet.add(Measure::Requests, mark.requests(&site.namespace).len() as f64);
    for session in (0..site.members).map(|ordinal| site.login(ordinal)) {
        assert_eq!([session.has_person(A), session.has_person(B)], [Ok(true), Ok(true)]);
    }
    attempts.record(sheet);
    sheet.add(Measure::Duration, took.as_secs_f64());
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
    // The wait for the primary's poll ends with the first secondary's stop.
    changes.extend(
        requests
            .iter()
            .filter_map(audit::Request::deletes_pod_at)
            .find(|at| *at > status.phase_timestamps[&Phase::Quiescing]),
    );
    let share = audit::share(applied, &requests, &changes);
    assert_undone(site);

    attempts.record(sheet);
    sheet.add(Measure::Duration, took.as_secs_f64());
    sheet.add(Measure::Requests, requests.len() as f64);
    sheet.add(Measure::OwnShare, share.own.as_secs_f64());
    sheet.add(Measure::InRequests, share.in_requests.as_secs_f64());
    record_phases(&status, sheet);
    site.login(0).add_person(B).expect("the mistake is made again");
}

fn record_phases(status: &KanidmRestoreStatus, sheet: Sheet) {
    let phases = &status.phase_timestamps;
    for ((&phase, began), ended) in phases.iter().zip(phases.values().skip(1)) {
        sheet.add(Measure::Phase { phase }, ended.duration_since(*began).as_secs_f64());
    }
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
