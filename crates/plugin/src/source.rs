//! The flags that say where a backup is or goes, and the source or destination that they stand for.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use api::{ClaimDestination, Destination, KeyRef, LocalDestination, NameRef, S3Source, Source};
use clap::Args;
use jiff::Timestamp;

use crate::{Error, Order, Result, args::Target, page::warn, time};

#[derive(Debug, Args)]
#[command(next_help_heading = "Choosing a backup")]
pub struct Choice {
    /// The backup's name, as `backups` lists it
    #[arg(long, value_name = "NAME", conflicts_with = "before")]
    backup: Option<String>,
    /// A KanidmBackup: Kaniop's of that name, else ours
    #[arg(long, value_name = "NAME", conflicts_with_all = ["backup", "before", "local", "claim", "s3"])]
    backup_ref: Option<String>,
    #[command(flatten)]
    place: Place,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Choosing a backup")]
pub struct Place {
    /// Only backups from before this: '2 hours ago', 2026-03-01, '2026-03-01 18:00' (local time) or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time::parse_now)]
    before: Option<Timestamp>,
    #[command(flatten)]
    storing: Storing,
    /// A Secret with the key of an encrypted Kaniop repository
    #[arg(long, value_name = "NAME[/KEY]", requires = "s3", value_parser = key_ref, help_heading = "S3")]
    encryption_key: Option<KeyRef>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "In place of where the target's schedules write")]
pub struct Storing {
    /// The primary's volume
    #[arg(long, conflicts_with_all = ["claim", "s3"])]
    local: bool,
    /// Another PVC
    #[arg(long, value_name = "PVC[/PATH]", conflicts_with = "s3")]
    claim: Option<String>,
    /// An S3 bucket
    #[arg(long, value_name = "BUCKET[/PATH]")]
    s3: Option<String>,
    #[command(flatten)]
    access: S3Access,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Decrypting")]
pub struct Decryption {
    /// A file with the age private key, which stays on this machine
    #[arg(long, value_name = "FILE", conflicts_with = "identity_secret")]
    pub identity: Option<PathBuf>,
    /// A Secret with the age private key
    #[arg(long, value_name = "NAME[/KEY]", value_parser = key_ref)]
    pub identity_secret: Option<KeyRef>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "S3")]
struct S3Access {
    /// The server's URL. Default: AWS
    #[arg(long, value_name = "URL", requires = "s3")]
    endpoint: Option<String>,
    /// The bucket's region. Default: us-east-1
    #[arg(long, requires = "s3")]
    region: Option<String>,
    /// Put the bucket in the URL's path. Default: true with --endpoint
    #[arg(long, value_name = "BOOL", requires = "s3")]
    force_path_style: Option<bool>,
    /// A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Default: workload identity
    #[arg(long, value_name = "SECRET", requires = "s3")]
    credentials: Option<String>,
    /// The service account whose workload identity may use the bucket
    #[arg(long, value_name = "NAME", requires = "s3")]
    service_account: Option<String>,
    /// A ConfigMap with a private CA
    #[arg(long, value_name = "NAME[/KEY]", requires = "s3", value_parser = key_ref, conflicts_with = "ca_secret")]
    ca_config_map: Option<KeyRef>,
    /// A Secret with a private CA
    #[arg(long, value_name = "NAME[/KEY]", requires = "s3", value_parser = key_ref)]
    ca_secret: Option<KeyRef>,
}

impl Choice {
    pub fn order(self, target: Target) -> Result<Order> {
        if let Some(name) = self.backup_ref {
            return Ok(Order::new(target, Source::BackupRef(api::BackupRef { name, api_group: None })));
        }
        let Some(backup) = self.backup else { return self.place.order(target) };
        // An unset shell variable must not turn into "the newest".
        if backup.is_empty() {
            return Err(Error::Usage("--backup is empty: name a backup, or leave the flag out for the newest"));
        }
        if ["./", "../", "~/"].iter().any(|start| backup.starts_with(start)) {
            return Err(Error::Usage(
                "--backup names a backup in the cluster. For a file on this machine, use run --file",
            ));
        }
        if Path::new(&backup).is_file() {
            warn(
                "--backup names a backup in the cluster, not the file of that name here. For that one, use run --file.",
            );
        }
        let mut order = self.place.order(target)?;
        // It is a whole path, as `backups` lists it, so it replaces the one that follows the PVC or bucket.
        order.spec.source = order.spec.source.naming(&backup);
        Ok(order)
    }
}

impl Place {
    pub fn order(self, target: Target) -> Result<Order> {
        let names_place = self.storing.is_named();
        let mut source = Source::at(&self.storing.destination()?, self.before).unwrap_or_default();
        if let Source::S3(s3) = &mut source {
            s3.encryption_key_secret_ref = self.encryption_key;
        }
        Ok(Order { names_place, ..Order::new(target, source) })
    }
}

impl Storing {
    pub fn is_named(&self) -> bool {
        self.local || self.claim.is_some() || self.s3.is_some()
    }

    pub fn destination(self) -> Result<Destination> {
        let Self { claim, s3, access, .. } = self;
        let located = |text: &str| match split(text) {
            (name, _) if name.is_empty() => Err(Error::Usage("--claim and --s3 start with a name: NAME or NAME/PATH")),
            located => Ok(located),
        };
        Ok(if let Some(claim) = claim {
            let (name, path) = located(&claim)?;
            Destination::PersistentVolumeClaim(ClaimDestination { claim_name: name.into(), path })
        } else if let Some(url) = s3 {
            let (bucket, path) = located(url.strip_prefix("s3://").unwrap_or(&url))?;
            Destination::S3(Box::new(S3Source {
                bucket,
                path,
                endpoint: access.endpoint,
                region: access.region,
                force_path_style: access.force_path_style,
                credentials_secret_ref: access.credentials.map(|name| NameRef { name }),
                service_account_name: access.service_account,
                ca_config_map_ref: access.ca_config_map,
                ca_secret_ref: access.ca_secret,
                ..S3Source::default()
            }))
        } else {
            Destination::Local(LocalDestination {})
        })
    }
}

fn split(text: &str) -> (String, Option<String>) {
    let (name, rest) = text.split_once('/').unwrap_or((text, ""));
    (name.to_owned(), (!rest.is_empty()).then(|| rest.to_owned()))
}

fn key_ref(text: &str) -> Result<KeyRef, Infallible> {
    let (name, key) = split(text);
    Ok(KeyRef { name, key })
}
