//! When a secondary may be filled from the primary.

use crate::{
    api::{Member, Reason},
    plan::{
        Next, Pass, Stop, Wait, blockers, exchange,
        pass::{after, together},
        tasks,
        world::{Claim, Pod},
    },
    protocol::{Seed, TaskKind, Work},
};

/// Above this, replies that overlap may miss Kanidm's 5 s limit.
const ENTRIES_SEEDED_TOGETHER: u32 = 5000;
/// A seed that has run this long has booted its server, and had its reply or given up on it.
const REPLY_SECONDS: i64 = 15;
/// How long a claim of an unknown class gets to bind before a pod asks for it.
const BINDING_SECONDS: i64 = 3;

/// The seed Job's task, once its claim, the primary and the other seeds allow it to start.
pub fn work(pass: &Pass, member: &Member, claim: &Claim) -> Next<Work> {
    let supplier = pass.notes().supplier.as_ref();
    let Some((supplier, primary)) = supplier.and_then(|supplier| Some((supplier, supplier.fingerprint.clone()?)))
    else {
        return Err(Stop::fail(
            Reason::LostIdentity,
            format!("{} has no replication identity to supply {} with.", pass.primary, member.name),
        ));
    };
    if tasks::job_of(pass, TaskKind::Seed, member).is_none() {
        await_volume(pass, member, claim)?;
        if !pass.is_serving(&pass.primary) {
            return Err(exchange::starting(pass, &pass.primary));
        }
        await_turn(pass)?;
    }
    Ok(Work::Seed(Seed { domain_uuid: supplier.domain_uuid, primary, keep_previous: pass.spec().keep_previous() }))
}

/// A pod that asks too early for a claim that binds by itself is put off, with a Warning.
fn await_volume(pass: &Pass, member: &Member, claim: &Claim) -> Next {
    let binding = Stop::from(Wait::Binding(claim.name.clone()));
    let due = after(claim.created, BINDING_SECONDS);
    match blockers::waits_for_consumer(pass, claim) {
        _ if claim.volume.is_some() => Ok(()),
        Some(false) => Err(or_unbound(pass, member, binding)),
        None if pass.now < due => Err(binding.or_wake_at(due)),
        Some(true) | None => Ok(()),
    }
}

/// Only the primary's reply is pressed for time. Applying it takes far longer, and that may overlap.
fn await_turn(pass: &Pass) -> Next {
    if pass.status.backup.as_ref().is_some_and(|backup| backup.entries <= ENTRIES_SEEDED_TOGETHER) {
        return Ok(());
    }
    // After a failure, a seed may be asking again at any time.
    let has_failed = pass.notes().setbacks.iter().any(|setback| setback.task == TaskKind::Seed);
    together(pass.others().iter().map(|member| {
        let Some(job) = tasks::job_of(pass, TaskKind::Seed, member) else { return Ok(()) };
        let pod = tasks::pod_of(pass, job);
        if pod.is_some_and(|pod| pod.trouble.is_some() || pod.has_ended()) {
            return Ok(());
        }
        let wait = Stop::from(Wait::Job { task: TaskKind::Seed, member: member.name.clone() });
        match pod.and_then(Pod::running_since).filter(|_| !has_failed).map(|since| after(since, REPLY_SECONDS)) {
            Some(answered) if pass.now >= answered => Ok(()),
            Some(answered) => Err(wait.or_wake_at(answered)),
            None => Err(wait),
        }
    }))
}

/// Explains a wait by the member's new claim, if that cannot bind.
pub fn or_unbound(pass: &Pass, member: &Member, stop: Stop) -> Stop {
    match (&stop, blockers::unbound(pass, member)) {
        (Stop::Wait { .. }, Some(blocker)) => Wait::Blocked { message: blocker.message, unbound: true }.into(),
        _ => stop,
    }
}
