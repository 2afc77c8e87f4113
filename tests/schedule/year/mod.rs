//! A year of nightly backups to one prefix, with all that can happen in one. It checks promises 14 and 15.
//!
//! `YEAR_SEEDS=500` runs more years, and `YEAR_SEED=7` one, with its events.

mod bucket;
mod events;
mod site;

use std::{collections::BTreeMap, env};

use api::{AvailableBackup, Failure, Reason};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use self::{
    bucket::Bucket,
    site::{Site, Truth},
};

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// A fault that is planted, to see that the checks notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Breach {
    IgnoresLines,
    ForgetsRestores,
    VolumesAlike,
    CountsDeleted,
    StaysReady,
}

#[derive(Debug, PartialEq)]
enum Promise {
    NeverGuesses,
    RestoresOnce,
    DeletesOnlyOwn,
    KeepsLastBeforeLoss,
    SaysWhenStopped,
    /// No promise, but keeping them by doing nothing would be of no use.
    Works,
}

type Kept = Result<(), (Promise, String)>;

fn promise(promise: Promise, holds: bool, what: impl FnOnce() -> String) -> Kept {
    if holds { Ok(()) } else { Err((promise, what())) }
}

struct Year {
    random: Rng,
    now: Timestamp,
    bucket: Bucket,
    /// The first is the one that people log in to.
    sites: Vec<Site>,
    files: BTreeMap<String, Truth>,
    /// By volume: the backups that its data has been restored from.
    restored_from: BTreeMap<u32, Vec<Truth>>,
    /// By volume: the names of the manifests that have been applied to it.
    applied: BTreeMap<u32, Vec<String>>,
    /// Files, and until when each must stay.
    precious: Vec<(String, Timestamp)>,
    /// By volume: when a change last came that may delay its next backup.
    disturbed: BTreeMap<u32, Timestamp>,
    serial: u32,
    breach: Option<Breach>,
    /// How often each kind of event, and of answer, has come.
    seen: BTreeMap<String, u32>,
}

impl Year {
    fn run(seed: u64, breach: Option<Breach>) -> Result<BTreeMap<String, u32>, (Promise, String)> {
        let mut year = Self::new(seed, breach);
        for _ in 0..365 {
            year.pass(SignedDuration::from_hours(14));
            year.night()?;
            year.pass(SignedDuration::from_hours(10));
            year.day()?;
        }
        Ok(year.seen)
    }

    fn pass(&mut self, time: SignedDuration) {
        self.now += time;
        self.bucket.state().now = self.now;
    }

    fn note(&mut self, what: String) {
        if env::var_os("YEAR_SEED").is_some() {
            eprintln!("{} {what}", self.now);
        }
        *self.seen.entry(what.split(':').next().unwrap().to_owned()).or_default() += 1;
    }

    fn night(&mut self) -> Kept {
        (0..self.sites.len()).try_for_each(|index| self.settle(index))
    }

    fn settle(&mut self, index: usize) -> Kept {
        let Some(new) = self.sites[index].settle(&self.bucket) else { return Ok(()) };
        let is_alike = |it: &Truth| {
            (it.volume, &it.schedule, it.directory.installation)
                == (new.volume, &new.schedule, new.directory.installation)
        };
        let before = self.files.values().filter(|it| is_alike(it) && it.is_good).max_by_key(|it| it.at);
        if let Some(before) =
            before.filter(|it| !it.is_of_old_release && new.directory.people * 2 < it.directory.people)
        {
            self.precious.push((before.name.clone(), self.now + DAY * 28));
        }
        let deleted = std::mem::take(&mut self.bucket.state().deleted);
        for name in deleted.iter().filter(|name| !name.ends_with(".record")) {
            let file = self.files[name].clone();
            promise(Promise::DeletesOnlyOwn, is_alike(&file) && new.is_good, || {
                format!("{new:?} has deleted {file:?}")
            })?;
            let is_precious = self.precious.iter().any(|(precious, until)| precious == name && self.now < *until);
            promise(Promise::KeepsLastBeforeLoss, !is_precious, || {
                format!("{file:?} has been deleted on {}", self.now)
            })?;
            self.note(format!("{}: {name}", if file.is_of_old_release { "pruned one of 43ae573" } else { "pruned" }));
        }
        self.files.insert(new.name.clone(), new);
        Ok(())
    }

    fn day(&mut self) -> Kept {
        for index in 0..self.sites.len() {
            self.settle(index)?;
            self.check_schedule(&self.sites[index])?;
        }
        self.mend();
        self.something_happens()
    }

