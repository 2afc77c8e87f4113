//! What the operator asks of the agent. Every task is safe to run twice, and to kill at any point.

use std::{
    net::{IpAddr, SocketAddr},
    num::NonZeroU8,
};

use directory::{
    Cid, Fingerprint,
    replication::{Attributes, Author},
    watermark::Watermark,
};
use jiff::Timestamp;
use kanidmd::Server;
use model::{
    ClaimId, Destination, Encryption, KeyRef, Log, Period, PodName, RestoreId, Rotation, Selection, Transfer, Uid,
    is_default,
};
use serde::{Deserialize, Serialize};
use storage::Origin;
use uuid::Uuid;

use super::IdentityChoice;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub restore: RestoreId,
    pub namespace: String,
    pub target: Uid,
    pub target_name: String,
    pub member: PodName,
    /// The member's PVC, if there is one.
    pub claim: Option<ClaimId>,
    /// The Job has mounted it.
    pub has_volume: bool,
    pub server: Server,
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[serde(rename_all = "camelCase")]
#[strum_discriminants(
    name(TaskKind),
    derive(Serialize, Deserialize, PartialOrd, Ord, Hash, strum::Display, strum::EnumString),
    serde(rename_all = "lowercase"),
    strum(serialize_all = "lowercase")
)]
pub enum Work {
    /// Restore, verify and boot a backup in this restore's own folder. Reports `Staged` or `OutOfSpace`.
    Stage(Box<Stage>),
    /// Name the origin's backups, and change nothing. Reports `Listed`.
    List(Box<Origin>),
    /// Read a member's configuration and database, and change nothing. Its server may be running. Reports `Surveyed`.
    Survey(Survey),
    /// Put the staged database in place of the live one. Reports `Swapped`.
    Swap(Swap),
    /// Make sure that this restore's swap is undone, or never happens, and remove its folder. Reports `Reverted`.
    Revert(Locking),
    /// Remove this restore's staging folder. Reports `Tidied`.
    Discard,
    /// Fill a stopped secondary from the primary. Reports `Seeded`.
    Seed(Seed),
    /// Move a stopped member's database aside. Reports `Tidied`.
    Clear(SetAside),
    /// Nothing: all that counts is whether the scheduler finds a node for its pod.
    Schedule,
    /// Nothing either, in a pod with every image, ConfigMap and Secret of the member's. Reports `Tidied`.
    Start,
    /// Say whether SELinux gives pods on this node a level of their own. Its pod has no volume. Reports `Selinux`.
    Selinux,
    /// Survey this primary through replication, as the Job's member. Reports `Surveyed`.
    Pull(Pull),
    /// Read from the configuration where the database is. Reports `Located`.
    Locate,
    /// Wait for a server to answer at this address. Its pod has no volume. Reports `Tidied`.
    Ask(SocketAddr),
    /// Back up the live database, restore and verify the result, and store it. Reports `BackedUp` or `Unreachable`.
    Backup(Box<Backup>),
    /// Send one of the origin's backups to the plugin. Reports `Sent`.
    Fetch(Box<Fetch>),
    /// Try the staged database again, against the live data as it is now. Reports `Reviewed`.
    Review(Review),
    /// Find the changes between the origin's backups, and change nothing. Reports `Traced`.
    History(Box<History>),
    /// Send a copy of the primary's database to each seed that asks, until the Job is deleted.
    Supply(Supply),
    /// Wait until a running secondary has this author's change. Reports `Followed`.
    Follow(Author),
    /// Make this restore's change again, on top of the writes that have overtaken it. Reports `Replayed`.
    Replay(Replay),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    pub destination: Destination,
    pub encryption: Option<Encryption>,
    pub occasion: Occasion,
    /// From when until when the Job can run, by clocks that agree. A node's clock that says otherwise is wrong.
    #[serde(default, skip_serializing_if = "is_default")]
    pub window: Option<(Timestamp, Timestamp)>,
}

