//! The types' variants, public fields, methods and constants, by name.

use kanidm_restore_operator::{agent, api, client, drill, history, jobs, operator, plan, protocol, target};

macro_rules! variants {
    ($type:ty: $($name:ident)+) => {
        const _: fn($type) = |value| {
            type Enum = $type;
            $(let _ = matches!(value, Enum::$name { .. });)+
        };
    };
}

macro_rules! fields {
    ($type:ty: $($name:tt)+) => {
        const _: fn($type) = |value| { $(let _ = &value.$name;)+ };
    };
}

macro_rules! associated {
    ($type:ty: $($name:ident)+) => {
        const _: fn() = || { $(let _ = <$type>::$name;)+ };
    };
}

variants! { agent::Command: Run Install Armed }
fields! { agent::backup::CarriedIdentity: key_handle certificate }
variants! { agent::backup::Compression: Gzip Zstd }
variants! { agent::backup::Encoding: Utf8 Utf8Bom Utf16 }
fields! { agent::backup::Form: compression encoding }
variants! { agent::backup::Glance: Backup Other }
fields! { agent::backup::Inspection: version domain domain_uuid entries last_change identity plain_bytes sha256 form }
variants! { agent::backup::Problem: Empty NoEntries Truncated Growing Uncommitted Foreign Damaged Unversioned TooLarge
WideWindow Unreadable Source }
associated! { agent::backup::Problem: is_unfinished failure }
fields! { agent::backup::entry::Cid: at server }
associated! { agent::backup::entry::Entry: parse uuid name classes has_class is_live domain_name strings json attributes
changes }
fields! { agent::backup::entry::Time: 0 }
fields! { agent::preview::Preview: changes admin_changed }
variants! { agent::source::Error: Failed OutOfSpace }
fields! { agent::source::Fetched: file info warnings inspection }
fields! { agent::source::Places: backup_folders volumes claim credentials ca encryption_key aws_variables }
associated! { agent::source::Places: new }
fields! { agent::source::Request: origin places folder budget sha256 domain }
associated! { agent::source::s3::Envelope: sealed_bytes }
associated! { agent::source::s3::Manifest: parse created_at domain payload_key sha256 envelope stored_bytes }
variants! { api::AliasState: NotMade Made Removed }
variants! { api::Allowance: ExternalPeers FailedVerify LostIdentity UnreplicatedWrites }
fields! { api::AvailableBackup: name taken_at bytes }
fields! { api::BackupInfo: name sha256 taken_at version domain entries }
fields! { api::Blocker: claim finalizers pods attachments message }
fields! { api::Changes: removed revived modified accounts groups oauth2_clients security }
associated! { api::Changes: samples_mut }
fields! { api::Checkpoint: target terms found_stale were_ready quiesced unreachable recheck_at rebuilt unfenced
exclusive locking sealing_key_made surveys staged supplier setbacks growing_to litter aliases scaling swap restarted
cleaned_at published failure releasing }
associated! { api::ClaimName: as_str }
fields! { api::ClaimSource: claim_name path before }
fields! { api::Cleanup: volumes release_finished_pods remove_finalizers }
variants! { api::ConditionType: Ready Reconciling Stalled ReplicaCleanupBlocked }
variants! { api::Data: Untouched Restored RolledBack Unknown }
fields! { api::Failure: reason message }
associated! { api::GroupName: as_str }
fields! { api::GroupTerms: name uid replicas deletes_when_scaled }
fields! { api::Holder: name phase state owner top_owner }
variants! { api::HolderState: Running StuckTerminating Finished Terminating Unscheduled }
associated! { api::JobName: as_str }
fields! { api::KanidmRestore: metadata spec status }
associated! { api::KanidmRestore: new id }
fields! { api::KanidmRestoreSpec: target_ref source sha256 max_age restore_image dry_run list_backups grow_volume
keep_previous allow cleanup timeouts safety_backup }
associated! { api::KanidmRestoreSpec: new allows keep_previous swaps fingerprint }
fields! { api::KanidmRestoreStatus: phase reason message data phase_timestamps backup changes available members blockers
warnings outage conditions observed_generation checkpoint }
fields! { api::KeyRef: name key }
associated! { api::KeyRef: ca_key encryption_key }
fields! { api::KindChanges: removed revived modified }
fields! { api::LocalSource: file_name before }
fields! { api::Member: name role state claim claim_uid node certificate }
variants! { api::MemberState: Untouched Fenced Clearing Blocked Seeding Seeded Cleared Restarting Ready }
fields! { api::NameRef: name }
associated! { api::NodeName: as_str }
fields! { api::Outage: started_at ended_at }
associated! { api::Outage: duration }
fields! { api::Period: 0 }
variants! { api::Phase: Pending Validating Staging Quiescing RestoringPrimary Verifying RebuildingReplicas Resuming
RollingBack Completed Failed }
associated! { api::Phase: is_finished }
associated! { api::PodName: as_str }
variants! { api::PodPhase: Pending Running Succeeded Failed Unknown }
fields! { api::PreviousSource: restore_name }
variants! { api::Reason: Starting JobRunning StoppingMembers RestartingPrimary DeletingClaims StartingMembers
GrowingVolume AwaitingEarlierRestore AwaitingReplication JobPending JobRetrying RequestRefused ReplicaCleanupBlocked
ClaimUnbound VolumeAttachedElsewhere MissingRight Restored Rebuilt DryRunPassed BackupsListed InvalidSpec
TargetNotFound TargetUidMismatch TargetBusy UnsupportedTarget AlreadyRestored ImageMismatch NoPersistentVolume
VolumeNotShareable NoReplacementVolume InvalidConfiguration ConfigurationOnVolume ExternalPeers LostIdentity
UnreplicatedWrites PrimaryUnusable InvalidPath BackupNotFound BackupEmpty BackupTruncated BackupInvalid
BackupTooLarge BackupTooOld WrongDomain WrongVersion ChecksumMismatch WrongEncryptionKey AccessDenied
SourceUnreachable InsufficientSpace VolumeUnusable RestoreFailed FailedVerify BootFailed Cancelled TargetChanged
TargetReplaced ScaleConflict JobFailed SwapFailed ReplicationFailed StagingTimedOut QuiescingTimedOut
RestoringPrimaryTimedOut VerifyingTimedOut ReplicaCleanupTimedOut ReplicaSyncTimedOut ResumingTimedOut
RollingBackTimedOut }
associated! { api::Reason: needs_attention }
fields! { api::RecordedTarget: kind uid template }
fields! { api::RestoreId: name uid }
associated! { api::RestoreId: slug }
variants! { api::Role: Primary Secondary Leftover }
fields! { api::S3Source: bucket path before endpoint region force_path_style credentials_secret_ref service_account_name
ca_config_map_ref ca_secret_ref encryption_key_secret_ref }
fields! { api::Sample: count names }
fields! { api::Scaling: lowered conflicts rival }
fields! { api::SecurityChanges: accounts_unlocked credentials_restored memberships_regained oauth2_secrets_changed }
associated! { api::ServiceName: as_str }
fields! { api::Setback: task member count at cause }
variants! { api::Source: Local PersistentVolumeClaim S3 BackupRef Previous Primary }
fields! { api::StagedFacts: domain_uuid backup_identity admin_changed }
fields! { api::Supplier: domain_uuid identity fingerprint poll_seconds }
variants! { api::SwapState: NotArmed Armed Swapped Disarmed Reverted }
variants! { api::TargetKind: StatefulSet Kanidm }
fields! { api::TargetRef: name kind uid container config_path }
fields! { api::Terms: groups stale identities pinned_primary recorded in_place admin_changed }
variants! { api::Timeout: Staging Quiescing RestoringPrimary Verifying ReplicaCleanup ReplicaSync Resuming RollingBack }
fields! { api::Timeouts: staging quiescing restoring_primary verifying replica_cleanup replica_sync resuming
rolling_back }
associated! { api::Timeouts: get }
associated! { api::Uid: as_str }
associated! { api::VolumeName: as_str }
variants! { api::VolumePolicy: Delete Retain Reuse }
fields! { client::Connection: namespace context kubeconfig impersonate }
associated! { client::Connection: open }
variants! { client::Error: Settings Name Unreachable NotInstalled Forbidden Refused Unreadable }
variants! { client::News: Changed Gone Reconnecting }
fields! { client::Restores: namespace }
associated! { client::Restores: create get list check delete watch }
variants! { drill::Error: Cluster Failed Deleted TimedOut Stopped Signals }
variants! { history::Mode: Restore DryRun Drill }
fields! { history::Span: phase start length }
fields! { jobs::AgentImage: reference pull_policy pull_secrets }
fields! { jobs::AliasOrder: service names primary primary_uid address }
fields! { jobs::JobOrder: name member template_of claim placement work }
variants! { jobs::Placement: Node Anywhere AsMember }
fields! { jobs::Scope: restore target image }
associated! { jobs::Scope: member_labels }
variants! { operator::Error: Settings Client Listen Signals WatchEnded }
variants! { plan::Action: AddFinalizer RemoveFinalizer WriteHold DropHold Scale CreatePlaceholder CreateAliases
DeleteAliases DeletePod CreateJob DeleteJob CreateClaim DeleteClaim SetFinalizers GrowClaim RetainVolume
SetExpandSecret CreateSealingKey SaveIdentity ForgetIdentities PublishCertificate DeleteAdminSecret }
associated! { plan::Action: freshness }
associated! { plan::Doubt: on_taking_up freshness rejection postpones planned acted failed_to_save failed_to_act }
variants! { plan::Eviction: Stop Restart Ours Release }
variants! { plan::Freshness: Cached Fresh EveryPod }
fields! { plan::Notice: severity reason action note }
associated! { plan::Notice: of_change of_blockers of_action }
variants! { plan::Severity: Normal Warning }
variants! { plan::Step: Act Save Sleep Done }
associated! { plan::Step: freshness }
fields! { plan::world::Assignment: restore task member dry_run }
fields! { plan::world::Attachment: name volume node }
fields! { plan::world::Claim: name uid resource_version labels annotations created deleted finalizers volume class
exclusive requested_bytes capacity_bytes resize_pending }
variants! { plan::world::ContainerState: Waiting Running Ended }
fields! { plan::world::Job: name uid assignment created terminating finished }
fields! { plan::world::Owner: kind name uid }
variants! { plan::world::OwnerFate: Gone Exists }
fields! { plan::world::Pod: name uid purpose owner node address phase ready created termination finalizers claims
container restarts trouble }
associated! { plan::world::Pod: is_finished has_ended is_serving prompt_termination running_since assignment is_owned_by
}
variants! { plan::world::Purpose: Other Placeholder Job }
fields! { plan::world::Rejection: action error retry_at }
associated! { plan::world::Rejection: postpones }
fields! { plan::world::SecretAddress: namespace name }
fields! { plan::world::Storage: volumes classes attachments }
associated! { plan::world::Storage: volume_of class_of attachments_of }
fields! { plan::world::StorageClass: provisions waits_for_consumer expandable expand_secret }
fields! { plan::world::Termination: due grace_seconds }
fields! { plan::world::Volume: name uid class capacity_bytes available terminating retained kept_by lacks_expand_secret
}
fields! { plan::world::World: target pods jobs claims storage owners running_restores backup_ref
may_release_finished_pods may_create_aliases rejection }
associated! { plan::world::World: is_member is_foreign }
fields! { protocol::Certificate: 0 }
associated! { protocol::Certificate: fingerprint }
variants! { protocol::Identity: Found Made Missing }
associated! { protocol::Identity: certificate fingerprint }
variants! { protocol::IdentityChoice: Own Backup }
variants! { protocol::Link: AllowPull Pull MutualPull }
variants! { protocol::Locking: Online Stopped }
variants! { protocol::Origin: Local Claim S3 Previous }
fields! { protocol::Peer: url pin link }
variants! { protocol::Report: Staged OutOfSpace Listed Surveyed Swapped Reverted Seeded Tidied Failed }
associated! { protocol::Report: into_message from_message }
fields! { protocol::SealedIdentity: 0 }
fields! { protocol::Seed: domain_uuid primary keep_previous }
fields! { protocol::Server: program config_path data_mounts other_mounts }
fields! { protocol::Stage: origin sha256 max_age allow_failed_verify dry_run }
fields! { protocol::Staged: primary backup domain_uuid backup_identity changes admin_changed warnings }
fields! { protocol::Survey: seal make_identity report_watermark compare_with }
fields! { protocol::Surveyed: origin peers poll_seconds domain_uuid identity files_on_volume lock_seen watermark
unreplicated_since }
associated! { protocol::Surveyed: supplies pulls_from }
fields! { protocol::Swap: locking identity keep_previous }
fields! { protocol::Task: restore member server work }
variants! { protocol::TaskKind: Stage List Survey Swap Revert Discard Seed Clear }
fields! { protocol::Watermark: domain_uuid read_at newest }
variants! { protocol::Work: Stage List Survey Swap Revert Discard Seed Clear }
fields! { target::Completion: name uid spec }
variants! { target::DataVolume: Template Fixed }
associated! { target::DataVolume: volume claim_of is_exclusive pod_of }
fields! { target::Group: name uid resource_version service replicas first_ordinal deletes_when_scaled scaled_down
scaled_by labels pinned_to_old_template workload }
associated! { target::Group: read member ordinal_of marks }
fields! { target::Hold: format restore terms }
associated! { target::Hold: new }
variants! { target::Holding: Free Held Unreadable }
associated! { target::Holding: hold }
fields! { target::Target: kind name uid resource_version terminating holding completed paused busy groups external_nodes
owning_kanidm }
associated! { target::Target: from_stateful_set group_of owner_reference }
fields! { target::Workload: template container server data claim_templates digest }
