//! What an earlier operator stored, and how it is fitted to another run's cluster.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::PathBuf,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use flate2::read::GzDecoder;
use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, Pod},
};
use kube::ResourceExt;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::harness::*;

const OUR_KEYS: &str = "kanidm-restore.dev/";

/// The values that differ from run to run, by name. They are read from the cluster, and digests are worked out
/// here, so that an operator which has come to work one out differently fails.
pub type Facts = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fixture {
    stopped_at: Timestamp,
    facts: Facts,
    target_annotations: BTreeMap<String, String>,
    finalizers: Value,
    status: Value,
}

/// `name` is such as `43ae573/completed`. Without a release, it is of 965e109.
fn path(name: &str) -> PathBuf {
    let (release, name) = name.split_once('/').unwrap_or(("965e109", name));
    repository(&format!("tests/fixtures/{release}/restores/{name}.json"))
}

fn sha256(data: &[u8]) -> String {
    hex::encode(digest(&SHA256, data))
}

pub fn facts_before_restore(site: &Site) -> Facts {
    let target = site.all::<StatefulSet>().get("idm");
    let pod_spec = &target.spec.as_ref().expect("a spec").template.spec;
    let backup = site.volume(0).join(BACKUP);
    let content: Value = serde_json::from_reader(GzDecoder::new(File::open(&backup).expect("a backup"))).expect("JSON");
    let mut facts = Facts::from([
        ("namespace".into(), site.namespace.clone()),
        ("target".into(), target.uid().expect("a UID")),
        ("template".into(), sha256(&serde_json::to_vec(pod_spec).expect("JSON"))[..16].into()),
        ("domain".into(), content["db_d_uuid"].as_str().expect("the domain's UUID").into()),
        ("backup".into(), sha256(&fs::read(backup).expect("a backup"))),
    ]);
    let pins = site.all::<ConfigMap>().get("idm-peers").data.expect("certificates");
    for ordinal in 0..site.members {
        let name = member(ordinal);
        let certificate = pins[&name].trim().trim_end_matches('=');
        let der = URL_SAFE_NO_PAD.decode(certificate).expect("base64");
        facts.extend([
            (format!("{name} certificate"), certificate.into()),
            (format!("{name} fingerprint"), sha256(&der)[..16].into()),
            (format!("{name} pod"), site.all::<Pod>().get(&name).uid().expect("a UID")),
            (format!("{name} PVC"), site.claim_uid(ordinal).expect("a UID")),
        ]);
    }
    facts
}

/// When the primary's database was swapped, as its volume says.
fn swapped_at(site: &Site) -> Option<String> {
    let record = fs::read(PathBuf::from(site.kept_databases(0).pop()?).with_file_name("record.json")).ok()?;
    Some(serde_json::from_slice::<Value>(&record).ok()?["at"].as_str()?.into())
}

impl Fixture {
    /// What the cluster holds now. The operator must be down.
    pub fn take(site: &Site, restore: &Restore, mut facts: Facts) -> Self {
        let mut object: Value =
            serde_json::from_str(&site.kubectl(&["get", "kdr", &restore.name, "-o", "json"])).expect("JSON");
        facts.insert("restore".into(), object["metadata"]["uid"].as_str().expect("a UID").into());
        facts.extend(swapped_at(site).map(|at| ("swap".into(), at)));
        let new_pvc = site.claim_uid(1).filter(|uid| *uid != facts["idm-1 PVC"]);
        facts.extend(new_pvc.map(|uid| ("idm-1 new PVC".into(), uid)));
        let mut target_annotations = site.all::<StatefulSet>().get("idm").annotations().clone();
        target_annotations.retain(|key, _| key.starts_with(OUR_KEYS));
        Self {
            stopped_at: Timestamp::now(),
            facts,
            target_annotations,
            finalizers: object["metadata"]["finalizers"].take(),
            status: object["status"].take(),
        }
    }

    /// Leaves out the facts that nothing mentions, since a run need not have them.
    pub fn save(mut self, name: &str) {
        let stored = json!([self.target_annotations, self.status]).to_string();
        self.facts.retain(|_, value| stored.contains(value.as_str()));
        fs::write(path(name), serde_json::to_string_pretty(&self).expect("JSON") + "\n").expect("it is written");
    }

    /// The fixture `name`, with the facts of `run` in place of its own, and its times moved up to that run's.
    pub fn load(name: &str, run: &Self) -> Self {
        let text = fs::read_to_string(path(name)).expect("the fixture");
        let old: Self = serde_json::from_str(&text).expect("a fixture");
        let since = run.stopped_at.duration_since(old.stopped_at);
        let fit = |word: &str| match (old.facts.iter().find(|(_, value)| *value == word), word.parse::<Timestamp>()) {
            (Some((fact, _)), _) => run.facts.get(fact).unwrap_or_else(|| panic!("this run has no {fact}")).clone(),
            (None, Ok(time)) => (time + since).to_string(),
            (None, Err(_)) => word.to_owned(),
        };
        let is_break = |c: char| matches!(c, '"' | '\\' | ' ' | '=');
        let fitted = text.split_inclusive(is_break).map(|piece| {
            let word = piece.trim_end_matches(is_break);
            fit(word) + &piece[word.len()..]
        });
        serde_json::from_str(&fitted.collect::<String>()).expect("a fixture")
    }

    /// Stores it in place of all that `run` found.
    pub fn replace(&self, run: &Self, site: &Site, restore: &Restore) {
        let removed = run.target_annotations.keys().map(|key| (key, None));
        let added = self.target_annotations.iter().map(|(key, value)| (key, Some(value)));
        let annotations: BTreeMap<_, _> = removed.chain(added).collect();
        site.all::<StatefulSet>().patch("idm", json!({"metadata": {"annotations": annotations}}));
        let finalizers = json!({"metadata": {"finalizers": self.finalizers}}).to_string();
        site.kubectl(&["patch", "kdr", &restore.name, "--type=merge", "-p", &finalizers]);
        let status = json!([{"op": "replace", "path": "/status", "value": self.status}]).to_string();
        site.kubectl(&["patch", "kdr", &restore.name, "--subresource=status", "--type=json", "-p", &status]);
    }
}
