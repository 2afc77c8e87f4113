//! A cron line in its time zone.

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::Timestamp;

use crate::{
    api::{Failure, KanidmBackupScheduleSpec, Reason},
    model::{Message, Zone},
};

pub struct Timetable<'a> {
    line: &'a str,
    cron: Cron,
    zone: Zone,
    pub zone_name: &'a str,
}

impl<'a> Timetable<'a> {
    pub fn read(spec: &'a KanidmBackupScheduleSpec) -> Result<Self, Failure> {
        let (line, zone_name) = (spec.schedule.trim(), spec.time_zone.as_deref().filter(|name| !name.is_empty()));
        // As in Vixie cron, a fixed time runs once on the days when clocks change.
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(line).map_err(|error| {
            invalid(format!(
                "spec.schedule {line:?} is no cron line ({error}). Give five fields, such as \"0 2 * * *\", and any zone in spec.timeZone."
            ))
        })?;
        let zone_name = zone_name.unwrap_or("UTC");
        let zone = Zone::named(zone_name).ok_or_else(|| {
            invalid(format!(
                "spec.timeZone {zone_name:?} is unknown. Give a name such as Europe/Berlin, or none for UTC."
            ))
        })?;
        Ok(Self { line, cron, zone, zone_name })
    }

    pub fn next_after(&self, time: Timestamp) -> Result<Timestamp, Failure> {
        let next = self.cron.find_next_occurrence(&self.zone.at(time), false).ok();
        next.and_then(|next| Timestamp::from_second(next.timestamp().as_second()).ok()).ok_or_else(|| {
            invalid(format!("spec.schedule {:?} names no time that will ever come. Correct it.", self.line))
        })
    }
}

fn invalid(message: String) -> Failure {
    Failure::new(Reason::InvalidSpec, Message::new(message).to_string())
}
