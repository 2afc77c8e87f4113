//! The fence: placeholder pods take the members' names, so that no scale-up can start one. A Deployment has no
//! such names, and no stale member either. It is only scaled.

use api::{Failure, PodName, Reason};

use super::{
    Check, Context, Stop, TargetContext,
    stopping::{PodWait, drained, stop, stopping},
};
use crate::{
    plan::{
        Action, Cause, Eviction, together,
        world::{Pod, Purpose},
    },
    target::Group,
};

/// With the fence standing a scale-up is harmless, so after this many the operator stops answering them.
const ANSWERED_CONFLICTS: u32 = 3;
/// Without it, each one may restart a member.
const MOST_CONFLICTS: u32 = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Primary {
    Runs,
    Stopped,
    /// By a scale to zero, for a pod that cannot be deleted safely.
    Restarts,
}

/// Goes on only while every placeholder stands and no member runs but, perhaps, the primary. A change that
/// replicates makes no member stale, and needs no fence.
pub fn keep(context: &TargetContext, primary: Primary) -> Check {
    if context.replicates() {
        return Ok(());
    }
    if !context.fixes_names() {
        return scale_alone(context, primary);
    }
    let (world, names) = (context.world, names(context, primary));
    let strays = || {
        let pods = world.pods.values().filter(|pod| world.is_member(pod));
        pods.filter(|pod| primary == Primary::Stopped || pod.name != context.primary)
    };
    let stands = strays().next().is_none() && names.iter().all(|name| world.pods.get(name).is_some_and(is_standing));

    if primary == Primary::Runs {
        remove_placeholders(context, |name| *name == context.primary)?;
    }
    if let Some(pod) = strays().find(|pod| stops_before_scaling(context, pod)) {
        return Err(Stop::act(Action::evict(pod, Eviction::Stop)));
    }
    for group in recorded_groups(context) {
        let runs_primary = primary == Primary::Runs && group.uid == context.primary_group.uid;
        // After a create has failed on a placeholder, only a write wakes the StatefulSet controller promptly.
        let harmless = stands && (!runs_primary || world.pods.contains_key(&context.primary));
        scale_down(context, group, runs_primary.into(), harmless)?;
    }
    together(strays().map(|pod| stop(context, pod)).chain(names.iter().map(|name| place(context, name))))
}

fn scale_alone(context: &TargetContext, primary: Primary) -> Check {
    let group = context.primary_group;
    match primary {
        Primary::Runs => drained(context, group).and_then(|()| scale_down(context, group, 1, false)),
        Primary::Restarts if group.replicas > 0 && group.scaled_down => {
            Err(Stop::act(lower_as_seen(context, group, 0)))
        }
        Primary::Restarts | Primary::Stopped => {
            scale_down(context, group, 0, false).and_then(|()| drained(context, group))
        }
    }
}

/// Removes the placeholders, then gives each group its replicas and its retention policy back.
pub fn lift(context: &TargetContext) -> Check {
    remove_placeholders(context, |_| true)?;
    for terms in &context.terms().groups {
        let Some(group) = context.target.groups.iter().find(|group| group.uid == terms.uid) else { continue };
        // Whoever removed our mark may have left the scale-down in place.
        if !group.scaled_down && !context.progress.fence.lowered.contains(&group.name) {
            continue;
        }
        if !context.fixes_names() {
            drained(context, group)?;
        }
        let kaniop_scales = context.target.busy.is_some();
        let endangers_primary = terms.replicas == 0 && terms.deletes_when_scaled && !kaniop_scales;
        if endangers_primary {
            empty(context, group)?;
        }
        let action = Action::Scale {
            group: group.name.clone(),
            uid: group.uid.clone(),
            resource_version: endangers_primary.then(|| group.resource_version.clone()),
            replicas: if kaniop_scales { group.replicas } else { terms.replicas },
            down: false,
            deletes_when_scaled: terms.deletes_when_scaled && !kaniop_scales,
        };
        return Err(context.act_then(action, |progress| progress.fence.lowered.retain(|name| *name != group.name)));
    }
    Ok(())
}

/// `whenScaled: Delete` takes the PVC of every pod that it finds above the replicas, even the primary's.
fn empty(context: &Context, group: &Group) -> Check {
    if group.replicas > 0 {
        return Err(Stop::act(lower(group, 0, None)));
    }
    let left = context.world.pods.values().find(|pod| context.world.is_member(pod) && pod.is_owned_by(&group.uid));
    left.map_or(Ok(()), |pod| Err(stopping(context, pod)))
}

fn recorded_groups<'a>(context: &'a TargetContext) -> impl Iterator<Item = &'a Group> {
    context.target.groups.iter().filter(|group| context.terms().groups.iter().any(|terms| terms.uid == group.uid))
}

