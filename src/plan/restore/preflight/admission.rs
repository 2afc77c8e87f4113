//! Has the API server judge each later write in a dry run.

use api::{Failure, Mode, Reason, protocol::TaskKind};
use model::{Message, text::sentence};

use super::{
    later::{self, Later, Load},
    quota, starts,
};
use crate::plan::{
    Action, Trial,
    restore::context::{Next, PhaseContext, PhaseState, Stop, TargetContext},
    time::after,
};

/// An older answer is asked for again.
const FRESH_SECONDS: i64 = 30;

/// `data_bytes` is known once Staging's Jobs have run.
pub fn check<S: PhaseState>(context: &PhaseContext<S>, data_bytes: Option<u64>) -> Next<S> {
    if context.mode == Mode::Diff {
        return Ok(());
    }
    let writes = later::writes(context, data_bytes)?;
    let trials: Vec<_> = writes.iter().map(|later| later.trial.clone()).collect();
    let tried = context.world.tried.as_ref().filter(|tried| context.now < after(tried.at, FRESH_SECONDS));
    let Some(tried) = tried.filter(|tried| tried.question == Trial::digest(&trials)) else {
        return Err(Stop::act(Action::Try(trials)));
    };
    context.ensure(|progress, _| {
        let refused = writes.iter().zip(&tried.answers.refusals).filter(|(later, _)| is_needed(context, later));
        for (later, words) in refused.filter_map(|(later, words)| Some((later, words.as_ref()?))) {
            let (about, failure) = not_admitted(&later.trial, words);
            progress.problems.add(about, failure);
        }
        let Some(limits) = &tried.answers.limits else {
            return progress.warn("The operator may not list ResourceQuotas, so it has not checked that the restore fits them. That needs the chart value rights.resourceQuotas=true.");
        };
        for limit in limits {
            let about = format!("quota {} {}", limit.quota, limit.resource);
            progress.problems.note(&about, quota::check(limit, &writes, context.is_exclusive()));
        }
    })
}

/// The next pod of a primary that keeps running is tried only to see what it takes of the quotas.
fn is_needed(context: &TargetContext, later: &Later) -> bool {
    later.load != Load::Member { is_primary: true, runs: true } || starts::stops_primary(context)
}

/// One policy refuses every object of a kind, so each kind is one problem.
fn not_admitted(trial: &Trial, words: &str) -> (&'static str, Failure) {
    const SETTINGS: &str = "Give it what is demanded with spec.jobs, or exempt it from that policy.";
    const ALLOW: &str = "Give the operator that right, or exempt it from that policy.";
    let (about, what, way_out) = match trial {
        Trial::MemberPod(member) => (
            "member pods",
            format!("The next pod of {member} would not be admitted."),
            "Correct the pod template or the policy.",
        ),
        Trial::Own(Action::CreateJob(order)) => {
            let task = TaskKind::from(&order.work);
            ("jobs", format!("The {task} Job of {} would not be admitted.", order.member), SETTINGS)
        }
        Trial::Own(Action::CreatePlaceholder(name)) => {
            ("placeholders", format!("Placeholder pod {name} would not be admitted."), SETTINGS)
        }
        Trial::Own(action) => {
            let (about, way_out) = match action {
                Action::CreateClaim { .. } | Action::DeleteClaim { .. } => {
                    ("claims", "Set spec.cleanup.volumes: Reuse to rebuild in place, or change that policy.")
                }
                Action::DeletePod { .. } => ("pod deletions", ALLOW),
                Action::CreateSealingKey | Action::SaveIdentity { .. } | Action::SaveLastWrites { .. } => {
                    ("secrets", ALLOW)
                }
                _ => ("target", ALLOW),
            };
            (about, format!("The restore could not {action}."), way_out)
        }
    };
    let message = Message::new(what).and(format!("The API server says: {}", sentence(words))).and(way_out);
    (about, Failure::new(Reason::NotAdmitted, message.to_string()))
}
