//! Imports in `src` run one way: down the list of top modules, and never in a circle of files.

mod modules;
mod rules;

use std::collections::BTreeSet;
use std::fs;

use modules::Crate;

fn src() -> Crate {
    Crate::read(&|file| fs::read_to_string(format!("{}/src/{file}", env!("CARGO_MANIFEST_DIR"))).ok())
}

fn sample(files: &[(&str, &str)]) -> Crate {
    Crate::read(&|wanted| files.iter().find(|(file, _)| *file == wanted).map(|(_, text)| (*text).to_owned()))
}

#[track_caller]
fn assert_breaches(found: BTreeSet<String>, expected: &[&str]) {
    let found = Vec::from_iter(found);
    assert!(found == expected, "expected {expected:?}, and found:\n{}", found.join("\n"));
}

#[test]
fn top_modules_import_only_those_below_them() {
    assert_breaches(rules::layers(&src()), &[]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_breaches(rules::circles(&src()), &[]);
}

#[test]
fn an_upward_import_is_caught_even_if_it_names_an_item_from_below() {
    let source = sample(&[
        ("lib.rs", "mod api; mod model; mod plan; mod protocol;"),
        ("plan.rs", "use crate::api::Name; pub fn next() {}"),
        ("api.rs", "pub use crate::model::*; #[cfg(test)] mod tests { use crate::plan::next; }"),
        ("protocol.rs", "use crate::api::Name;"),
        ("model.rs", r#"name_type!(Name); fn show() { println!("{}", super::plan::next()) }"#),
    ]);
    let expected = ["model.rs imports plan, which model may not", "protocol.rs imports api, which protocol may not"];
    assert_breaches(rules::layers(&source), &expected);
}

#[test]
fn a_plugin_that_knows_too_much_and_an_unlisted_module_are_caught() {
    let source = sample(&[
        ("lib.rs", "mod agent; mod cli; mod util;"),
        ("cli.rs", "fn show(status: Status) { crate::agent::run(status.checkpoint) }"),
        ("agent.rs", "pub fn run() {}"),
        ("util.rs", ""),
    ]);
    let expected = [
        "cli.rs imports agent, which cli may not",
        "cli.rs mentions the checkpoint",
        "util.rs: the top module util is not in LAYERS",
    ];
    assert_breaches(rules::layers(&source), &expected);
}

#[test]
fn a_circle_is_followed_through_re_exports_which_are_no_circle_themselves() {
    let with_wait = |wait| {
        sample(&[
            ("lib.rs", "mod plan;"),
            ("plan/mod.rs", "mod step; mod wait; pub use wait::*; pub struct Pass; fn next() { step::run() }"),
            ("plan/step.rs", "use super::Wait; pub fn run() {}"),
            ("plan/wait.rs", wait),
        ])
    };
    assert_breaches(rules::circles(&with_wait("pub struct Wait;")), &[]);
    assert_breaches(
        rules::circles(&with_wait("pub struct Wait(crate::plan::Pass);")),
        &["plan/mod.rs -> plan/step.rs (step::run) -> plan/wait.rs (super::Wait) -> plan/mod.rs (crate::plan::Pass)"],
    );
}
