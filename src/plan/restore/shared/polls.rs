//! Stops the secondaries just after the primary has polled them, so that it restarts before it polls again.
//!
//! Once a poll has found a peer gone, Kanidm stops serving on SIGTERM but does not exit, and the kubelet takes 2 s to
//! kill it. It polls just after it starts, and then at a fixed interval. Only speed depends on this.

use api::{PodName, Reason, Timeout};
use jiff::SignedDuration;
use model::Message;

use super::{Check, Context, TargetContext};
use crate::plan::Cause;

const DEFAULT_POLL_SECONDS: u32 = 15;
/// Kanidm first polls this long after it has booted.
const FIRST_POLL: SignedDuration = SignedDuration::from_secs(1);
/// A pod's times are known to the second.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);
/// Without a readiness probe, a pod is ready before its server has booted.
const LEAST_BOOT: SignedDuration = SignedDuration::from_secs(2);
/// From the secondaries' stop to the primary's restart: their end, and their surveys.
const SHORTER: SignedDuration = SignedDuration::from_secs(8);
/// The same, and the start of a swap Job that does not stand by.
const NEEDED: SignedDuration = SignedDuration::from_secs(12);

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

pub fn seconds(context: &Context) -> u32 {
    context.progress.supplier.as_ref().and_then(|primary| primary.poll_seconds).unwrap_or(DEFAULT_POLL_SECONDS)
}

pub fn await_gap(context: &TargetContext) -> Check {
    let has_peers = context.secondaries().any(|member| context.is_serving(&member.name));
    let primary = context.member_pod(&context.primary).filter(|pod| has_peers && pod.is_serving());
    let poll = SignedDuration::from_secs(seconds(context).into());
    let wait = primary.and_then(|pod| {
        let started = pod.running_since()?;
        let boot = pod.ready_since.unwrap_or(started).duration_since(started);
        let needed = if context.progress.stands_by { SHORTER } else { NEEDED };
        until_gap(context.began.duration_since(started), boot, poll, needed)
    });
    let wait = wait.filter(|wait| *wait <= context.spec().timeouts.get(Timeout::Quiescing) / 4);
    let due = wait.and_then(|wait| context.began.checked_add(wait).ok());
    let Some(due) = due.filter(|due| context.now < *due) else { return Ok(()) };
    Err(NextPoll(context.primary.clone()).until(due).into())
}

/// Nothing, if the time until the next poll is enough as it is, or is never enough.
fn until_gap(
    running: SignedDuration,
    boot: SignedDuration,
    poll: SignedDuration,
    needed: SignedDuration,
) -> Option<SignedDuration> {
    let (earliest, latest) = (LEAST_BOOT + FIRST_POLL + ROUNDING, FIRST_POLL + poll - needed);
    // A slow probe makes a boot look long, so the gap still ends in time for the quickest.
    let gap = (earliest <= latest).then(|| (boot + FIRST_POLL + ROUNDING).clamp(earliest, latest))?;
    let since_gap = (running - gap).as_nanos().checked_rem_euclid(poll.as_nanos())?;
    let since_gap = SignedDuration::from_nanos(since_gap.try_into().ok()?);
    (since_gap > latest - gap).then(|| poll - since_gap)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(running: i64, boot: i64, poll: i64, needed: SignedDuration) -> Option<i64> {
        let [running, boot, poll] = [running, boot, poll].map(SignedDuration::from_secs);
        until_gap(running, boot, poll, needed).map(|wait| wait.as_secs())
    }

    #[test]
    fn the_wait_ends_just_after_a_poll_unless_there_is_time_or_never_enough() {
        assert_eq!(
            [0, 3, 4, 8, 9, 14, 1503].map(|running| wait(running, 1, 15, SHORTER)),
            [Some(4), Some(1), None, None, Some(10), Some(5), Some(1)]
        );
        assert_eq!(
            [(30, 60), (55, 60), (7, 1), (7, 0)].map(|(running, poll)| wait(running, 1, poll, SHORTER)),
            [None, Some(9), None, None]
        );
    }

    #[test]
    fn a_slow_boot_puts_the_wait_off_as_far_as_the_restart_still_fits() {
        assert_eq!([0, 3, 5, 3600].map(|boot| wait(240, boot, 15, SHORTER)), [Some(4), Some(5), Some(7), Some(8)]);
        assert_eq!([0, 5].map(|boot| wait(240, boot, 15, NEEDED)), [Some(4); 2]);
    }
}
