//! What clients feel of a KanidmBackup, of Kanidm's own online backup, and of neither.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use api::KanidmBackup;

use crate::{
    client, costs, eventually,
    harness::{BACKUP, Reason, Site, json},
    ours,
    people::Database,
    results::{Case, Measure, Results, Sheet},
};

const BETWEEN_WRITES: Duration = Duration::from_secs(1);
const QUIET: Duration = Duration::from_secs(5);

pub fn run(people: u32, tries: u32, results: &Results) {
    let mut site = ours::setup(1).default_poll().start();
    Database::get(people).install(&mut site);
    // The first write after a start fills the server's caches.
    site.login(0).add_group("first").expect("a write");
    for number in 0..tries {
        measure(&site, results.of(Case::NoBackup { people }), || thread::sleep(QUIET));
        measure(&site, results.of(Case::Backup { people }), || {
            back_up(&site, number, results.of(Case::Backup { people }))
        });
        measure(&site, results.of(Case::OnlineBackup { people }), || drop(site.back_up(&format!("{number}-{BACKUP}"))));
    }
    if people == 0 {
        costs::idle_with_schedule(&site, results);
    }
}

fn back_up(site: &Site, number: u32, sheet: Sheet) {
    let (name, folder) = (&format!("bench-{number}"), site.volume(0).join("backups"));
    let stored = || {
        std::fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|it| it.path().extension() == Some("gz".as_ref()))
            .count()
    };
    let (before, began) = (stored(), Instant::now());
    site.start_backup(name, json!({}));
    eventually("the file to be stored", || stored() > before);
    sheet.add(Measure::UntilStored, began.elapsed().as_secs_f64());
    eventually("the backup to end", || site.all::<KanidmBackup>().get(name).phase().is_finished());
    site.backup_reports(name, Reason::BackedUp);
}

fn measure(site: &Site, sheet: Sheet, work: impl FnOnce()) {
    let session = site.login(0);
    let ((took, slowest_write), logins) = client::during(site, None, || {
        thread::scope(|scope| {
            let (stop, stopped) = mpsc::channel::<()>();
            let writer = scope.spawn(move || {
                let mut slowest = Duration::ZERO;
                loop {
                    let name = format!("group-{:08x}", fastrand::u32(..));
                    slowest = slowest.max(timed(|| session.add_group(&name).expect("the write succeeds")));
                    if stopped.recv_timeout(BETWEEN_WRITES) != Err(RecvTimeoutError::Timeout) {
                        return slowest;
                    }
                }
            });
            let took = timed(work);
            drop(stop);
            (took, writer.join().expect("the writer ends"))
        })
    });
    logins.record(sheet);
    sheet.add(Measure::SlowestWrite, slowest_write.as_secs_f64());
    sheet.add(Measure::Duration, took.as_secs_f64());
}

fn timed(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}
