//! Aliases keep the secondaries' DNS names resolving, to the primary's own address, until the primary restarts.
//!
//! Kanidm stops serving on SIGTERM, but does not exit while a peer's name fails to resolve or while it dials an
//! address that is gone. Dialling itself, it fails at once on the pinned certificate. Only speed depends on this.

use jiff::SignedDuration;

use super::{Action, Next, Pass, Stop, Wait, deadline};
use crate::{
    api::{AliasState, Timeout},
    jobs::AliasOrder,
    protocol::Locking,
};

/// A primary that polls less often is seldom caught in a poll, and the wait for its last one would be long.
const SLOWEST_POLL: SignedDuration = SignedDuration::from_secs(10);
/// Kanidm gives up on a dial after 5 s. The half second also puts the restart between two of the kubelet's looks at
/// its containers, which come once a second: the fence went up just after one.
const LAST_DIAL: SignedDuration = SignedDuration::from_millis(5500);

/// Comes before the secondaries stop, so that no lookup fails.
pub fn create(pass: &Pass) -> Next {
    let order = order(pass).filter(|_| pass.notes().aliases == AliasState::NotMade);
    let Some(order) = order else { return Ok(()) };
    let made = AliasState::Made(order.primary_uid.clone());
    Err(pass.act_then(Action::CreateAliases(Box::new(order)), |status| status.checkpoint.aliases = made))
}

/// Goes on once the primary has given up on the secondaries' old addresses. It serves meanwhile.
pub fn await_last_dial(pass: &Pass) -> Next {
    let wait = settling_time(pass).filter(|_| still_stand(pass) && pass.is_serving(&pass.primary));
    match wait.and_then(|wait| deadline::phase_began(pass).checked_add(wait).ok()) {
        Some(due) if pass.now < due => Err(Stop::from(Wait::Dialling(pass.primary.clone())).or_wake_at(due)),
        _ => Ok(()),
    }
}

/// They go with the primary's pod, so this is for when that pod stays.
pub fn remove(pass: &Pass) -> Next {
    let may_exist = match pass.notes().aliases {
        // A create may have gone unrecorded, or be that of a restore whose hold this one took over.
        AliasState::NotMade => pass.world.may_create_aliases,
        AliasState::Made(_) => still_stand(pass),
        AliasState::Removed => false,
    };
    if !may_exist {
        return Ok(());
    }
    Err(pass.act_then(Action::DeleteAliases, |status| status.checkpoint.aliases = AliasState::Removed))
}

fn still_stand(pass: &Pass) -> bool {
    pass.member_pod(&pass.primary).is_some_and(|pod| pass.notes().aliases == AliasState::Made(pod.uid.clone()))
}

/// Kanidm looks a name up one poll before it dials. Nothing, if that is too long to wait.
fn settling_time(pass: &Pass) -> Option<SignedDuration> {
    let poll = SignedDuration::from_secs(pass.notes().supplier.as_ref()?.poll_seconds?.into());
    let (wait, timeout) = (poll + LAST_DIAL, pass.spec().timeouts.get(Timeout::RestoringPrimary));
    (poll <= SLOWEST_POLL && wait <= timeout / 4).then_some(wait)
}

fn order(pass: &Pass) -> Option<AliasOrder> {
    let will_restart = pass.spec().swaps() && pass.notes().locking == Locking::Online;
    if !pass.world.may_create_aliases || !will_restart || pass.others().is_empty() || settling_time(pass).is_none() {
        return None;
    }
    let primary = pass.member_pod(&pass.primary).filter(|pod| pod.is_serving())?;
    Some(AliasOrder {
        service: pass.primary_group.service.clone()?,
        names: pass.others().iter().map(|member| member.name.clone()).collect(),
        primary: primary.name.clone(),
        primary_uid: primary.uid.clone(),
        address: primary.address?,
    })
}
