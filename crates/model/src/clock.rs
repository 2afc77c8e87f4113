//! Times that come from other machines, and so may be anything.

use jiff::{SignedDuration, Timestamp};

/// How far apart two clocks that are both set can be.
const SKEW: SignedDuration = SignedDuration::from_mins(5);

/// Whether `time` is later than `limit` by more than skew explains.
pub fn is_after(time: Timestamp, limit: Timestamp) -> bool {
    time.duration_since(limit) > SKEW
}

pub const fn days(count: i64) -> SignedDuration {
    SignedDuration::from_hours(24 * count)
}
