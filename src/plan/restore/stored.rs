//! Converts between the status, with its checkpoint, and the planner's typed state.
//!
//! A phase's state is written over the checkpoint, and leaves the other fields as earlier phases wrote them. The next
//! phase is then read from the result, just as it would be after a restart.

use api::{Checkpoint, Failure, KanidmRestoreStatus, Mode, Phase, SwapState, protocol::Locking};
use jiff::Timestamp;

use super::{
    cleaning_up::CleaningUp,
    context::{Progress, Record, Update},
    problems::Problems,
    quiescing::Quiescing,
    rebuilding_replicas::{Rebuild, RebuildingReplicas},
    replicating::Replicating,
    restoring_primary::{RestoringPrimary, Swap},
    resuming::Resuming,
    rolling_back::RollingBack,
    shared::{discard::StagingLeft, exchange::Exchange, hold::Release, last_writes::LastWrites, members::Published},
    staging::{Staging, Verdict},
    state::State,
    validating::Validating,
    verifying::Verifying,
};
use crate::plan::runner::Attempts;

pub struct Loaded {
    pub record: Option<Record>,
    pub quiesced: bool,
    pub progress: Progress,
    pub state: State,
}

pub fn load(status: &KanidmRestoreStatus, mode: Mode) -> Loaded {
    let stored = &status.checkpoint;
    let record = stored.target.clone().map(|target| Record {
        target,
        found_stale: stored.found_stale,
        were_ready: stored.were_ready.clone(),
        exclusive: stored.exclusive,
        can_pull: stored.can_pull,
    });
    let progress = Progress {
        members: status.members.clone(),
        data: status.data,
        outage: status.outage,
        backup: status.backup.clone(),
        safety_backup: status.safety_backup.clone(),
        changes: status.changes.clone(),
        credentials: status.credentials,
        verified_by: status.verified_by,
        deletes_previous: status.deletes_previous.clone(),
        undoable: status.undoable.clone(),
        available: status.available.clone(),
        diff: status.diff.clone(),
        blockers: status.blockers.clone(),
        warnings: status.warnings.clone(),
        terms: stored.terms.clone(),
        attempts: Attempts(stored.setbacks.clone()),
        problems: Problems(stored.problems.clone()),
        volume: stored.volume.clone(),
        asking: stored.asking.clone(),
        approval: stored.approval,
        stands_by: stored.stands_by,
        is_partial: stored.is_partial,
        replication: stored.replication.clone(),
        may_copy: stored.may_copy,
    };
    let state = load_state(status, mode, record.as_ref()).unwrap_or(State::Damaged);
    Loaded { record, quiesced: stored.quiesced || status.phase == Phase::Quiescing, progress, state }
}

fn load_state(status: &KanidmRestoreStatus, mode: Mode, record: Option<&Record>) -> Option<State> {
    let stored = &status.checkpoint;
    let locking = if stored.exclusive && !stored.can_pull { Locking::Stopped } else { stored.locking };
    let fence = stored.fence.clone();
    let exchange = Exchange { locking, restarted: stored.restarted.clone(), armed_at: stored.armed_at };
    let published = Published(stored.published.clone());
    let staging_left = if stored.litter { StagingLeft::Maybe } else { StagingLeft::No };
    let release = if stored.releasing { Release::SecretsGone } else { Release::NotBegun };
    let supplier = stored.supplier.clone();
    let last_writes = LastWrites { surveys: stored.surveys.clone(), unreachable: stored.unreachable.clone() };

    Some(match (status.phase, stored.failure.clone()) {
        (Phase::Pending, _) => State::Pending,
        (Phase::Validating, _) => State::Validating(Validating { record: record.cloned() }),
        (Phase::Completed | Phase::Failed, _) => State::Finished,
        _ if record.is_none() => return None,
        // Release 0.1.0 put a dry run in RollingBack.
        (Phase::Staging | Phase::RollingBack, Some(failure)) if !mode.holds_target() => {
            let since = stored.failed_at.or_else(|| status.phase_timestamps.get(&status.phase).copied())?;
            State::CleaningUp(CleaningUp { failure, since, staging_left })
        }
        (Phase::Staging, _) => State::Staging(Box::new(Staging {
            fence,
            staging_left,
            surveys: stored.surveys.clone(),
            staged: stored.staged.clone(),
            unreachable: stored.unreachable.clone(),
            recheck_at: stored.recheck_at,
            sealing_key_made: stored.sealing_key_made,
            growing_to: stored.growing_to,
            redialled: stored.redialled.clone(),
            safety_backup_done: stored.safety_backup_done,
            preflight_done: stored.preflight_done,
            verdict: supplier.map(|supplier| Verdict { supplier, locking }),
        })),
        _ if !mode.holds_target() => return None,
        (Phase::Quiescing, _) => {
            if supplier.is_none() && !stored.exclusive {
                return None;
            }
            State::Quiescing(Quiescing { fence, locking, poll_seconds: supplier.and_then(|it| it.poll_seconds) })
        }
        (Phase::RestoringPrimary, _) => State::RestoringPrimary(RestoringPrimary {
            fence,
            exchange,
            published,
            last_writes,
            supplier: supplier?,
            admin_changed: stored.staged.as_ref()?.admin_changed,
            swap: match stored.swap {
                SwapState::NotArmed => Swap::NotArmed,
                SwapState::Armed => Swap::Armed,
                SwapState::Swapped(at) => Swap::Done(at),
                SwapState::Disarmed | SwapState::Reverted(_) => return None,
            },
        }),
        (Phase::Verifying, _) => {
            let swapped_at = match (stored.swap, mode.swaps()) {
                (SwapState::Swapped(at), true) => Some(at),
                (SwapState::NotArmed, false) => None,
                _ => return None,
            };
            State::Verifying(Verifying { fence, exchange, published, last_writes, swapped_at })
        }
        (Phase::Replicating, _) => {
            stored.replication.as_ref()?.author?;
            State::Replicating(Replicating { exchange, poll_seconds: supplier?.poll_seconds })
        }
        (Phase::RebuildingReplicas, _) => State::RebuildingReplicas(RebuildingReplicas {
            fence,
            supplier: supplier?,
            cleaned_at: stored.cleaned_at,
            rebuild: if stored.unfenced { Rebuild::Done } else { Rebuild::Fenced(stored.rebuilt.clone()) },
        }),
        (Phase::Resuming, failure) => State::Resuming(Resuming { release, failure }),
        (Phase::RollingBack, failure) => State::RollingBack(RollingBack {
            failure: failure?,
            fence,
            exchange,
            swap: stored.swap,
            staging_left,
            release,
        }),
    })
}

