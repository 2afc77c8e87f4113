//! Which of a schedule's backups to keep.

use std::cmp::Reverse;

use jiff::Timestamp;
use jiff1::ZonedDateTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Zone, is_default};

/// Which files to keep, as restic's forget does. A file that any rule keeps stays. With no rule, all stay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Retention {
    /// The newest backups.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_last: u16,
    /// The newest of each of the last hours that have a backup.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_hourly: u16,
    /// The same for days, in the schedule's time zone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_daily: u16,
    /// The same for weeks, which begin on Monday.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_weekly: u16,
    /// The same for months.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_monthly: u16,
    /// The same for years.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_yearly: u16,
}

/// The schedule that a backup belongs to, and what it keeps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rotation {
    pub format: super::Format,
    /// Its namespace and name. A UID would disown the files whenever the schedule is made again.
    pub schedule: String,
    pub time_zone: String,
    pub retention: Retention,
}

/// Names the period that a time lies in. Nothing, if each backup counts by itself.
type PeriodOf = fn(&ZonedDateTime) -> Option<(i16, i16, i8)>;

impl Retention {
    /// The items that no rule keeps. The newest is never among them.
    pub fn surplus<T>(&self, mut items: Vec<T>, zone: &Zone, time: impl Fn(&T) -> Timestamp) -> Vec<T> {
        if is_default(self) {
            return Vec::new();
        }
        let rules: [(u16, PeriodOf); 6] = [
            (self.keep_last, |_| None),
            (self.keep_hourly, |at| Some((at.year(), at.day_of_year(), at.hour()))),
            (self.keep_daily, |at| Some((at.year(), at.day_of_year(), 0))),
            (self.keep_weekly, |at| Some(at.date().iso_week_date()).map(|date| (date.year(), 0, date.week()))),
            (self.keep_monthly, |at| Some((at.year(), 0, at.month()))),
            (self.keep_yearly, |at| Some((at.year(), 0, 0))),
        ];
        let (mut rules, mut older) = (rules.map(|(left, period_of)| (left, period_of, None)), items.len());
        items.sort_by_key(|item| Reverse(time(item)));
        items.retain(|item| {
            let (at, mut is_kept) = (zone.at(time(item)), false);
            older -= 1;
            for (left, period_of, last) in rules.iter_mut().filter(|(left, ..)| *left > 0) {
                let period = period_of(&at);
                // A rule that has room to spare keeps the oldest too, so history reaches as far back as it can.
                if period.is_none() || period != *last || older == 0 {
                    (*left, *last, is_kept) = (*left - 1, period, true);
                }
            }
            !is_kept
        });
        items
    }
}
