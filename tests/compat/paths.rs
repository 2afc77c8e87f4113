//! Every module, type, function and constant, under the path that it had.

mod agent {
    use kanidm_restore_operator::agent::{Command, main};
}

mod agent_backup {
    use kanidm_restore_operator::agent::backup::{
        CarriedIdentity, Compression, Encoding, Form, Glance, Hashed, Inspection, Problem, glance, inspect, normalise,
    };
}

mod agent_backup_entry {
    use kanidm_restore_operator::agent::backup::entry::{Cid, DOMAIN_INFO, Entry, Time};
}

mod agent_backup_limits {
    use kanidm_restore_operator::agent::backup::limits::{
        COMPRESSION_LAYERS, ENTRIES, ENTRY_BYTES, FIELD_BYTES, FIELDS, NESTING, PLAIN_BYTES, ZSTD_WINDOW_BYTES,
    };
}

mod agent_preview {
    use kanidm_restore_operator::agent::preview::{Preview, compare};
}

mod agent_source {
    use kanidm_restore_operator::agent::source::{Error, Fetched, Places, Request, fetch, list};
}

mod agent_source_s3 {
    use kanidm_restore_operator::agent::source::s3::{Decrypted, Envelope, Manifest};
}

mod api {
    use kanidm_restore_operator::api::{
        AliasState, Allowance, AvailableBackup, BackupInfo, Blocker, Changes, Checkpoint, ClaimName, ClaimSource,
        Cleanup, ConditionType, Data, Failure, GroupName, GroupTerms, Holder, HolderState, JobName, KanidmRestore,
        KanidmRestoreSpec, KanidmRestoreStatus, KeyRef, KindChanges, LocalSource, Member, MemberState, NameRef,
        NodeName, Outage, Period, Phase, PhaseIter, PodName, PodPhase, PreviousSource, PrimarySource, Reason,
        ReasonIter, RecordedTarget, RestoreId, Role, S3Source, Sample, Scaling, SecurityChanges, ServiceName, Setback,
        Source, StagedFacts, Supplier, SwapState, TargetKind, TargetRef, Terms, Timeout, Timeouts, Uid, VolumeName,
        VolumePolicy, crd_yaml, digest, label_value,
    };
}

mod api_keys {
    use kanidm_restore_operator::api::keys::{
        COMPLETED, DRY_RUN, FINALIZER, GATE, HOLD, MANAGER, MEMBER, RESTORE, RESTORE_UID, SCALED_DOWN, TARGET, TASK,
    };
}

mod cli {
    use kanidm_restore_operator::cli::{Cli, main};
}

mod client {
    use kanidm_restore_operator::client::{Connection, Error, News, Restores, name_stem, object_name};
}

mod drill {
    use kanidm_restore_operator::drill::{Args, Error, run};
}

mod history {
    use kanidm_restore_operator::history::{
        DRILL, Mode, Span, created_at, current, mode, moved_at, outage, phase, since, timeline,
    };
}

mod jobs {
    use kanidm_restore_operator::jobs::{
        AGENT_CONTAINER, AgentImage, AliasOrder, FENCE, JobOrder, Placement, Scope, aliases, aliases_name,
        certificate_secret, claim, identity_secret, identity_secret_name, job, placeholder, sealing_key,
        sealing_key_name,
    };
}

mod metrics {
    use kanidm_restore_operator::metrics::{CONTENT_TYPE, render};
}

mod operator {
    use kanidm_restore_operator::operator::{Args, Error, run};
}

mod plan {
    use kanidm_restore_operator::plan::{
        Action, Doubt, Eviction, Freshness, GRACE_SECONDS, Notice, Severity, Step, backoff, is_running, is_settled,
        plan,
    };
}

mod plan_world {
    use kanidm_restore_operator::plan::world::{
        Assignment, Attachment, CLAIM_PROTECTION, Claim, ContainerState, Job, Owner, OwnerFate, Pod, Purpose,
        Rejection, SecretAddress, Storage, StorageClass, Termination, Volume, World,
    };
}

mod protocol {
    use kanidm_restore_operator::protocol::{
        Certificate, Fingerprint, Identity, IdentityChoice, Link, Locking, Origin, Peer, Report, SealedIdentity, Seed,
        Server, Stage, Staged, Survey, Surveyed, Swap, Task, TaskKind, Watermark, Work,
    };
}

mod protocol_paths {
    use kanidm_restore_operator::protocol::paths::{
        AGENT, ARMED, ENCRYPTION_KEY, OPERATOR, REPORT, S3_CA, S3_CREDENTIALS, SCRATCH, SEALED_IDENTITY, SEALING_KEY,
        SOURCE_CLAIM, TASK_VARIABLE,
    };
}

mod target {
    use kanidm_restore_operator::target::{
        Completion, DataVolume, Group, Hold, Holding, Target, Workload, annotation, label, uid_of,
    };
}

mod target_kaniop {
    use kanidm_restore_operator::target::kaniop::{
        API_VERSION, CERTIFICATE_KEY, CLUSTER_LABEL, PAUSE, admin_secret, certificate_labels, certificate_secret,
        kanidm_resource, member_of_claim,
    };
}

mod target_kaniop_backup {
    use kanidm_restore_operator::target::kaniop_backup::{
        backup_resource, repository_name, repository_resource, source,
    };
}