pub fn store(status: &mut KanidmRestoreStatus, Update { progress, state }: Update<State>) {
    let Progress {
        members,
        data,
        outage,
        backup,
        safety_backup,
        changes,
        credentials,
        verified_by,
        deletes_previous,
        undoable,
        available,
        diff,
        blockers,
        warnings,
        terms,
        attempts,
        problems,
        volume,
        asking,
        approval,
        stands_by,
        is_partial,
        replication,
        may_copy,
    } = progress;
    (status.checkpoint.replication, status.checkpoint.may_copy) = (replication, may_copy);
    (status.members, status.data, status.outage) = (members, data, outage);
    (status.backup, status.changes, status.available) = (backup, changes, available);
    (status.blockers, status.warnings, status.safety_backup) = (blockers, warnings, safety_backup);
    (status.checkpoint.terms, status.checkpoint.setbacks) = (terms, attempts.0);
    status.diff = diff;
    (status.deletes_previous, status.undoable) = (deletes_previous, undoable);
    (status.credentials, status.verified_by) = (credentials, verified_by);
    (status.checkpoint.approval, status.checkpoint.stands_by) = (approval, stands_by);
    (status.checkpoint.problems, status.checkpoint.is_partial) = (problems.0, is_partial);
    (status.checkpoint.volume, status.checkpoint.asking) = (volume, asking);
    store_state(&mut status.checkpoint, state);
}

fn store_state(stored: &mut Checkpoint, state: State) {
    if let Some(fence) = state.fence() {
        stored.fence = fence.clone();
    }
    match state {
        State::Pending | State::Validating(Validating { record: None }) | State::Finished | State::Damaged => {}
        State::Validating(Validating {
            record: Some(Record { target, found_stale, were_ready, exclusive, can_pull }),
        }) => {
            (stored.target, stored.found_stale) = (Some(target), found_stale);
            (stored.were_ready, stored.exclusive, stored.can_pull) = (were_ready, exclusive, can_pull);
        }
        State::Staging(state) => {
            stored.litter = state.staging_left == StagingLeft::Maybe;
            (stored.surveys, stored.staged, stored.unreachable) = (state.surveys, state.staged, state.unreachable);
            (stored.recheck_at, stored.growing_to) = (state.recheck_at, state.growing_to);
            (stored.sealing_key_made, stored.redialled) = (state.sealing_key_made, state.redialled);
            (stored.preflight_done, stored.safety_backup_done) = (state.preflight_done, state.safety_backup_done);
            stored.locking = state.verdict.as_ref().map_or(stored.locking, |verdict| verdict.locking);
            stored.supplier = state.verdict.map(|verdict| verdict.supplier);
        }
        State::Quiescing(state) => (stored.quiesced, stored.locking) = (true, state.locking),
        State::RestoringPrimary(state) => {
            (stored.restarted, stored.published) = (state.exchange.restarted, state.published.0);
            (stored.armed_at, stored.surveys) = (state.exchange.armed_at, state.last_writes.surveys);
            (stored.swap, stored.litter) = match state.swap {
                Swap::NotArmed => (SwapState::NotArmed, true),
                Swap::Armed => (SwapState::Armed, true),
                Swap::Done(at) => (SwapState::Swapped(at), false),
            };
        }
        State::Verifying(state) => {
            (stored.restarted, stored.published) = (state.exchange.restarted, state.published.0);
            stored.surveys = state.last_writes.surveys;
        }
        State::Replicating(state) => {
            (stored.restarted, stored.armed_at) = (state.exchange.restarted, state.exchange.armed_at)
        }
        State::RebuildingReplicas(state) => {
            stored.cleaned_at = state.cleaned_at;
            match state.rebuild {
                Rebuild::Fenced(rebuilt) => stored.rebuilt = rebuilt,
                Rebuild::Done => stored.unfenced = true,
            }
        }
        State::Resuming(state) => stored.releasing = state.release == Release::SecretsGone,
        State::RollingBack(state) => {
            (stored.restarted, stored.swap) = (state.exchange.restarted, state.swap);
            stored.armed_at = state.exchange.armed_at;
            stored.litter = state.staging_left == StagingLeft::Maybe;
            stored.releasing = state.release == Release::SecretsGone;
        }
        State::CleaningUp(state) => stored.litter = state.staging_left == StagingLeft::Maybe,
    }
}

/// Turns the stored state into that of a restore that has failed, whose restart of the primary is a new one.
pub fn begin_way_out(status: &mut KanidmRestoreStatus, failure: Failure) {
    let stored = &mut status.checkpoint;
    (stored.failure, stored.restarted, stored.armed_at) = (Some(failure), None, None);
}

pub fn begin_cleanup(status: &mut KanidmRestoreStatus, failure: Failure, now: Timestamp) {
    (status.checkpoint.failure, status.checkpoint.failed_at) = (Some(failure), Some(now));
}
