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

use api::{Log, PreviousSource, PrimarySource, Source, Window};
use clap::Parser;

pub use self::args::Cli;
use self::args::Command;
use self::error::{Error, Result};
use self::page::{BAD, Format, Page};
use self::{selection::Order, session::Session};

pub fn main() -> ExitCode {
    let Err(error) = block_on(run()) else { return ExitCode::SUCCESS };
    if !matches!(error, Error::Shown) {
        Page::default().lead(BAD, error.lead(), &error.to_string()).eprint();
    }
    ExitCode::from(error.exit_code())
}

async fn run() -> Result<()> {
    let words: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    // What is being completed is not a valid command line yet, so it must not reach the parser.
    if let Some((_, typed)) = words.split_first().filter(|(first, _)| *first == complete::HOOK) {
        return complete::answer(typed).await;
    }

    let Cli { command, connection } = Cli::parse();
    let previous = |restore_name| Source::Previous(PreviousSource { restore_name });
    match command {
        Command::Run { target, wanted, request } => restore::run(&connection, wanted.order(target)?, &request).await,
        Command::Revert { target, window, wanted, request } => {
            let (window, mut order) = (window.window()?, wanted.order(target)?);
            order.spec.revert = Some(window);
            restore::run(&connection, order, &request).await
        }
        Command::Log { target, privileged, output, window, entries, decryption, choice } => {
            let (order, window) = (choice.order(target)?.of(entries), window.window()?);
            let log = Log { unfolded: output.format.is_some() || !window.changes.is_empty(), window, privileged };
            log::show(&connection, order.decrypting(decryption)?, log, output.format).await
        }
        Command::Diff { first, second: Some(second), wanted, output, .. } => {
            diff::of_files(&first, &second, &files::identities(wanted.decryption.identity.as_deref())?, output.format)
        }
        Command::Diff { first, second: None, hints, restore, window, wanted, output } => {
            let usage = |_| Error::Usage("diff takes a target such as idm or statefulset/idm, or two files");
            let target = args::target_ref(&first.to_string_lossy()).map_err(usage)?;
            let mut order = wanted.order(args::Target { target, hints })?;
            order.spec.revert = Some(window.window()?).filter(|window| *window != Window::default());
            if restore.is_some() {
                order.spec.source = previous(restore);
            }
            diff::of_restore(&connection, order, output.format).await
        }
        Command::History { target, entry, decryption, place, output } => {
            let mut order = place.order(target)?.decrypting(decryption)?;
            order.spec.history = Some(entry);
            log::show(&connection, order, Log::default(), output.format).await
        }
        Command::Backup(request) => backup::take(&connection, request).await,
        Command::Fetch { target, file, choice } => backup::fetch(&connection, choice.order(target)?, &file).await,
        Command::Undo { target, restore, entries, request } => {
            restore::run(&connection, Order::new(target, previous(restore)).of(entries), &request).await
        }
        Command::Rebuild { target, request } => {
            restore::run(&connection, Order::new(target, Source::Primary(PrimarySource {})), &request).await
        }
        Command::Backups { target, place, output } => {
            backups::list(&connection, place.order(target)?, output.format).await
        }
        Command::Journal { target, output } => journal::print_patch(&connection, target.into(), output.format).await,
        Command::Status { name, watch, output } => status::show(&connection, name, watch, output.format).await,
        Command::Inspect { file, identity, output } => {
            files::show_inspection(&file, identity.as_deref(), output.format)
        }
        Command::Completion { shell } => complete::script(shell),
    }
}

fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(command);
    // After Ctrl-C at the question, a thread still waits for the answer.
    runtime.shutdown_background();
    result
}
