//! Whether a pod on this node would relabel a volume by mounting it.

use std::fs;

use api::protocol::{Report, paths};

use crate::agent::pod::Pod;

pub fn run(pod: &Pod) -> Report {
    // The kernel has no such file, or refuses to read it, where no security module labels processes.
    let context = fs::read_to_string(pod.path(paths::SECURITY_CONTEXT)).unwrap_or_default();
    Report::Selinux { own_level: has_own_level(&context) }
}

/// A container's level has categories, as in `system_u:system_r:container_t:s0:c1,c2`. An unconfined one has a range.
fn has_own_level(context: &str) -> bool {
    let parts: Vec<_> = context.split(':').collect();
    matches!(parts[..], [_, _, _, sensitivity, categories] if !sensitivity.contains('-') && categories.starts_with('c'))
}
