//! Completions: scripts for shells, and the hook through which kubectl completes a plugin's words.

use std::{collections::BTreeSet, ffi::OsStr, time::Duration};

use api::client::Connection;
use clap::{Arg, CommandFactory, FromArgMatches};
use clap_complete::engine::{self, ArgValueCompleter, CompletionCandidate};
use kube::ResourceExt;

use crate::page::{escape, print_verbatim};
use crate::{Cli, Result, args::Shell};

/// The hidden first word with which the script below calls the plugin.
pub const HOOK: &str = "__complete";
const PROGRAM: &str = "kubectl-kanidm_restore";
const PATIENCE: Duration = Duration::from_secs(2);
/// Cobra's directives, which tell the shell whether to add file names.
const OFFER_FILES: u8 = 0;
const NO_FILES: u8 = 4;

pub fn script(shell: Shell) -> Result<()> {
    let shell = match shell {
        Shell::Kubectl => return print_verbatim(format!("#!/bin/sh\nexec {PROGRAM} {HOOK} \"$@\"\n").as_bytes()),
        Shell::Bash => clap_complete::Shell::Bash,
        Shell::Zsh => clap_complete::Shell::Zsh,
        Shell::Fish => clap_complete::Shell::Fish,
    };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), PROGRAM, &mut script);
    print_verbatim(&script)
}

/// Prints what the last of `words` could be, one a line, then Cobra's directive.
pub async fn answer(words: &[String]) -> Result<()> {
    // These stand for what only the cluster or the shell knows.
    let [targets, restores, files] = ["\0targets", "\0restores", "\0files"];
    let with_stand_in = |arg: Arg| {
        let stand_in = match (arg.get_id().as_str(), arg.is_positional()) {
            ("target" | "first", _) => targets,
            ("name", true) | ("restore", _) => restores,
            ("file" | "second" | "identity" | "kubeconfig", _) => files,
            _ => return arg,
        };
        arg.add(ArgValueCompleter::new(move |_: &OsStr| vec![CompletionCandidate::new(stand_in)]))
    };
    let (partial, before) = words.split_last().map_or(("", words), |(last, before)| (last.as_str(), before));
    let line = || [PROGRAM].into_iter().chain(before.iter().map(String::as_str));
    let mut command = Cli::command().mut_args(with_stand_in).mut_subcommands(|it| it.mut_args(with_stand_in));
    let typed = line().chain([partial]).map(Into::into).collect();
    let candidates = engine::complete(&mut command, typed, before.len() + 1, None).unwrap_or_default();
    let mut found: BTreeSet<_> = candidates.iter().map(|it| it.get_value().to_string_lossy().into_owned()).collect();

    if found.contains(targets) || found.contains(restores) {
        let parsed = Cli::command().ignore_errors(true).try_get_matches_from(line());
        let connection = parsed.and_then(|it| Connection::from_arg_matches(&it)).unwrap_or_default();
        // A cluster that is slow or refuses offers none.
        let listed = tokio::time::timeout(PATIENCE, async { connection.open().await?.list("").await }).await;
        let (listed, wants_targets) = (listed.ok().and_then(Result::ok).unwrap_or_default(), found.contains(targets));
        found.extend(listed.into_iter().map(|it| if wants_targets { it.spec.target_ref.name } else { it.name_any() }));
    }
    let directive = if found.contains(files) && !partial.starts_with('-') { OFFER_FILES } else { NO_FILES };
    found.retain(|word| word.starts_with(partial) && !(partial.is_empty() && word.starts_with(['-', '\0'])));
    let lines: String = found.iter().map(|word| escape(word) + "\n").collect();
    print_verbatim(format!("{lines}:{directive}\n").as_bytes())
}
