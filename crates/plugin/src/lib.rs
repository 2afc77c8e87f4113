//! The kubectl plugin. In a cluster it changes nothing but KanidmRestores and KanidmBackups.

mod args;
mod backup;
mod backups;
mod complete;
mod diff;
mod error;
mod files;
mod flags;
mod journal;
mod log;
mod lookup;
mod page;
mod places;
mod port_forward;
mod preview;
mod progress;
mod report;
mod restore;
mod selection;
mod session;
mod source;
mod status;
mod time;

use std::process::ExitCode;

use api::{KanidmRestoreSpec, Log, PreviousSource, PrimarySource, Source, Window};
use clap::Parser;

pub use self::args::Cli;
use self::{
    args::Command,
    error::Error,
    page::{BAD, Page},
    selection::Order,
};

pub fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    if !matches!(error, Error::Shown) {
        Page::default().lead(BAD, error.lead(), &error.to_string()).eprint();
    }
    ExitCode::from(error.exit_code())
}

fn run() -> Result<(), Error> {
    let words: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    // What is being completed is not a valid command line yet, so it must not reach the parser.
    if let Some((_, typed)) = words.split_first().filter(|(first, _)| *first == complete::HOOK) {
        return block_on(complete::answer(typed));
    }

    let Cli { command, connection } = Cli::parse();
    match command {
        Command::Run { target, wanted, request } => {
            block_on(restore::run(&connection, wanted.fill(request.spec(target, Source::default()))?, &request))
        }
        Command::Revert { target, window, wanted, request } => {
            let spec = KanidmRestoreSpec { revert: Some(window.window()?), ..request.spec(target, Source::default()) };
            block_on(restore::run(&connection, wanted.fill(spec)?, &request))
        }
        Command::Log { target, privileged, output, window, entries, decryption, choice } => {
            let (names_place, spec) = (choice.names_place(), KanidmRestoreSpec::new(target.into(), choice.source()?));
            let window = window.window()?;
            let log = Some(Log { unfolded: output.format.is_some() || !window.changes.is_empty(), window, privileged });
            let spec = KanidmRestoreSpec { log, ..entries.fill(spec) };
            block_on(log::show(&connection, decryption.fill(spec, names_place)?, output.format))
        }
        Command::Diff { first, second: Some(second), wanted, output, .. } => {
            diff::of_files(&first, &second, &files::identities(wanted.decryption.identity.as_deref())?, output.format)
        }
        Command::Diff { first, second: None, hints, restore, window, wanted, output } => {
            let target = args::target_ref(&first.to_string_lossy());
            let target =
                target.map_err(|_| Error::Usage("diff takes a target such as idm or statefulset/idm, or two files"))?;
            let mut order = wanted.fill(KanidmRestoreSpec::new(hints.fill(target), Source::default()))?;
            order.spec.revert = Some(window.window()?).filter(|window| *window != Window::default());
            if restore.is_some() {
                order.spec.source = Source::Previous(PreviousSource { restore_name: restore });
            }
            block_on(diff::of_restore(&connection, order, output.format))
        }
        Command::History { target, entry, decryption, place, output } => {
            let (names_place, mut spec) =
                (place.is_named(), KanidmRestoreSpec::new(target.into(), place.source(None)?));
            (spec.log, spec.history) = (Some(Log::default()), Some(entry));
            block_on(log::show(&connection, decryption.fill(spec, names_place)?, output.format))
        }
        Command::Backup { target, request, storing } => {
            block_on(backup::take(&connection, target.into(), storing, &request))
        }
        Command::Fetch { target, file, choice } => {
            let (names_place, spec) = (choice.names_place(), KanidmRestoreSpec::new(target.into(), choice.source()?));
            block_on(backup::fetch(&connection, Order { names_place, ..spec.into() }, &file))
        }
        Command::Undo { target, restore, entries, request } => {
            let spec = entries.fill(request.spec(target, Source::Previous(PreviousSource { restore_name: restore })));
            block_on(restore::run(&connection, spec.into(), &request))
        }
        Command::Rebuild { target, request } => block_on(restore::run(
            &connection,
            request.spec(target, Source::Primary(PrimarySource {})).into(),
            &request,
        )),
        Command::Backups { target, place, output } => {
            let (names_place, spec) = (place.is_named(), KanidmRestoreSpec::new(target.into(), place.source(None)?));
            block_on(backups::list(&connection, Order { names_place, ..spec.into() }, output.format))
        }
        Command::Journal { target, output } => {
            block_on(journal::print_patch(&connection, target.into(), output.format))
        }
        Command::Status { name, watch, output } => block_on(status::show(&connection, name, watch, output.format)),
        Command::Inspect { file, identity, output } => {
            files::show_inspection(&file, identity.as_deref(), output.format)
        }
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
