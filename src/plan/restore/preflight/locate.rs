//! With several PVCs, only the server's configuration may say which holds the database. A Job reads that.

use api::{
    Member,
    protocol::{Report, TaskKind, Work},
};

use crate::plan::{
    restore::{Check, Context, TargetContext, shared::tasks},
    runner::{Poll, Slot},
};

/// Goes on once the target is read with the right volume.
pub fn volume(context: &TargetContext) -> Check {
    let workload = context.primary_group.workload.as_ref().map_err(Clone::clone)?;
    if workload.undecided.is_empty() {
        return Ok(());
    }
    let slot = slot(context, context.primary_member()?);
    if context.progress.volume.is_some() {
        return Err(context.runner().working(slot).into());
    }
    // If it cannot tell, the guess stands, and a later Job says what is wrong.
    let database = match context.runner().poll(slot) {
        Poll::Lost(_) => None,
        _ => match tasks::run_in(context, slot, Work::Locate)? {
            Report::Located { database } => database,
            _ => None,
        },
    };
    let volume = workload.volume_for(database.as_deref());
    Err(context.save(|progress| {
        progress.volume = Some(volume.to_owned());
        if volume != workload.data.volume() {
            progress.problems.0.clear();
        }
    }))
}

pub fn awaits<'a>(context: &Context<'a>, member: &'a Member) -> Option<Slot<'a>> {
    context.progress.volume.is_none().then(|| slot(context, member))
}

fn slot<'a>(context: &Context<'a>, member: &'a Member) -> Slot<'a> {
    let slot = tasks::slot(context, TaskKind::Locate, member);
    Slot { claim: slot.claim.filter(|_| !context.is_exclusive()), ..slot }
}
