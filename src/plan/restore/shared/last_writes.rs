//! A secondary may acknowledge a write up to one poll before the primary has it. So the two are compared once the
//! secondaries have stopped, when no more can come. A rebuild then fails. A swap is handed those writes in a Secret,
//! merges them in, and keeps them for an undo.

use api::{
    Allowance, Data, Failure, Member, PodName, Reason, Role, Timeout,
    protocol::{Report, Survey, Surveyed, TaskKind, Work},
};
use jiff::Timestamp;
use model::text::some_of;

use super::{Check, Context, Stop, TargetContext, tasks};
use crate::plan::{Action, after, restore::deadline::Deadline, together};

/// How long a whole restore waits for a Job that is stuck, before it goes on without its answer.
const PATIENCE_SECONDS: i64 = 60;

/// The secondaries whose last writes wait in a Secret.
pub fn handed_over(context: &Context) -> Vec<PodName> {
    let is_ahead = |found: &Option<Surveyed>| found.as_ref().is_some_and(|it| it.unreplicated_since.is_some());
    context.progress.surveys.iter().filter(|(_, found)| is_ahead(found)).map(|(member, _)| member.clone()).collect()
}

/// Whether the member may have served since Staging looked at it.
fn is_to_compare(context: &Context, member: &Member) -> bool {
    let (progress, terms) = (context.progress, context.terms());
    let may_have_served = member.role == Role::Secondary
        || terms.identities.contains_key(&member.name)
        || !terms.recorded.contains(&member.name);
    // The slot of an unreachable member has none.
    let has_volume = tasks::slot(context, TaskKind::Survey, member).claim.is_some_and(|claim| claim.volume.is_some());
    may_have_served && has_volume && !progress.is_surveyed(member)
}

/// Goes on once no write that only a stopped secondary has would be lost in silence.
pub fn compare(context: &TargetContext) -> Check {
    // Stale secondaries are meant to differ, and running ones pass their writes on.
    if context.allows(Allowance::UnreplicatedWrites) || context.found_stale() || context.replicates() {
        return Ok(());
    }

    let members: Vec<_> = context.others().iter().filter(|member| is_to_compare(context, member)).collect();
    let compared = compare_members(context, &members);
    if !context.rewinds_all() {
        return compared;
    }
    // The user asked to rewind, so a comparison that cannot be made is no cause to roll back.
    let served_at = context.progress.outage.and_then(|outage| outage.ended_at).filter(|_| has_swapped(context));
    let due = after(served_at.unwrap_or(context.began), PATIENCE_SECONDS);
    let timeout = if has_swapped(context) { Timeout::Verifying } else { Timeout::RestoringPrimary };
    let latest = Deadline::new(context, timeout, context.began).patience();
    let is_stuck = match &compared {
        Err(Stop::Fail { failure, .. }) => failure.reason != Reason::UnreplicatedWrites,
        Err(Stop::Wait(wait)) if wait.cause.reason().needs_attention() && context.now >= due => true,
        Err(Stop::Wait(_) | Stop::Act { .. }) => context.now >= latest,
        _ => false,
    };
    if !is_stuck {
        return compared.map_err(|stop| stop.or_wake_at(if context.now < due { due.min(latest) } else { latest }));
    }
    Err(context.save(|progress| {
        let names = some_of(members.iter().map(|member| &member.name), 5);
        progress.warn(format!(
            "The last writes to {names} could not be compared with the primary's, so a revocation among them is lost, and an undo may lack them."
        ));
        progress.terms.only_copies.extend(members.iter().map(|member| member.name.clone()));
        progress.surveys.extend(members.iter().map(|member| (member.name.clone(), None)));
    }))
}

fn has_swapped(context: &Context) -> bool {
    context.progress.data == Data::Restored
}

pub fn too_far_ahead(member: &PodName) -> Failure {
    let message = format!(
        "{member} has more changes that the primary lacks than a restore can carry over, so it would lose any revocation among them, and an undo could not bring them back. Let replication catch up, or restore with spec.allow: [UnreplicatedWrites] (cleanup.volumes: Retain keeps a copy)."
    );
    Failure::new(Reason::UnreplicatedWrites, message)
}

fn compare_members(context: &TargetContext, members: &[&Member]) -> Check {
    let watermark = match context.progress.surveys.get(&context.primary) {
        _ if members.is_empty() => return Ok(()),
        // 965e109 compared exclusive members in Staging, and kept no watermark.
        None if context.is_exclusive() => return Ok(()),
        None => return read_primary(context),
        Some(primary) => primary.as_ref().and_then(|primary| primary.watermark.as_ref()),
    };
    let Some(watermark) = watermark else {
        // Staging has kept the PVCs of secondaries whose primary had lost its database.
        let message = format!(
            "The database of {} could not be compared with the secondaries'. Rebuild again, or restore a backup.",
            context.primary
        );
        return if context.rewinds_all() { Ok(()) } else { Err(Stop::fail(Reason::PrimaryUnusable, message)) };
    };
    together(members.iter().map(|member| {
        let hand_over = context.mode.swaps() && !has_swapped(context);
        let asked = Survey { compare_with: Some(watermark.clone()), hand_over, ..Survey::default() };
        let found = survey(context, member, asked)?;
        let Surveyed { unreplicated_since, last_writes, .. } = found;
        if found.too_far_ahead && hand_over {
            return Err(too_far_ahead(&member.name).into());
        }
        let Some(sealed) = last_writes else { return Err(judge(context, &member.name, unreplicated_since)) };
        Err(context.act_then(Action::SaveLastWrites { member: member.name.clone(), sealed }, |progress| {
            let ahead = Surveyed { unreplicated_since, ..Surveyed::default() };
            progress.surveys.insert(member.name.clone(), Some(ahead));
        }))
    }))
}

fn judge(context: &TargetContext, member: &PodName, ahead_since: Option<Timestamp>) -> Stop {
    let finding =
        ahead_since.map(|since| format!("{member} stopped with changes, made since {since:.0}, that the primary"));
    if let Some(finding) = finding.as_ref().filter(|_| !context.rewinds_all()) {
        let way_out = "It passes them on once it runs again. Pause what writes to it, then try again. To lose such changes, restore with spec.allow: [UnreplicatedWrites].";
        return Stop::fail(Reason::UnreplicatedWrites, format!("{finding} does not have. {way_out}"));
    }
    context.save(|progress| {
        progress.surveys.insert(member.clone(), None);
        let Some(finding) = finding else { return };
        progress.warn(format!(
            "{finding} never got. Its PVC is rebuilt in place, and keeps that database under .kanidm-restore/previous."
        ));
        progress.terms.only_copies.insert(member.clone());
        progress.keep_in_place(member);
    })
}

fn read_primary(context: &TargetContext) -> Check {
    let asked = Survey { report_watermark: true, of_replaced: has_swapped(context), ..Survey::default() };
    let found =
        Surveyed { watermark: survey(context, context.primary_member()?, asked)?.watermark, ..Surveyed::default() };
    Err(context.save(|progress| drop(progress.surveys.insert(context.primary.clone(), Some(found)))))
}

fn survey(context: &TargetContext, member: &Member, survey: Survey) -> Check<Surveyed> {
    match tasks::run(context, member, Work::Survey(survey))? {
        Report::Surveyed { member, .. } => Ok(*member),
        other => Err(tasks::refusal(other)),
    }
}
