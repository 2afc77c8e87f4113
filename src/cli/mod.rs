//! The kubectl plugin. In a cluster it changes nothing but KanidmRestores and KanidmBackups.

mod args;
mod backup;
mod choice;
mod command_line;
mod complete;
mod courier;
mod diff;
mod error;
mod files;
mod history;
mod look;
mod page;
mod preview;
mod previewed;
mod progress;
mod report;
mod restore;
mod session;
mod time;
mod wanted;

use std::process::ExitCode;

use clap::Parser;

pub use args::Cli;
use args::Command;
use error::Error;
use page::{BAD, Page};

use crate::api::{KanidmRestoreSpec, LocalSource, PreviousSource, PrimarySource, Source};

pub fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    Page::default().lead(BAD, error.lead(), &error.to_string()).eprint();
    ExitCode::from(error.exit_code())
}

fn run() -> Result<(), Error> {
    let words: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    // What is being completed is not a valid command line yet, so it must not reach the parser.
    if let Some((_, typed)) = words.split_first().filter(|(first, _)| *first == complete::HOOK) {
        return block_on(complete::answer(typed));
    }

    let Cli { command, connection } = Cli::parse();
    let newest = || Source::Local(LocalSource::default());
    match command {
        Command::Run { target, wanted, request } => {
            let (spec, upload) = wanted.fill(request.spec(target, newest()))?;
            block_on(restore::run(&connection, spec, upload, &request))
        }
        Command::Diff { first, second: Some(second), wanted, output, .. } => {
            diff::of_files(&first, &second, &files::identities(wanted.decryption.identity.as_deref())?, output.format)
        }
        Command::Diff { first, second: None, hints, restore, wanted, output } => {
            let target = args::target_ref(&first.to_string_lossy());
            let target =
                target.map_err(|_| Error::Usage("diff takes a target such as idm or statefulset/idm, or two files"))?;
            let (mut spec, upload) = wanted.fill(KanidmRestoreSpec::new(hints.fill(target), newest()))?;
            if restore.is_some() {
                spec.source = Source::Previous(PreviousSource { restore_name: restore });
            }
            block_on(diff::of_restore(&connection, spec, upload, output.format))
        }
        Command::History { target, entry, identity_secret, place, output } => {
            let mut spec = KanidmRestoreSpec::new(target.into(), place.source(None)?);
            (spec.list_backups, spec.history, spec.age_identity_secret_ref) = (true, Some(entry), identity_secret);
            block_on(history::show(&connection, spec, output.format))
        }
        Command::Backup { target, request, storing } => {
            block_on(backup::take(&connection, target.into(), storing.destination()?, &request))
        }
        Command::Fetch { target, file, choice } => {
            block_on(backup::fetch(&connection, target.into(), choice.source()?, &file))
        }
        Command::Undo { target, restore, entries, request } => {
            let spec = entries.fill(request.spec(target, Source::Previous(PreviousSource { restore_name: restore })));
            block_on(restore::run(&connection, spec, None, &request))
        }
        Command::Rebuild { target, request } => {
            block_on(restore::run(&connection, request.spec(target, Source::Primary(PrimarySource {})), None, &request))
        }
        Command::Backups { target, place, output } => {
            block_on(look::backups(&connection, target.into(), place.source(None)?, output.format))
        }
        Command::Status { name, watch, output } => block_on(look::status(&connection, name, watch, output.format)),
        Command::Inspect { file, identity, output } => look::inspect(&file, identity.as_deref(), output.format),
        Command::Completion { shell } => complete::script(shell),
    }
}

fn block_on(command: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(command);
    // After Ctrl-C at the question, a thread still waits for the answer.
    runtime.shutdown_background();
    result
}
