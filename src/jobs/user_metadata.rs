//! The labels and annotations that the user adds, less those that would make a pod pass for another.

use std::collections::BTreeMap;

use api::JobSettings;

use crate::target::Target;

const OURS: &str = "kanidm-restore.dev/";

pub fn labels(settings: &JobSettings, target: &Target) -> BTreeMap<String, String> {
    let mut labels = without_ours(&settings.labels);
    // A StatefulSet would adopt a placeholder that it selects, and its Services would send clients to a Job.
    for selector in target.groups.iter().map(|group| &group.labels) {
        if selector.iter().all(|(key, value)| labels.get(key) == Some(value)) {
            labels.retain(|key, _| !selector.contains_key(key));
        }
    }
    labels
}

pub fn annotations(settings: &JobSettings) -> BTreeMap<String, String> {
    without_ours(&settings.annotations)
}

fn without_ours(given: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    given.clone().into_iter().filter(|(key, _)| !key.starts_with(OURS)).collect()
}
