//! The floor, this operator and the manual way, in turn on the same members.

use std::thread::sleep;
use std::time::Duration;

use crate::harness::{Site, member, wait_until};
use crate::people::Database;
use crate::results::{Case, Results, Sheet, Way};
use crate::{client, manual, ours};

/// The kubelet looks at its containers once a second, so the restarts of a try are spread evenly over a second.
const RESTARTS_A_TRY: u32 = 4;
/// Lets replication notice which peers are there.
const REST: Duration = Duration::from_secs(2);
const DEFAULT_POLL: Duration = Duration::from_secs(15);

pub fn run(people: u32, tries: u32, results: &Results) {
    let mut site = ours::setup(3).start();
    Database::get(people).install(&mut site);
    site.make_mistake();
    let sheet = |way| results.of(Case::Compared { people, way });
    for _ in 0..tries {
        for restart_number in 0..RESTARTS_A_TRY {
            sleep(REST + Duration::from_secs(1) * restart_number / RESTARTS_A_TRY);
            restart(&site, sheet(Way::Floor));
        }
        ours::restore(&site, sheet(Way::Operator));
        manual::restore(&site, sheet(Way::Manual));
    }
}

/// The outage then depends on when the primary last polled, so twice the tries are spread evenly over one poll.
pub fn default_poll(tries: u32, results: &Results) {
    let site = ours::setup(3).default_poll().start();
    site.make_mistake();
    for number in 0..2 * tries {
        site.delete_pod(0);
        site.await_members();
        sleep(DEFAULT_POLL * number / (2 * tries));
        ours::restore(&site, results.of(Case::DefaultPoll));
    }
}

/// Deletes the primary's pod with the operator's grace period. The client uses that member alone.
fn restart(site: &Site, sheet: Sheet) {
    let ((), attempts) = client::during(site, Some(&member(0)), || {
        site.delete_pod(0);
        wait_until("the primary to be ready", || site.is_ready(0));
    });
    attempts.record(sheet);
}