fn is_standing(pod: &Pod) -> bool {
    pod.purpose == Purpose::Placeholder && pod.termination.is_none()
}

/// Every member's name and, for each group, the next ordinal's: under OrderedReady a scale-up stops there.
pub fn names(context: &TargetContext, primary: Primary) -> Vec<PodName> {
    if !context.fixes_names() {
        return Vec::new();
    }
    let members = || context.progress.members.iter().map(|member| &member.name);
    let next = recorded_groups(context).filter_map(|group| {
        let is_free = |name: &PodName| members().all(|member| member != name);
        let next = (0..=u32::MAX).map(|position| group.member(position)).find(is_free)?;
        let is_foreign = context.world.pods.get(&next).is_some_and(|pod| context.world.is_foreign(pod));
        (!is_foreign).then_some(next)
    });
    members().cloned().chain(next).filter(|name| primary == Primary::Stopped || *name != context.primary).collect()
}

/// The kubelet keeps to the first grace period that it hears of, and a scale-down gives the template's long one.
/// A pod that has come back since is left to the scale-down, in case that is refused.
fn stops_before_scaling(context: &TargetContext, pod: &Pod) -> bool {
    let is_unscaled = recorded_groups(context).any(|group| pod.is_owned_by(&group.uid) && !group.scaled_down);
    is_unscaled && pod.name != context.primary && pod.termination.is_none() && pod.created < context.began
}

fn scale_down(context: &TargetContext, group: &Group, replicas: u32, harmless: bool) -> Check {
    let fence = &context.progress.fence;
    if group.scaled_down && group.replicas == replicas && !group.deletes_when_scaled {
        return Ok(());
    }
    let action = lower_as_seen(context, group, replicas);
    if !fence.lowered.contains(&group.name) {
        return Err(context.act_then(action, |progress| progress.fence.lowered.push(group.name.clone())));
    }
    let Some(manager) = &group.scaled_by else { return Err(Stop::act(action)) };
    if harmless && group.replicas >= replicas && fence.conflicts >= ANSWERED_CONFLICTS {
        return Ok(());
    }
    let complaint = format!("Field manager {manager:?} is resetting the replicas of {group}.");
    if fence.conflicts >= MOST_CONFLICTS && !context.terms().stale {
        let message = format!("{complaint} The members could not be kept down. Suspend it, then restore again.");
        return Err(Stop::fail(Reason::ScaleConflict, message));
    }
    Err(context.act_then(action, |progress| {
        progress.fence.conflicts += 1;
        progress.fence.other_manager = Some(manager.clone());

        let outlook = if context.fixes_names() {
            "The fence keeps stale members from starting."
        } else {
            "Suspend it during a restore."
        };
        progress.warn(format!("{complaint} {outlook}"));
    }))
}

pub fn lower(group: &Group, replicas: u32, resource_version: Option<String>) -> Action {
    let (group, uid) = (group.name.clone(), group.uid.clone());
    Action::Scale { group, uid, resource_version, replicas, down: true, deletes_when_scaled: false }
}

/// With no fence, a write that rests on an old view could stop a new server, or start one beside the old.
fn lower_as_seen(context: &TargetContext, group: &Group, replicas: u32) -> Action {
    lower(group, replicas, (!context.fixes_names()).then(|| group.resource_version.clone()))
}

/// Someone else's pod with a member's name would keep the fence from standing.
pub fn names_are_free(context: &Context) -> Result<(), Failure> {
    if context.world.target.as_ref().is_some_and(|target| !target.capabilities().fixes_names) {
        return Ok(());
    }
    let pods = context.progress.members.iter().filter_map(|member| context.world.pods.get(&member.name));
    let mut foreign = pods.filter(|pod| context.world.is_foreign(pod) && pod.termination.is_none());
    let Some(pod) = foreign.next() else { return Ok(()) };
    let message = PodWait::NameTaken(pod.name.clone()).message(context.namespace());
    Err(Failure::new(Reason::MemberCannotStart, message.to_string()))
}

fn place(context: &Context, name: &PodName) -> Check {
    Err(match context.world.pods.get(name) {
        None => Stop::act(Action::CreatePlaceholder(name.clone())),
        Some(pod) if is_standing(pod) => return Ok(()),
        Some(pod) if pod.termination.is_some() => stopping(context, pod),
        Some(_) => PodWait::NameTaken(name.clone()).into(),
    })
}

fn remove_placeholders(context: &Context, chosen: impl Fn(&PodName) -> bool) -> Check {
    let placeholders = context.world.pods.values().filter(|it| it.purpose == Purpose::Placeholder && chosen(&it.name));
    together(placeholders.map(|pod| match pod.termination {
        None => Err(Stop::act(Action::evict(pod, Eviction::Ours))),
        Some(_) => Err(stopping(context, pod)),
    }))
}
