//! Times and lengths of time, as people type and read them.

use api::history::since;
use jiff::{SignedDuration, Span, Timestamp, Zoned, civil::DateTime};

/// Reads an RFC 3339 time, a local date or time, or a length of time before `now`.
pub fn parse(text: &str, now: &Zoned) -> Result<Timestamp, String> {
    let text = text.trim();
    let exact = text.parse::<Timestamp>();
    let local = |_| text.parse::<DateTime>()?.to_zoned(now.time_zone().clone()).map(|time| time.timestamp());
    let ago = |_| now.checked_sub(text.parse::<Span>()?.abs()).map(|time| time.timestamp());
    let hint = "write '2 hours ago', 2026-03-01, '2026-03-01 18:00' or 2026-03-01T18:00:00Z";
    exact.or_else(local).or_else(ago).map_err(|_| hint.to_owned())
}

pub fn parse_now(text: &str) -> Result<Timestamp, String> {
    parse(text, &Zoned::now())
}

/// Two units at most: `3.7s`, `2m05s`, `3h10m`, `4d02h`.
pub fn length(length: SignedDuration) -> String {
    let tenths = (length.as_millis() + 50) / 100;
    match tenths / 10 {
        ..60 => format!("{}.{}s", tenths / 10, tenths % 10),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..172_800 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

pub fn utc(time: Timestamp) -> String {
    format!("{time:.0}")
}

pub fn left(deadline: Timestamp, now: Timestamp) -> String {
    format!("{} left", length(since(now, deadline)))
}

pub fn with_age(time: Timestamp, now: Timestamp) -> String {
    format!("{} ({} ago)", utc(time), length(since(time, now)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_without_a_zone_are_local_and_lengths_count_back() {
        let now: Zoned = "2026-03-10T12:00:00+02:00[+02:00]".parse().unwrap();
        for (text, meant) in [
            ("2 hours ago", "2026-03-10T08:00:00Z"),
            ("1 day 30 minutes ago", "2026-03-09T09:30:00Z"),
            ("90m", "2026-03-10T08:30:00Z"),
            ("2026-03-01", "2026-02-28T22:00:00Z"),
            ("2026-03-01 18:00", "2026-03-01T16:00:00Z"),
            ("2026-03-01T18:00:00Z", "2026-03-01T18:00:00Z"),
            ("2026-03-01T18:00:00-05:00", "2026-03-01T23:00:00Z"),
        ] {
            assert_eq!(parse(text, &now).map(utc).as_deref(), Ok(meant), "{text}");
        }
        for text in ["", "soon", "2026-02-30", "18:00 tomorrow", "99999 years ago"] {
            assert!(parse(text, &now).is_err(), "{text}");
        }
    }

    #[test]
    fn a_length_that_rounds_up_moves_to_the_next_unit() {
        let shown = [3_740, 59_970, 125_000, 11_400_000, 352_800_000].map(|ms| length(SignedDuration::from_millis(ms)));
        assert_eq!(shown, ["3.7s", "1m00s", "2m05s", "3h10m", "4d02h"]);
    }
}
