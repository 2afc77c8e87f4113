//! A schedule's times, read as a CronJob reads them.

use api::{Failure, KanidmBackupScheduleSpec, Reason};
use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::{SignedDuration, Timestamp};
use model::{Message, Zone};

pub struct Timetable<'a> {
    line: &'a str,
    times: Times,
    zone: Zone,
    pub zone_name: &'a str,
}

enum Times {
    Cron(Box<Cron>),
    /// Counted from the last backup.
    Every(SignedDuration),
}

impl<'a> Timetable<'a> {
    pub fn read(spec: &'a KanidmBackupScheduleSpec) -> Result<Self, Failure> {
        let (line, zone_name) = (spec.schedule.trim(), spec.time_zone.as_deref().filter(|name| !name.is_empty()));
        let times = times(line).map_err(|error| {
            invalid(format!(
                "spec.schedule {line:?} is no cron line ({error}). Give five fields, such as \"0 2 * * *\", or \"@every 6h\", and any zone in spec.timeZone."
            ))
        })?;
        let zone_name = zone_name.unwrap_or("UTC");
        let zone = Zone::named(zone_name).ok_or_else(|| {
            invalid(format!(
                "spec.timeZone {zone_name:?} is unknown. Give a name such as Europe/Berlin, or none for UTC."
            ))
        })?;
        Ok(Self { line, times, zone, zone_name })
    }

    pub fn next_after(&self, time: Timestamp) -> Result<Timestamp, Failure> {
        let second = match &self.times {
            Times::Every(period) => time.as_second().checked_add(period.as_secs()),
            Times::Cron(cron) => {
                cron.find_next_occurrence(&self.zone.at(time), false).ok().map(|next| next.timestamp().as_second())
            }
        };
        second.and_then(|second| Timestamp::from_second(second).ok()).ok_or_else(|| {
            invalid(format!("spec.schedule {:?} names no time that will ever come. Correct it.", self.line))
        })
    }

    /// A time as it stands in a backup's name.
    pub fn stamp(&self, time: Timestamp) -> String {
        time.strftime(if matches!(self.times, Times::Every(_)) { "%Y%m%d-%H%M%S" } else { "%Y%m%d-%H%M" }).to_string()
    }
}

fn times(line: &str) -> Result<Times, Box<dyn std::error::Error>> {
    if let Some(period) = line.strip_prefix("@every ") {
        return Ok(Times::Every(period.trim().parse::<SignedDuration>()?.max(SignedDuration::from_secs(1))));
    }
    // To a CronJob, `1/2` runs to the end of the week, which is Saturday. To the parser that is Sunday.
    let weekdays = |part: &str| match part.split_once('/') {
        Some((first, step)) if !first.contains(['*', '?', '-']) => format!("{first}-6/{step}"),
        _ => part.to_owned(),
    };
    let line = line.rsplit_once(char::is_whitespace).map_or(line.to_owned(), |(rest, last)| {
        format!("{rest} {}", last.split(',').map(weekdays).collect::<Vec<_>>().join(","))
    });
    // As in Vixie cron, a fixed time runs once on the days when clocks change.
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
    Ok(Times::Cron(parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(&line)?.into()))
}

fn invalid(message: String) -> Failure {
    Failure::new(Reason::InvalidSpec, Message::new(message).to_string())
}
