//! The flags that say what to restore, which `run` and `diff` share.

use std::path::PathBuf;

use clap::{ArgAction, Args};

use super::{
    Error,
    choice::{Choice, Decryption},
    files::{self, Outgoing},
};
use crate::api::{KanidmRestoreSpec, Only, Period};

#[derive(Debug, Args)]
pub struct Wanted {
    #[command(flatten)]
    choice: Choice,
    /// A Kanidm image of the series before the target's, to read a backup of that series
    #[arg(long, value_name = "IMAGE", help_heading = "Choosing a backup")]
    backup_image: Option<String>,
    /// A backup, or a copy of the database, on this machine
    #[arg(
        long,
        value_name = "PATH",
        help_heading = "Choosing a backup",
        conflicts_with_all = ["backup", "backup_ref", "before", "claim", "s3"]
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
    /// Restore only this person, service account, group or OAuth2 client. May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = entry_name)]
    only: Vec<String>,
    /// Restore only what the backup has and the live data lacks
    #[arg(long)]
    only_deleted: bool,
    /// Leave this entry as it is now, present or absent. May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = entry_name)]
    except: Vec<String>,
    /// Keep today's passwords, keys, tokens, sessions and locks. With =false, what was revoked since works again
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "true", default_missing_value = "true")]
    keep_credentials: bool,
}

impl Wanted {
    /// Fills in `spec`, whose source is replaced. Also the file that is to be sent in place of that source.
    pub fn fill(self, spec: KanidmRestoreSpec) -> Result<(KanidmRestoreSpec, Option<Outgoing>), Error> {
        let Self { choice, backup_image, file, decryption, entries, mut sha256, max_age } = self;
        let (source, Decryption { identity, identity_secret }) = (choice.source()?, decryption);
        if identity.is_some() && file.is_none() {
            return Err(Error::Usage(
                "--identity is for a file on this machine. In the cluster, use --identity-secret",
            ));
        }
        let keys = identity_secret.is_none().then(|| files::identities(identity.as_deref()));
        let mut upload = file.map(|file| Outgoing::check(&file, keys.transpose()?)).transpose()?;
        upload.iter_mut().for_each(|upload| upload.identity.clone_from(&identity));
        // A file that is decrypted here arrives with another checksum.
        let checked = upload.as_ref().and_then(|upload| upload.sha256.as_ref());
        sha256.take_if(|wanted| checked.is_some_and(|found| found.eq_ignore_ascii_case(wanted)));
        let spec = KanidmRestoreSpec {
            source,
            sha256,
            max_age,
            backup_image,
            age_identity_secret_ref: identity_secret,
            ..spec
        };
        Ok((entries.fill(spec), upload))
    }
}

impl Entries {
    pub fn fill(self, spec: KanidmRestoreSpec) -> KanidmRestoreSpec {
        let Self { only: names, only_deleted: deleted, except, keep_credentials } = self;
        let only = (deleted || !names.is_empty()).then_some(Only { names, deleted });
        KanidmRestoreSpec { only, except, keep_credentials: Some(keep_credentials), ..spec }
    }
}

/// An unset shell variable must not turn into a whole restore.
pub fn entry_name(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("give a name or a UUID")
}