/// Who has the age private keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AgeKeys {
    Secret(KeyRef),
    Plugin(Transfer),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Occasion {
    Request,
    /// After a good backup, the schedule's surplus files are deleted.
    Schedule(Rotation),
    /// A restore is about to replace this data.
    Safety,
    /// A dry run of that: only see that the destination can be written to. Reports `Tidied`.
    SafetyTrial,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fetch {
    pub origin: Origin,
    pub transfer: Transfer,
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    pub origin: Origin,
    pub at: Option<Timestamp>,
    pub sha256: Option<String>,
    pub max_age: Option<Period>,
    pub allow_failed_verify: bool,
    /// A dry run removes its own folder and touches no other. A real one also removes any that are unused.
    pub dry_run: bool,
    /// Have the staged database supply a refresh, to see whether that fits the memory limit.
    #[serde(default)]
    pub try_refresh: bool,
    /// See whether the live server answers at this address, as it will be asked to afterwards.
    pub ask: Option<IpAddr>,
    pub age_keys: Option<AgeKeys>,
    pub selection: Selection,
    /// An earlier restore of the same name was this one, if its spec had one of these.
    pub fingerprints: Vec<String>,
    pub keep_previous: Option<NonZeroU8>,
    /// Nobody will be asked, so kept databases may go at once if their space is needed.
    pub may_free_space: bool,
    /// Someone will judge the restore by its preview, so it must not go on without one that could be had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_preview: bool,
    pub diff: Option<DiffTo>,
}

/// Where the list of every change goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DiffTo {
    /// If it fits. It is encrypted for this age key.
    Report {
        recipient: Option<String>,
    },
    Plugin(Transfer),
}

/// Its fields are as in a [`Stage`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    pub try_refresh: bool,
    pub ask: Option<IpAddr>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    pub origin: Origin,
    pub selection: Selection,
    pub log: Log,
    pub age_keys: Option<AgeKeys>,
    /// Report in which backups the selected entries appear, change or go.
    pub revisions: bool,
    pub diff: Option<DiffTo>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Survey {
    /// Report the identity sealed, too.
    pub seal: bool,
    /// Make an identity if none can be read.
    pub make_identity: bool,
    /// Report how far this member has come.
    pub report_watermark: bool,
    /// Report the oldest change that this member has and the primary lacks.
    pub compare_with: Option<Watermark>,
    /// Fail if kanidmd would refuse its configuration.
    pub check_config: bool,
    /// Report the peers that cannot be pulled from.
    pub dial: bool,
    /// Read the database that this restore's swap replaced, not the live one.
    pub of_replaced: bool,
    /// With `compare_with`: also report the entries that have such changes, sealed.
    pub hand_over: bool,
    /// Report a flaw for which a secondary would refuse this member's data.
    pub check_refresh: bool,
    /// See whether a supply Job can be reached at this address.
    pub try_supply: Option<SocketAddr>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pull {
    pub primary: PodName,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Swap {
    pub locking: Locking,
    pub identity: IdentityChoice,
    pub keep_previous: Option<NonZeroU8>,
    /// Of the restore's spec, for the volume to remember.
    pub fingerprint: String,
    /// The secondaries whose last writes are merged in, and kept for an undo.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_writes: Vec<PodName>,
    /// Do nothing until [`RELEASED`](super::paths::RELEASED) has the real task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stands_by: bool,
    /// With one, the secondaries keep running, and pull the change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub author: Option<Author>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    pub author: Author,
    pub raced: Attributes,
    /// The primary must have these writes first.
    pub awaited: Vec<Cid>,
    /// And none to those attributes for this long, or the change would only be overtaken again.
    pub quiet_seconds: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Supply {
    /// It only greets, and reads no data.
    Trial,
    Copies,
}

/// What keeps the primary's server away from its files while they are exchanged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Locking {
    /// SQLite's lock. The agent arms and waits for it, and the operator restarts the primary.
    #[default]
    Online,
    /// The primary is stopped and fenced.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Seed {
    /// The seed is done when the member's database is of this domain.
    pub domain_uuid: Uuid,
    /// Pull from the peer for which the member's own configuration trusts this certificate.
    pub primary: Fingerprint,
    pub set_aside: SetAside,
    /// The supply Job's address. Without one, Kanidm refreshes from the primary.
    #[serde(default, skip_serializing_if = "is_default")]
    pub supply: Option<SocketAddr>,
}

/// What becomes of the database that a stopped member has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetAside {
    pub keep_previous: Option<NonZeroU8>,
    /// It may have writes that the primary never got.
    pub is_only_copy: bool,
}

impl TaskKind {
    pub fn asks_scheduler(self) -> bool {
        matches!(self, Self::Schedule | Self::Start)
    }

    /// It pulls from the primary, and so must pass for its member.
    pub fn replicates(self) -> bool {
        matches!(self, Self::Seed | Self::Pull)
    }

    /// It may change files on its member's volume, or must not see another task do so.
    pub fn takes_turns(self) -> bool {
        self.mounts_volume() && !matches!(self, Self::Supply | Self::Follow)
    }

    pub fn mounts_volume(self) -> bool {
        !self.asks_scheduler() && !matches!(self, Self::Selinux | Self::Ask)
    }
}
