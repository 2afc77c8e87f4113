//! `docs/api.md` is written from the CRD, and the CRD from the types. `UPDATE_DOCS=1` rewrites the page.

use std::fs;

use api::Kind;
use serde_json::Value;
use strum::IntoEnumIterator;

use crate::{read, repository, yaml};

const PAGE: &str = "docs/api.md";
const MARK: &str = "<!-- The rest is generated from the CRD: UPDATE_DOCS=1 cargo test --test docs reference -->\n";
/// These are as in a KanidmRestore, or in the kind before.
const REPEATED: [&str; 3] = ["targetRef", "jobs", "template"];

#[test]
fn the_committed_crds_are_the_ones_that_the_types_give() {
    for kind in Kind::iter() {
        assert!(
            read(&format!("crds/{kind}.yaml")) == kind.crd_yaml().unwrap(),
            "{kind} is out of date: run scripts/generate"
        );
    }
}

#[test]
fn the_api_reference_matches_the_crds() {
    let page = read(PAGE);
    let (introduction, _) = page.split_once(MARK).unwrap();
    let expected = format!("{introduction}{MARK}{}", Kind::iter().map(reference).collect::<String>());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(repository(PAGE), &expected).unwrap();
    }
    assert!(read(PAGE) == expected, "{PAGE} is out of date: run UPDATE_DOCS=1 cargo test --test docs reference");
}

fn reference(kind: Kind) -> String {
    let mut crd = yaml(&kind.crd_yaml().unwrap());
    let mut page = format!("\n## {}\n", crd["spec"]["names"]["kind"].as_str().unwrap());
    let root = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    let repeated = match kind {
        Kind::KanidmRestores => &["/safetyBackup/properties/destination".to_owned()][..],
        _ => &REPEATED.map(|field| format!("/{field}")),
    };
    for path in repeated {
        if let Some(field) = root["spec"]["properties"].pointer_mut(path) {
            field["properties"].take();
        }
    }
    for part in ["spec", "status"] {
        page += &format!("\n### {part}\n\n{}\n\n| Field | Type | Meaning |\n|---|---|---|\n", description(&root[part]));
        page += &rows("", &root[part]);
    }
    match rules("spec", &root["spec"]) {
        rules if rules.is_empty() => page,
        rules => page + "\n### Rules\n\nThe API server refuses it with one of these messages.\n\n" + &rules,
    }
}

fn fields(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let mut fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
    fields.sort_by_key(|(name, _)| (!is_required(schema, name), *name));
    fields.into_iter()
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|required| required.contains(&name.into()))
}

fn rows(prefix: &str, schema: &Value) -> String {
    let row = |(name, field): (&String, &Value)| {
        let required = if is_required(schema, name) { ", required" } else { "" };
        let inner = match field.get("items") {
            // Kubernetes' own types, and the same two fields over and over, are explained once in the introduction.
            _ if name == "conditions" || field["properties"].get("count").is_some() => String::new(),
            Some(items) => rows(&format!("{prefix}{name}[]."), items),
            None => rows(&format!("{prefix}{name}."), field),
        };
        format!("| `{prefix}{name}` | {}{required} | {} |\n{inner}", kind(field), description(field))
    };
    fields(schema).map(row).collect()
}

fn kind(field: &Value) -> String {
    match field["type"].as_str().unwrap() {
        "array" => format!("list of {}", kind(&field["items"])),
        "object" if field["properties"].get("count").is_some() => "sample".into(),
        "object" if field.get("additionalProperties").is_some() => "map".into(),
        other => other.into(),
    }
}

fn description(field: &Value) -> String {
    field["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', r"\|")
}

fn rules(path: &str, schema: &Value) -> String {
    let own = schema["x-kubernetes-validations"].as_array().into_iter().flatten();
    let own = own.map(|rule| format!("- `{path}`: {}\n", rule["message"].as_str().unwrap()));
    own.chain(fields(schema).map(|(name, field)| rules(&format!("{path}.{name}"), field))).collect()
}
