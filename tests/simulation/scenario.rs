//! What a run starts from: the target, what is wrong with it, and the restore that is asked for.

use ::api::{
    Allowance, Approval, KanidmRestoreSpec, LocalSource, Only, PreviousSource, PrimarySource, Reason, Source,
    TargetKind, TargetRef, VolumePolicy,
};
use fastrand::Rng;

pub const FOREIGN_FINALIZER: &str = "example.com/snapshot";

#[derive(Clone, Debug)]
pub struct Scenario {
    pub request: Request,
    pub kind: TargetKind,
    /// Of each group.
    pub replicas: &'static [u32],
    pub parallel: bool,
    /// The server has a readiness probe.
    pub probed: bool,
    pub deletes_when_scaled: bool,
    /// Claims beyond the first group's replicas.
    pub leftovers: u32,
    pub leftovers_pinned: bool,
    pub primary: Primary,
    /// The last secondary's database is damaged, and its identity with it.
    pub damaged_secondary: bool,
    pub volumes: VolumePolicy,
    /// What pins the first secondary's claim.
    pub obstacle: Option<(Obstacle, Remedy)>,
    pub sharing: Sharing,
    pub storage_rights: bool,
    pub waits_for_consumer: bool,
    /// The primary's claim must grow before a backup fits.
    pub cramped: bool,
    /// So many entries that the secondaries are seeded one at a time.
    pub large: bool,
    pub rule: Option<Rule>,
    /// A dry run comes first.
    pub previewed: bool,
    /// A backup is merged with the live data.
    pub partial: bool,
    /// What it brings back has a tombstone.
    pub purged: bool,
    /// No Job can reach the supply Job.
    pub closed_link: bool,
    /// With one, the restore asks for approval.
    pub answer: Option<Answer>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    AtOnce,
    /// So late that the preflight is repeated.
    Late,
    Never,
}

