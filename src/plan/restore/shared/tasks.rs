//! Runs a restore's task on a member, with the Job runner.

use api::{
    Allowance, Approval, Failure, Member, Mode, Operation, Phase, PodName, Role, SafetyBackup,
    protocol::{
        Backup, IdentityChoice, Locking, Occasion, Origin, Report, Review, SetAside, Stage, Swap, TaskKind, Work,
    },
};

use super::{Check, Context, Stop, TargetContext, members, memory};
pub use crate::plan::runner::refusal;
use crate::{
    jobs::{JobOrder, Placement},
    plan::{
        Action,
        runner::{Slot, cause_of, giving_up},
        source,
        world::{Claim, Job},
    },
};

pub fn slot<'a>(context: &Context<'a>, task: TaskKind, member: &'a Member) -> Slot<'a> {
    let (progress, name) = (context.progress, &member.name);
    let is_wanted = |claim: &&Claim| match task {
        TaskKind::Selinux | TaskKind::Ask => false,
        TaskKind::Locate => !context.is_exclusive(),
        TaskKind::Survey => !progress.unreachable.contains(name),
        // A pull needs the volume only if the configuration is on it.
        TaskKind::Pull => progress.survey_of(name).is_some_and(|it| !it.files_on_volume.is_empty()),
        // These name only a PVC that the member will come back on.
        TaskKind::Schedule | TaskKind::Start => {
            let is_kept = member.role == Role::Primary || members::claim_to_delete(context, member).is_none();
            is_kept && claim.volume.is_some() && !is_taken(context, name)
        }
        _ => true,
    };
    let claim = context.claim(member).filter(|claim| claim.deleted.is_none()).filter(is_wanted);
    // The pod that Staging asked may still be there, with its older answer.
    let is_repeat = matches!(task, TaskKind::Schedule | TaskKind::Survey | TaskKind::Supply)
        && matches!(context.phase, Phase::RestoringPrimary | Phase::Verifying | Phase::RebuildingReplicas);
    Slot { task, member: name, claim, is_repeat }
}

pub fn job<'a>(context: &Context<'a>, task: TaskKind, member: &Member) -> Option<&'a Job> {
    context.runner().job(slot(context, task, member))
}

/// The task's report, once there is one.
pub fn run(context: &TargetContext, member: &Member, work: Work) -> Check<Report> {
    let slot = slot(context, TaskKind::from(&work), member);
    context.runner().report(slot, || Ok(order(context, slot, work)?), |cause| retry(context, slot, cause))
}

pub fn start(context: &TargetContext, slot: Slot, work: Work) -> Stop {
    order(context, slot, work).map_or_else(Stop::from, |order| Stop::act(Action::CreateJob(order.into())))
}

pub fn order(context: &TargetContext, slot: Slot, work: Work) -> Result<JobOrder, Failure> {
    let (progress, task) = (context.progress, slot.task);
    // A leftover may have no configuration of its own any more, and clearing needs only the database's path.
    let template_of = if task == TaskKind::Clear { &context.primary } else { slot.member };
    let mut order = context.runner().order(slot, work, template_of)?;
    // Its member's labels get it past the network policies.
    let is_redial = task == TaskKind::Survey && !slot.is_repeat && progress.redialled.contains(slot.member);
    order.likeness.labels |= is_redial || task == TaskKind::Supply;
    let refresh_bytes = match task {
        TaskKind::Seed if !progress.may_copy => progress.data_bytes(),
        // The secondary's own database is the best guess at the size.
        TaskKind::Pull => progress.survey_of(slot.member).and_then(|survey| survey.data_bytes).unwrap_or(0),
        _ => 0,
    };
    order.likeness.memory_limit = (refresh_bytes > 0).then(|| memory::to_receive(refresh_bytes));
    if task.asks_scheduler() && is_taken(context, slot.member) {
        order.placement = Placement::WithMember;
    }
    let Some(member) = progress.members.iter().find(|member| member.name == *slot.member) else { return Ok(order) };
    order.claim_id = order.claim_id.or_else(|| context.claim(member).map(Claim::id));
    // The node of a member that has just stopped has its volume, and may be cordoned. It may also have gone since.
    let is_first_survey = task == TaskKind::Survey && progress.attempts.count(task, slot.member) == 0;
    let has_same_claim = slot.claim.is_some() && members::recorded_claim(context, member).is_some();
    if is_first_survey && has_same_claim && order.placement == Placement::Anywhere {
        order.placement = member.node.clone().map_or(Placement::Anywhere, Placement::Node);
    }
    Ok(order)
}

