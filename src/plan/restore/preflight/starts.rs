//! Never stop a member that cannot come back. Jobs name a member's node, and so start where its next pod could not.
//! So a pod with that member's placement asks the scheduler, and one with its images and mounts asks the kubelet.

use api::{
    Failure, Member, Reason, Role,
    protocol::{TaskKind, Work},
};
use model::text::sentence;

use super::{Check, Context, TargetContext};
use crate::{
    jobs::BACKUP_IMAGE_CONTAINER,
    plan::{Cause, after, restore::shared::tasks, runner::Poll, together, world::Pod},
};

/// The scheduler and the kubelet try again within 10 s, by which time a passing cause has gone.
const PATIENCE_SECONDS: i64 = 15;

/// Goes on once each member is known to be able to start, or its problem has been noted.
pub fn check(context: &TargetContext) -> Check {
    together(context.progress.members.iter().map(|member| {
        let about = format!("start {}", member.name);
        let Some(work) = question(context, member).filter(|_| !context.progress.problems.has(&about)) else {
            return Ok(());
        };
        let refusal = ask(context, member, work)?;
        refusal.map_or(Ok(()), |failure| Err(context.save(|progress| progress.problems.add(about, failure))))
    }))
}

/// Staging has asked the scheduler too, but that may be long ago.
pub fn primary_can_return(context: &TargetContext, primary: &Member) -> Check {
    if context.member_pod(&primary.name).is_none_or(|pod| pod.node.is_none()) {
        return Ok(());
    }
    ask(context, primary, Work::Schedule)?.map_or(Ok(()), |failure| Err(failure.into()))
}

pub fn stops_primary(context: &Context) -> bool {
    context.mode.reads_source() || (context.is_exclusive() && !context.spares_primary())
}

/// The members of a group share their images and mounts, so only the first of each asks the kubelet.
pub fn question(context: &TargetContext, member: &Member) -> Option<Work> {
    let must_start = |member: &Member| match member.role {
        Role::Primary => stops_primary(context) || !context.was_ready(&member.name),
        Role::Secondary => !context.replicates(),
        Role::Leftover => false,
    };
    let group = context.target.group_of(&member.name).filter(|_| must_start(member))?;
    let mut starting = context.progress.members.iter().filter(|it| must_start(it));
    let first = starting.find(|it| group.ordinal_of(it.name.as_str()).is_some())?;
    Some(if first.name == member.name { Work::Start } else { Work::Schedule })
}

/// Why the member could not start, once that is known.
fn ask(context: &TargetContext, member: &Member, work: Work) -> Check<Option<Failure>> {
    let (runner, slot) = (context.runner(), tasks::slot(context, TaskKind::from(&work), member));
    let pod = runner.pod_in(slot);
    if slot.task == TaskKind::Schedule && pod.is_some_and(|pod| pod.node.is_some()) {
        return Ok(None);
    }
    if let Some(pod) = pod.filter(|pod| pod.trouble.is_some() && !pod.has_ended() && pod.termination.is_none()) {
        let refuse_at = after(pod.created, PATIENCE_SECONDS);
        return match context.now >= refuse_at {
            true => Ok(Some(cannot_start(member, pod))),
            false => Err(runner.working(slot).until(refuse_at).into()),
        };
    }
    match runner.poll(slot) {
        // Our program may be unable to run in someone else's image, which says nothing about the member.
        Poll::Lost(cause)
            if slot.task == TaskKind::Start && context.progress.attempts.count(slot.task, slot.member) > 0 =>
        {
            let warning = format!("It could not be checked that {} can start again: {}", member.name, sentence(&cause));
            context.ensure(|progress| progress.warn(warning))?;
        }
        _ => drop(tasks::run(context, member, work)?),
    }
    Ok(None)
}

fn cannot_start(member: &Member, pod: &Pod) -> Failure {
    let (name, trouble) = (&member.name, sentence(pod.trouble.as_deref().unwrap_or_default()));
    let or_less = if member.role == Role::Secondary { ", or scale down to the members that can run" } else { "" };
    if pod.node.is_none() {
        let message = format!(
            "{name} could not be scheduled again once it has stopped. The scheduler says: {trouble} Uncordon or free a node that it can use{or_less}. Then restore again."
        );
        return Failure::new(Reason::MemberUnschedulable, message);
    }
    let (reason, what, way_out) = match trouble.contains(BACKUP_IMAGE_CONTAINER) {
        true => (Reason::InvalidSpec, "spec.backupImage cannot be used".to_owned(), "Correct it, then restore again."),
        false => (
            Reason::MemberCannotStart,
            format!("{name} could not start again once it has stopped"),
            "Supply what is missing, or correct the pod template. Then restore again.",
        ),
    };
    Failure::new(reason, format!("{what}. The kubelet says: {trouble} {way_out}"))
}
