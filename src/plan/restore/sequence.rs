//! The order of the phases, by mode. Nothing else knows it, and the order of the enum `Phase` means nothing.

use api::{
    Mode, Operation,
    Phase::{self, *},
};

/// `exclusive`: no Job can mount a member's volume beside its server, so the members stop before Staging.
/// `replicates`: the secondaries pull the change, so none stops.
#[rustfmt::skip]
fn phases(mode: Mode, exclusive: bool, replicates: bool) -> &'static [Phase] {
    use Operation::*;
    match (mode, exclusive) {
        (Mode::Diff | Mode::DryRun(_), _) =>
            &[Pending, Validating, Staging, Completed],
        (Mode::Real(_), _) if replicates => &[
            Pending, Validating, Staging, RestoringPrimary, Verifying, Replicating, Resuming, Completed,
        ],
        (Mode::Real(Restore | Undo), false) =>
            &[Pending, Validating, Staging, Quiescing, RestoringPrimary, Verifying, RebuildingReplicas, Resuming, Completed],
        (Mode::Real(Restore | Undo), true) =>
            &[Pending, Validating, Quiescing, Staging, RestoringPrimary, Verifying, RebuildingReplicas, Resuming, Completed],
        (Mode::Real(Rebuild), false) =>
            &[Pending, Validating, Staging, Quiescing, Verifying, RebuildingReplicas, Resuming, Completed],
        (Mode::Real(Rebuild), true) =>
            &[Pending, Validating, Quiescing, Staging, Verifying, RebuildingReplicas, Resuming, Completed],
    }
}

/// Nothing, if this mode never enters `phase` on its way to Completed.
pub fn after(phase: Phase, mode: Mode, exclusive: bool, replicates: bool) -> Option<Phase> {
    phases(mode, exclusive, replicates).iter().copied().skip_while(|it| *it != phase).nth(1)
}

pub fn purpose(phase: Phase, is_alone: bool) -> &'static str {
    match phase {
        Quiescing if is_alone => "Getting ready to restart the server.",
        RebuildingReplicas if is_alone => "The server is back.",
        Pending | Validating => "Checking the target and recording its members.",
        Staging => "Trying the source beside the live data.",
        Quiescing => "Stopping and fencing the secondaries.",
        RestoringPrimary => "Swapping the restored database in, with one restart of the primary.",
        Verifying => "Waiting for the primary to turn ready.",
        RebuildingReplicas => "The primary is serving. Rebuilding the secondaries from it.",
        Replicating => "Waiting for the secondaries to pull the change. Every member is serving.",
        Resuming => "Handing the target back.",
        RollingBack => "Putting everything back.",
        Completed | Failed => "",
    }
}
