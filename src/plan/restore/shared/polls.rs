//! Stops the secondaries just after the primary has polled them, so that it restarts before it polls again.
//!
//! Once a poll has found a peer gone, Kanidm stops serving on SIGTERM but does not exit, and the kubelet takes 2 s to
//! kill it. It polls just after it starts, and then at a fixed interval. Only speed depends on this.

use jiff::{SignedDuration, Timestamp};

use crate::{
    api::{PodName, Reason, Timeout},
    model::Message,
    plan::{
        restore::context::{Next, TargetContext},
        wait::{Cause, Wait},
    },
};

const DEFAULT_POLL_SECONDS: u32 = 15;
/// Kanidm first polls this long after it has booted.
const FIRST_POLL: SignedDuration = SignedDuration::from_secs(1);
/// That, up to 2 s of boot, and the second to which a container's start is known.
const AFTER_POLL: SignedDuration = SignedDuration::from_secs(4);
/// From the secondaries' stop to the primary's restart: their end, and the start of the swap's pod.
const NEEDED: SignedDuration = SignedDuration::from_secs(9);
/// A merge runs one more Job in between.
const NEEDED_TO_MERGE: SignedDuration = SignedDuration::from_secs(12);

#[derive(Debug)]
struct NextPoll(PodName);

impl Cause for NextPoll {
    fn reason(&self) -> Reason {
        Reason::StoppingMembers
    }

    fn message(&self, _: &str) -> Message {
        let Self(primary) = self;
        Message::new(format!(
            "Waiting a few seconds for {primary} to poll its peers, so that it restarts quickly. Every member is serving."
        ))
    }
}

pub fn await_gap<S>(context: &TargetContext, poll_seconds: Option<u32>) -> Next<S> {
    let has_peers = context.secondaries().any(|member| context.is_serving(&member.name));
    let started = context
        .member_pod(&context.primary)
        .filter(|pod| has_peers && pod.is_serving())
        .and_then(|pod| pod.running_since());
    let poll = SignedDuration::from_secs(poll_seconds.unwrap_or(DEFAULT_POLL_SECONDS).into());
    let needed = if context.merges() { NEEDED_TO_MERGE } else { NEEDED };
    let wait = started.and_then(|started| until_gap(started, context.began, poll, needed));
    let wait = wait.filter(|wait| *wait <= context.spec().timeouts.get(Timeout::Quiescing) / 4);
    match wait.and_then(|wait| context.began.checked_add(wait).ok()).filter(|due| context.now < *due) {
        Some(due) => Err(Wait::until(NextPoll(context.primary.clone()), due).into()),
        None => Ok(()),
    }
}

/// Nothing, if the time until the next poll is enough as it is, or is never enough.
fn until_gap(
    started: Timestamp,
    now: Timestamp,
    poll: SignedDuration,
    needed: SignedDuration,
) -> Option<SignedDuration> {
    let since_gap = (now.duration_since(started) - AFTER_POLL).as_nanos().checked_rem_euclid(poll.as_nanos())?;
    let since_gap = SignedDuration::from_nanos(since_gap.try_into().ok()?);
    let slack = FIRST_POLL + poll - AFTER_POLL - needed;
    (!slack.is_negative() && since_gap > slack).then(|| poll - since_gap)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_ends_just_after_a_poll_unless_there_is_time_or_never_enough() {
        let seconds = SignedDuration::from_secs;
        let wait = |running, poll| {
            until_gap(Timestamp::UNIX_EPOCH, Timestamp::UNIX_EPOCH + seconds(running), seconds(poll), NEEDED)
                .map(|wait| wait.as_secs())
        };
        assert_eq!(
            [0, 3, 4, 7, 8, 14, 1503].map(|running| wait(running, 15)),
            [Some(4), Some(1), None, None, Some(11), Some(5), Some(1)]
        );
        assert_eq!([wait(30, 60), wait(55, 60), wait(7, 1), wait(7, 0)], [None, Some(9), None, None]);
    }

    #[test]
    fn a_merge_fits_between_two_polls_by_default() {
        let (started, poll) = (Timestamp::UNIX_EPOCH, SignedDuration::from_secs(DEFAULT_POLL_SECONDS.into()));
        assert_eq!(until_gap(started, started, poll, NEEDED_TO_MERGE), Some(AFTER_POLL));
    }
}
