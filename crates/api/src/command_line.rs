//! Writes a spec as the plugin's own command line, for a user to run next.

use model::{AvailableBackup, Failure, KeyRef, Message, S3Source, Window, shell_word};

use super::{KanidmRestoreSpec, Source};

type Flag = (&'static str, Option<String>);

/// It says what to restore, and not how. `cluster` are the flags that lead to the namespace.
pub fn of(verb: &str, spec: &KanidmRestoreSpec, cluster: &str) -> String {
    let (target, verb) = (&spec.target_ref, if verb == "run" && spec.revert.is_some() { "revert" } else { verb });
    let kind = target.kind.map(|kind| format!("{}/", kind.to_string().to_lowercase())).unwrap_or_default();
    let mut flags = vec![
        ("container", target.container.clone()),
        ("config-path", target.config_path.clone()),
        ("volume", target.volume.clone()),
    ];
    flags.extend(spec.only.iter().flat_map(|only| &only.names).map(|name| ("only", Some(name.clone()))));
    flags.extend(spec.except.iter().map(|name| ("except", Some(name.clone()))));
    flags.extend(spec.attributes.iter().map(|name| ("attribute", Some(name.clone()))));
    if let Some(Window { since, until, changes }) = &spec.revert {
        flags.extend([("since", since), ("until", until)].map(|(flag, time)| (flag, time.map(|it| it.to_string()))));
        flags.extend(changes.iter().map(|id| ("change", Some(id.to_string()))));
    }
    flags.extend(source(&spec.source));
    flags.push(("at", spec.at.map(|at| at.to_string())));
    flags
        .extend([("backup-image", spec.backup_image.clone()), ("identity-secret", key(&spec.age_identity_secret_ref))]);

    let is_deleted = spec.only.as_ref().is_some_and(|only| only.deleted);
    let switches = [("only-deleted", is_deleted), ("keep-credentials=false", !spec.selection().keep_credentials)];
    let switches = switches.iter().filter(|(_, is_set)| *is_set).map(|(switch, _)| format!(" --{switch}"));
    let valued = flags.into_iter().filter_map(|(flag, value)| {
        let value = value?;
        Some(format!(" --{flag}{}{}", if value.starts_with('-') { '=' } else { ' ' }, shell_word(&value)))
    });
    format!(
        "kubectl kanidm-restore {verb} {kind}{}{} {cluster}",
        target.name,
        valued.chain(switches).collect::<String>()
    )
}

/// Follows a refusal's message with each of its choices, and the command that takes it.
pub fn with_choices(failure: &Failure, command: impl Fn(&str) -> String) -> Message {
    let list = |message: Message, choice: &AvailableBackup| {
        message.line(format!("{}:", choice.in_words())).line(command(&choice.name))
    };
    failure.choices.iter().fold(Message::stored(&failure.message), list)
}

fn source(source: &Source) -> Vec<Flag> {
    match source {
        Source::Local(local) => vec![("backup", local.file_name.clone())],
        Source::PersistentVolumeClaim(claim) => {
            vec![("claim", Some(claim.claim_name.to_string())), ("backup", claim.path.clone())]
        }
        Source::S3(s3) => bucket(s3),
        Source::BackupRef(backup) => vec![("backup-ref", Some(backup.name.clone()))],
        Source::Previous(previous) => vec![("restore", previous.restore_name.clone())],
        Source::Upload(_) | Source::Primary(_) => Vec::new(),
    }
}

fn bucket(s3: &S3Source) -> Vec<Flag> {
    vec![
        ("s3", Some(s3.bucket.clone())),
        ("backup", s3.path.clone()),
        ("endpoint", s3.endpoint.clone()),
        ("region", s3.region.clone()),
        ("force-path-style", s3.force_path_style.map(|is_forced| is_forced.to_string())),
        ("credentials", s3.credentials_secret_ref.as_ref().map(|secret| secret.name.clone())),
        ("service-account", s3.service_account_name.clone()),
        ("ca-config-map", key(&s3.ca_config_map_ref)),
        ("ca-secret", key(&s3.ca_secret_ref)),
        ("encryption-key", key(&s3.encryption_key_secret_ref)),
    ]
}

fn key(reference: &Option<KeyRef>) -> Option<String> {
    let KeyRef { name, key } = reference.as_ref()?;
    Some(key.as_ref().map_or_else(|| name.clone(), |key| format!("{name}/{key}")))
}
