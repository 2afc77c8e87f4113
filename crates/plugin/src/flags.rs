//! Messages name the fields of a manifest. Someone who has typed a command is told the flags that set them.

/// The longer of two that begin alike comes first.
const FLAGS: &[(&str, &str)] = &[
    ("spec.ageIdentitySecretRef", "--identity or --identity-secret"),
    ("spec.backupImage", "--backup-image"),
    ("spec.cleanup.volumes: ", "--volumes "),
    ("spec.cleanup.volumes", "--volumes"),
    ("spec.except", "--except"),
    ("spec.growVolume: true", "--grow-volume"),
    ("spec.keepCredentials: false", "--keep-credentials=false"),
    ("spec.keepPrevious", "--keep-previous"),
    ("spec.maxAge", "--max-age"),
    ("spec.only.names", "--only"),
    ("spec.only", "--only"),
    ("spec.revert.changes", "--change"),
    ("spec.sha256", "--sha256"),
    ("spec.targetRef.configPath", "--config-path"),
    ("spec.targetRef.container", "--container"),
    ("spec.targetRef.volume", "--volume"),
    ("spec.timeouts.replicaCleanup", "--cleanup-timeout"),
    ("spec.timeouts.staging", "--staging-timeout"),
    ("(spec.timeout)", "(--timeout)"),
    ("source.at", "--at"),
    ("source.persistentVolumeClaim.claimName", "--claim"),
    ("source.s3.bucket", "--s3"),
    ("source.s3.encryptionKeySecretRef", "--encryption-key"),
    ("source.s3.endpoint", "--endpoint"),
    ("source.s3.region", "--region"),
    ("credentialsSecretRef", "--credentials"),
    ("forcePathStyle", "--force-path-style"),
    ("caConfigMapRef", "--ca-config-map"),
    ("caSecretRef", "--ca-secret"),
    ("serverSideEncryption", "--server-side-encryption"),
    ("restoreName", "--restore"),
    ("restore with source.previous: {}", "use the undo command"),
    ("restore with source.primary: {}", "use the rebuild command"),
    ("Restore with source.primary: {}", "Use the rebuild command"),
];

pub fn in_place_of_fields(message: &str) -> String {
    let allowances = <api::Allowance as strum::VariantNames>::VARIANTS.iter();
    let allowed = allowances
        .fold(message.to_owned(), |text, it| text.replace(&format!("spec.allow: [{it}]"), &format!("--allow {it}")));
    FLAGS.iter().fold(allowed, |text, (field, flag)| text.replace(field, flag))
}
