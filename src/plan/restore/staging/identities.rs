//! Replication works only between members that trust each other's certificates. This checks that it still will.

use std::collections::BTreeSet;

use api::{
    Allowance, Failure, PodName, Reason, Role,
    protocol::{Fingerprint, Identity, IdentityChoice, Peer, Surveyed},
};
use url::Url;

use super::{Progress, TargetContext, certificates, findings::Findings};

/// The identity that the secondaries expect of the primary.
pub fn of_primary(
    context: &TargetContext,
    found: &Findings,
    progress: &mut Progress,
) -> Result<(IdentityChoice, Option<Fingerprint>), Failure> {
    let own = found.primary.identity.fingerprint();
    let secondaries = || found.others.iter().filter(|(member, _)| member.role == Role::Secondary);
    let distrusting = |identity: &Fingerprint| {
        let surveyed = secondaries().find(|(_, survey)| !survey.pulls_from(identity)).map(|(member, _)| member);
        let remembered = found.remembered.first().filter(|_| context.terms().pinned_primary.as_ref() != Some(identity));
        surveyed.or(remembered).map(|member| &member.name)
    };
    let is_lost = matches!(found.primary.identity, Identity::Made(_)) && !found.primary.peers.is_empty();

    if !is_lost && own.as_ref().map_or(secondaries().next().is_none(), |own| distrusting(own).is_none()) {
        progress.terms.pinned_primary.clone_from(&own);
        return Ok((IdentityChoice::Own, own));
    }
    let carried = found.staged.and_then(|staged| staged.backup_identity.clone());
    let has_witness = !found.others.is_empty() || !found.remembered.is_empty();
    let all_trust = |identity: &Fingerprint| {
        distrusting(identity).is_none() && found.others.iter().all(|(_, survey)| survey.pulls_from(identity))
    };
    if let Some(carried) = carried.filter(|carried| has_witness && all_trust(carried)) {
        progress.terms.pinned_primary = Some(carried.clone());
        return Ok((IdentityChoice::Backup, Some(carried)));
    }
    let primary = &context.primary;
    let problem = match own.as_ref().and_then(distrusting) {
        Some(secondary) if !is_lost => format!("{secondary} does not trust the replication certificate of {primary}"),
        _ => format!(
            "The replication identity of {primary} cannot be read, and the backup does not carry the one that its peers trust"
        ),
    };
    publish(context, found, progress, primary, found.primary, &problem)?;
    progress.terms.pinned_primary = None;
    Ok((IdentityChoice::Own, own))
}

/// Notes in the terms each member that can be seeded.
pub fn of_others(
    context: &TargetContext,
    found: &Findings,
    primary: Option<&Fingerprint>,
    progress: &mut Progress,
) -> Result<(), Failure> {
    for (member, survey) in &found.others {
        let identity = survey.identity.fingerprint();
        let is_trusted = identity.as_ref().is_some_and(|identity| found.primary.supplies(identity));
        let can_pull = |primary| survey.pulls_from(primary) && certificates::let_pull(found, survey, primary);
        if member.role == Role::Leftover && !(is_trusted && primary.is_some_and(can_pull)) {
            continue;
        }
        if !is_trusted {
            let (primary, name) = (&context.primary, &member.name);
            let problem = match survey.identity {
                Identity::Found(_) => format!("{primary} does not trust the replication certificate of {name}"),
                Identity::Made(_) | Identity::Missing => format!("The replication identity of {name} cannot be read"),
            };
            publish(context, found, progress, name, survey, &problem)?;
        }
        progress.terms.identities.extend(identity.map(|identity| (member.name.clone(), identity)));
    }
    Ok(())
}

/// Shows a certificate that its peers must trust, if the user has allowed one.
fn publish(
    context: &TargetContext,
    found: &Findings,
    progress: &mut Progress,
    name: &PodName,
    survey: &Surveyed,
    problem: &str,
) -> Result<(), Failure> {
    let refuse = |way_out| {
        Err(Failure::new(Reason::LostIdentity, format!("{problem}, so replication would not work. {way_out}")))
    };
    if !context.allows(Allowance::LostIdentity) {
        return refuse(
            "Correct the configuration, or restore with spec.allow: [LostIdentity] to get a certificate that you then add to the configuration of its peers.",
        );
    }
    let Some(certificate) = survey.identity.certificate() else {
        return refuse(
            "Its configuration has no [replication] section, or it cannot make one: correct that, or restore it from a backup.",
        );
    };
    let members = progress.members.iter_mut().filter(|member| member.name == *name && context.mode.holds_target());
    members.for_each(|member| member.certificate = Some(certificate.0.clone()));
    let mut pins = found.surveys().flat_map(|it| &it.peers).filter(|peer| Some(&peer.url) == survey.origin.as_ref());
    progress.terms.replaced_certificates.extend(pins.find_map(|peer| Some((name.clone(), peer.certificate.clone()?))));
    progress.warn(format!(
        "{problem}. Its certificate is in status.members: its peers must trust it, and a running one must restart, before the secondaries can be filled."
    ));
    Ok(())
}

/// The addresses of peers that are no member of the target, now or at another scale.
pub fn external_peers(context: &TargetContext, found: &Findings) -> Vec<String> {
    let surveys = || found.surveys();
    let is_member = |peer: &Peer| {
        surveys().any(|survey| {
            survey.origin.as_ref() == Some(&peer.url) || survey.identity.fingerprint().as_ref() == Some(&peer.pin)
        }) || context.terms().identities.values().any(|identity| *identity == peer.pin)
            || found.primary.origin.as_ref().is_some_and(|origin| is_sibling(context, origin, &peer.url))
    };
    let external = surveys().flat_map(|survey| &survey.peers).filter(|peer| !is_member(peer));
    BTreeSet::from_iter(external.map(|peer| peer.url.to_string())).into_iter().collect()
}

/// Whether `peer` is the primary's address with another member's name in it.
fn is_sibling(context: &TargetContext, primary: &Url, peer: &Url) -> bool {
    let name = primary
        .host_str()
        .and_then(|host| host.split_once(context.primary.as_str()))
        .and_then(|(before, after)| peer.host_str()?.strip_prefix(before)?.strip_suffix(after).map(PodName::from));
    name.is_some_and(|name| {
        context.target.group_of(&name).is_some() || context.others().iter().any(|member| member.name == name)
    })
}
