//! Aliases keep the secondaries' DNS names resolving, to the primary's own address, until the primary restarts.
//!
//! Kanidm stops serving on SIGTERM, but does not exit while a peer's name fails to resolve or while it dials an
//! address that is gone. Dialling itself, it fails at once on the wrong certificate. Only speed depends on this.

use jiff::SignedDuration;

use crate::{
    api::{AliasState, PodName, Reason, Timeout},
    jobs::AliasOrder,
    model::Message,
    plan::{
        restore::context::{Context, Next, TargetContext},
        wait::{Cause, Wait},
    },
};

/// A primary that polls less often is seldom caught in a poll, and the wait for its last one would be long.
const SLOWEST_POLL: SignedDuration = SignedDuration::from_secs(10);
/// Kanidm gives up on a dial after 5 s. The half second also puts the restart between two of the kubelet's looks at
/// its containers, which come once a second: the fence went up just after one.
const LAST_DIAL: SignedDuration = SignedDuration::from_millis(5500);

/// The primary may still be dialling an address that a secondary had.
#[derive(Debug)]
struct Dialling(PodName);

impl Cause for Dialling {
    fn reason(&self) -> Reason {
        Reason::StoppingMembers
    }

    fn message(&self, _: &str) -> Message {
        let Self(primary) = self;
        Message::new(format!(
            "Giving {primary} a few seconds to notice that its peers are gone, so that it restarts quickly. It is serving."
        ))
    }
}

/// The aliases for a primary that is about to restart, if they would help.
pub fn order(context: &TargetContext, poll_seconds: Option<u32>) -> Option<AliasOrder> {
    settling_time(context, poll_seconds)
        .filter(|_| context.world.may_create_aliases && !context.others().is_empty())?;
    let primary = context.member_pod(&context.primary).filter(|pod| pod.is_serving())?;
    Some(AliasOrder {
        service: context.primary_group.service.clone()?,
        names: context.others().iter().map(|member| member.name.clone()).collect(),
        primary: primary.name.clone(),
        primary_uid: primary.uid.clone(),
        address: primary.address?,
    })
}

/// Goes on once the primary has given up on the secondaries' old addresses. It serves meanwhile.
pub fn await_last_dial<S>(context: &TargetContext, aliases: &AliasState, poll_seconds: Option<u32>) -> Next<S> {
    let applies = still_stand(context, aliases) && context.is_serving(&context.primary);
    let due = settling_time(context, poll_seconds).and_then(|wait| context.began.checked_add(wait).ok());
    match due.filter(|due| applies && context.now < *due) {
        Some(due) => Err(Wait::until(Dialling(context.primary.clone()), due).into()),
        None => Ok(()),
    }
}

/// They go with the primary's pod, so they are left only if that pod has stayed.
pub fn may_exist(context: &TargetContext, aliases: &AliasState) -> bool {
    match aliases {
        // A create may have gone unrecorded, or be that of a restore whose hold this one took over.
        AliasState::NotMade => context.world.may_create_aliases,
        AliasState::Made(_) => still_stand(context, aliases),
        AliasState::Removed => false,
    }
}

fn still_stand(context: &TargetContext, aliases: &AliasState) -> bool {
    context.member_pod(&context.primary).is_some_and(|pod| *aliases == AliasState::Made(pod.uid.clone()))
}

/// Kanidm looks a name up one poll before it dials. Nothing, if that is too long to wait.
fn settling_time(context: &Context, poll_seconds: Option<u32>) -> Option<SignedDuration> {
    let poll = SignedDuration::from_secs(poll_seconds?.into());
    let (wait, timeout) = (poll + LAST_DIAL, context.spec().timeouts.get(Timeout::RestoringPrimary));
    (poll <= SLOWEST_POLL && wait <= timeout / 4).then_some(wait)
}
