//! Where a Job's pod offers things to the agent.

/// The environment variable that holds the task, as JSON.
pub const TASK_VARIABLE: &str = "RESTORE_TASK";
/// The operator's binary, in its own image.
pub const OPERATOR: &str = "/kanidm-restore-operator";
/// A writable folder that lasts as long as the pod.
pub const SCRATCH: &str = "/kanidm-restore/scratch";
/// The copy of that binary which runs in Kanidm's image.
pub const AGENT: &str = "/kanidm-restore/scratch/agent";
/// Exists while a swap or revert waits for the database's lock. `agent armed` is the probe for it.
pub const ARMED: &str = "/kanidm-restore/scratch/armed";
/// The environment variable that says how many bytes of a termination message the kubelet will keep.
pub const REPORT_BYTES_VARIABLE: &str = "RESTORE_REPORT_BYTES";
/// The agent's own SELinux context, or its AppArmor profile.
pub const SECURITY_CONTEXT: &str = "/proc/self/attr/current";
/// Where the report goes.
pub const REPORT: &str = "/dev/termination-log";
/// The 32 bytes that seal identities.
pub const SEALING_KEY: &str = "/kanidm-restore/sealing/key";
/// The sealed identity that a seed Job gives its member.
pub const SEALED_IDENTITY: &str = "/kanidm-restore/identity/sealed";
/// The PVC of `source.persistentVolumeClaim`, read-only.
pub const SOURCE_CLAIM: &str = "/kanidm-restore/source";
/// One file for each key of the S3 credentials Secret. Empty if the Secret is missing.
pub const S3_CREDENTIALS: &str = "/kanidm-restore/s3";
/// The private CA. Absent if its Secret, ConfigMap or key is missing.
pub const S3_CA: &str = "/kanidm-restore/ca/ca.crt";
/// The key of an encrypted repository. Absent if its Secret or key is missing.
pub const ENCRYPTION_KEY: &str = "/kanidm-restore/encryption/key";
/// The age identities of `ageIdentitySecretRef`. Absent if its Secret or key is missing.
pub const AGE_IDENTITY: &str = "/kanidm-restore/age/identity";
/// The PVC of `destination.persistentVolumeClaim`.
pub const DESTINATION_CLAIM: &str = "/kanidm-restore/destination";
/// The files that the plugin has sent.
pub const UPLOAD: &str = "/kanidm-restore/scratch/upload";
/// Empty until the operator lets a swap that stands by go ahead. The kubelet writes it from an annotation.
pub const RELEASED: &str = "/kanidm-restore/standby/released";

/// The sealed last writes of this secondary.
pub fn last_writes(secondary: &str) -> String {
    format!("/kanidm-restore/last-writes/{secondary}/sealed")
}
