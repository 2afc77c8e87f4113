//! RestoringPrimary: arm the swap behind the fence, and restart the primary.

use api::{
    Data, Member, Supplier,
    protocol::{self, Report, TaskKind, Work},
};
use derive_more::{AsMut, AsRef};
use jiff::Timestamp;

use super::{
    context::{Context, Next, PhaseContext},
    preflight::starts,
    shared::{
        exchange::{self, Exchange},
        fence::{self, Fence},
        following, hold,
        last_writes::{self, LastWrites},
        members::{self, Published},
        refusals, standby, supply, tasks,
    },
};
use crate::plan::{runner::Slot, stop::together};

#[derive(Clone, Debug, PartialEq, AsRef, AsMut)]
pub struct RestoringPrimary {
    pub fence: Fence,
    pub exchange: Exchange,
    pub published: Published,
    pub last_writes: LastWrites,
    pub supplier: Supplier,
    /// The staged admin credentials differ from the live ones.
    pub admin_changed: bool,
    pub swap: Swap,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Swap {
    NotArmed,
    /// A swap Job may exist, so only the disk knows which database the primary has.
    Armed,
    Done(Timestamp),
}

impl RestoringPrimary {
    pub fn awaits<'a>(&self, context: &Context<'a>, task: TaskKind, member: &'a Member) -> Option<Slot<'a>> {
        match (task, self.swap) {
            (TaskKind::Schedule, Swap::NotArmed) => Some(starts::second_slot(context, member)),
            (TaskKind::Survey, Swap::NotArmed) => self.last_writes.awaits(context, task, member),
            (TaskKind::Swap, Swap::Armed) => Some(tasks::slot(context, task, member)),
            _ => None,
        }
    }
}

pub fn run(context: &PhaseContext<RestoringPrimary>) -> Next<RestoringPrimary> {
    let RestoringPrimary { exchange: Exchange { locking, .. }, supplier, admin_changed, .. } = context.state;
    if matches!(context.state.swap, Swap::Done(_)) {
        return Ok(());
    }
    hold::keep(context)?;
    fence::keep(context, exchange::primary_meanwhile(context))?;
    refusals::template_unchanged(context)?;
    members::settle(context)?;
    if context.state.swap == Swap::NotArmed {
        // It cannot mount the Secrets of last writes. And 43ae573 let it stand by where the primary has yet to be read.
        let last_writes = &context.state.last_writes;
        let is_read = context.others().is_empty() || last_writes.surveys.contains_key(&context.primary);
        standby::keep_if(context, is_read && last_writes.handed_over().is_empty())?;
        supply::await_end(context)?;
        together([last_writes::compare(context), starts::primary_can_return(context, context.primary_member()?)])?;
    }

    context.ensure(|progress, state| {
        (state.swap, progress.data, progress.terms.stale) = (Swap::Armed, Data::Unknown, !context.replicates());
        progress.terms.admin_changed |= *admin_changed && context.target.capabilities().resets_admin_passwords;
    })?;
    let last_writes = context.state.last_writes.handed_over();
    let swap = protocol::Swap { last_writes, ..tasks::swap(context, *locking, supplier.identity) };
    standby::release(context, &swap)?;
    Err(match exchange::run(context, Work::Swap(swap)).map_err(|stop| following::start_early(context, stop))? {
        Report::Swapped { at, outcome } => context.save(|progress, state| {
            (state.swap, progress.data) = (Swap::Done(at), Data::Restored);
            let Some(outcome) = outcome else { return };
            (progress.changes, progress.credentials) =
                (outcome.changes.or(progress.changes.take()), Some(outcome.credentials));
            progress.undoable = outcome.undoable;
            progress.replication.iter_mut().for_each(|replication| replication.changed = outcome.changed.clone());
            outcome.warnings.iter().for_each(|warning| progress.warn(warning));
        }),
        other => tasks::refusal(other),
    })
}
