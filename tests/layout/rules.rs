//! What may import what. Each rule returns one line for each breach.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::modules::{Crate, Path};

/// A top module may import only those after it.
const LAYERS: [&str; 12] =
    ["cli", "operator", "agent", "plan", "jobs", "target", "client", "api", "protocol", "storage", "kanidm", "model"];
/// The plugin runs on a laptop, and knows a restore by its public status alone.
const CLOSED_TO_CLI: [&str; 2] = ["operator", "agent"];

fn layer(top: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| *layer == top)
}

pub fn layers(source: &Crate) -> BTreeSet<String> {
    let mut breaches = BTreeSet::new();
    for (at, module) in &source.modules {
        let (file, top) = (&module.file, at.first().map(String::as_str));
        if let Some(top) = top.filter(|top| at.len() == 1 && layer(top).is_none()) {
            breaches.insert(format!("{file}: the top module {top} is not in LAYERS"));
        }
        for path in module.imports.iter().map(|import| &import.path).chain(&module.paths) {
            let Some(route) = source.follow(at, path) else { continue };
            let mut others = route.modules.iter().filter_map(|module| module.first()).map(String::as_str);
            if let Some((top, other)) = top.zip(others.find(|other| Some(*other) != top))
                && (layer(other) < layer(top) || (top == "cli" && CLOSED_TO_CLI.contains(&other)))
            {
                breaches.insert(format!("{file} imports {other}, which {top} may not"));
            }
        }
        if top == Some("cli") && module.words.iter().any(|word| word.to_lowercase().contains("checkpoint")) {
            breaches.insert(format!("{file} mentions the checkpoint"));
        }
    }
    breaches
}

/// For each file, the files that define what it uses, and one such path.
type Uses<'a> = BTreeMap<&'a str, BTreeMap<&'a str, &'a Path>>;

/// The shortest circle through each file that lies on one.
pub fn circles(source: &Crate) -> BTreeSet<String> {
    let mut uses = Uses::new();
    for (at, module) in &source.modules {
        let imports = module.imports.iter().filter(|import| !import.is_reexport).map(|import| &import.path);
        for path in imports.chain(&module.paths) {
            let Some(route) = source.follow(at, path).filter(|route| route.is_item) else { continue };
            let file = &source.modules[route.end()].file;
            if *file != module.file {
                uses.entry(&module.file).or_default().entry(file).or_insert(path);
            }
        }
    }
    let describe = |mut circle: Vec<&str>| {
        let first = (0..circle.len()).min_by_key(|index| circle[*index]).unwrap_or_default();
        circle.rotate_left(first);
        circle.push(circle[0]);
        let steps = circle.windows(2).map(|pair| format!(" -> {} ({})", pair[1], uses[pair[0]][pair[1]].join("::")));
        format!("{}{}", circle[0], steps.collect::<String>())
    };
    uses.keys().filter_map(|file| shortest_circle(&uses, file)).map(describe).collect()
}

fn shortest_circle<'a>(uses: &Uses<'a>, start: &'a str) -> Option<Vec<&'a str>> {
    let (mut trails, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(trail) = trails.pop_front() {
        for &next in uses.get(trail[trail.len() - 1]).into_iter().flat_map(BTreeMap::keys) {
            if next == start {
                return Some(trail);
            }
            if seen.insert(next) {
                trails.push_back([&trail[..], &[next]].concat());
            }
        }
    }
    None
}
