//! The floor, this operator and the manual way, in turn on the same members, with Kanidm's default settings.

use std::{thread::sleep, time::Duration};

use crate::{
    client,
    harness::{Site, wait_until},
    manual, ours,
    people::Database,
    results::{Case, Results, Shape, Sheet, Way},
};

/// The kubelet looks at its containers once a second, so the restarts of a try are spread evenly over a second.
const RESTARTS_A_TRY: u32 = 2;
const REST: Duration = Duration::from_secs(1);

pub fn run(people: u32, shape: Shape, ways: &[Way], tries: u32, results: &Results) {
    let mut site = match shape {
        Shape::StatefulSet => ours::setup(1),
        Shape::Deployment => ours::setup(1).deployment(),
        Shape::Three => ours::setup(3),
    }
    .default_poll()
    .start();
    Database::get(people).install(&mut site);
    site.make_mistake();
    for number in 0..tries {
        for &way in ways {
            let sheet = results.of(Case::Compared { people, shape, way });
            let offset = |restart| Duration::from_secs(1) * (restart * tries + number) / (RESTARTS_A_TRY * tries);
            match way {
                Way::Floor => (0..RESTARTS_A_TRY).for_each(|it| restart(&site, REST + offset(it), sheet)),
                Way::Operator => ours::restore(&site, sheet),
                Way::Approved => ours::approve(&site, offset(0) * RESTARTS_A_TRY, sheet),
                Way::Partial => ours::restore_in_part(&site, sheet),
                Way::Manual => manual::restore(&site, sheet),
                Way::Kaniop => unreachable!("Kaniop has a part of its own"),
            }
        }
    }
}

/// Restarts the primary with the operator's grace period. The client uses that member alone.
fn restart(site: &Site, pause: Duration, sheet: Sheet) {
    sleep(pause);
    let ((), attempts) = client::during(site, (site.members > 1).then_some("idm-0"), || {
        site.delete_pod(0);
        wait_until("the primary to be ready", || site.is_ready(0));
    });
    attempts.record(sheet);
}
