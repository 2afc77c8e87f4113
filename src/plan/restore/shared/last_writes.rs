//! A secondary may acknowledge a write up to one poll before the primary has it. So a rebuild compares the two again
//! once the secondaries have stopped, when no more can come.

use std::collections::BTreeMap;

use super::tasks;
use crate::{
    api::{Allowance, Member, PodName, Reason, Role},
    plan::{
        restore::context::{Context, Has, Next, PhaseContext, Stop},
        runner::Slot,
        stop::together,
    },
    protocol::{Report, Survey, Surveyed, TaskKind, Work},
};

#[derive(Clone, Debug, PartialEq)]
pub struct LastWrites {
    /// The primary with its watermark, and each secondary that has been found to have nothing more.
    pub surveys: BTreeMap<PodName, Option<Surveyed>>,
    /// Secondaries whose volume Staging could not mount, and was allowed to do without.
    pub unreachable: Vec<PodName>,
}

impl LastWrites {
    pub fn awaits<'a>(&self, context: &Context<'a>, task: TaskKind, member: &'a Member) -> Option<Slot<'a>> {
        (task == TaskKind::Survey && !self.surveys.contains_key(&member.name)).then(|| slot(context, member))
    }

    /// Whether the member may have served since Staging looked at it.
    fn is_to_compare(&self, context: &Context, member: &Member) -> bool {
        let terms = context.terms();
        let may_have_served = member.role == Role::Secondary
            || terms.identities.contains_key(&member.name)
            || !terms.recorded.contains(&member.name);
        let has_volume = slot(context, member).claim.is_some_and(|claim| claim.volume.is_some());
        may_have_served
            && has_volume
            && !self.unreachable.contains(&member.name)
            && !self.surveys.contains_key(&member.name)
    }
}

/// Goes on once the primary is known to have all that the stopped secondaries have.
pub fn compare<S: Has<LastWrites>>(context: &PhaseContext<S>) -> Next<S> {
    // Stale secondaries are meant to differ. Exclusive ones had stopped already when Staging compared them.
    if context.spec().allows(Allowance::UnreplicatedWrites) || context.found_stale() || context.is_exclusive() {
        return Ok(());
    }
    let state = context.state.as_ref();
    let members: Vec<_> = context.others().iter().filter(|member| state.is_to_compare(context, member)).collect();
    if members.is_empty() {
        return Ok(());
    }
    let Some(watermark) = state.surveys.get(&context.primary).and_then(|it| it.as_ref()?.watermark.as_ref()) else {
        return read_primary(context);
    };
    together(members.into_iter().map(|member| {
        let found = survey(context, member, Survey { compare_with: Some(watermark.clone()), ..Survey::default() })?;
        Err(match found.unreplicated_since {
            None => context.save(|_, state| drop(state.as_mut().surveys.insert(member.name.clone(), None))),
            Some(since) => Stop::fail(
                Reason::UnreplicatedWrites,
                format!(
                    "{} stopped with changes, made since {since:.0}, that the primary does not have. It passes them on once it runs again. Pause what writes to it, then rebuild again. To lose such changes, restore with spec.allow: [UnreplicatedWrites].",
                    member.name
                ),
            ),
        })
    }))
}

fn read_primary<S: Has<LastWrites>>(context: &PhaseContext<S>) -> Next<S> {
    let found = survey(context, context.primary_member()?, Survey { report_watermark: true, ..Survey::default() })?;
    if found.watermark.is_none() {
        let message = format!("The database of {} can no longer be read. Restore a backup instead.", context.primary);
        return Err(Stop::fail(Reason::PrimaryUnusable, message));
    }
    Err(context.save(|_, state| drop(state.as_mut().surveys.insert(context.primary.clone(), Some(found)))))
}

fn survey<S: Has<LastWrites>>(context: &PhaseContext<S>, member: &Member, survey: Survey) -> Next<S, Surveyed> {
    match tasks::run_in(context, slot(context, member), Work::Survey(survey))? {
        Report::Surveyed { member, .. } => Ok(*member),
        other => Err(tasks::refusal(other)),
    }
}

/// The pod of Staging's survey may still be there, with its older answer.
fn slot<'a>(context: &Context<'a>, member: &'a Member) -> Slot<'a> {
    Slot { is_repeat: true, ..tasks::slot(context, TaskKind::Survey, member) }
}
