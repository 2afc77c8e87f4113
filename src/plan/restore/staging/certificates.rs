//! A pinned certificate can still fail the handshake: by its dates, or by the name that is dialled.

use std::collections::BTreeSet;

use api::{
    Allowance, Failure, Member, PodName, Reason, Role,
    protocol::{DialError, FailedDial, Fingerprint, Flaw, Surveyed, TaskKind},
};
use model::text::{sentence, some_of};

use super::{Check, Progress, TargetContext, findings::Findings};

const SHOWN: usize = 4;
const RENEW: &str = "run `kanidmd renew-replication-certificate` in its pod, put the new certificate in its peers' configuration, and restart them";

/// A member that will not accept another's certificate.
struct Rejection<'a> {
    by: &'a PodName,
    of: &'a PodName,
    flaw: &'a Flaw,
}

/// Refuses a flaw between the primary and a secondary. Secondaries reach each other through the primary all the same.
pub fn check(
    context: &TargetContext,
    found: &Findings,
    primary: Option<&Fingerprint>,
    progress: &mut Progress,
) -> Result<(), Failure> {
    let surveyed = || found.others.iter().filter(|(member, _)| member.role == Role::Secondary);
    let remembered = found.remembered.iter().filter(|member| member.role == Role::Secondary);
    let secondaries: Vec<_> = surveyed()
        .filter_map(|(member, survey)| Some((&member.name, survey.identity.fingerprint()?)))
        .chain(remembered.filter_map(|it| Some((&it.name, context.terms().identities.get(&it.name)?.clone()))))
        .collect();
    let of_secondaries = |by, survey| {
        let pins = secondaries.iter();
        pins.filter_map(move |(of, pin)| Some(Rejection { by, of, flaw: flaw(survey, pin)? }))
    };
    let of_primary = surveyed().filter_map(|(member, survey)| {
        Some(Rejection { by: &member.name, of: &context.primary, flaw: flaw(survey, primary?)? })
    });

    let fatal: Vec<_> = of_primary.chain(of_secondaries(&context.primary, found.primary)).collect();
    if !fatal.is_empty() {
        let message = format!("The members could not replicate after the restore. {}", explain(&fatal));
        return Err(Failure::new(Reason::InvalidConfiguration, message));
    }
    let between: Vec<_> = surveyed().flat_map(|(member, survey)| of_secondaries(&member.name, survey)).collect();
    if !between.is_empty() {
        progress.warn(format!("Some secondaries replicate only through the primary. {}", explain(&between)));
    }
    Ok(())
}

/// Whether a member could pull from the primary, which does not check its name.
pub fn let_pull(found: &Findings, member: &Surveyed, primary: &Fingerprint) -> bool {
    let own = member.identity.fingerprint().and_then(|pin| flaw(found.primary, &pin));
    flaw(member, primary).is_none() && own.is_none_or(|flaw| matches!(flaw, Flaw::WrongName { .. }))
}

fn flaw<'a>(survey: &'a Surveyed, pin: &Fingerprint) -> Option<&'a Flaw> {
    survey.bad_pins.iter().find(|bad| bad.pin == *pin).map(|bad| &bad.flaw)
}

fn explain(rejections: &[Rejection]) -> String {
    let mut causes: Vec<_> = rejections.iter().map(Rejection::cause).collect();
    causes.dedup();
    if causes.len() > SHOWN {
        let more = causes.drain(SHOWN..).count();
        causes.push(format!("There are {more} more like these."));
    }
    causes.extend(BTreeSet::from_iter(rejections.iter().map(Rejection::remedy)));
    causes.join(" ")
}

impl Rejection<'_> {
    fn cause(&self) -> String {
        let Self { by, of, flaw } = self;
        match flaw {
            Flaw::Expired { at } => format!("The replication certificate of {of} expired at {at:.0}."),
            Flaw::NotYetValid { until } => {
                format!("The replication certificate of {of} is not valid until {until:.0}.")
            }
            Flaw::WrongName { dialled, names } => {
                let names = if names.is_empty() { "no host".to_owned() } else { some_of(names, SHOWN) };
                format!("{by} dials {of} as {dialled}, and the replication certificate of {of} names {names}.")
            }
        }
    }

    fn remedy(&self) -> String {
        match self.flaw {
            Flaw::Expired { .. } => format!("For each expired one, {RENEW}."),
            Flaw::NotYetValid { .. } => {
                format!("Correct the nodes' clocks. For one that was made under a wrong clock, {RENEW}.")
            }
            Flaw::WrongName { .. } => format!(
                "Dial each peer by the name in its certificate. Or start that peer with the dialled name as its replication origin, {RENEW}."
            ),
        }
    }
}

/// A network policy may let only members in, so a survey that was kept out tries once more with its member's labels.
pub fn redial(context: &TargetContext, found: &Findings, primary: Option<&Fingerprint>) -> Check {
    let unreached = failed(found, primary).filter(|(_, dial)| matches!(dial.error, DialError::Unreachable(_)));
    let unsupplied = found.others.iter().filter(|(_, survey)| survey.supply_error.is_some()).map(|(member, _)| *member);
    let kept_out = unreached.map(|(member, _)| member).chain(unsupplied).map(|member| &member.name);
    let again: BTreeSet<_> = kept_out.filter(|member| !context.progress.redialled.contains(member)).collect();
    context.ensure(|progress| {
        for member in again {
            progress.surveys.remove(member);
            progress.redialled.push(member.clone());
            progress.attempts.add(TaskKind::Survey, member, "it could not reach the primary", context.now);
        }
    })
}

pub fn check_dials(context: &TargetContext, found: &Findings, primary: Option<&Fingerprint>) -> Result<(), Failure> {
    const CHECK_ADDRESS: &str = "Check that address, the primary's replication port and the NetworkPolicies.";
    const RESTART: &str = "If a certificate has changed since the primary started, restart it.";
    // A restart gives the primary the identity and the trust that the other checks have seen. A rebuild has none.
    let stays_so = !context.mode.reads_source() && !context.allows(Allowance::LostIdentity);
    let explained = failed(found, primary).find_map(|(member, dial)| {
        let (verb, error, way_out) = match &dial.error {
            DialError::Unreachable(error) => ("reach", error, CHECK_ADDRESS),
            DialError::Refused(error) if stays_so => ("make a TLS handshake with", error, RESTART),
            DialError::Refused(_) => return None,
        };
        let (name, url, error) = (&member.name, &dial.url, sentence(error));
        Some(format!("{name} cannot {verb} the primary at {url}: {error} So it could not be filled. {way_out}"))
    });
    explained.map_or(Ok(()), |message| Err(Failure::new(Reason::ReplicationFailed, message)))
}

fn failed<'a>(
    found: &'a Findings,
    primary: Option<&'a Fingerprint>,
) -> impl Iterator<Item = (&'a Member, &'a FailedDial)> {
    found.others.iter().filter_map(move |(member, survey)| {
        Some((*member, survey.failed_dials.iter().find(|dial| Some(&dial.pin) == primary)?))
    })
}
