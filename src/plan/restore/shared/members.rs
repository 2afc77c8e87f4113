//! Who the members are. They are counted from PVCs as well as from replicas, since a PVC can come back as a pod.

use api::{ClaimName, Failure, GroupTerms, Member, PodName, Role, VolumePolicy, protocol::Certificate};

use super::{Check, Context, TargetContext};
use crate::{
    plan::{Action, world::Claim},
    target::{Group, Target, kaniop},
};

/// The members that these replica counts ask for, the primary first, then the leftover PVCs.
pub fn find(context: &TargetContext, counts: &[GroupTerms]) -> Result<Vec<Member>, Failure> {
    let mut members = Vec::new();
    for (group, terms) in context.target.groups.iter().zip(counts) {
        let workload = group.workload.clone()?;
        let is_primary_group = members.is_empty();
        for position in 0..terms.replicas.max(is_primary_group.into()) {
            let name = group.member(position);
            let role = if members.is_empty() { Role::Primary } else { Role::Secondary };
            members.push(member(context, workload.data.claim_of(&name), name, role));
        }
    }
    members.extend(leftovers(context, &members));
    Ok(members)
}

/// The target's PVCs that are not among `known`. Only labels make a PVC the target's, never its name alone.
pub fn leftovers(context: &TargetContext, known: &[Member]) -> Vec<Member> {
    let leftover = |claim: &Claim| {
        let by_group = named_for(context.target, claim).filter(|(group, _)| group.marks(&claim.labels));
        let by_kaniop = || kaniop::member_of_claim(context.target, &claim.name, &claim.labels);
        Some(member(context, claim.name.clone(), by_group.map(|(_, name)| name).or_else(by_kaniop)?, Role::Leftover))
    };
    unknown_claims(context, known).filter_map(leftover).collect()
}

/// The secondaries that a scale-up has added since the members were recorded. One that cannot start is left out.
pub fn newcomers(context: &TargetContext) -> Vec<Member> {
    let is_known =
        |name: &PodName| context.progress.members.iter().any(|it| it.name == *name && it.role != Role::Leftover);
    let may_serve = |name: &PodName| context.member_pod(name).is_some_and(|pod| pod.trouble.is_none());
    let names = context.target.groups.iter().flat_map(Group::members);
    let newcomer =
        |name| Some(member(context, context.workload_of(&name)?.data.claim_of(&name), name, Role::Secondary));
    names.filter(|name| !is_known(name) && may_serve(name)).filter_map(newcomer).collect()
}

/// PVCs that a scale-up would hand to a member, but that nothing marks as the target's.
pub fn lookalikes<'a>(context: &'a TargetContext, known: &'a [Member]) -> impl Iterator<Item = &'a ClaimName> {
    unknown_claims(context, known).filter(|claim| named_for(context.target, claim).is_some()).map(|claim| &claim.name)
}

fn unknown_claims<'a>(context: &'a TargetContext, known: &'a [Member]) -> impl Iterator<Item = &'a Claim> {
    context.world.claims.values().filter(|claim| known.iter().all(|member| member.claim != claim.name))
}

fn named_for<'a>(target: &'a Target, claim: &Claim) -> Option<(&'a Group, PodName)> {
    target.groups.iter().find_map(|group| {
        let pod = group.workload.as_ref().ok()?.data.pod_of(&claim.name)?;
        group.ordinal_of(pod).map(|_| (group, pod.into()))
    })
}

fn member(context: &TargetContext, claim: ClaimName, name: PodName, role: Role) -> Member {
    let claim_uid = context.world.claims.get(&claim).map(|claim| claim.uid.clone());
    let node = context.member_pod(&name).and_then(|pod| pod.node.clone());
    Member { name, role, claim, claim_uid, node, ..Member::default() }
}

/// The member's PVC, if it is still the one that was recorded.
pub fn recorded_claim<'a>(context: &Context<'a>, member: &Member) -> Option<&'a Claim> {
    context.claim(member).filter(|claim| member.claim_uid.as_ref() == Some(&claim.uid))
}

/// The member's PVC, if it has yet to go before the member can be rebuilt.
pub fn claim_to_delete<'a>(context: &Context<'a>, member: &Member) -> Option<&'a Claim> {
    let kept = context.spec().cleanup.volumes == VolumePolicy::Reuse || context.terms().in_place.contains(&member.name);
    let claim = context.claim(member)?;
    (claim.deleted.is_some() || (!kept && recorded_claim(context, member).is_some())).then_some(claim)
}

/// Whether the member gets the restored data. A leftover that the primary does not know is only cleared.
pub fn is_seeded_by_us(context: &Context, member: &Member) -> bool {
    member.role == Role::Secondary || context.terms().identities.contains_key(&member.name)
}

pub fn primary_claim_stands(context: &Context) -> bool {
    let primary = context.progress.members.first();
    primary.and_then(|primary| recorded_claim(context, primary)).is_some_and(|claim| claim.deleted.is_none())
}

pub fn settle(context: &TargetContext) -> Check {
    context.ensure(|progress| progress.members.extend(leftovers(context, &context.progress.members)))?;
    if context.target.capabilities().distributes_certificates { publish_certificates(context) } else { Ok(()) }
}

/// The primary's restart then picks them up.
fn publish_certificates(context: &TargetContext) -> Check {
    let mut unpublished = context.progress.members.iter().filter(|it| !context.progress.published.contains(&it.name));
    let next = unpublished.find_map(|member| Some((member.name.clone(), member.certificate.clone()?)));
    let Some((member, certificate)) = next else { return Ok(()) };
    let action = Action::PublishCertificate { member: member.clone(), certificate: Certificate(certificate) };
    Err(context.act_then(action, |progress| progress.published.push(member)))
}

/// Gives back each certificate that may have been published, in time for the primary's restart on its old database.
pub fn withdraw_certificates(context: &TargetContext) -> Check {
    let may_have_published = context.quiesced && context.target.capabilities().distributes_certificates;
    let next = context.progress.members.iter().find(|member| may_have_published && member.certificate.is_some());
    let Some(member) = next.map(|member| &member.name) else { return Ok(()) };
    // A restore that takes the hold over must not count on an identity that is no longer trusted.
    context.ensure(|progress| drop(progress.terms.identities.remove(member)))?;
    let action = match context.terms().replaced_certificates.get(member) {
        Some(old) => Action::PublishCertificate { member: member.clone(), certificate: old.clone() },
        None => Action::DeleteCertificate(member.clone()),
    };
    Err(context.act_then(action, |progress| {
        progress.members.iter_mut().filter(|it| it.name == *member).for_each(|it| it.certificate = None);
    }))
}
