//! Finds entries by what a user calls them.

use model::text::private;
use uuid::Uuid;

const SUGGESTIONS: usize = 3;
const LEAST_LIKENESS: f64 = 0.7;

/// A name, an SPN, a UUID, or a pattern of names. As in Kanidm, its case does not count.
pub struct Wanted {
    pub text: String,
    name: String,
    uuid: Option<Uuid>,
    pattern: Option<glob::Pattern>,
    /// The most alike first.
    nearest: Vec<(f64, String)>,
}

impl Wanted {
    pub fn new(text: &str, domain: &str) -> Self {
        let text = text.trim().to_lowercase();
        let name = text.strip_suffix(&format!("@{}", domain.to_lowercase())).unwrap_or(&text).to_owned();
        let pattern = glob::Pattern::new(&name).ok().filter(|_| name.contains(['*', '?', '[']));
        Self { uuid: text.parse().ok(), pattern, name, text, nearest: Vec::new() }
    }

    pub fn is(&self, uuid: Uuid, name: Option<&str>) -> bool {
        let fits = |name| name == self.name || self.pattern.as_ref().is_some_and(|pattern| pattern.matches(name));
        self.uuid == Some(uuid) || name.is_some_and(fits)
    }

    pub fn is_pattern(&self) -> bool {
        self.pattern.is_some()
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

/// As in Kanidm, the case of an attribute's name does not count.
pub fn attributes(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.trim().to_lowercase()).collect()
}
