//! A refresh holds the whole database in memory, on both sides. `docs/performance.md` has the measurements.

use bytesize::MIB;

use super::TargetContext;
use crate::target::Workload;

/// What a secondary takes to apply a refresh of this size, and half as much again.
pub fn to_receive(data_bytes: u64) -> u64 {
    data_bytes.saturating_mul(16).saturating_add(105 * MIB)
}

/// What the primary takes to send so many at once.
pub fn to_supply(data_bytes: u64, at_once: usize) -> u64 {
    data_bytes.saturating_mul(9).saturating_mul(at_once as u64).saturating_add(45 * MIB)
}

pub fn primary_can_supply(context: &TargetContext, data_bytes: u64, at_once: usize) -> bool {
    let limit = context.workload_of(&context.primary).and_then(Workload::memory_limit);
    limit.is_none_or(|limit| to_supply(data_bytes, at_once) <= limit)
}
