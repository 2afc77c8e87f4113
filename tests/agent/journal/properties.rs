//! Random work, with backups and kills in the middle of it. `JOURNAL_SEEDS` runs more seeds, and `JOURNAL_SEED` one.

use std::{env, thread};

use nix::sys::signal::Signal;
use reqwest::Method;

use super::*;
use crate::support::client::Session;

const ROUNDS: usize = 8;
/// More than the journal lists whole.
const PEOPLE: usize = 40;

/// Kanidm refuses some of these, such as a second entry of one name, which is as good as any other outcome.
fn write(admin: &Session, server: &Server, random: &mut fastrand::Rng) {
    let (person, group) = (format!("p{}", random.usize(..PEOPLE + 4)), format!("g{}", random.usize(..3)));
    let outcome = match random.usize(..12) {
        0 => admin.add_person(&person),
        1 => admin.delete_person(&person),
        2 => admin.add_group(&group),
        3 => admin.delete_group(&group),
        4 => admin.add_member(&group, &person),
        5 => admin.add_member("everyone", &person),
        6 => admin.remove_member("everyone", &person),
        7 => admin.add_member(&group, "everyone"),
        8 => admin.set(&format!("person/{person}"), "displayname", ["A", "B"][random.usize(..2)]),
        9 => admin.set(&format!("person/{person}"), "mail", &format!("m{}@example.com", random.usize(..9))),
        10 => admin.grant("wiki", &group),
        _ => server.client().login("alice", &server.reset_password("alice")).map(drop),
    };
    assert!(!matches!(outcome, Err(crate::support::client::Failure::Unreachable(_))), "{outcome:?}");
}

fn check(seed: u64) {
    let (office, mut random) = (Office::open(), fastrand::Rng::with_seed(seed));
    let people = Vec::from_iter((0..PEOPLE).map(|number| format!("p{number}")));
    people.iter().for_each(|name| office.admin.add_person(name).unwrap());
    office.admin.add_group("everyone").unwrap();
    office.admin.call::<()>(Method::POST, "group/everyone/_attr/member", Some(json!(people))).unwrap();
    let ((office, mut sidecar), mut moments) = (journaled(office), Vec::new());
    let (server, admin) = (&office.server, &office.admin);
    for round in 0..ROUNDS {
        let mut work = |most: usize| {
            (0..fastrand::Rng::with_seed(random.u64(..)).usize(1..most)).for_each(|_| write(admin, server, &mut random))
        };
        work(6);
        match (seed as usize + round) % 4 {
            // The backup falls in the middle of one segment.
            0 if round < ROUNDS / 2 => {
                sidecar.signal(Signal::SIGSTOP);
                work(8);
                thread::scope(|scope| {
                    let job = scope.spawn(|| backup(server, json!({})).backed_up());
                    while !job.is_finished() {
                        admin.set("person/bob", "displayname", ["A", "B"][fastrand::usize(..2)]).unwrap();
                        thread::sleep(std::time::Duration::from_millis(200));
                    }
                });
                work(8);
                sidecar.signal(Signal::SIGCONT);
            }
            1 => {
                sidecar.kill();
                work(6);
                sidecar.start();
            }
            2 => sidecar.signal(Signal::SIGKILL),
            _ => work(20),
        }
        sidecar.catch_up();
        moments.push((sidecar.catch_up(), live_entries(server)));
    }
    sidecar.settle();
    for (round, (time, expected)) in moments.iter().enumerate() {
        let found = at(server, *time).unwrap_or_else(|failure| panic!("seed {seed}, round {round}: {failure}"));
        assert_same(&found, expected, &format!("seed {seed}, round {round}"));
    }
    restore(server, "r", moments.last().map(|(time, _)| *time), json!({})).staged();
    assert_sound(server, &folder(server.folder(), "staging", "r").join("kanidm.db"));
}

#[test]
fn a_backup_and_the_journal_up_to_any_captured_moment_are_the_directory_at_that_moment() {
    let number = |name| env::var(name).ok().map(|text: String| text.parse().unwrap());
    number("JOURNAL_SEED").map_or(0..number("JOURNAL_SEEDS").unwrap_or(2), |seed| seed..seed + 1).for_each(check);
}
