//! Under SELinux, a pod that mounts a volume relabels it with its own level, which locks out a server at another.
//! A Job takes the level that its member's pod names. Where that names none, a Job without volumes asks the node.

use std::collections::BTreeMap;

use api::{
    Member, NodeName,
    protocol::{Report, TaskKind, Work},
};

use crate::plan::{
    restore::{Check, Context, TargetContext, shared::tasks},
    runner::Slot,
    together,
};

/// A node on which a Job would lock a serving member out.
pub fn relabelling_node<'a>(context: &TargetContext<'a>) -> Check<Option<&'a NodeName>> {
    let at_risk = context.progress.members.iter().rev().filter_map(|member| {
        let pod = context.member_pod(&member.name).filter(|pod| pod.is_serving() && pod.selinux_level.is_none())?;
        Some((pod.node.as_ref()?, member))
    });
    let mut found = None;
    together(BTreeMap::from_iter(at_risk).into_iter().map(|(node, member)| {
        match tasks::run_in(context, slot(member), Work::Selinux)? {
            Report::Selinux { own_level } => found = found.or(own_level.then_some(node)),
            other => return Err(tasks::refusal(other)),
        }
        Ok(())
    }))?;
    Ok(found)
}

/// The Job of a member that no longer serves may be on a node that is lost.
pub fn awaits<'a>(context: &Context, member: &'a Member) -> Option<Slot<'a>> {
    (!context.is_exclusive() && context.is_serving(&member.name)).then(|| slot(member))
}

fn slot(member: &Member) -> Slot<'_> {
    Slot::new(TaskKind::Selinux, &member.name, None)
}
