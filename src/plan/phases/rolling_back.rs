//! RollingBack: put back what this restore changed, and no more.

use crate::{
    api::{Data, Phase, SwapState},
    plan::{
        Next, Pass, deadline, exchange, failure,
        fence::{self, Primary},
        hold,
        pass::{after, together, warn},
        tasks,
    },
    protocol::{Report, TaskKind, Work},
};

/// A staging folder is not worth a longer wait: the next restore sweeps it.
const DISCARD_SECONDS: i64 = 45;

pub fn run(pass: &Pass) -> Next<Phase> {
    let notes = pass.notes();
    if !notes.releasing {
        hold::keep(pass)?;
        undo_swap(pass)?;
        together([put_members_back(pass), discard(pass)])?;
        tasks::all_gone(pass)?;
    }
    // A hold that was found with stale secondaries stays, for the next restore to take over.
    if !pass.spec().dry_run && !notes.found_stale {
        hold::release(pass)?;
    }
    Ok(Phase::Failed)
}

/// Only the disk knows whether an armed swap happened. Until it has answered, the fence stays.
fn undo_swap(pass: &Pass) -> Next {
    if !matches!(pass.notes().swap, SwapState::Armed | SwapState::Swapped(_)) {
        return Ok(());
    }
    fence::keep(pass, exchange::primary_meanwhile(pass))?;
    Err(match exchange::run(pass, Work::Revert(pass.notes().locking))? {
        Report::Reverted { at } => pass.record(|status| {
            status.data = if at.is_some() { Data::RolledBack } else { Data::Untouched };
            let notes = &mut status.checkpoint;
            notes.swap = at.map_or(SwapState::Disarmed, SwapState::Reverted);
            notes.litter = false;
            notes.terms.admin_changed &= notes.found_stale;
        }),
        other => tasks::set_back(pass, TaskKind::Revert, pass.primary_member()?, tasks::cause_of(other)),
    })
}

fn put_members_back(pass: &Pass) -> Next {
    let notes = pass.notes();
    if pass.spec().dry_run || (notes.found_stale && !notes.quiesced) {
        return Ok(());
    }
    if notes.found_stale {
        fence::keep(pass, Primary::Runs)?;
    } else {
        hold::mark_stale(pass, false)?;
        fence::lift(pass)?;
    }
    if !notes.quiesced || pass.target.busy.is_some() {
        return Ok(());
    }
    let reverted_at = match notes.swap {
        SwapState::Reverted(at) => Some(at),
        _ => None,
    };
    // Members start in order, so none can be expected back behind a primary that was down already.
    if !notes.were_ready.contains(&pass.primary) {
        return Ok(());
    }
    deadline::if_time_allows(pass, exchange::primary_serves(pass, reverted_at))?;
    let absent = notes.were_ready.iter().filter(|member| !notes.found_stale && !pass.is_serving(member));
    deadline::if_time_allows(pass, together(absent.map(|member| Err(exchange::starting(pass, member)))))
}

fn discard(pass: &Pass) -> Next {
    if !pass.notes().litter {
        return Ok(());
    }
    let forget = |warning: Option<&str>| {
        pass.record(|status| {
            status.checkpoint.litter = false;
            warning.into_iter().for_each(|warning| warn(status, warning.to_owned()));
        })
    };
    let left = Some(failure::LITTER_WARNING);
    let due = after(deadline::phase_began(pass), DISCARD_SECONDS);
    if !failure::primary_claim_stands(pass) {
        return Err(forget(None));
    }
    // A Job on an exclusive volume would keep the primary down for longer.
    if pass.notes().exclusive || pass.now >= due {
        return Err(forget(left));
    }
    Err(match tasks::run(pass, pass.primary_member()?, Work::Discard).map_err(|stop| stop.or_wake_at(due))? {
        Report::Tidied => forget(None),
        _ => forget(left),
    })
}
