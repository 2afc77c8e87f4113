//! Samples, saved one a line as they come, and their medians.

use std::{
    collections::BTreeMap,
    fmt,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::harness::Phase;

pub const MIB: f64 = 1024. * 1024.;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, ValueEnum)]
pub enum Way {
    #[strum(to_string = "bare restart")]
    Floor,
    #[strum(to_string = "this operator")]
    Operator,
    #[strum(to_string = "with approval")]
    Approved,
    #[strum(to_string = "partial restore")]
    Partial,
    #[strum(to_string = "by hand")]
    Manual,
    #[value(skip)]
    Kaniop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, ValueEnum)]
pub enum Shape {
    StatefulSet,
    Deployment,
    #[strum(to_string = "three members")]
    Three,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
pub enum Case {
    #[strum(to_string = "{people} people, {shape}, {way}")]
    Compared { people: u32, shape: Shape, way: Way },
    #[strum(to_string = "{people} people, no backup")]
    NoBackup { people: u32 },
    #[strum(to_string = "{people} people, a KanidmBackup")]
    Backup { people: u32 },
    #[strum(to_string = "{people} people, Kanidm's online backup")]
    OnlineBackup { people: u32 },
    #[strum(to_string = "{people} people, the log of {backups} backups")]
    Log { people: u32, backups: u32 },
    #[strum(to_string = "{people} people, a revert of {changes}")]
    Revert { people: u32, changes: u32 },
    #[strum(to_string = "{people} people, under load, {keeper}")]
    Journal { people: u32, keeper: Keeper },
    #[strum(to_string = "{people} people, a restore, {keeper}")]
    JournalRestore { people: u32, keeper: Keeper },
    #[strum(to_string = "{people} people, a restore from a bucket across {changes} changes")]
    Replay { people: u32, changes: u32 },
    #[strum(to_string = "30 s idle")]
    Idle,
    #[strum(to_string = "30 s idle, with a schedule")]
    IdleWithSchedule,
    #[strum(to_string = "30 s blocked")]
    Blocked,
    #[strum(to_string = "{restores} at once, one blocked")]
    AtOnce { restores: usize },
    #[strum(to_string = "beside {restores} finished restores")]
    Finished { restores: usize },
    #[strum(to_string = "among {pods} foreign pods")]
    ForeignPods { pods: usize },
    #[strum(to_string = "{people} people, the plugin's {command}")]
    Plugin { people: u32, command: Command },
    #[strum(to_string = "the image")]
    Image,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
pub enum Measure {
    #[strum(to_string = "time without logins, s")]
    Outage,
    #[strum(to_string = "refused logins")]
    Refused,
    #[strum(to_string = "slowest login, s")]
    SlowestLogin,
    #[strum(to_string = "slowest write, s")]
    SlowestWrite,
    #[strum(to_string = "start to finish, s")]
    Duration,
    #[strum(to_string = "until the file is stored, s")]
    UntilStored,
    #[strum(to_string = "until a write is in the bucket, s")]
    UntilInBucket,
    #[strum(to_string = "stored in an hour, MiB")]
    StoredAnHour,
    #[strum(to_string = "of a core, %")]
    Processor,
    #[strum(to_string = "approval to served, s")]
    UntilServed,
    #[strum(to_string = "approval to Completed, s")]
    UntilCompleted,
    #[strum(to_string = "{phase}, s")]
    Phase { phase: Phase },
    #[strum(to_string = "the operator's own share, s")]
    OwnShare,
    #[strum(to_string = "waiting for the API server, s")]
    InRequests,
    #[strum(to_string = "API requests")]
    Requests,
    #[strum(to_string = "API requests while idle")]
    IdleRequests,
    #[strum(to_string = "memory while idle, MiB")]
    IdleMemory,
    #[strum(to_string = "peak memory, MiB")]
    PeakMemory,
    #[strum(to_string = "compressed, MiB")]
    Compressed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Command {
    Backups,
    History,
    Log,
    Diff,
    Status,
    Fetch,
    #[strum(to_string = "dry run with --file")]
    File,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
pub enum Keeper {
    #[strum(to_string = "no sidecar")]
    Nobody,
    #[strum(to_string = "the journal")]
    Sidecar,
    Litestream,
}

#[derive(Serialize, Deserialize)]
struct Sample {
    case: Case,
    measure: Measure,
    value: f64,
    /// The true value is at least this.
    cut_off: bool,
}

pub struct Results(PathBuf);

/// Takes the samples of one case.
#[derive(Clone, Copy)]
pub struct Sheet<'a> {
    results: &'a Results,
    case: Case,
    cut_off: bool,
}

pub struct Summary {
    pub median: f64,
    pub least: f64,
    pub most: f64,
    pub cut_off: usize,
    samples: usize,
}

pub type Summaries = BTreeMap<(Case, Measure), Summary>;

impl Results {
    /// Fails now, and not after the first long measurement, if the file will not do.
    pub fn open(path: &Path) -> Self {
        let results = Self(path.to_owned());
        results.file();
        results.summaries();
        results
    }

    fn file(&self) -> File {
        let file = File::options().create(true).append(true).open(&self.0);
        file.unwrap_or_else(|error| panic!("cannot write {}: {error}", self.0.display()))
    }

    pub fn of(&self, case: Case) -> Sheet<'_> {
        Sheet { results: self, case, cut_off: false }
    }

    pub fn summaries(&self) -> Summaries {
        let mut groups = BTreeMap::<_, Vec<Sample>>::new();
        for line in fs::read_to_string(&self.0).expect("the results are text").lines() {
            let sample: Sample = serde_json::from_str(line)
                .unwrap_or_else(|error| panic!("{} is not a file of results: {error}", self.0.display()));
            groups.entry((sample.case, sample.measure)).or_default().push(sample);
        }
        groups.into_iter().map(|(key, samples)| (key, Summary::of(samples))).collect()
    }
}

impl Sheet<'_> {
    /// Makes its samples lower bounds.
    pub fn cut_off(self, cut_off: bool) -> Self {
        Self { cut_off, ..self }
    }

    pub fn add(self, measure: Measure, value: f64) {
        eprintln!("{}: {measure}: {value:.2}", self.case);
        let sample = Sample { case: self.case, measure, value, cut_off: self.cut_off };
        let line = serde_json::to_string(&sample).expect("JSON") + "\n";
        self.results.file().write_all(line.as_bytes()).expect("the sample is saved");
    }
}

impl Summary {
    fn of(mut samples: Vec<Sample>) -> Self {
        samples.sort_by(|a, b| a.value.total_cmp(&b.value));
        let last = samples.len() - 1;
        Self {
            median: f64::midpoint(samples[last / 2].value, samples[last.div_ceil(2)].value),
            least: samples[0].value,
            most: samples[last].value,
            cut_off: samples.iter().filter(|sample| sample.cut_off).count(),
            samples: samples.len(),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [median, least, most] = [self.median, self.least, self.most].map(|value| (value * 100.).round() / 100.);
        write!(f, "{median} | {least} to {most} | {}", self.samples)?;
        if self.cut_off > 0 { write!(f, ", {} cut off", self.cut_off) } else { Ok(()) }
    }
}

pub fn table(summaries: &Summaries) -> String {
    let rows = summaries.iter().map(|((case, measure), summary)| format!("| {case} | {measure} | {summary} |\n"));
    format!("| Case | Measure | Median | Range | Samples |\n|---|---|---|---|---|\n{}", rows.collect::<String>())
}
