//! Finds entries by what a user calls them.

use itertools::Itertools;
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
}

impl Wanted {
    pub fn new(text: &str, domain: &str) -> Self {
        let text = text.trim().to_lowercase();
        let name = text.strip_suffix(&format!("@{}", domain.to_lowercase())).unwrap_or(&text).to_owned();
        let pattern = glob::Pattern::new(&name).ok().filter(|_| name.contains(['*', '?', '[']));
        Self { uuid: text.parse().ok(), pattern, name, text }
    }

    pub fn is(&self, uuid: Uuid, name: Option<&str>) -> bool {
        let fits = |name| name == self.name || self.pattern.as_ref().is_some_and(|pattern| pattern.matches(name));
        self.uuid == Some(uuid) || name.is_some_and(fits)
    }

    pub fn is_pattern(&self) -> bool {
        self.pattern.is_some()
    }

    /// A sentence with a space before it, or nothing.
    pub fn suggestion<'a>(&self, known: impl Iterator<Item = &'a str>) -> String {
        let own = self.text.split('@').next().unwrap_or_default();
        let alike = known.map(|name| (strsim::jaro_winkler(own, name), name)).filter(|it| it.0 >= LEAST_LIKENESS);
        let nearest = alike.sorted_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, name)| name).unique().take(SUGGESTIONS);
        let names = nearest.map(private).join(", ");
        if names.is_empty() { names } else { format!(" The nearest names are {names}.") }
    }
}

/// As in Kanidm, the case of an attribute's name does not count.
pub fn attributes(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.trim().to_lowercase()).collect()
}
