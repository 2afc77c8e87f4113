//! Has the API server judge each later write in a dry run, and checks the quotas.

use api::{Failure, Mode, Reason, protocol::TaskKind};
use model::{Message, text::sentence};

use super::{
    Check, Stop, TargetContext,
    later::{self, Batch, Later, Load},
    starts,
};
use crate::plan::{Action, Trial, after, restore::shared::standby, world::Limit};

/// An older answer is asked for again.
const FRESH_SECONDS: i64 = 30;

pub fn check(context: &TargetContext) -> Check {
    if context.mode == Mode::Diff {
        return Ok(());
    }
    let writes = later::writes(context)?;
    let is_staged = context.progress.supplier.is_some();
    let trials: Vec<_> = writes.iter().map(|later| later.trial.clone()).collect();
    let tried = context.world.tried.as_ref().filter(|tried| context.now < after(tried.at, FRESH_SECONDS));
    let Some(tried) = tried.filter(|tried| tried.question == Trial::digest(&trials)) else {
        return Err(Stop::act(Action::Try(trials)));
    };
    context.ensure(|progress| {
        let refused = writes.iter().zip(&tried.answers.refusals).filter(|(later, _)| is_needed(context, later));
        for (later, words) in refused.filter_map(|(later, words)| Some((later, words.as_ref()?))) {
            let (about, failure) = not_admitted(&later.trial, words);
            progress.problems.add(about, failure);
        }
        // Jobs that only save time would wait for ever for one whose place they have taken.
        let place_of = |task| writes.iter().position(|later| later.task() == Some(task));
        let (supply, swap) = (place_of(TaskKind::Supply), place_of(TaskKind::Swap));
        if !is_staged {
            let is_admitted = |place: usize| !matches!(tried.answers.refusals.get(place), Some(Some(_)));
            progress.may_copy = supply.is_some_and(is_admitted) && tried.answers.limits.is_some();
            progress.stands_by = standby::suits(context) && tried.answers.limits.is_some();
        }
        let Some(limits) = &tried.answers.limits else {
            return progress.warn("The operator may not list ResourceQuotas, so it has not checked that the restore fits them. That needs the chart value rights.resourceQuotas=true.");
        };
        for limit in limits {
            let about = format!("quota {} {}", limit.quota, limit.resource);
            let spare = progress.problems.note(&about, check_quota(limit, &writes, context.is_exclusive()));
            let cost = |place: Option<usize>| place.and_then(|place| limit.costs.get(place)).copied().unwrap_or(0.0);
            let fits = |cost: f64| cost <= 0.0 || spare.is_some_and(|spare| cost <= spare + ROUNDING);
            progress.may_copy &= fits(cost(supply));
            progress.stands_by &= is_staged || fits(cost(supply) + cost(swap));
        }
    })
}

/// The next pod of a member that keeps running is tried only to see what it takes of the quotas.
fn is_needed(context: &TargetContext, later: &Later) -> bool {
    match later.load {
        Load::Member { is_primary: true, runs: true } => starts::stops_primary(context),
        Load::Member { is_primary: false, .. } => !context.replicates(),
        load => load != Load::Supply,
    }
}

