//! The plugin's log over many backups, and its revert of one change and of many.

use std::{
    fs::File,
    io::{Read, Write},
    process::Stdio,
    time::Instant,
};

use api::protocol::paths;
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    costs,
    harness::{Site, json, kubectl_plugin},
    ours,
    people::Database,
    results::{Case, Measure, Results, Sheet},
    support::server::Outcome,
};

const BACKUPS: [u32; 2] = [3, 30];
const REVERTED: [u32; 2] = [1, 10_000];

pub fn run(people: u32, tries: u32, results: &Results) {
    let mut site = ours::setup(1).default_poll().start();
    Database::get(people).install(&mut site);
    let admin = site.login(0);
    for backups in 1..=BACKUPS[1] {
        site.back_up(&format!("{backups:02}.json.gz"));
        admin.add_group(&format!("group-{backups}")).expect("a write");
        if BACKUPS.contains(&backups) {
            (0..tries).for_each(|_| log(&site, backups, results.of(Case::Log { people, backups })));
        }
    }
    for changes in REVERTED.into_iter().filter(|changes| *changes <= people) {
        (0..tries).for_each(|_| revert(&site, changes, results.of(Case::Revert { people, changes })));
    }
}

fn log(site: &Site, backups: u32, sheet: Sheet) {
    let began = Instant::now();
    let printed = Outcome::of(&mut kubectl_plugin(site, &["log", "idm", "-o", "json"])).success();
    sheet.add(Measure::Duration, began.elapsed().as_secs_f64());
    assert_eq!(printed.matches("was created").count(), backups as usize, "{printed}");

    // Once more, since watching the Job slows it.
    let mut running = kubectl_plugin(site, &["log", "idm"]).stdout(Stdio::null()).spawn().expect("the plugin starts");
    let mut peak = 0_f64;
    while running.try_wait().expect("the plugin runs").is_none() {
        peak = peak.max(costs::memory_of(&format!("^{} agent run", paths::AGENT), "VmHWM").unwrap_or_default());
    }
    sheet.add(Measure::PeakMemory, peak);
}

/// The API would take minutes to change so many display names. So the backup gets others, which come back.
fn revert(site: &Site, changes: u32, sheet: Sheet) {
    let earlier = format!("earlier-{:08x}", fastrand::u32(..));
    let path = site.back_up(&format!("{earlier}.json.gz"));
    let mut text = String::new();
    GzDecoder::new(File::open(&path).expect("the backup")).read_to_string(&mut text).expect("text");
    let mut backup: Value = serde_json::from_str(&text).expect("JSON");
    for entry in backup["entries"].as_array_mut().expect("entries") {
        let attributes = &mut entry["ent"]["V3"]["attrs"];
        let number = attributes["name"].to_string().split(['"', '-']).find_map(|part| part.parse::<u32>().ok());
        if attributes["name"].to_string().contains("person-") && number.is_some_and(|number| number < changes) {
            attributes["displayname"] = json!({"U8": [earlier]});
        }
    }
    let mut file = GzEncoder::new(File::create(&path).expect("the backup"), Compression::fast());
    file.write_all(backup.to_string().as_bytes()).and_then(|()| file.try_finish()).expect("the backup is written");

    let (since, began) = (Timestamp::now().to_string(), Instant::now());
    let printed = Outcome::of(&mut kubectl_plugin(site, &["revert", "idm", "--since", &since, "--yes"])).success();
    sheet.add(Measure::Duration, began.elapsed().as_secs_f64());
    let last = site.login(0).person(&format!("person-{}", changes - 1)).expect("an answer").expect("the person");
    assert_eq!(last.values("displayname"), [earlier], "{printed}");
}
