//! What ships beside the code agrees with it: the CRD, the manual, the metrics, the chart and the Argo CD check.

mod argocd;
mod chart;
mod manual;
mod metrics;
mod reference;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

const CHART: &str = "deploy/helm/kanidm-restore-operator";

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// Runs a program in the repository. Its output if it succeeds, and all that it said if not.
fn tool(program: &str, args: &[&str]) -> Result<String, String> {
    let output = Command::new(program).args(args).current_dir(repository("")).output();
    let output = output.unwrap_or_else(|error| panic!("{program}: {error}. Run these tests with scripts/test."));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stdout) + &text(&output.stderr)) }
}
