//! What must be known before a Job mounts a member's volume.

use std::collections::BTreeMap;

use api::{
    NodeName,
    protocol::{Report, TaskKind, Work},
};

use super::{Check, TargetContext};
use crate::plan::{restore::shared::tasks, runner::Poll, together};

/// A node on which a Job would lock a serving member out.
///
/// Under SELinux, a pod that mounts a volume relabels it with its own level, which locks out a server at another.
/// A Job takes the level that its member's pod names. Where that names none, a Job without volumes asks the node.
pub fn relabelling_node<'a>(context: &TargetContext<'a>) -> Check<Option<&'a NodeName>> {
    let at_risk = context.progress.members.iter().rev().filter_map(|member| {
        let pod = context.member_pod(&member.name).filter(|pod| pod.is_serving() && pod.selinux_level.is_none())?;
        Some((pod.node.as_ref()?, member))
    });
    let mut found = None;
    together(BTreeMap::from_iter(at_risk).into_iter().map(|(node, member)| {
        match tasks::run(context, member, Work::Selinux)? {
            Report::Selinux { own_level } => found = found.or(own_level.then_some(node)),
            other => return Err(tasks::refusal(other)),
        }
        Ok(())
    }))?;
    Ok(found)
}

/// With several PVCs, only the server's configuration may say which holds the database. A Job reads that.
/// Goes on once the target is read with the right volume.
pub fn locate(context: &TargetContext) -> Check {
    let workload = context.primary_group.workload.as_ref().map_err(Clone::clone)?;
    if workload.undecided.is_empty() {
        return Ok(());
    }
    let primary = context.primary_member()?;
    let slot = tasks::slot(context, TaskKind::Locate, primary);
    if context.progress.volume.is_some() {
        return Err(context.runner().working(slot).into());
    }
    // If it cannot tell, the guess stands, and a later Job says what is wrong.
    let database = match context.runner().poll(slot) {
        Poll::Lost(_) => None,
        _ => match tasks::run(context, primary, Work::Locate)? {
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
