//! The kubectl plugin. In a cluster it changes nothing but KanidmRestores and KanidmBackups.

mod args;
mod backup;
mod choice;
mod complete;
mod courier;
mod error;
mod files;
mod look;
mod page;
mod preview;
mod progress;
mod report;
mod restore;
mod session;
mod time;

use std::process::ExitCode;

use clap::Parser;

pub use args::Cli;
use args::Command;
use error::Error;
use files::Outgoing;
use page::{BAD, Page};

use crate::api::{PreviousSource, PrimarySource, Source};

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
    match command {
        Command::Run { target, choice, backup_image, file, decryption, checks, request } => {
            let mut spec = request.spec(target, choice.source()?);
            (spec.sha256, spec.max_age, spec.backup_image) = (checks.sha256, checks.max_age, backup_image);
            spec.age_identity_secret_ref = decryption.identity_secret;
            let keys =
                spec.age_identity_secret_ref.is_none().then(|| files::identities(decryption.identity.as_deref()));
            let upload = file.map(|file| Outgoing::check(&file, keys.transpose()?)).transpose()?;
            // A file that is decrypted here arrives with another checksum.
            let checked = upload.as_ref().and_then(|upload| upload.sha256.as_ref());
            spec.sha256.take_if(|wanted| checked.is_some_and(|found| found.eq_ignore_ascii_case(wanted)));
            block_on(restore::run(&connection, spec, upload, &request))
        }
        Command::Backup { target, request, storing } => {
            block_on(backup::take(&connection, target.into(), storing.destination()?, &request))
        }
        Command::Fetch { target, file, choice } => {
            block_on(backup::fetch(&connection, target.into(), choice.source()?, &file))
        }
        Command::Undo { target, restore, request } => {
            let spec = request.spec(target, Source::Previous(PreviousSource { restore_name: restore }));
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
