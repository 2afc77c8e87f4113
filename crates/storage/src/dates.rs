//! When a backup was taken, going by its name.

use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};

use super::names::base_name;

/// How far a local time can be from UTC.
const ZONES: SignedDuration = SignedDuration::from_hours(14);
const YEARS: std::ops::Range<i16> = 2019..2100;

/// Archives and some file systems give every file a time such as 1970.
pub fn is_believable(time: Timestamp) -> bool {
    YEARS.contains(&time.to_zoned(TimeZone::UTC).year())
}

/// The UTC time in a name such as `backup-2026-12-25T10:00:00.5Z.json`, whatever its colons were turned into.
pub fn time_in_name(path: &str) -> Option<Timestamp> {
    let name = base_name(path).to_uppercase().replace("%3A", ":");
    name.match_indices('T').find_map(|(at, _)| {
        let date = name.get(at.checked_sub(10)?..at)?;
        let (clock, _) = name.get(at + 1..)?.split_once('Z')?;
        let digits: String = clock.chars().filter(char::is_ascii_digit).collect();
        let (seconds, fraction) = digits.split_at_checked(6)?;
        // An offset such as +02:00 before the Z would be read as a fraction.
        let is_plain = !clock.contains(|c: char| c.is_ascii_alphabetic() || c == '+');
        format!("{date}T{seconds}.{fraction:0<1}Z").parse().ok().filter(|_| is_plain)
    })
}

/// For a path with a date in any other form, whose time zone is unknown. The file's own time is more exact, but a
/// later copy changes that, so it counts only if it fits the date.
pub fn time_near_name(path: &str, modified: Timestamp) -> Option<Timestamp> {
    let spans = spans_in(path);
    let fits = |(start, length): &(Timestamp, SignedDuration)| {
        let later = modified.duration_since(*start);
        -ZONES <= later && later <= *length + ZONES
    };
    let earliest = spans.iter().map(|(start, _)| *start).filter(|start| *start <= modified).min();
    if spans.iter().any(fits) { Some(modified) } else { earliest }
}

/// Each minute or day that the digits could mean.
fn spans_in(path: &str) -> Vec<(Timestamp, SignedDuration)> {
    let runs: Vec<_> = path.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty()).collect();
    let mut spans = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        let epoch = run.get(..10).filter(|_| matches!(run.len(), 10 | 13)).and_then(|seconds| seconds.parse().ok());
        let epoch = epoch.and_then(|seconds| Timestamp::from_second(seconds).ok());
        spans.extend(epoch.filter(|time| is_believable(*time)).map(|time| (time, SignedDuration::ZERO)));

        // The digits in a prefix such as `k8s-idm1-` are no part of the date after it.
        let lengths: Vec<_> = runs[index..].iter().map(|run| run.len()).collect();
        if !matches!(lengths[..], [(8..), ..] | [4, ..=2, ..=2, ..] | [..=2, ..=2, 4, ..]) {
            continue;
        }
        let digits: String = runs[index..].iter().map(|run| format!("{run:0>2}")).collect();
        spans.extend([(0, 4, 6), (4, 2, 0), (4, 0, 2)].into_iter().filter_map(|places| span(&digits, places)));
    }
    spans
}

/// `digits` has a year, a month and a day at these places, and then perhaps an hour and a minute.
fn span(digits: &str, (year, month, day): (usize, usize, usize)) -> Option<(Timestamp, SignedDuration)> {
    let two = |at: usize| digits.get(at..at + 2)?.parse().ok();
    let year = digits.get(year..year + 4)?.parse().ok().filter(|year| YEARS.contains(year))?;
    let date = Date::new(year, two(month)?, two(day)?).ok()?;
    let clock = two(8).zip(two(10)).and_then(|(hour, minute)| jiff::civil::Time::new(hour, minute, 0, 0).ok());
    let start = TimeZone::UTC.to_timestamp(date.to_datetime(clock.unwrap_or_default())).ok()?;
    Some((start, SignedDuration::from_hours(if clock.is_some() { 0 } else { 24 })))
}
