//! The plugin's questions and transfers, on one member with one backup.

use std::time::Instant;

use strum::IntoEnumIterator;
use tempfile::TempDir;

use crate::{
    harness::{B, BACKUP, kubectl_plugin},
    ours,
    people::Database,
    results::{Case, Command, Measure, Results},
    support::server::Outcome,
};

pub fn run(people: u32, tries: u32, results: &Results) {
    let mut site = ours::setup(1).default_poll().start();
    Database::get(people).install(&mut site);
    site.make_mistake();
    for _ in 0..tries {
        let folder = TempDir::new().expect("a folder");
        for command in Command::iter() {
            let (arguments, expected): (&[_], _) = match command {
                Command::Backups => (&["backups", "idm"], BACKUP),
                Command::History => (&["history", "idm", B], B),
                Command::Log => (&["log", "idm"], B),
                Command::Diff => (&["diff", "idm"], B),
                Command::Status => (&["status", "idm"], "idm"),
                Command::Fetch => (&["fetch", "idm", "--file", "."], BACKUP),
                Command::File => (&["run", "idm", "--file", BACKUP, "--dry-run"], B),
            };
            let began = Instant::now();
            let Outcome { log, .. } = Outcome::of(kubectl_plugin(&site, arguments).current_dir(&folder));
            assert!(log.contains(expected), "{log}");
            results.of(Case::Plugin { people, command }).add(Measure::Duration, began.elapsed().as_secs_f64());
        }
    }
}
