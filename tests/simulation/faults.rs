//! Everything that can go wrong, and when it does.

use fastrand::Rng;

use crate::{
    clock::{Millis, SECOND},
    operator::Mishap,
    scenario::{Backup, GOOD_BACKUP, Request, Scenario, pick},
    watches::Kind,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Request(Mishap),
    Downtime(Millis),
    Stall(Kind, Millis),
    LoseRace,
    /// From now on, a deleted pod's agent works on for this long.
    SlowAgents(Millis),
    /// From now on, a deleted pod's server takes 4 s to end, whatever its grace period.
    SlowServers,
    EvictAgent,
    ClientWrite,
    /// To the very attribute that a partial restore changes.
    ContestedWrite,
    /// As `kubectl rollout restart` does.
    Rollout,
    /// A rollout of another pod spec.
    NewTemplate,
    /// To the scenario's replicas, and this many more.
    ScaleUp(u32),
    /// By one, and its pod exists before the operator's next write lands.
    QuickScaleUp,
    DeleteMember,
    DeletePlaceholder,
    ReplaceClaim,
    ReplacePrimaryClaim,
    ReplaceTarget,
    /// The oldest restore that runs is deleted.
    Cancel,
    /// And loses its finalizer.
    Vanish,
    Another(Request),
    /// Someone asks for a KanidmBackup.
    Backup,
}

/// A fault that strikes `delay` after the operator has planned its write number `request`. With no delay, before
/// that write is sent.
#[derive(Clone, Copy, Debug)]
pub struct Strike {
    pub request: u32,
    pub delay: Millis,
    pub fault: Fault,
}

pub const MISHAPS: [Mishap; 4] = [Mishap::CrashBefore, Mishap::CrashAfter, Mishap::Failed, Mishap::Ambiguous];
pub const TAKEOVERS: [Request; 5] = [
    Request::Primary,
    GOOD_BACKUP,
    Request::Previous,
    Request::Backup(Backup::Invalid),
    Request::Backup(Backup::Unbootable),
];

impl Fault {
    /// Whether the restore must end just as it would have without it.
    pub fn is_harmless(self) -> bool {
        matches!(self, Self::Request(_) | Self::Stall(..) | Self::LoseRace | Self::SlowServers | Self::Backup)
    }
}

/// A few incidents, each of one fault or of several that belong together.
pub fn random(rng: &mut Rng, scenario: &Scenario) -> Vec<Strike> {
    let usual_requests = 40 + 18 * (scenario.replicas.iter().sum::<u32>() + scenario.leftovers);
    let kinds = if rng.u8(..5) == 0 { 8 } else { 29 };
    let mut strikes = Vec::new();
    let mut request = 0;
    for _ in 0..rng.u8(1..=6) {
        // Faults that come close together find more than faults that are spread out.
        request = if rng.u8(..3) == 0 { request + rng.u32(..4) } else { rng.u32(..usual_requests) };
        let kind = rng.u8(..kinds);
        strikes.extend(incident(rng, kind).into_iter().map(|(delay, fault)| Strike { request, delay, fault }));
    }
    for _ in 0..if scenario.partial { rng.u8(..4) } else { 0 } {
        strikes.push(Strike { request: rng.u32(..40), delay: rng.i64(0..9 * SECOND), fault: Fault::ContestedWrite });
    }
    for _ in 0..pick(rng, &[0, 0, 1, 2]) {
        strikes.push(Strike { request: pick(rng, &[0, request]), delay: 0, fault: Fault::Backup });
    }
    strikes
}

fn incident(rng: &mut Rng, kind: u8) -> Vec<(Millis, Fault)> {
    let delay = pick(rng, &[0, 0, 300, SECOND, 5 * SECOND]);
    let downtime = Fault::Downtime(pick(rng, &[10, 60, 400, 700, 2000]) * SECOND);
    let scale_up = Fault::ScaleUp(pick(rng, &[0, 0, 1, 2]));
    let fault = match kind {
        0..=2 => Fault::Request(pick(rng, &MISHAPS)),
        3 => return (0..rng.u8(2..6)).map(|_| (0, Fault::Request(pick(rng, &MISHAPS)))).collect(),
        4..=6 => {
            let kind = pick(rng, &[Kind::Target, Kind::Pods, Kind::Pods, Kind::Jobs, Kind::Claims, Kind::Restores]);
            Fault::Stall(kind, rng.i64(SECOND..20 * SECOND))
        }
        7 => pick(rng, &[Fault::LoseRace, Fault::SlowServers]),
        8 => downtime,
        9 => Fault::SlowAgents(pick(rng, &[5, 20, 90]) * SECOND),
        10 | 11 => Fault::EvictAgent,
        12 => pick(rng, &[Fault::ClientWrite, Fault::ContestedWrite]),
        13 => scale_up,
        14 => return vec![(delay, downtime), (delay + rng.i64(0..9 * SECOND), scale_up)],
        15 => return (0..rng.i64(2..9)).map(|round| (round * 700, scale_up)).collect(),
        16 => Fault::DeleteMember,
        17 => Fault::DeletePlaceholder,
        18 => Fault::ReplaceClaim,
        19 => pick(rng, &[Fault::ReplacePrimaryClaim, Fault::ReplaceTarget]),
        20 | 21 => Fault::Cancel,
        22 | 23 => {
            let takeover = Fault::Another(pick(rng, &TAKEOVERS));
            return vec![(delay, Fault::Vanish), (delay + pick(rng, &[0, SECOND, 30 * SECOND]), takeover)];
        }
        24 => Fault::Another(pick(rng, &TAKEOVERS)),
        25 => Fault::Another(Request::DryRun),
        26 => return (0..rng.i64(2..7)).map(|round| (delay + round * 400, Fault::ClientWrite)).collect(),
        _ => pick(rng, &[Fault::Rollout, Fault::Rollout, Fault::NewTemplate]),
    };
    vec![(delay, fault)]
}