    fn check_schedule(&self, site: &Site) -> Kept {
        let good = self.files.values().filter(|it| it.volume == site.volume && it.is_good).map(|it| it.at).max();
        let is_protected = good.is_some_and(|at| self.now.duration_since(at) < DAY * 2);
        let since = self.now.duration_since(self.disturbed[&site.volume]);
        if is_protected || since < DAY * 2 {
            return Ok(());
        }
        let status = site.schedule.status.clone().unwrap_or_default();
        let what =
            || format!("volume {} has had no good backup since {good:?}, and says: {}", site.volume, status.message);
        promise(Promise::SaysWhenStopped, !status.is_ready(), what)?;
        promise(Promise::Works, site.trouble.is_some(), what)
    }

    fn present(&self) -> Vec<&Truth> {
        let state = self.bucket.state();
        self.files.values().filter(|it| state.files.contains_key(&it.name)).collect()
    }

    /// Judges what a restore that names no file has answered.
    fn check_choice(&self, site: &Site, answer: &Result<AvailableBackup, Failure>) -> Kept {
        let line = |it: &Truth| (it.volume, it.directory.installation);
        let mut present = self.present();
        if present.iter().any(|it| it.directory.domain == site.directory.domain) {
            present.retain(|it| it.directory.domain == site.directory.domain);
        }
        let own = present.iter().filter(|it| line(it) == (site.volume, site.directory.installation));
        let (own_newest, is_sure) =
            (own.clone().max_by_key(|it| it.at), site.clock.is_zero() && own.clone().all(|it| !it.is_misdated));
        let is_fresh = |own: &Truth| {
            let mut others = present.iter().filter(|it| it.directory.installation != own.directory.installation);
            others.any(|it| it.is_of_old_release || it.directory.people > own.directory.people)
        };
        let chosen = match answer {
            Ok(backup) => &self.files[&backup.name],
            Err(failure) => {
                let is_owed =
                    own_newest.is_some_and(|own| is_sure && !is_fresh(own)) && failure.reason != Reason::AccessDenied;
                return promise(Promise::Works, !is_owed, || format!("{failure} Its own newest is {own_newest:?}"));
            }
        };
        let is_ancestor = self.restored_from[&site.volume].iter().any(|it| line(it) == line(chosen));
        // No record of 43ae573 says which volume wrote it, and what is misdated may have been passed over.
        let is_akin = |it: &Truth| it.is_of_old_release && it.directory.installation == chosen.directory.installation;
        let mut rivals = present.iter().filter(|it| line(it) != line(chosen) && !it.is_misdated && !is_akin(it));
        let is_alone = rivals.next().is_none() || !site.clock.is_zero();
        let is_own = chosen.volume == site.volume || is_ancestor;
        let what = || format!("volume {} takes {chosen:?}", site.volume);
        promise(
            Promise::NeverGuesses,
            is_own
                || is_alone
                || (chosen.is_of_old_release
                    && is_akin(chosen)
                    && chosen.directory.installation == site.directory.installation),
            what,
        )?;
        let newest_of = |it: &&&Truth| present.iter().all(|other| line(other) != line(it) || other.at <= it.at);
        let mut others =
            present.iter().filter(|it| it.directory.installation != chosen.directory.installation && !it.is_misdated);
        let is_empty_beside_full =
            chosen.directory.people == 0 && others.any(|it| newest_of(&it) && it.directory.people > 0);
        promise(Promise::NeverGuesses, !is_empty_beside_full || !site.clock.is_zero(), what)?;
        promise(Promise::Works, !is_sure || own_newest.is_none_or(|own| own.at <= chosen.at), what)
    }
}

#[test]
fn a_year_of_schedules_keeps_promises_14_and_15() {
    let number = |name: &str| env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = number("YEAR_SEED").map_or(0..number("YEAR_SEEDS").unwrap_or(6), |seed| seed..seed + 1);
    let mut seen = BTreeMap::<_, u32>::new();
    for seed in seeds.clone() {
        let year = Year::run(seed, None)
            .unwrap_or_else(|(promise, what)| panic!("YEAR_SEED={seed} breaks {promise:?}: {what}"));
        year.into_iter().for_each(|(what, count)| *seen.entry(what).or_default() += count);
    }
    eprintln!("{seen:#?}");
    let wanted = ["pruned", "pruned one of 43ae573", "ambiguous", "restored", "refused as a repeat"];
    assert!(seeds.count() == 1 || wanted.iter().all(|what| seen.contains_key(*what)), "{seen:?}");
}

#[test]
fn each_planted_breach_is_caught() {
    for (breach, broken) in [
        (Breach::IgnoresLines, Promise::NeverGuesses),
        (Breach::ForgetsRestores, Promise::RestoresOnce),
        (Breach::VolumesAlike, Promise::DeletesOnlyOwn),
        (Breach::CountsDeleted, Promise::KeepsLastBeforeLoss),
        (Breach::StaysReady, Promise::SaysWhenStopped),
    ] {
        let is_caught = (0..20).any(|seed| Year::run(seed, Some(breach)).is_err_and(|(promise, _)| promise == broken));
        assert!(is_caught, "{breach:?} has gone unnoticed");
    }
}
