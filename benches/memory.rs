//! Measures the peak memory of reading, normalising, checking and previewing a large backup.
//!
//! `cargo bench --bench memory [-- PEOPLE]` fails if the peak is 64 MiB or more.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../crates/directory/tests/directory/fixture.rs"]
mod fixture;

use std::{
    env,
    error::Error,
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    process::Command,
    time::Instant,
};

use ::storage::{self, Mounts, Origin, Places};
use api::LocalSource;
use directory::{Snapshot, backup, consistency};
use flate2::{Compression, write::GzEncoder};
use kanidmd::Server;
use rusqlite::Connection;
use serde_json::json;

use fixture::{backup_of, cid, entry, fill, group, id, password, person};

const LIMIT_MIB: f64 = 64.;
const FIRST: u32 = 100;
/// Set for the process that is measured, so that making the data does not count.
const FOLDER_VARIABLE: &str = "MEMORY_BENCH_FOLDER";

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> Outcome {
    if let Some(folder) = env::var_os(FOLDER_VARIABLE) {
        return measure(folder.as_ref());
    }
    let people = env::args().find_map(|argument| argument.parse().ok()).unwrap_or(200_000);
    let folder = tempfile::tempdir()?;
    generate(folder.path(), people)?;
    let status = Command::new(env::current_exe()?).env(FOLDER_VARIABLE, folder.path()).status()?;
    if status.success() { Ok(()) } else { Err("the measurement failed".into()) }
}

/// People, a group with all of them as members, and a dynamic group like `idm_all_persons`.
fn entries(numbers: impl Iterator<Item = u32> + Clone) -> impl Iterator<Item = String> {
    let attrs = json!({
        "displayname": {"U8": ["@NAME@"]}, "spn": {"SP": [["@NAME@", "idm.example.com"]]},
        "memberof": {"RF": [id(2), id(3)]}, "directmemberof": {"RF": [id(2), id(3)]},
        "created_at_cid": {"CI": [cid()]}, "last_modified_cid": {"CI": [cid()]},
        "primary_credential": password(1, "@NAME@"),
    });
    let (template, placeholder) = (person(FIRST, "@NAME@", attrs).to_string(), id(FIRST).to_string());
    let everyone: Vec<_> = numbers.clone().map(id).collect();
    let dynamic = entry(id(3), "all", &["group", "dyngroup"], json!({"dynmember": {"RF": everyone}}));
    let groups = [group(2, "staff", numbers.clone()).to_string(), dynamic.to_string()];
    let people = numbers
        .map(move |n| template.replace("@NAME@", &format!("person-{n}")).replace(&placeholder, &id(n).to_string()));
    people.chain(groups)
}

/// The live database has lost one person in a hundred since the backup.
fn generate(folder: &Path, people: u32) -> Outcome {
    let everyone = FIRST..FIRST + people;
    fill(&Connection::open(folder.join("staged.db"))?, entries(everyone.clone()));
    fill(&Connection::open(folder.join("live.db"))?, entries(everyone.clone().filter(|number| number % 100 != 0)));

    let frame = backup_of([json!("@REST@")]).to_string();
    let (start, end) = frame.split_once(",\"@REST@\"").ok_or("no place for the entries")?;
    let mut file = BufWriter::new(GzEncoder::new(File::create(folder.join("b.json.gz"))?, Compression::fast()));
    file.write_all(start.as_bytes())?;
    entries(everyone).try_for_each(|entry| write!(file, ",{entry}"))?;
    file.write_all(end.as_bytes())?;
    file.into_inner()?.finish()?;
    Ok(())
}

fn measure(folder: &Path) -> Outcome {
    let started = Instant::now();
    let report = |step: String| -> Result<f64, Box<dyn Error>> {
        let status = fs::read_to_string("/proc/self/status")?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
        let peak = line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.;
        println!("{peak:5.1} MiB at most, after {:5.1} s: {step}", started.elapsed().as_secs_f64());
        Ok(peak)
    };

    let inspection = backup::inspect(&folder.join("b.json.gz"))?;
    report(format!("inspected {} entries, {} MiB of JSON", inspection.entries, inspection.plain_bytes >> 20))?;

    let server = Server { data_mounts: vec![folder.into()], ..Server::default() };
    let unused = || folder.join("unused");
    let mounts = Mounts { claim: unused(), credentials: unused(), ca: unused(), encryption_key: unused() };
    let places = &Places::of_member(None, &folder.join("live.db"), &server, mounts);
    let origin = &Origin::Local(LocalSource::default());
    let (own, keys) = (storage::OwnLine::default(), storage::Identities::none(""));
    let request = storage::Request { folder, budget: u64::MAX, sha256: None };
    let fetched = storage::Source::open(origin, places, &own, &keys)?.fetch(&request)?;
    report(format!("normalised {}", fetched.info.name))?;

    let staged = Snapshot::read(Connection::open(folder.join("staged.db"))?)?;
    let flaws = consistency::check(&staged)?;
    report(format!("checked references, memberships and names, and found {} flaws", flaws.len()))?;

    let live = Snapshot::read(Connection::open(folder.join("live.db"))?)?;
    let changes = directory::report::compare(&live, &staged)?.changes;
    let regained = changes.security.memberships_regained.count;
    let peak = report(format!("previewed {} revived accounts and {regained} regained memberships", changes.revived))?;
    if peak < LIMIT_MIB { Ok(()) } else { Err(format!("the limit is {LIMIT_MIB} MiB").into()) }
}
