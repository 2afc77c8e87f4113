//! The wait for approval, between the preflight and Quiescing.

use api::{ApprovalState, Member};

use super::state::{Staging, Verdict};
use crate::plan::{
    restore::{
        context::{Next, PhaseContext},
        shared::{approval, standby},
    },
    time::after,
};

/// After a longer wait the preflight's answers are asked for again.
const LONG_SECONDS: i64 = 60;

pub fn run(context: &PhaseContext<Staging>, primary: &Member, verdict: &Verdict) -> Next<Staging> {
    if !approval::is_pending(context) {
        return Ok(());
    }
    let is_approved = context.spec().approved;
    let ApprovalState::Asked(since) = context.progress.approval else {
        if !is_approved && standby::suits(context, verdict.locking) {
            standby::start(context, primary, &verdict.supplier)?;
        }
        return approval::await_it(context);
    };
    let stale_at = after(since, LONG_SECONDS);
    if context.now < stale_at {
        return approval::await_it(context).map_err(|stop| stop.or_wake_at(stale_at));
    }
    context.ensure(|progress, _| progress.stands_by = false)?;
    if !is_approved {
        return approval::await_it(context);
    }
    Err(context.save(|progress, state| {
        progress.approval = ApprovalState::Given(context.now);
        (state.verdict, state.preflight_done, state.recheck_at) = (None, false, None);
        state.surveys.clear();
    }))
}
