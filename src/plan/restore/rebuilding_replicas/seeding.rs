//! When a secondary may be filled from the primary.

use api::{
    Member, Reason,
    protocol::{Seed, Supply, TaskKind, Work},
};

use super::{Check, Context, Stop, TargetContext, state::needs_supply, waits::ClaimWait};
use crate::plan::{
    Cause, after,
    restore::shared::{blockers, exchange, memory, supply, tasks},
    runner::JobWait,
    together,
    world::{Claim, Pod},
};

/// Replies that overlap take about 2 s for this much, of the 5 s that Kanidm allows.
const BYTES_SEEDED_TOGETHER: u64 = 80 << 20;
/// A seed that has run this long has booted its server, and had its reply or given up on it.
const REPLY_SECONDS: i64 = 15;
/// How long a PVC of an unknown class gets to bind before a pod asks for it.
const BINDING_SECONDS: i64 = 3;

/// The seed Job's task, once its PVC, the primary and the other seeds allow it to start.
pub fn work(context: &TargetContext, member: &Member, claim: &Claim) -> Check<Work> {
    let supplier = context.supplier()?;
    let Some(primary) = supplier.fingerprint.clone() else {
        let message = format!("{} has no replication identity to supply {} with.", context.primary, member.name);
        return Err(Stop::fail(Reason::LostIdentity, message));
    };
    let mut supply = None;
    if tasks::job(context, TaskKind::Seed, member).is_none() {
        await_volume(context, member, claim)?;
        if !context.is_serving(&context.primary) {
            return Err(exchange::starting(context, &context.primary));
        }
        match supplier.replication_port.filter(|_| context.progress.may_copy) {
            Some(port) => supply = Some((supply::address(context, Supply::Copies)?, port).into()),
            None => await_turn(context)?,
        }
    }
    let set_aside = tasks::set_aside(context, member);
    Ok(Work::Seed(Seed { domain_uuid: supplier.domain_uuid, primary, set_aside, supply }))
}

pub fn start_supply(context: &TargetContext) -> Check {
    if needs_supply(context) { supply::address(context, Supply::Copies).map(drop) } else { Ok(()) }
}

/// A pod that asks too early for a PVC that binds by itself is put off, with a Warning.
fn await_volume(context: &Context, member: &Member, claim: &Claim) -> Check {
    let binding = ClaimWait::Binding(claim.name.clone());
    let due = after(claim.created, BINDING_SECONDS);
    match blockers::waits_for_consumer(context, claim) {
        _ if claim.volume.is_some() => Ok(()),
        Some(false) => Err(or_unbound(context, member, binding.into())),
        None if context.now < due => Err(binding.until(due).into()),
        Some(true) | None => Ok(()),
    }
}

/// In a refresh, only the primary's reply is pressed for time. Applying it takes far longer, and that may overlap.
fn await_turn(context: &TargetContext) -> Check {
    let (bytes, seeds) = (context.progress.data_bytes(), context.others().len());
    let is_small = bytes > 0 && bytes.saturating_mul(seeds as u64) <= BYTES_SEEDED_TOGETHER;
    // After a failure, a seed may be asking again at any time.
    let has_failed = context.progress.attempts.any_of(TaskKind::Seed);
    let is_tiny = bytes <= BYTES_SEEDED_TOGETHER / 10;
    if is_small && (is_tiny || !has_failed) && memory::primary_can_supply(context, bytes, seeds) {
        return Ok(());
    }
    together(context.others().iter().map(|member| {
        let Some(job) = tasks::job(context, TaskKind::Seed, member) else { return Ok(()) };
        let pod = context.runner().pod(job);
        if pod.is_some_and(|pod| pod.trouble.is_some() || pod.has_ended()) {
            return Ok(());
        }

        match pod.and_then(Pod::running_since).filter(|_| !has_failed).map(|since| after(since, REPLY_SECONDS)) {
            Some(answered) if context.now >= answered => Ok(()),
            answered => {
                Err(JobWait::Running { task: TaskKind::Seed, member: member.name.clone() }.until(answered).into())
            }
        }
    }))
}

/// Explains a wait by the member's new PVC, if that cannot bind.
pub fn or_unbound(context: &Context, member: &Member, stop: Stop) -> Stop {
    match (&stop, blockers::unbound(context, member)) {
        (Stop::Wait(_), Some(blocker)) => ClaimWait::Unbound(blocker).into(),
        _ => stop,
    }
}
