//! Completions: scripts for shells, and the hook through which kubectl completes a plugin's words.

use std::{collections::BTreeSet, time::Duration};

use clap::{Arg, Command, CommandFactory};
use kube::ResourceExt;

use super::{
    Cli, Error,
    args::Shell,
    page::{escape, print_verbatim},
};
use crate::{api::KanidmRestore, client::Connection};

/// The hidden first word with which the script below calls the plugin.
pub const HOOK: &str = "__complete";
const PROGRAM: &str = "kubectl-kanidm_restore";
const PATIENCE: Duration = Duration::from_secs(2);
/// Cobra's directives, which tell the shell whether to add file names.
const OFFER_FILES: u8 = 0;
const NO_FILES: u8 = 4;

pub fn script(shell: Shell) -> Result<(), Error> {
    let shell = match shell {
        Shell::Kubectl => return Ok(print_verbatim(format!("#!/bin/sh\nexec {PROGRAM} {HOOK} \"$@\"\n").as_bytes())?),
        Shell::Bash => clap_complete::Shell::Bash,
        Shell::Zsh => clap_complete::Shell::Zsh,
        Shell::Fish => clap_complete::Shell::Fish,
    };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), PROGRAM, &mut script);
    Ok(print_verbatim(&script)?)
}

/// Prints what the last of `words` could be, one a line, then Cobra's directive.
pub async fn answer(words: &[String]) -> Result<(), Error> {
    let (partial, before) = words.split_last().map_or(("", words), |(last, before)| (last.as_str(), before));
    let mut root = Cli::command();
    root.build();
    let line = Line::read(&root, before);

    let wanted = line.awaited.or_else(|| line.command.get_positionals().nth(line.positionals));
    let wanted_id = wanted.map(|arg| (arg.get_id().as_str(), arg.is_positional()));
    let candidates: BTreeSet<String> = if line.awaited.is_none() && partial.starts_with('-') {
        line.command.get_arguments().filter_map(|arg| Some(format!("--{}", arg.get_long()?))).collect()
    } else {
        match wanted_id {
            None => line.command.get_subcommands().map(|command| command.get_name().to_owned()).collect(),
            Some(("target", _)) => known(&line.connection, |restore| restore.spec.target_ref.name.clone()).await,
            Some(("name", true) | ("restore", _)) => known(&line.connection, ResourceExt::name_any).await,
            Some(_) => wanted.iter().flat_map(|arg| arg.get_possible_values()).map(|it| it.get_name().into()).collect(),
        }
    };

    let matching = candidates.iter().filter(|word| word.starts_with(partial)).map(|word| escape(word) + "\n");
    let directive =
        if matches!(wanted_id, Some(("file" | "identity" | "kubeconfig", _))) { OFFER_FILES } else { NO_FILES };
    Ok(print_verbatim(format!("{}:{directive}\n", matching.collect::<String>()).as_bytes())?)
}

/// Names from the namespace's restores. A cluster that is slow or refuses offers none.
async fn known(connection: &Connection, name: fn(&KanidmRestore) -> String) -> BTreeSet<String> {
    let listed = tokio::time::timeout(PATIENCE, async { connection.open().await?.list("").await }).await;
    listed.ok().and_then(Result::ok).unwrap_or_default().iter().map(name).collect()
}

/// Where the words typed so far have got to.
struct Line<'a> {
    command: &'a Command,
    /// The flag whose value comes next.
    awaited: Option<&'a Arg>,
    positionals: usize,
    connection: Connection,
}

impl<'a> Line<'a> {
    fn read(root: &'a Command, words: &[String]) -> Self {
        let mut line = Self { command: root, awaited: None, positionals: 0, connection: Connection::default() };
        for word in words {
            if let Some(flag) = line.awaited.take() {
                line.note(flag, word);
            } else if word.starts_with('-') {
                match word.split_once('=') {
                    Some((name, value)) => line.flag(name).into_iter().for_each(|flag| line.note(flag, value)),
                    None => line.awaited = line.flag(word).filter(|flag| flag.get_action().takes_values()),
                }
            } else if let Some(subcommand) = line.command.find_subcommand(word) {
                line.command = subcommand;
            } else {
                line.positionals += 1;
            }
        }
        line
    }

    fn flag(&self, word: &str) -> Option<&'a Arg> {
        let is_long = |arg: &Arg| arg.get_long().is_some_and(|long| word.strip_prefix("--") == Some(long));
        let is_short = |arg: &Arg| arg.get_short().is_some_and(|short| word == format!("-{short}"));
        self.command.get_arguments().find(|arg| is_long(arg) || is_short(arg))
    }

    fn note(&mut self, flag: &Arg, value: &str) {
        match flag.get_id().as_str() {
            "namespace" => self.connection.namespace = Some(value.into()),
            "context" => self.connection.context = Some(value.into()),
            "kubeconfig" => self.connection.kubeconfig = Some(value.into()),
            "impersonate" => self.connection.impersonate = Some(value.into()),
            _ => {}
        }
    }
}
