//! Which of a schedule's backups to keep.

use std::{cmp::Reverse, fmt};

use jiff::Timestamp;
use jiff1::{ZonedDateTime, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EntryKind, is_default};

/// Which files to keep, as restic's forget does. A file that any rule keeps stays. With no rule, all stay.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Retention {
    /// The newest backups.
    pub keep_last: u16,
    /// The newest of each of the last hours that have a backup.
    pub keep_hourly: u16,
    /// The same for days, in the schedule's time zone.
    pub keep_daily: u16,
    /// The same for weeks, which begin on Monday.
    pub keep_weekly: u16,
    /// The same for months.
    pub keep_monthly: u16,
    /// The same for years.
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

/// The last backup from before a large loss, which retention keeps for a while.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pin {
    /// The file.
    pub backup: String,
    /// The kind of entry that was lost, such as person.
    #[schemars(with = "String")]
    pub kind: EntryKind,
    /// How many of them were lost.
    pub lost: u32,
    /// How many the file has.
    pub of: u32,
    /// When the first backup without them was taken.
    #[schemars(with = "String")]
    pub noticed_at: Timestamp,
    /// When the rules apply to the file again.
    #[schemars(with = "String")]
    pub until: Timestamp,
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { backup, kind, lost, of, noticed_at, until } = self;
        let kind = kind.plural();
        write!(
            f,
            "{lost} of {of} {kind} were gone by {noticed_at:.0}. {backup:?} has them, and is kept until {until:.0}."
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Last,
    Hourly,
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

impl Rule {
    /// Names the period that a time lies in. Nothing, if each backup counts by itself.
    fn period(self, at: &ZonedDateTime) -> Option<(i16, i16, i8)> {
        match self {
            Self::Last => None,
            Self::Hourly => Some((at.year(), at.day_of_year(), at.hour())),
            Self::Daily => Some((at.year(), at.day_of_year(), 0)),
            Self::Weekly => Some(at.date().iso_week_date()).map(|date| (date.year(), 0, date.week())),
            Self::Monthly => Some((at.year(), 0, at.month())),
            Self::Yearly => Some((at.year(), 0, 0)),
        }
    }
}

impl Retention {
    /// Each item, the newest first, with a rule that keeps it.
    pub fn apply<T>(&self, mut items: Vec<T>, zone: &Zone, time: impl Fn(&T) -> Timestamp) -> Vec<(T, Option<Rule>)> {
        let rules = [
            (Rule::Last, self.keep_last),
            (Rule::Hourly, self.keep_hourly),
            (Rule::Daily, self.keep_daily),
            (Rule::Weekly, self.keep_weekly),
            (Rule::Monthly, self.keep_monthly),
            (Rule::Yearly, self.keep_yearly),
        ];
        let (mut rules, mut older) = (rules.map(|(rule, left)| (rule, left, None)), items.len());
        items.sort_by_key(|item| Reverse(time(item)));
        let judge = |item| {
            let (at, mut kept_by) = (zone.at(time(&item)), None);
            older -= 1;
            for (rule, left, last) in rules.iter_mut().filter(|(_, left, _)| *left > 0) {
                let period = rule.period(&at);
                // A rule that has room to spare keeps the oldest too, so history reaches as far back as it can.
                if period.is_none() || period != *last || older == 0 {
                    (*left, *last, kept_by) = (*left - 1, period, kept_by.or(Some(*rule)));
                }
            }
            (item, kept_by)
        };
        items.into_iter().map(judge).collect()
    }
}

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