/// One policy refuses every object of a kind, so each kind is one problem.
fn not_admitted(trial: &Trial, words: &str) -> (&'static str, Failure) {
    const SETTINGS: &str = "Give it what is demanded with spec.jobs, or exempt it from that policy.";
    const ALLOW: &str = "Give the operator that right, or exempt it from that policy.";
    const REUSE: &str = "Set spec.cleanup.volumes: Reuse to rebuild in place, or change that policy.";
    let (about, way_out) = match trial {
        Trial::MemberPod(_) => ("member pods", "Correct the pod template or the policy."),
        Trial::Own(Action::CreateJob(_)) => ("jobs", SETTINGS),
        Trial::Own(Action::CreatePlaceholder(_)) => ("placeholders", SETTINGS),
        Trial::Own(Action::CreateClaim { .. } | Action::DeleteClaim { .. }) => ("claims", REUSE),
        Trial::Own(Action::DeletePod { .. }) => ("pod deletions", ALLOW),
        Trial::Own(Action::CreateSealingKey | Action::SaveIdentity { .. } | Action::SaveLastWrites { .. }) => {
            ("secrets", ALLOW)
        }
        Trial::Own(_) => ("target", ALLOW),
    };
    let what = match trial {
        Trial::MemberPod(member) => format!("The next pod of {member} would not be admitted."),
        Trial::Own(Action::CreateJob(order)) => {
            format!("The {} Job of {} would not be admitted.", TaskKind::from(&order.work), order.member)
        }
        Trial::Own(Action::CreatePlaceholder(name)) => format!("Placeholder pod {name} would not be admitted."),
        Trial::Own(action) => format!("The restore could not {action}."),
    };
    let message = Message::new(what).and(format!("The API server says: {}", sentence(words))).and(way_out);
    (about, Failure::new(Reason::NotAdmitted, message.to_string()))
}

/// Amounts are summed in floating point, and the smallest is a thousandth.
const ROUNDING: f64 = 1e-6;

/// Returns what is left over. With `stops_first`, Staging's Jobs run behind the fence.
fn check_quota(limit: &Limit, writes: &[Later], stops_first: bool) -> Result<f64, Failure> {
    let costs = |chosen: &dyn Fn(Load) -> bool| -> Vec<f64> {
        writes.iter().zip(&limit.costs).filter(|(later, _)| chosen(later.load)).map(|(_, cost)| *cost).collect()
    };
    let sum = |chosen: &dyn Fn(Load) -> bool| costs(chosen).iter().sum::<f64>();
    // A Job that does not fit waits for another to end. But an ended one is still an object, and `count/` counts those.
    let jobs = |batch| match limit.resource.starts_with("count/") {
        true => sum(&|load| load == Load::Job(batch)),
        false => costs(&|load| load == Load::Job(batch)).into_iter().fold(0.0, f64::max),
    };
    let fenced = sum(&|load| matches!(load, Load::Member { is_primary: true, .. } | Load::Placeholder));
    let running = sum(&|load| matches!(load, Load::Member { runs: true, .. }));
    let behind_fence =
        jobs(Batch::Swap).max(jobs(Batch::Seeds)).max(if stops_first { jobs(Batch::Staging) } else { 0.0 });
    let moments = [
        (sum(&|load| matches!(load, Load::Member { .. })), "the members"),
        (running + jobs(Batch::Staging), "the members and the Jobs beside them"),
        (fenced + behind_fence, "the primary, the placeholder pods and the Jobs"),
    ];
    let (peak, what) = moments.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let needed = limit.others + sum(&|load| load == Load::Lasting) + peak;
    if needed <= limit.hard + ROUNDING || limit.costs.iter().all(|cost| *cost <= 0.0) {
        return Ok(limit.hard - needed);
    }
    let Limit { quota, resource, .. } = limit;
    let counted = if peak > 0.0 { format!(" That counts {what}.") } else { String::new() };
    let (hard, needed) = (amount(resource, limit.hard), amount(resource, needed));
    let message = format!(
        "ResourceQuota {quota} allows {hard} {resource}, and the restore needs {needed}.{counted} Raise the quota, then restore again."
    );
    Err(Failure::new(Reason::InsufficientQuota, message))
}

/// As a quota would give it, rounded up.
fn amount(resource: &str, value: f64) -> String {
    let (unit, suffix) = match resource {
        _ if resource.ends_with("cpu") => (1e-3, "m"),
        _ if resource.ends_with("memory") || resource.ends_with("storage") => (f64::from(1 << 20), "Mi"),
        _ => (1.0, ""),
    };
    format!("{}{suffix}", (value / unit - ROUNDING).ceil().abs())
}
