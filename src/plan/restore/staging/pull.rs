//! A rebuild reads a primary whose volume no Job can mount through replication, so that it need not stop.

use api::{
    Member, Reason,
    protocol::{Link, Peer, Pull, Report, Surveyed, TaskKind, Work},
};
use uuid::Uuid;

use super::{state::Staging, surveys};
use crate::plan::restore::{
    context::{Next, PhaseContext, Stop},
    shared::{
        exchange,
        tasks::{self, Errand},
    },
};

pub fn primary(context: &PhaseContext<Staging>, primary: &Member) -> Next<Staging> {
    let state = context.state;
    if context.others().is_empty() {
        // Nothing will be filled, so nothing need be known.
        let unread = Surveyed { domain_uuid: Some(Uuid::nil()), ..Surveyed::default() };
        return Err(surveys::save(context, primary, Some(unread)));
    }
    if !context.others().iter().all(|member| state.has_answer(member)) {
        return Ok(());
    }
    let has_identity = |member: &&Member| surveys::is_remembered(context, member) || peer(state, member).is_some();
    let Some(puller) = context.secondaries().find(has_identity) else {
        let message = "No secondary has a replication identity that can be read. Restore with spec.allow: [LostIdentity], which stops the primary to read its volume.";
        return Err(Stop::fail(Reason::LostIdentity, message));
    };
    let slot = state.slot(context, TaskKind::Pull, puller);
    if context.runner().job(slot).is_none() && !context.is_serving(&primary.name) {
        return Err(exchange::starting(context, &primary.name));
    }
    // The secondary's own database is the best guess at the size.
    let data_bytes = state.survey_of(&puller.name).and_then(|survey| survey.data_bytes).unwrap_or(0);
    let errand = Errand { data_bytes, ..Work::Pull(Pull { primary: primary.name.clone() }).into() };
    Err(match tasks::run_in(context, slot, errand)? {
        // Each secondary's handshake shows whether the primary does trust it.
        Report::Surveyed { member: found, .. } => {
            let peers = context.secondaries().filter_map(|member| peer(state, member)).collect();
            surveys::save(context, primary, Some(Surveyed { peers, ..*found }))
        }
        other => tasks::refusal(other),
    })
}

fn peer(state: &Staging, member: &Member) -> Option<Peer> {
    let survey = state.survey_of(&member.name)?;
    let (url, pin) = survey.origin.clone().zip(survey.identity.fingerprint())?;
    Some(Peer { url, pin, link: Link::MutualPull, certificate: None })
}
