//! Whether the restore's peak fits one limit of a ResourceQuota.

use api::{Failure, Reason};

use super::later::{Batch, Later, Load};
use crate::plan::world::Limit;

/// Amounts are summed in floating point, and the smallest is a thousandth.
const ROUNDING: f64 = 1e-6;

/// With `stops_first`, Staging's Jobs run behind the fence.
pub fn check(limit: &Limit, writes: &[Later], stops_first: bool) -> Result<(), Failure> {
    let costs = |chosen: &dyn Fn(Load) -> bool| -> Vec<f64> {
        writes.iter().zip(&limit.costs).filter(|(later, _)| chosen(later.load)).map(|(_, cost)| *cost).collect()
    };
    let sum = |chosen: &dyn Fn(Load) -> bool| costs(chosen).iter().sum::<f64>();
    // A Job that does not fit waits for another to end. But an ended one is still an object, and `count/` counts those.
    let jobs = |batch| match limit.resource.starts_with("count/") {
        true => sum(&|load| load == Load::Job(batch)),
        false => costs(&|load| load == Load::Job(batch)).into_iter().fold(0.0, f64::max),
    };
    let fenced = sum(&|load| matches!(load, Load::Member { is_primary: true, .. } | Load::Placeholder));
    let running = sum(&|load| matches!(load, Load::Member { runs: true, .. }));
    let moments = [
        (sum(&|load| matches!(load, Load::Member { .. })), "the members"),
        (running + jobs(Batch::Staging), "the members and the Jobs beside them"),
        (
            fenced
                + jobs(Batch::Swap).max(jobs(Batch::Seeds)).max(if stops_first { jobs(Batch::Staging) } else { 0.0 }),
            "the primary, the placeholder pods and the Jobs",
        ),
    ];
    let (peak, what) = moments.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let needed = limit.others + sum(&|load| load == Load::Lasting) + peak;
    if needed <= limit.hard + ROUNDING || limit.costs.iter().all(|cost| *cost <= 0.0) {
        return Ok(());
    }
    let Limit { quota, resource, .. } = limit;
    let counted = if peak > 0.0 { format!(" That counts {what}.") } else { String::new() };
    let message = format!(
        "ResourceQuota {quota} allows {} {resource}, and the restore needs {}.{counted} Raise the quota, then restore again.",
        amount(resource, limit.hard),
        amount(resource, needed)
    );
    Err(Failure::new(Reason::InsufficientQuota, message))
}

/// As a quota would give it, rounded up.
fn amount(resource: &str, value: f64) -> String {
    let (unit, suffix) = match resource {
        _ if resource.ends_with("cpu") => (1e-3, "m"),
        _ if resource.ends_with("memory") || resource.ends_with("storage") => (f64::from(1 << 20), "Mi"),
        _ => (1.0, ""),
    };
    format!("{}{suffix}", (value / unit - ROUNDING).ceil().abs())
}
