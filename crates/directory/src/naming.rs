//! Finds entries by what a user calls them.

use model::text::private;
use uuid::Uuid;

const SUGGESTIONS: usize = 3;
const LEAST_LIKENESS: f64 = 0.7;

/// A name, an SPN or a UUID. As in Kanidm, its case does not count.
pub struct Wanted {
    pub text: String,
    name: String,
    uuid: Option<Uuid>,
    /// The most alike first.
    nearest: Vec<(f64, String)>,
}

impl Wanted {
    pub fn new(text: &str, domain: &str) -> Self {
        let text = text.trim().to_lowercase();
        let name = text.strip_suffix(&format!("@{}", domain.to_lowercase())).unwrap_or(&text).to_owned();
        Self { uuid: text.parse().ok(), name, text, nearest: Vec::new() }
    }

    pub fn is(&self, uuid: Uuid, name: Option<&str>) -> bool {
        self.uuid == Some(uuid) || name == Some(&self.name)
    }

    /// Remembers the name if it is among the nearest so far.
    pub fn consider(&mut self, name: Option<&str>) {
        let Some(name) = name else { return };
        let likeness = strsim::jaro_winkler(self.text.split('@').next().unwrap_or_default(), name);
        if likeness >= LEAST_LIKENESS && self.nearest.iter().all(|(_, known)| known != name) {
            let place = self.nearest.partition_point(|(known, _)| *known >= likeness);
            self.nearest.insert(place, (likeness, name.to_owned()));
            self.nearest.truncate(SUGGESTIONS);
        }
    }

    /// A sentence with a space before it, or nothing.
    pub fn suggestion(&self) -> String {
        let names: Vec<_> = self.nearest.iter().map(|(_, name)| private(name)).collect();
        if names.is_empty() { String::new() } else { format!(" The nearest names are {}.", names.join(", ")) }
    }
}