/// It takes effect once the members run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Quota {
        pods: usize,
    },
    Policy(Forbidden),
    /// Of the node with the volume of the primary, or of the first secondary.
    Cordon {
        of_primary: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Forbidden {
    Placeholders,
    Seeds,
    ClaimDeletions,
    MemberPods,
}

pub const RULES: [Rule; 10] = [
    Rule::Quota { pods: 2 },
    Rule::Quota { pods: 4 },
    Rule::Quota { pods: 5 },
    Rule::Quota { pods: 7 },
    Rule::Policy(Forbidden::Placeholders),
    Rule::Policy(Forbidden::Seeds),
    Rule::Policy(Forbidden::ClaimDeletions),
    Rule::Policy(Forbidden::MemberPods),
    Rule::Cordon { of_primary: true },
    Rule::Cordon { of_primary: false },
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    Backup(Backup),
    Previous,
    Primary,
    DryRun,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backup {
    Good,
    Invalid,
    /// It passes Staging, and crashes the real server.
    Unbootable,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Primary {
    Healthy,
    CrashLooping,
    /// It lost its volume, and has started afresh on another.
    Emptied,
    /// Only in a target that is scaled to zero.
    Unclaimed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    FinishedPod,
    RunningPod,
    Finalizer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remedy {
    Never,
    /// `spec.cleanup` allows it from the start. For a running pod, which no spec can remove, the same as `WhenTold`.
    InSpec,
    /// The user acts once `status.blockers` names the claim.
    WhenTold,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sharing {
    Shared,
    UnseenLocks,
    ReadWriteOncePod,
    /// A Job that mounts a volume locks its server out.
    Selinux,
}

pub const GOOD_BACKUP: Request = Request::Backup(Backup::Good);

pub const THREE: Scenario = Scenario {
    request: GOOD_BACKUP,
    kind: TargetKind::StatefulSet,
    replicas: &[3],
    parallel: false,
    probed: true,
    deletes_when_scaled: false,
    leftovers: 0,
    leftovers_pinned: false,
    primary: Primary::Healthy,
    damaged_secondary: false,
    volumes: VolumePolicy::Delete,
    obstacle: None,
    sharing: Sharing::Shared,
    storage_rights: false,
    waits_for_consumer: false,
    cramped: false,
    large: false,
    rule: None,
    previewed: false,
    partial: false,
    purged: false,
    closed_link: false,
    answer: None,
};
pub const TWO: Scenario = Scenario { replicas: &[2], ..THREE };
pub const PARTIAL: Scenario = Scenario { partial: true, ..THREE };
pub const APPROVED: Scenario = Scenario { answer: Some(Answer::AtOnce), ..TWO };
pub const UNBOOTABLE: Scenario = Scenario { request: Request::Backup(Backup::Unbootable), ..TWO };
pub const KANIOP: Scenario = Scenario { kind: TargetKind::Kanidm, replicas: &[2, 1], parallel: true, ..THREE };
pub const DEPLOYMENT: Scenario = Scenario { kind: TargetKind::Deployment, replicas: &[1], ..THREE };
pub const UNBOOTABLE_DEPLOYMENT: Scenario = Scenario { request: UNBOOTABLE.request, ..DEPLOYMENT };

pub const NAMED: &[(&str, Scenario)] = &[
    ("one member", Scenario { replicas: &[1], ..THREE }),
    ("three members", THREE),
    ("five large members", Scenario { replicas: &[5], parallel: true, large: true, ..THREE }),
    ("whenScaled: Delete", Scenario { deletes_when_scaled: true, waits_for_consumer: true, ..THREE }),
    ("unknown leftover", Scenario { leftovers: 1, ..TWO }),
    ("pinned leftovers", Scenario { leftovers: 2, leftovers_pinned: true, parallel: true, ..TWO }),
    ("Retain", Scenario { volumes: VolumePolicy::Retain, storage_rights: true, ..TWO }),
    ("Reuse", Scenario { volumes: VolumePolicy::Reuse, leftovers: 1, ..TWO }),
    ("finished pod, released", Scenario { obstacle: Some((Obstacle::FinishedPod, Remedy::InSpec)), ..TWO }),
    ("running pod, stopped", Scenario { obstacle: Some((Obstacle::RunningPod, Remedy::WhenTold)), ..TWO }),
    ("finalizer, removed", Scenario { obstacle: Some((Obstacle::Finalizer, Remedy::WhenTold)), ..TWO }),
    ("blocked for good", Scenario { obstacle: Some((Obstacle::FinishedPod, Remedy::Never)), ..THREE }),
    ("ReadWriteOncePod", Scenario { sharing: Sharing::ReadWriteOncePod, ..TWO }),
    ("SELinux", Scenario { sharing: Sharing::Selinux, ..TWO }),
    ("exclusive rebuild", Scenario { request: Request::Primary, sharing: Sharing::ReadWriteOncePod, ..THREE }),
    ("a quota that just fits", Scenario { rule: Some(Rule::Quota { pods: 5 }), ..THREE }),
    ("unseen locks", Scenario { sharing: Sharing::UnseenLocks, ..TWO }),
    ("crash-looping primary", Scenario { primary: Primary::CrashLooping, ..TWO }),
    ("emptied primary", Scenario { primary: Primary::Emptied, ..TWO }),
    ("scaled to zero", Scenario { replicas: &[0], leftovers: 2, leftovers_pinned: true, ..THREE }),
    ("zero, whenScaled: Delete", Scenario { replicas: &[0], deletes_when_scaled: true, ..THREE }),
    ("no claim", Scenario { replicas: &[0], primary: Primary::Unclaimed, ..THREE }),
    ("lost identity", Scenario { damaged_secondary: true, ..KANIOP }),
    ("cramped volume", Scenario { cramped: true, storage_rights: true, ..TWO }),
    ("Kaniop", KANIOP),
    ("invalid backup", Scenario { request: Request::Backup(Backup::Invalid), ..TWO }),
    ("unbootable backup", UNBOOTABLE),
    ("unbootable backup, stopped", Scenario { sharing: Sharing::UnseenLocks, ..UNBOOTABLE }),
    ("source.primary", Scenario { request: Request::Primary, ..THREE }),
    ("no probe", Scenario { probed: false, ..TWO }),
    ("Deployment", DEPLOYMENT),
    ("Deployment, unbootable backup", UNBOOTABLE_DEPLOYMENT),
    ("Deployment, crash-looping", Scenario { primary: Primary::CrashLooping, probed: false, ..DEPLOYMENT }),
    ("Deployment, ReadWriteOncePod", Scenario { sharing: Sharing::ReadWriteOncePod, ..DEPLOYMENT }),
    ("Deployment at zero", Scenario { replicas: &[0], ..DEPLOYMENT }),
    ("partial", PARTIAL),
    ("partial, Kaniop", Scenario { partial: true, ..KANIOP }),
    ("partial, of a purged entry", Scenario { partial: true, purged: true, ..TWO }),
    ("partial, unbootable", Scenario { partial: true, ..UNBOOTABLE }),
    ("partial, approved", Scenario { partial: true, ..APPROVED }),
    ("partial, beside a stuck PVC", Scenario { obstacle: Some((Obstacle::FinishedPod, Remedy::Never)), ..PARTIAL }),
    ("no link for a copy", Scenario { closed_link: true, ..THREE }),
    ("partial, ReadWriteOncePod", Scenario { partial: true, sharing: Sharing::ReadWriteOncePod, ..TWO }),
    ("approved", APPROVED),
    ("approved, Deployment", Scenario { answer: Some(Answer::AtOnce), ..DEPLOYMENT }),
    ("approved late", Scenario { answer: Some(Answer::Late), partial: true, ..TWO }),
    ("approved late, rebuild", Scenario { answer: Some(Answer::Late), request: Request::Primary, ..TWO }),
    ("approved, ReadWriteOncePod", Scenario { sharing: Sharing::ReadWriteOncePod, ..APPROVED }),
    ("never approved", Scenario { answer: Some(Answer::Never), ..TWO }),
    ("dry run", Scenario { request: Request::DryRun, ..THREE }),
];

pub fn pick<T: Clone>(rng: &mut Rng, among: &[T]) -> T {
    among[rng.usize(..among.len())].clone()
}

impl Scenario {
    pub fn random(rng: &mut Rng) -> Self {
        let scenario = Self::with_stateful_sets(rng);
        if rng.u8(..5) > 0 {
            return scenario;
        }
        let Self { request, primary, cramped, storage_rights, rule, previewed, probed, answer, .. } = scenario;
        let replicas: &[u32] = if primary == Primary::Healthy && rng.u8(..8) == 0 { &[0] } else { &[1] };
        let primary = if primary == Primary::Unclaimed { Primary::Healthy } else { primary };
        // Where locks do not cross pods, nothing keeps a scale-up from a Deployment's database.
        let sharing = pick(rng, &[Sharing::Shared, Sharing::Shared, Sharing::Shared, Sharing::ReadWriteOncePod]);
        Self {
            request,
            replicas,
            primary,
            sharing,
            cramped,
            storage_rights,
            rule,
            previewed,
            probed,
            answer,
            ..DEPLOYMENT
        }
    }

    fn with_stateful_sets(rng: &mut Rng) -> Self {
        use Backup::*;
        use Obstacle::*;
        use Primary::*;
        use Sharing::*;
        use VolumePolicy::*;
        let kind = pick(rng, &[TargetKind::StatefulSet, TargetKind::StatefulSet, TargetKind::Kanidm]);
        let replicas: &[u32] = match kind {
            TargetKind::StatefulSet | TargetKind::Deployment => {
                pick(rng, &[&[0], &[1], &[2], &[2], &[3], &[3], &[3], &[5]])
            }
            TargetKind::Kanidm => pick(rng, &[&[1, 1], &[2, 1], &[1, 2]]),
        };
        let members: u32 = replicas.iter().sum();
        let request = match rng.u8(..12) {
            0 => Request::DryRun,
            1 => Request::Backup(Invalid),
            2 | 3 => Request::Backup(Unbootable),
            4 | 5 => Request::Primary,
            _ => GOOD_BACKUP,
        };
        let is_backup = matches!(request, Request::Backup(_));
        let primary = match members {
            _ if !is_backup || rng.u8(..4) > 0 => Healthy,
            0 => Unclaimed,
            _ => pick(rng, &[CrashLooping, Emptied]),
        };
        let sharing = pick(rng, &[Shared, Shared, Shared, Shared, Shared, UnseenLocks, ReadWriteOncePod, Selinux]);
        let obstacles: &[_] =
            if sharing == ReadWriteOncePod { &[FinishedPod, Finalizer] } else { &[FinishedPod, RunningPod, Finalizer] };
        let obstacle = (pick(rng, obstacles), pick(rng, &[Remedy::Never, Remedy::InSpec, Remedy::WhenTold]));
        let volumes = pick(rng, &[Delete, Delete, Retain, Reuse]);
        Self {
            request,
            kind,
            replicas,
            parallel: rng.bool(),
            probed: rng.u8(..5) > 0,
            deletes_when_scaled: rng.u8(..4) == 0,
            leftovers: pick(rng, &[0, 0, 0, 1, 2]),
            leftovers_pinned: rng.bool(),
            primary,
            damaged_secondary: members > 2 && rng.u8(..10) == 0,
            volumes,
            obstacle: (members > 1 && rng.u8(..4) == 0).then_some(obstacle),
            sharing,
            storage_rights: volumes == Retain || rng.bool(),
            waits_for_consumer: rng.bool(),
            cramped: is_backup && rng.u8(..12) == 0,
            large: rng.u8(..4) == 0,
            rule: (rng.u8(..5) == 0).then(|| pick(rng, &RULES)),
            previewed: rng.u8(..8) == 0,
            partial: is_backup && primary == Healthy && members > 0 && rng.u8(..3) == 0,
            purged: rng.u8(..6) == 0,
            closed_link: rng.u8(..8) == 0,
            answer: (rng.u8(..4) == 0).then(|| pick(rng, &[Answer::AtOnce, Answer::Late])),
        }
    }

    /// Whether no Job may mount a volume beside the server that has it.
    pub fn is_exclusive(&self) -> bool {
        let serves = self.replicas != [0] && (self.primary != Primary::CrashLooping || self.replicas != [1]);
        self.sharing == Sharing::ReadWriteOncePod || (self.sharing == Sharing::Selinux && serves)
    }

    fn replicates(&self) -> bool {
        self.partial && !self.purged && self.sharing == Sharing::Shared && !self.damaged_secondary
    }

    /// How the restore ends if nobody interferes, and its rule does not have it refused.
    pub fn outcome(&self) -> Reason {
        let deletes_claims =
            self.volumes != VolumePolicy::Reuse && self.primary == Primary::Healthy && !self.replicates();
        match self.request {
            Request::DryRun if self.is_exclusive() => Reason::VolumeNotShareable,
            Request::DryRun => Reason::DryRunPassed,
            Request::Previous => Reason::BackupNotFound,
            Request::Backup(Backup::Invalid) => Reason::BackupInvalid,
            _ if self.answer == Some(Answer::Never) => Reason::ApprovalTimedOut,
            Request::Backup(Backup::Unbootable) => Reason::BootFailed,
            _ if deletes_claims && matches!(self.obstacle, Some((_, Remedy::Never))) => Reason::ReplicaCleanupTimedOut,
            Request::Primary => Reason::Rebuilt,
            Request::Backup(Backup::Good) => Reason::Restored,
        }
    }

    pub fn spec(&self, request: Request) -> KanidmRestoreSpec {
        let file = |backup: Backup| Source::Local(LocalSource { file_name: Some(backup.file_name()), before: None });
        let source = match request {
            Request::Backup(backup) => file(backup),
            Request::DryRun => file(Backup::Good),
            Request::Previous => Source::Previous(PreviousSource::default()),
            Request::Primary => Source::Primary(PrimarySource::default()),
        };
        let mut spec = KanidmRestoreSpec::new(TargetRef { name: "idm".to_owned(), ..TargetRef::default() }, source);
        spec.dry_run = request == Request::DryRun;
        if request == self.request {
            spec.only = self.partial.then(|| Only { names: Vec::new(), deleted: true });
            spec.approval = self.answer.map_or(Approval::Automatic, |_| Approval::Manual);
        }
        spec.grow_volume = self.cramped;
        spec.cleanup.volumes = self.volumes;
        spec.allow.extend(self.damaged_secondary.then_some(Allowance::LostIdentity));
        if let Some((obstacle, Remedy::InSpec)) = self.obstacle {
            obstacle.allow_remedy(&mut spec);
        }
        spec
    }
}

impl Rule {
    pub fn refusal(self) -> Reason {
        match self {
            Self::Quota { .. } => Reason::InsufficientQuota,
            Self::Policy(_) => Reason::NotAdmitted,
            Self::Cordon { .. } => Reason::MemberUnschedulable,
        }
    }
}

impl Backup {
    pub fn file_name(self) -> String {
        format!("{self:?}.json.gz")
    }
}

impl Obstacle {
    pub fn allow_remedy(self, spec: &mut KanidmRestoreSpec) {
        match self {
            Self::FinishedPod => spec.cleanup.release_finished_pods = true,
            Self::Finalizer => spec.cleanup.remove_finalizers = vec![FOREIGN_FINALIZER.to_owned()],
            Self::RunningPod => {}
        }
    }
}
