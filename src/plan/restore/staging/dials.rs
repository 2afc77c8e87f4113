//! Whether each secondary could pull from the primary, going by the handshake that its survey made.

use api::{
    Allowance, Failure, Member, Reason,
    protocol::{DialError, FailedDial, Fingerprint, TaskKind},
};
use model::text::sentence;

use super::{findings::Findings, state::Staging};
use crate::plan::restore::context::{Next, PhaseContext, TargetContext};

/// A network policy may let only members in, so a survey that was kept out tries once more with its member's labels.
pub fn redial(context: &PhaseContext<Staging>, found: &Findings, primary: Option<&Fingerprint>) -> Next<Staging> {
    let is_kept_out = |(member, dial): &(&Member, &FailedDial)| {
        matches!(dial.error, DialError::Unreachable(_)) && !context.state.redialled.contains(&member.name)
    };
    let again: Vec<_> = failed(found, primary).filter(is_kept_out).collect();
    context.ensure(|progress, state| {
        for (member, _) in again {
            state.surveys.remove(&member.name);
            state.redialled.push(member.name.clone());
            progress.attempts.add(TaskKind::Survey, &member.name, "it could not reach the primary", context.now);
        }
    })
}

pub fn check(context: &TargetContext, found: &Findings, primary: Option<&Fingerprint>) -> Result<(), Failure> {
    // A restart gives the primary the identity and the trust that the other checks have seen. A rebuild has none.
    let stays_so = !context.mode.reads_source() && !context.spec().allows(Allowance::LostIdentity);
    let explained = failed(found, primary).find_map(|(member, dial)| {
        let (verb, error, way_out) = match &dial.error {
            DialError::Unreachable(error) => {
                ("reach", error, "Check that address, the primary's replication port and the NetworkPolicies.")
            }
            DialError::Refused(error) if stays_so => (
                "make a TLS handshake with",
                error,
                "If a certificate has changed since the primary started, restart it.",
            ),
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
