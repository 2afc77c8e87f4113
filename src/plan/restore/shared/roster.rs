//! With the fence standing no member can start, so the list of members is final, and so are their certificates.

use api::{PodName, protocol::Certificate};

use super::members;
use crate::plan::{
    Action,
    restore::context::{Has, Next, PhaseContext, PhaseState},
};

/// Members whose new certificate the target's own operator has been given.
#[derive(Clone, Debug, PartialEq)]
pub struct Published(pub Vec<PodName>);

pub fn settle<S: Has<Published>>(context: &PhaseContext<S>) -> Next<S> {
    context.ensure(|progress, _| progress.members.extend(members::leftovers(context, &context.progress.members)))?;
    if context.target.capabilities().distributes_certificates { publish_certificates(context) } else { Ok(()) }
}

/// The primary's restart then picks them up.
fn publish_certificates<S: Has<Published>>(context: &PhaseContext<S>) -> Next<S> {
    let mut unpublished = context.progress.members.iter().filter(|it| !context.state.as_ref().0.contains(&it.name));
    let next = unpublished.find_map(|member| Some((member.name.clone(), member.certificate.clone()?)));
    let Some((member, certificate)) = next else { return Ok(()) };
    let action = Action::PublishCertificate { member: member.clone(), certificate: Certificate(certificate) };
    Err(context.act_then(action, |_, state| state.as_mut().0.push(member)))
}

/// Gives back each certificate that may have been published, in time for the primary's restart on its old database.
pub fn withdraw_certificates<S: PhaseState>(context: &PhaseContext<S>) -> Next<S> {
    let may_have_published = context.quiesced && context.target.capabilities().distributes_certificates;
    let next = context.progress.members.iter().find(|member| may_have_published && member.certificate.is_some());
    let Some(member) = next.map(|member| &member.name) else { return Ok(()) };
    // A restore that takes the hold over must not count on an identity that is no longer trusted.
    context.ensure(|progress, _| drop(progress.terms.identities.remove(member)))?;
    let action = match context.terms().replaced_certificates.get(member) {
        Some(old) => Action::PublishCertificate { member: member.clone(), certificate: old.clone() },
        None => Action::DeleteCertificate(member.clone()),
    };
    Err(context.act_then(action, |progress, _| {
        progress.members.iter_mut().filter(|it| it.name == *member).for_each(|it| it.certificate = None);
    }))
}
