//! The flags that say what to restore, which `run`, `revert`, `log` and `diff` share.

use std::path::PathBuf;

use api::{KanidmRestoreSpec, Only, Period, Source, Window};
use clap::{ArgAction, Args, builder::NonEmptyStringValueParser};
use jiff::Timestamp;

use crate::files::{self, IdentityFile, Outgoing};
use crate::source::{Choice, Decryption};
use crate::{Error, Result, args::Target, time};

#[derive(Debug, Args)]
pub struct Selection {
    #[command(flatten)]
    choice: Choice,
    /// This moment, from the backup before it and the journal: '10 minutes ago', '2026-03-01 18:00:30' (local time) or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time::parse_now, help_heading = "Choosing a backup")]
    #[arg(conflicts_with_all = ["before", "file"])]
    at: Option<Timestamp>,
    /// A Kanidm image of the series before the target's, to read a backup of that series
    #[arg(long, value_name = "IMAGE", help_heading = "Choosing a backup")]
    backup_image: Option<String>,
    /// A backup, or a copy of the database, on this machine
    #[arg(
        long,
        value_name = "PATH",
        help_heading = "Choosing a backup",
        conflicts_with_all = ["backup", "backup_ref", "before", "local", "claim", "s3"]
    )]
    file: Option<PathBuf>,
    #[command(flatten)]
    pub decryption: Decryption,
    #[command(flatten)]
    entries: Entries,
    /// Refuse a backup file with another SHA-256
    #[arg(long, value_name = "HEX", help_heading = "Checks")]
    sha256: Option<String>,
    /// Refuse a backup older than this, such as 26h
    #[arg(long, value_name = "PERIOD", help_heading = "Checks")]
    max_age: Option<Period>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Choosing entries")]
pub struct Entries {
    /// Only this person, service account, group or OAuth2 client, or those that match, as 'team-*' does. May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = entry_name)]
    only: Vec<String>,
    /// Only what has been deleted
    #[arg(long)]
    only_deleted: bool,
    /// Leave this entry as it is now, present or absent. May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = entry_name)]
    except: Vec<String>,
    /// Only this attribute, such as displayname or member. May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = NonEmptyStringValueParser::new())]
    attribute: Vec<String>,
    /// Keep today's passwords, keys, tokens, sessions and locks. With =false, what was revoked since works again
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "true", default_missing_value = "true")]
    keep_credentials: bool,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Choosing changes")]
pub struct Changes {
    /// Those from this time on: '2 hours ago', 2026-03-01, '2026-03-01 18:00' (local time) or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time::parse_now)]
    since: Option<Timestamp>,
    /// Those up to this time
    #[arg(long, value_name = "TIME", value_parser = time::parse_now)]
    until: Option<Timestamp>,
    /// Those with these IDs, as log shows them
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',', value_parser = NonEmptyStringValueParser::new())]
    change: Vec<String>,
}

impl Changes {
    pub fn window(self) -> Result<Window> {
        let Self { since, until, change } = self;
        if since.zip(until).is_some_and(|(since, until)| until < since) {
            return Err(Error::Usage("--until is before --since: swap them"));
        }
        Ok(Window { since, until, changes: change.into_iter().map(Into::into).collect() })
    }
}

/// A spec, and what only the plugin has of it.
pub struct Order {
    pub spec: KanidmRestoreSpec,
    /// Otherwise the backup is looked for wherever the target's schedules write, and on its volume.
    pub names_place: bool,
    /// It is sent in place of the spec's source.
    pub upload: Option<Outgoing>,
    pub identity: Option<IdentityFile>,
}

impl Order {
    pub fn new(target: Target, source: Source) -> Self {
        Self { spec: KanidmRestoreSpec::new(target.into(), source), names_place: true, upload: None, identity: None }
    }

    pub fn of(mut self, entries: Entries) -> Self {
        let Entries { only: names, only_deleted: deleted, except, attribute: attributes, keep_credentials } = entries;
        let only = (deleted || !names.is_empty()).then_some(Only { names, deleted });
        self.spec =
            KanidmRestoreSpec { only, except, attributes, keep_credentials: Some(keep_credentials), ..self.spec };
        self
    }

    pub fn decrypting(mut self, Decryption { identity, identity_secret }: Decryption) -> Result<Self> {
        self.spec.age_identity_secret_ref = identity_secret;
        Ok(Self { identity: identity.map(IdentityFile::read).transpose()?, ..self })
    }
}

impl Selection {
    pub fn order(self, target: Target) -> Result<Order> {
        let Self { choice, at, backup_image, file, decryption, entries, sha256, max_age } = self;
        let (mut order, none) = (choice.order(target)?.of(entries).decrypting(decryption)?, files::identities(None)?);
        order.spec = KanidmRestoreSpec { at, sha256, max_age, backup_image, ..order.spec };
        order.names_place |= file.is_some();
        let keys = Some(order.identity.as_ref().map_or(&none, |file| &*file.keys));
        let keys = keys.filter(|_| order.spec.age_identity_secret_ref.is_none());
        Ok(Order { upload: file.map(|file| Outgoing::check(file, keys)).transpose()?, ..order })
    }
}

/// An unset shell variable must not turn into a whole restore.
pub fn entry_name(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("give a name or a UUID")
}
