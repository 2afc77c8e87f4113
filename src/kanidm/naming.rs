//! Finds entries by what a user calls them.

use uuid::Uuid;

use super::backup::entry::Entry;
use crate::model::text::private;

const SUGGESTIONS: usize = 3;
const LEAST_LIKENESS: f64 = 0.7;

/// A name, an SPN or a UUID. As in Kanidm, its case does not count.
pub struct Wanted {
    pub text: String,
    uuid: Option<Uuid>,
    /// The most alike first.
    nearest: Vec<(f64, String)>,
}

impl Wanted {
    pub fn new(text: &str) -> Self {
        let text = text.trim().to_lowercase();
        Self { uuid: text.parse().ok(), text, nearest: Vec::new() }
    }

    pub fn is(&self, entry: &Names) -> bool {
        self.uuid == Some(entry.uuid) || entry.name.iter().chain(&entry.spn).any(|name| *name == self.text)
    }

    /// Remembers the entry if its name is among the nearest so far.
    pub fn consider(&mut self, entry: &Names) {
        let Some(name) = &entry.name else { return };
        let likeness = strsim::jaro_winkler(self.text.split('@').next().unwrap_or_default(), name);
        if likeness >= LEAST_LIKENESS && self.nearest.iter().all(|(_, known)| known != name) {
            let place = self.nearest.partition_point(|(known, _)| *known >= likeness);
            self.nearest.insert(place, (likeness, name.clone()));
            self.nearest.truncate(SUGGESTIONS);
        }
    }

    /// A sentence with a space before it, or nothing.
    pub fn suggestion(&self) -> String {
        let names: Vec<_> = self.nearest.iter().map(|(_, name)| private(name)).collect();
        if names.is_empty() { String::new() } else { format!(" The nearest names are {}.", names.join(", ")) }
    }
}

pub struct Names {
    pub uuid: Uuid,
    name: Option<String>,
    spn: Option<String>,
}

impl Names {
    pub fn of(entry: &Entry) -> Option<Self> {
        Some(Self { uuid: entry.uuid()?, name: entry.name(), spn: entry.spn() })
    }
}
