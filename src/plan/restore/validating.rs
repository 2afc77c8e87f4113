//! Validating: record the members, take the hold, and ask all that can be asked without mounting a volume.

use api::{Allowance, Failure, GroupTerms, Member, Mode, PodName, Reason, RecordedTarget, Role, Terms};
use model::{Message, text::some_of};

use super::{
    Check, Context, Progress, Stop, TargetContext,
    preflight::{admission, forecast, mounting, starts},
    shared::{approval, following, hold, members, refusals, tasks},
};
use crate::plan::{Action, Cause};

#[derive(Debug)]
struct EarlierRestore(Vec<PodName>);

impl Cause for EarlierRestore {
    fn reason(&self) -> Reason {
        Reason::AwaitingEarlierRestore
    }

    fn message(&self, _: &str) -> Message {
        Message::new(format!("Waiting for the pods of an earlier restore to end: {}.", some_of(&self.0, 5)))
    }
}

pub fn run(context: &TargetContext) -> Check {
    // Until the hold is ours the target can change under us, so the record follows it.
    let is_unheld = context.mode.holds_target() && !context.has_hold();
    if context.progress.target.is_none() || is_unheld || has_other_volume(context) {
        refusals::check(context)?;
        let recorded = record(context)?;
        context.ensure(|progress| *progress = recorded)?;
    }
    if context.mode.holds_target() {
        hold::keep(context)?;
        await_earlier_restores(context)?;
    }
    record_primary_claim(context)?;
    admission::check(context)?;
    if !context.is_exclusive() {
        check_selinux(context)?;
    }
    mounting::locate(context)?;
    // Members that must stop first do so before Staging could ask for approval, or whether they can come back.
    if context.is_exclusive() { approval::await_it(context).and_then(|()| starts::check(context)) } else { Ok(()) }
}

/// The primary was recorded with a guess at its PVC, which was wrong.
fn has_other_volume(context: &TargetContext) -> bool {
    let recorded = context.progress.members.first().zip(context.workload_of(&context.primary));
    recorded.is_some_and(|(primary, workload)| primary.claim != workload.data.claim_of(&primary.name))
}

fn check_selinux(context: &TargetContext) -> Check {
    let Some(node) = mounting::relabelling_node(context)? else { return Ok(()) };
    let cause = format!("Under SELinux on node {node}, a Job would relabel the volume under its server");
    let remedy = "Set securityContext.seLinuxOptions.level in the pod template to avoid that.";
    if !context.mode.holds_target() {
        return Err(not_shareable(&cause, remedy).into());
    }
    Err(context.save(|progress| {
        progress.exclusive = true;
        warn_of_stop(&cause, remedy, progress);
        (progress.may_copy, progress.stands_by) = (false, false);
        forecast::rebuild_instead(context, progress);
    }))
}

fn not_shareable(cause: &str, remedy: &str) -> Failure {
    let why = format!("{cause}, and a dry run stops nothing. A real restore works: it stops the members first.");
    Failure::new(Reason::VolumeNotShareable, Message::new(why).and(remedy).to_string())
}

fn warn_of_stop(cause: &str, remedy: &str, progress: &mut Progress) {
    if !progress.can_pull {
        let warning = format!(
            "{cause}, so the restore must stop the primary first. Logins stop until its Jobs on that volume are done."
        );
        progress.warn(Message::new(warning).and(remedy).to_string());
    }
}

fn record(context: &TargetContext) -> Result<Progress, Failure> {
    let mut terms = terms(context);
    let mut members = members::find(context, &terms.groups)?;
    // Each save works the states out, so a record without them would never match the saved one.
    members.iter_mut().zip(&context.progress.members).for_each(|(member, saved)| member.state = saved.state);
    terms.recorded.extend(members.iter().skip(1).map(|member| member.name.clone()));
    let (target, workload) = (context.target, context.primary_group.workload.clone()?);
    let is_exclusive = |member: &Member| {
        let mut others =
            workload.other_claims(&member.name).into_iter().filter_map(|name| context.world.claims.get(&name));
        context.claim(member).map_or(workload.data.is_exclusive(), |claim| claim.exclusive)
            || others.any(|claim| claim.exclusive)
    };
    let mut progress = context.progress.clone();
    progress.target =
        Some(RecordedTarget { kind: target.kind, uid: target.uid.clone(), template: workload.digest.clone() });
    progress.were_ready = members.iter().map(|it| it.name.clone()).filter(|name| context.is_serving(name)).collect();
    (progress.found_stale, progress.exclusive) = (terms.stale, members.iter().any(is_exclusive));
    // Replication shows neither which leftovers the primary trusts, nor a way to a new identity.
    progress.can_pull = !context.mode.reads_source()
        && context.is_serving(&context.primary)
        && !context.allows(Allowance::LostIdentity)
        && tasks::safety_backup(context)?.is_none()
        && members.iter().all(|member| member.role != Role::Leftover);
    if progress.exclusive && !context.mode.holds_target() {
        return Err(not_shareable("A member's PVC is ReadWriteOncePod, so no Job can read it beside its server", ""));
    }
    (progress.members, progress.terms, progress.warnings) = (members, terms, Vec::new());
    progress.replication = following::may_replicate(context, &progress).then(Default::default);
    if context.mode != Mode::Diff {
        look_ahead(context, &mut progress);
    }
    Ok(progress)
}

