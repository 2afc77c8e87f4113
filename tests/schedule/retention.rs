//! Seeded properties of retention, and an example worked by hand.

use std::collections::BTreeSet;

use api::{Retention, Zone};
use jiff::{SignedDuration, Timestamp};
use proptest::{collection::btree_set, prelude::*, test_runner::RngSeed};

const HOUR: i64 = 3600;

fn berlin() -> Zone {
    Zone::named("Europe/Berlin").unwrap()
}

fn kept(retention: Retention, times: &BTreeSet<Timestamp>) -> BTreeSet<Timestamp> {
    let judged = retention.apply(times.iter().copied().collect(), &berlin(), |time| *time);
    judged.into_iter().filter_map(|(time, rule)| rule.map(|_| time)).collect()
}

/// Spread over hours, weeks or years from the end of 2025.
fn times() -> impl Strategy<Value = BTreeSet<Timestamp>> {
    let start = Timestamp::from_second(1_766_000_000).unwrap();
    prop_oneof![Just(30 * HOUR), Just(900 * HOUR), Just(30_000 * HOUR)].prop_flat_map(move |span| {
        btree_set((0..span).prop_map(move |later| start + SignedDuration::from_secs(later)), 1..60)
    })
}

fn rules() -> impl Strategy<Value = [u16; 6]> {
    prop::array::uniform6(prop_oneof![Just(0), 0..8u16]).prop_filter("no rule", |counts| *counts != [0; 6])
}

fn retention([keep_last, keep_hourly, keep_daily, keep_weekly, keep_monthly, keep_yearly]: [u16; 6]) -> Retention {
    Retention { keep_last, keep_hourly, keep_daily, keep_weekly, keep_monthly, keep_yearly }
}

/// The same rules, said another way: by grouping.
fn expected(counts: [u16; 6], times: &BTreeSet<Timestamp>) -> BTreeSet<Timestamp> {
    let newest_first: Vec<_> = times.iter().rev().copied().collect();
    let of_rule = |(count, format): (u16, &str)| {
        let period = |time: &Timestamp| berlin().at(*time).strftime(format).to_string();
        let mut picks: Vec<_> = newest_first.chunk_by(|a, b| period(a) == period(b)).map(|group| group[0]).collect();
        picks.extend(times.first());
        picks.into_iter().take(count.into())
    };
    counts.into_iter().zip(["%s", "%F %H", "%F", "%G %V", "%Y %m", "%Y"]).flat_map(of_rule).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_rule_keeps_the_newest_of_its_last_periods(counts in rules(), times in times()) {
        prop_assert_eq!(kept(retention(counts), &times), expected(counts, &times));
    }

    #[test]
    fn the_newest_stays_and_no_more_than_the_rules_add_up_to(counts in rules(), times in times()) {
        let kept = kept(retention(counts), &times);
        prop_assert_eq!(kept.last(), times.last());
        prop_assert!(kept.len() <= counts.iter().sum::<u16>().into());
    }

    #[test]
    fn pruning_twice_is_pruning_once(counts in rules(), times in times()) {
        let once = kept(retention(counts), &times);
        prop_assert_eq!(kept(retention(counts), &once), once);
    }

    #[test]
    fn a_higher_count_deletes_nothing_more(counts in rules(), rule in 0..6usize, times in times()) {
        let mut more = counts;
        more[rule] += 1;
        prop_assert!(kept(retention(counts), &times).is_subset(&kept(retention(more), &times)));
    }
}

#[test]
fn days_are_those_of_the_schedules_zone() {
    let at = |text: &str| text.parse::<Timestamp>().unwrap();
    // In Berlin the second and third are on 2 March, and the first is on the 1st.
    let [first, second, third] = ["2026-03-01T22:30:00Z", "2026-03-01T23:30:00Z", "2026-03-02T10:00:00Z"].map(at);
    let two_days = Retention { keep_daily: 2, ..Retention::default() };
    assert_eq!(kept(two_days, &[first, second, third].into()), [first, third].into());
}
