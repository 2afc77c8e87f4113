//! Measures restores on the local cluster. `scripts/bench` prepares the cluster and runs this inside it.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/e2e/harness/mod.rs"]
mod harness;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/backup/storage/minio.rs"]
mod minio;
#[path = "../../tests/support/mod.rs"]
mod support;

mod audit;
mod backups;
mod chart;
mod client;
mod compare;
mod costs;
mod journal;
mod kaniop;
mod log;
mod manual;
mod ours;
mod people;
mod plugin;
mod results;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    process::ExitCode,
    thread::sleep,
    time::{Duration, Instant},
};

use clap::{Parser, ValueEnum};

use crate::results::{Results, Shape, Way};

#[derive(Parser)]
#[command(name = "scripts/bench", bin_name = "scripts/bench")]
pub struct Options {
    /// What to measure, in order. By default, everything.
    parts: Vec<Part>,
    /// The numbers of people to compare at.
    #[arg(long, value_delimiter = ',', default_value = "0,2000,20000")]
    sizes: Vec<u32>,
    #[arg(long, value_delimiter = ',', default_value = "stateful-set,deployment,three")]
    shapes: Vec<Shape>,
    #[arg(long, value_delimiter = ',', default_value = "floor,operator,approved,partial,manual")]
    ways: Vec<Way>,
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    tries: u32,
    /// The seconds after which Kaniop's restore is cut off.
    #[arg(long, default_value_t = 150)]
    cap: u64,
    /// For how long the journal and Litestream store the same writes.
    #[arg(long, default_value_t = 60)]
    minutes: u32,
    /// Each sample is added to this file as it comes, and the report is of the whole file.
    #[arg(long, env = "BENCH_RESULTS")]
    results: PathBuf,
    /// Where to write the chart. By default, beside the results.
    #[arg(long)]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    /// Make the large databases, which are kept for later runs.
    Databases,
    /// The floor, the operator and the manual way, for each size and shape.
    #[value(alias = "default-poll")]
    Compare,
    /// A backup by the operator and by Kanidm itself, under logins and writes, at each size.
    Backups,
    /// The plugin's log over 3 and 30 backups, and its revert of 1 and of 10,000 changes, at each size.
    Log,
    /// The journal beside Litestream, and restores across 10,000 changes, at each size but 0.
    Journal,
    /// The plugin's other commands, at each size.
    Plugin,
    /// Kaniop's own restore, if KANIOP names it.
    Kaniop,
    /// The API requests of an idle operator and of a blocked restore.
    Quiet,
    /// Many restores at once, one of them blocked.
    AtOnce,
    /// A restore beside many finished ones.
    Finished,
    /// The compressed size of the image.
    Image,
    /// A restore among many pods that are not Kanidm's. It is last, because the API server is slow to recover.
    ForeignPods,
    /// Nothing: only report the results so far.
    Report,
}

impl Part {
    fn run(self, options: &Options, results: &Results) {
        match self {
            Self::Databases => options.sizes.iter().for_each(|&size| drop(people::Database::get(size))),
            Self::Compare => {
                for (&size, &shape) in
                    options.sizes.iter().flat_map(|size| options.shapes.iter().map(move |it| (size, it)))
                {
                    compare::run(size, shape, &options.ways, options.tries, results);
                }
            }
            Self::Backups => options.sizes.iter().for_each(|&size| backups::run(size, options.tries, results)),
            Self::Log => options.sizes.iter().for_each(|&size| log::run(size, options.tries, results)),
            Self::Journal => (options.sizes.iter().filter(|size| **size > 0))
                .for_each(|&size| journal::run(size, options.tries, options.minutes, results)),
            Self::Plugin => options.sizes.iter().for_each(|&size| plugin::run(size, options.tries, results)),
            Self::Kaniop => kaniop::run(options.tries, Duration::from_secs(options.cap), results),
            Self::Quiet => costs::quiet(options.tries, results),
            Self::AtOnce => costs::at_once(options.tries, results),
            Self::Finished => costs::finished(options.tries, results),
            Self::Image => costs::image(results),
            Self::ForeignPods => costs::foreign_pods(options.tries, results),
            Self::Report => {}
        }
    }
}

/// Polls until `holds`, and says whether that came within `cap`.
pub fn within(cap: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + cap;
    while !holds() {
        if Instant::now() > deadline {
            return false;
        }
        sleep(Duration::from_millis(200));
    }
    true
}

/// Polls until `holds`, with patience for a large database.
#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    assert!(within(Duration::from_mins(30), holds), "gave up waiting for {what}");
}

fn main() -> ExitCode {
    let options = Options::parse();
    let results = Results::open(&options.results);
    let parts = if options.parts.is_empty() { Part::value_variants() } else { &options.parts };
    let fails = |part: &&Part| catch_unwind(AssertUnwindSafe(|| part.run(&options, &results))).is_err();
    let failed: Vec<_> = parts.iter().filter(fails).collect();

    let summaries = results.summaries();
    println!("{}", results::table(&summaries));
    let path = options.chart.clone().unwrap_or_else(|| options.results.with_extension("svg"));
    std::fs::write(&path, chart::outages(&summaries)).expect("the chart is written");
    println!("The samples are in {}, and the chart is {}.", options.results.display(), path.display());
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("These parts failed: {failed:?}");
    ExitCode::FAILURE
}