pub fn stage(context: &TargetContext, origin: Origin) -> Work {
    let spec = context.spec();
    let Review { try_refresh, ask } = review(context);
    let is_unasked = spec.approval == Approval::Automatic || context.is_exclusive();
    Work::Stage(Box::new(Stage {
        origin,
        at: spec.at,
        sha256: spec.sha256.clone().or_else(|| Some(context.world.own_backup.clone()?.ok()?.sha256)),
        age_keys: source::age_keys(spec),
        fingerprints: spec.fingerprints(),
        keep_previous: spec.keep_previous,
        // An undo would be reading one of them.
        may_free_space: is_unasked && !spec.grow_volume && context.mode == Mode::Real(Operation::Restore),
        max_age: spec.max_age,
        allow_failed_verify: spec.allows(Allowance::FailedVerify) || spec.diff,
        dry_run: !context.mode.swaps(),
        try_refresh: try_refresh && !spec.diff,
        ask,
        selection: spec.selection(),
        // Members that stop first are approved before there can be a preview.
        needs_preview: !context.mode.swaps() || (spec.approval == Approval::Manual && !context.is_exclusive()),
        diff: spec.diff.then(|| source::diff_to(spec)),
    }))
}

pub fn review(context: &TargetContext) -> Review {
    let is_unprobed = context.workload_of(&context.primary).is_some_and(|workload| !workload.has_probe());
    Review {
        try_refresh: context.has_secondaries() && !context.progress.may_copy && !context.replicates(),
        ask: context.member_pod(&context.primary).and_then(|pod| pod.address).filter(|_| is_unprobed),
    }
}

pub fn swap(context: &Context, locking: Locking, identity: IdentityChoice) -> Swap {
    let (keep_previous, fingerprint) = (context.spec().keep_previous, context.spec().fingerprint());
    let author = context.progress.replication.as_ref().and_then(|replication| replication.author);
    Swap { locking, identity, keep_previous, fingerprint, last_writes: Vec::new(), stands_by: false, author }
}

pub fn set_aside(context: &Context, member: &Member) -> SetAside {
    let is_uncompared = context.allows(Allowance::UnreplicatedWrites);
    let is_only_copy = is_uncompared || context.terms().only_copies.contains(&member.name);
    SetAside { keep_previous: context.spec().keep_previous, is_only_copy }
}

/// Nothing, unless the spec gives it a destination.
pub fn safety_backup(context: &Context) -> Result<Option<Backup>, Failure> {
    let Some(field) = context.spec().safety_backup.as_ref().filter(|_| context.mode != Mode::Diff) else {
        return Ok(None);
    };
    let SafetyBackup { destination, encryption, .. } = SafetyBackup::read(field)?;
    let occasion = if context.mode.holds_target() { Occasion::Safety } else { Occasion::SafetyTrial };
    Ok(destination.map(|destination| Backup { destination, encryption, occasion, window: None }))
}

/// The scheduler would refuse any second pod that names the member's PVC.
fn is_taken(context: &Context, member: &PodName) -> bool {
    context.is_exclusive() && context.member_pod(member).is_some_and(|pod| pod.node.is_some())
}

/// For a report that does not answer the task.
pub fn retry_after(context: &Context, task: TaskKind, member: &Member, report: Report) -> Stop {
    retry(context, slot(context, task, member), &cause_of(report))
}

/// Makes the task run again as a new Job.
pub fn retry(context: &Context, slot: Slot, cause: &str) -> Stop {
    let Slot { task, member, .. } = slot;
    let count = context.progress.attempts.count(task, member) + 1;
    if let Some(stop) = giving_up(slot, count, cause).filter(|_| can_give_up(task)) {
        return stop;
    }
    context.save(|progress| {
        progress.attempts.add(task, member, cause, context.now);
        // The next exchange needs a restart of its own.
        if matches!(task, TaskKind::Swap | TaskKind::Revert | TaskKind::Replay) {
            progress.restarted = None;
        }
    })
}

/// Once there is no way back, or on the way back itself, only the deadline gives up.
fn can_give_up(task: TaskKind) -> bool {
    match task {
        TaskKind::Stage | TaskKind::List | TaskKind::Survey | TaskKind::Pull | TaskKind::Swap => true,
        TaskKind::Backup | TaskKind::Fetch | TaskKind::Review | TaskKind::History => true,
        TaskKind::Schedule | TaskKind::Start | TaskKind::Selinux | TaskKind::Locate => true,
        TaskKind::Revert | TaskKind::Discard | TaskKind::Seed | TaskKind::Clear | TaskKind::Ask => false,
        TaskKind::Supply | TaskKind::Follow | TaskKind::Replay => false,
    }
}
