//! The fence: placeholder pods take the members' names, so that no scale-up can start one.

use super::{
    Action, Eviction, Next, Pass, Stop, Wait, aliases, deadline,
    pass::{after, together, warn},
    world::{Pod, Purpose, Termination},
};
use crate::{
    api::{PodName, Reason},
    target::Group,
};

/// With the fence standing a scale-up is harmless, so after this many the operator stops answering them.
const ANSWERED_CONFLICTS: u32 = 3;
/// Without it, each one may restart a member.
const MOST_CONFLICTS: u32 = 40;
const OVERDUE_SECONDS: i64 = 15;

#[derive(Clone, Copy, PartialEq)]
pub enum Primary {
    Runs,
    Stopped,
}

/// Goes on only while every placeholder stands and no member runs but, perhaps, the primary.
pub fn keep(pass: &Pass, primary: Primary) -> Next {
    let names = names(pass, primary);
    let strays = || {
        let pods = pass.world.pods.values().filter(|pod| pass.world.is_member(pod));
        pods.filter(|pod| primary == Primary::Stopped || pod.name != pass.primary)
    };
    let stands =
        strays().next().is_none() && names.iter().all(|name| pass.world.pods.get(name).is_some_and(is_standing));

    if primary == Primary::Runs {
        remove_placeholders(pass, |name| *name == pass.primary)?;
    }
    if let Some(pod) = strays().find(|pod| stops_before_scaling(pass, pod)) {
        return Err(Stop::act(Action::evict(pod, Eviction::Stop)));
    }
    for group in recorded_groups(pass) {
        let runs_primary = primary == Primary::Runs && group.uid == pass.primary_group.uid;
        // After a create has failed on a placeholder, only a write wakes the StatefulSet controller promptly.
        let harmless = stands && (!runs_primary || pass.world.pods.contains_key(&pass.primary));
        scale_down(pass, group, runs_primary.into(), harmless)?;
    }
    together(strays().map(|pod| stop(pass, pod)).chain(names.iter().map(|name| place(pass, name))))
}

/// Removes the placeholders, then gives each group its replicas and its retention policy back.
pub fn lift(pass: &Pass) -> Next {
    aliases::remove(pass)?;
    remove_placeholders(pass, |_| true)?;
    for terms in &pass.notes().terms.groups {
        let Some(group) = pass.target.groups.iter().find(|group| group.uid == terms.uid) else { continue };
        // Whoever removed our mark may have left the scale-down in place.
        let was_lowered = pass.notes().scaling.lowered.contains(&group.name);
        if !group.scaled_down && !was_lowered {
            continue;
        }
        let kaniop_scales = pass.target.busy.is_some();
        let endangers_primary = terms.replicas == 0 && terms.deletes_when_scaled && !kaniop_scales;
        if endangers_primary {
            empty(pass, group)?;
        }
        let action = Action::Scale {
            group: group.name.clone(),
            uid: group.uid.clone(),
            resource_version: endangers_primary.then(|| group.resource_version.clone()),
            replicas: if kaniop_scales { group.replicas } else { terms.replicas },
            down: false,
            deletes_when_scaled: terms.deletes_when_scaled && !kaniop_scales,
        };
        return Err(
            pass.act_then(action, |status| status.checkpoint.scaling.lowered.retain(|name| *name != group.name))
        );
    }
    Ok(())
}

/// `whenScaled: Delete` takes the claim of every pod that it finds above the replicas, even the primary's.
fn empty(pass: &Pass, group: &Group) -> Next {
    if group.replicas > 0 {
        return Err(Stop::act(lower(group, 0)));
    }
    let left = pass.world.pods.values().find(|pod| pass.world.is_member(pod) && pod.is_owned_by(&group.uid));
    left.map_or(Ok(()), |pod| Err(Wait::Stopping { pod: pod.name.clone(), overdue: false }.into()))
}

fn recorded_groups<'a>(pass: &'a Pass) -> impl Iterator<Item = &'a Group> {
    pass.target.groups.iter().filter(|group| pass.notes().terms.groups.iter().any(|terms| terms.uid == group.uid))
}

fn is_standing(pod: &Pod) -> bool {
    pod.purpose == Purpose::Placeholder && pod.termination.is_none()
}

