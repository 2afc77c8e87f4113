//! Time zones, from a database that is built in, because the image has none.

use jiff::Timestamp;
use jiff1::{ZonedDateTime, tz::TimeZone};

#[derive(Clone, Debug)]
pub struct Zone(TimeZone);

impl Zone {
    pub fn named(name: &str) -> Option<Self> {
        TimeZone::get(name).ok().map(Self)
    }

    /// What the clocks show there, to the second.
    pub fn at(&self, time: Timestamp) -> ZonedDateTime {
        let time = jiff1::Timestamp::from_second(time.as_second()).unwrap_or(jiff1::Timestamp::MAX);
        time.to_zoned_datetime(self.0.clone())
    }
}
