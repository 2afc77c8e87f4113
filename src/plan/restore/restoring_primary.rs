//! RestoringPrimary: arm the swap behind the fence, and restart the primary.

use derive_more::{AsMut, AsRef};
use jiff::Timestamp;

use super::{
    context::{Context, Next, PhaseContext},
    preflight::starts,
    shared::{
        aliases,
        exchange::{self, Exchange},
        fence::{self, Fence},
        hold, refusals,
        roster::{self, Published},
        tasks,
    },
};
use crate::{
    api::{Data, Member, Supplier},
    plan::runner::Slot,
    protocol::{self, Report, TaskKind, Work},
};

#[derive(Clone, Debug, PartialEq, AsRef, AsMut)]
pub struct RestoringPrimary {
    #[as_ref]
    #[as_mut]
    pub fence: Fence,
    #[as_ref]
    #[as_mut]
    pub exchange: Exchange,
    #[as_ref]
    #[as_mut]
    pub published: Published,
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
            (TaskKind::Swap, Swap::Armed) => Some(tasks::slot(context, task, member)),
            _ => None,
        }
    }
}

pub fn run(context: &PhaseContext<RestoringPrimary>) -> Next<RestoringPrimary> {
    let RestoringPrimary { fence, exchange: Exchange { locking, .. }, supplier, admin_changed, .. } = context.state;
    if matches!(context.state.swap, Swap::Done(_)) {
        return Ok(());
    }
    hold::keep(context)?;
    fence::keep(context, exchange::primary_meanwhile(context))?;
    refusals::template_unchanged(context)?;
    roster::settle(context)?;
    if context.state.swap == Swap::NotArmed {
        starts::primary_can_return(context, context.primary_member()?)?;
    }

    context.ensure(|progress, state| {
        (state.swap, progress.data, progress.terms.stale) = (Swap::Armed, Data::Unknown, true);
        progress.terms.admin_changed |= *admin_changed && context.target.capabilities().resets_admin_passwords;
    })?;
    let keep_previous = context.spec().keep_previous();
    let swap = Work::Swap(protocol::Swap { locking: *locking, identity: supplier.identity, keep_previous });
    let may_restart = aliases::await_last_dial(context, &fence.aliases, supplier.poll_seconds);
    Err(match exchange::run(context, swap, may_restart)? {
        Report::Swapped { at } => {
            context.save(|progress, state| (state.swap, progress.data) = (Swap::Done(at), Data::Restored))
        }
        other => tasks::refusal(other),
    })
}
