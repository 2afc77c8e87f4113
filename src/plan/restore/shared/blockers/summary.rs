//! A blocker in one sentence, for the places that only point to its diagnosis.

use api::{Blocker, HolderState};
use model::{Message, text::some_of};

use crate::plan::world::CLAIM_PROTECTION;

const MOST_NAMED: usize = 3;
const WILL_BLOCK: &str = "will block the rebuild of its member, though not logins";

/// The warning about a PVC that has not been deleted yet.
pub fn forecast(blocker: &Blocker) -> String {
    format!("PVC {} {WILL_BLOCK}{}.", blocker.claim, because(blocker))
}

pub fn is_forecast(warning: &str) -> bool {
    warning.contains(WILL_BLOCK)
}

pub fn stuck(blockers: &[Blocker]) -> Message {
    let each = |blocker: &Blocker| format!("PVC {} is stuck in Terminating{}.", blocker.claim, because(blocker));
    let named = blockers.iter().take(MOST_NAMED).map(each).fold(Message::default(), Message::and);
    match blockers.len().saturating_sub(MOST_NAMED) {
        0 => named,
        rest => named.and(format!("So are {rest} more.")),
    }
}

fn because(blocker: &Blocker) -> String {
    let pods = blocker.pods.iter().filter(|pod| pod.state != HolderState::Unscheduled);
    let finalizers = blocker.finalizers.iter().filter(|finalizer| *finalizer != CLAIM_PROTECTION);
    let causes = pods.map(|pod| format!("pod {}", pod.name)).chain(finalizers.map(|name| format!("finalizer {name}")));
    match some_of(causes, MOST_NAMED) {
        none if none.is_empty() => none,
        causes => format!(", because of {causes}"),
    }
}