/// Every member's name and, for each group, the next ordinal's: the controller goes no further than a name that is taken.
fn names(pass: &Pass, primary: Primary) -> Vec<PodName> {
    let members = pass.status.members.iter().map(|member| member.name.clone());
    let next = recorded_groups(pass).filter_map(|group| {
        let is_free = |name: &PodName| pass.status.members.iter().all(|member| member.name != *name);
        let next = (0..=u32::MAX).map(|position| group.member(position)).find(is_free)?;
        let is_foreign = pass.world.pods.get(&next).is_some_and(|pod| pass.world.is_foreign(pod));
        (!is_foreign).then_some(next)
    });
    members.chain(next).filter(|name| primary == Primary::Stopped || *name != pass.primary).collect()
}

/// The kubelet keeps to the first grace period that it hears of, and a scale-down gives the template's long one.
/// A pod that has come back since is left to the scale-down, in case that is refused.
fn stops_before_scaling(pass: &Pass, pod: &Pod) -> bool {
    let is_unscaled = recorded_groups(pass).any(|group| pod.is_owned_by(&group.uid) && !group.scaled_down);
    is_unscaled && pod.name != pass.primary && pod.termination.is_none() && pod.created < deadline::phase_began(pass)
}

fn scale_down(pass: &Pass, group: &Group, replicas: u32, harmless: bool) -> Next {
    let scaling = &pass.notes().scaling;
    if group.scaled_down && group.replicas == replicas && !group.deletes_when_scaled {
        return Ok(());
    }
    let action = lower(group, replicas);
    if !scaling.lowered.contains(&group.name) {
        return Err(pass.act_then(action, |status| status.checkpoint.scaling.lowered.push(group.name.clone())));
    }
    let Some(rival) = &group.scaled_by else { return Err(Stop::act(action)) };
    if harmless && group.replicas >= replicas && scaling.conflicts >= ANSWERED_CONFLICTS {
        return Ok(());
    }
    let complaint = format!("Field manager {rival:?} is resetting the replicas of StatefulSet {}.", group.name);
    if scaling.conflicts >= MOST_CONFLICTS && !pass.notes().terms.stale {
        let message = format!("{complaint} The secondaries could not be kept down. Suspend it, then restore again.");
        return Err(Stop::fail(Reason::ScaleConflict, message));
    }
    Err(pass.act_then(action, |status| {
        status.checkpoint.scaling.conflicts += 1;
        status.checkpoint.scaling.rival = Some(rival.clone());
        warn(status, format!("{complaint} The fence keeps stale members from starting."));
    }))
}

fn lower(group: &Group, replicas: u32) -> Action {
    let (group, uid) = (group.name.clone(), group.uid.clone());
    Action::Scale { group, uid, resource_version: None, replicas, down: true, deletes_when_scaled: false }
}

/// The controller would stop the pod too, but one at a time and with the template's long grace period.
fn stop(pass: &Pass, pod: &Pod) -> Next {
    let Some(termination) = pod.prompt_termination() else { return Err(Stop::act(Action::evict(pod, Eviction::Stop))) };
    Err(stopping(pass, pod, termination))
}

fn stopping(pass: &Pass, pod: &Pod, termination: Termination) -> Stop {
    let overdue_at = after(termination.due, OVERDUE_SECONDS);
    let wait = Stop::from(Wait::Stopping { pod: pod.name.clone(), overdue: pass.now >= overdue_at });
    if pass.now < overdue_at { wait.or_wake_at(overdue_at) } else { wait }
}

fn place(pass: &Pass, name: &PodName) -> Next {
    match pass.world.pods.get(name) {
        None => Err(Stop::act(Action::CreatePlaceholder(name.clone()))),
        Some(pod) if is_standing(pod) => Ok(()),
        Some(pod) => Err(match pod.termination {
            Some(termination) => stopping(pass, pod, termination),
            None => Wait::NameTaken(name.clone()).into(),
        }),
    }
}

fn remove_placeholders(pass: &Pass, chosen: impl Fn(&PodName) -> bool) -> Next {
    let placeholders = pass.world.pods.values().filter(|pod| pod.purpose == Purpose::Placeholder && chosen(&pod.name));
    together(placeholders.map(|pod| match pod.termination {
        None => Err(Stop::act(Action::evict(pod, Eviction::Ours))),
        Some(termination) => Err(stopping(pass, pod, termination)),
    }))
}
