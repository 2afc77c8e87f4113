//! Runs the commands in a message as a user would: by pasting each line into a shell.

use std::{path::Path, process::Command};

use super::{run, setting};

/// A `PATH` on which kubectl finds the plugin.
pub fn search_path() -> String {
    let folder = Path::new(env!("CARGO_BIN_EXE_kubectl-kanidm_restore")).with_file_name("");
    format!("{}:{}", folder.display(), setting("PATH"))
}

pub fn kubectl_plugin(site: &super::Site, args: &[&str]) -> Command {
    let mut command = Command::new("kubectl");
    command.env("PATH", search_path());
    command.arg("kanidm-restore").args(args).args(["-n", &site.namespace]);
    command
}

/// Every line that speaks of kubectl, once.
pub fn commands_in(text: &str) -> Vec<&str> {
    let mut commands = Vec::new();
    for line in text.lines().filter(|line| line.contains("kubectl ")).map(str::trim) {
        if !commands.contains(&line) {
            commands.push(line);
        }
    }
    commands
}

/// The output of the commands in `text`. There must be one, and each must succeed.
#[track_caller]
pub fn follow_advice(text: &str) -> String {
    let commands = commands_in(text);
    assert!(!commands.is_empty(), "there is no command in:\n{text}");
    let path = format!("PATH={}", search_path());
    commands.into_iter().map(|command| run("env", &[&path, "sh", "-c", command])).collect()
}