/// A hold that is taken over knows the counts from before its restore scaled down.
fn terms(context: &TargetContext) -> Terms {
    let found = context.hold().map(|hold| hold.terms.clone()).unwrap_or_default();
    let groups = context.target.groups.iter().map(|group| {
        let earlier = found.groups.iter().find(|terms| terms.name == group.name && (group.scaled_down || found.stale));
        GroupTerms {
            name: group.name.clone(),
            uid: group.uid.clone(),
            replicas: earlier.map_or(group.replicas, |terms| terms.replicas),
            deletes_when_scaled: earlier.map_or(group.deletes_when_scaled, |terms| terms.deletes_when_scaled),
        }
    });
    let groups = groups.collect();
    match found.stale {
        true => Terms { groups, ..found },
        false => Terms { groups, admin_changed: found.admin_changed, recorded: found.recorded, ..Terms::default() },
    }
}

/// Notes, or warns of, what the later phases would meet.
fn look_ahead(context: &TargetContext, progress: &mut Progress) {
    let lookalikes = some_of(members::lookalikes(context, &progress.members), 5);
    let stopped =
        progress.members.iter().filter(|member| member.role == Role::Primary || progress.replication.is_none());
    let held = stopped.filter_map(|member| context.member_pod(&member.name)).find(|pod| !pod.finalizers.is_empty());

    let others_stand = refusals::other_claims_stand(context, &progress.members);
    progress.problems.note("other claims", others_stand);
    if progress.exclusive {
        warn_of_stop("A PVC is ReadWriteOncePod", "", progress);
    }
    if let Some(pod) = held {
        progress.warn(format!(
            "Pod {} has the finalizer {}. The restore stops it, and then waits for the controller that set that.",
            pod.name,
            some_of(&pod.finalizers, 3)
        ));
    }
    if context.spec().safety_backup.is_some() && tasks::safety_backup(context) == Ok(None) {
        progress.warn("spec.safetyBackup has no destination, so none is taken. The replaced database is always kept, and source.previous brings it back.");
    }
    if !lookalikes.is_empty() {
        progress.warn(format!(
            "PVC {lookalikes} has a member's name but not the target's labels, so it is left alone. If it holds old Kanidm data, delete it before scaling up."
        ));
    }
    if progress.replication.is_none() {
        forecast::rebuild(context, progress);
    }
}

/// A swap that an earlier restore armed must not fire in the middle of this one.
fn await_earlier_restores(context: &Context) -> Check {
    let pods = context.world.pods.values().filter(|pod| !pod.has_ended());
    let earlier = pods.filter(|pod| pod.assignment().is_some_and(|job| !job.dry_run && !context.is_us(&job.restore)));
    let names: Vec<_> = earlier.map(|pod| pod.name.clone()).collect();
    if names.is_empty() { Ok(()) } else { Err(EarlierRestore(names).into()) }
}

/// A primary that has lost its PVC gets a new one.
fn record_primary_claim(context: &TargetContext) -> Check {
    let primary = context.primary_member()?;
    match context.claim(primary) {
        _ if primary.claim_uid.is_some() => Ok(()),
        None if context.mode.swaps() => Err(Stop::act(Action::CreateClaim { member: primary.name.clone() })),
        None => {
            let message =
                format!("The primary has no PVC {}. Only a real restore from a backup makes one.", primary.claim);
            Err(Stop::fail(Reason::PrimaryUnusable, message))
        }
        Some(claim) => context.ensure(|progress| {
            let primaries = progress.members.iter_mut().filter(|member| member.role == Role::Primary);
            primaries.for_each(|primary| primary.claim_uid = Some(claim.uid.clone()));
        }),
    }
}
