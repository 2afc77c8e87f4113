//! Random directories, revocations, mistakes and selections. The server itself says what works, before and after.
//!
//! `ACCESS_SEEDS=N` tries N directories, and `ACCESS_SEED=N` that one alone.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    revoked::undo,
    secrets::{Kind, Secret},
};
use crate::{
    job::*,
    merging::{Office, merge},
    servers::swap_in,
};

const USUAL_SEEDS: u64 = 2;
const RESTORES: usize = 3;

struct World {
    office: Office,
    rng: Rng,
    /// Every account and client that was ever made, with its kind as in the API's paths.
    owners: BTreeMap<String, &'static str>,
    /// The oldest first.
    secrets: Vec<Secret>,
    /// What worked as its owner went to the recycle bin.
    at_deletion: BTreeMap<Secret, bool>,
    revoked_tokens: BTreeSet<Secret>,
    tally: Tally,
}

/// How many secrets of each kind were seen to stay refused, and to go on working.
type Tally = BTreeMap<(Kind, bool), u32>;

impl World {
    fn existing(&self) -> BTreeSet<String> {
        let exists =
            |name, kind| !self.office.desk().call(Method::GET, &format!("{kind}/{name}"), Value::Null).is_null();
        self.owners.iter().filter(|(name, kind)| exists(*name, **kind)).map(|(name, _)| name.clone()).collect()
    }

    /// Newest first, since a wrong password has the right one refused for a while.
    fn probe(&self, wanted: impl Fn(&Secret) -> bool) -> BTreeMap<Secret, bool> {
        self.secrets.iter().rev().filter(|it| wanted(it)).map(|it| (it.clone(), self.office.desk().works(it))).collect()
    }

    fn add_owner(&mut self, kind: &'static str) {
        let name = format!("{}{}", &kind[..1], self.owners.len());
        match kind {
            "person" => self.office.admin.add_person(&name).unwrap(),
            "oauth2" => self.office.admin.add_oauth2_client(&name).unwrap(),
            _ => self.office.desk().add_service_account(&name),
        }
        self.owners.insert(name.clone(), kind);
        self.issue(&name);
    }

    fn issue(&mut self, owner: &str) {
        let kinds: &[Kind] = match self.owners[owner] {
            "person" if self.secrets.iter().all(|it| it.owner != owner) => &[Kind::Password],
            "person" => {
                &[Kind::Password, Kind::Session, Kind::Session, Kind::UnixPassword, Kind::SshKey, Kind::ResetLink]
            }
            "oauth2" => &[Kind::ClientSecret, Kind::SigningKey],
            _ => &[Kind::ApiToken],
        };
        let desk = self.office.desk();
        let made = match *self.rng.choice(kinds).unwrap() {
            Kind::Session => self
                .secrets
                .iter()
                .rfind(|it| it.owner == owner && it.kind == Kind::Password)
                .and_then(|it| desk.log_in(it)),
            kind => Some(desk.make(owner, kind)),
        };
        self.secrets.extend(made);
    }

    fn revoke(&mut self, owner: &str) {
        let Some(secret) = self.rng.choice(self.secrets.iter().filter(|it| it.owner == owner).collect::<Vec<_>>())
        else {
            return;
        };
        let desk = self.office.desk();
        match secret.kind {
            Kind::Password | Kind::ClientSecret => self.secrets.push(desk.make(owner, secret.kind)),
            Kind::UnixPassword => desk.revoke(secret),
            // For its first minutes, a revoked token still works.
            Kind::ApiToken if !self.revoked_tokens.insert(secret.clone()) => {}
            _ if desk.works(secret) => desk.revoke(secret),
            _ => {}
        }
    }

    /// `kinds` up to 10 only add.
    fn act(&mut self, kinds: std::ops::Range<u8>) {
        let Some(owner) = self.rng.choice(self.existing()) else { return self.add_owner("person") };
        let (kind, admin) = (self.owners[&owner], &self.office.admin);
        let entry = format!("{kind}/{owner}");
        match self.rng.u8(kinds) {
            0 => {
                let kind = self.rng.choice(["person", "service_account", "oauth2"]).unwrap();
                self.add_owner(kind);
            }
            1..9 => self.issue(&owner),
            // The group may have been deleted.
            9 => drop(admin.add_member("staff", &owner)),
            10..20 => self.revoke(&owner),
            20..22 if kind != "oauth2" => self.office.desk().lock(&entry),
            22 if kind != "oauth2" => self.office.desk().remove(&entry, "account_expire"),
            23..26 if kind != "oauth2" => {
                admin.set(&entry, "displayname", &format!("Wrong {}", self.rng.u32(..))).unwrap()
            }
            26 => drop(admin.remove_member("staff", &owner)),
            27 => drop(admin.delete_group("staff")),
            28..30 => {
                // The last probe's wrong passwords would have the right one refused.
                self.office.catch_up();
                self.at_deletion.extend(self.probe(|it| it.owner == owner));
                self.office.desk().call(Method::DELETE, &entry, Value::Null);
            }
            _ => {}
        }
    }

    fn selection(&mut self, backed_up: &BTreeSet<String>, can_undo: bool) -> Work {
        let mut some = || self.rng.choose_multiple(backed_up.iter().cloned(), 4);
        let (some, others) = (some(), some());
        let work = match self.rng.u8(..7) {
            0 | 1 => merge(json!({})),
            2 => merge(json!({"except": others[..1]})),
            3 => merge(json!({"only": {"names": some}})),
            4 => merge(json!({"only": {"names": some, "deleted": true}, "except": others[..1]})),
            _ if can_undo => undo(json!({})),
            _ => merge(json!({"only": {"deleted": true}})),
        };
        eprintln!("{work:?}");
        work
    }

    fn restore(&mut self, name: &str, backed_up: &BTreeSet<String>, can_undo: bool) {
        loop {
            let work = self.selection(backed_up, can_undo);
            match Job::on(&self.office.server, name, work).finish() {
                Report::Staged(_) => break,
                Report::Failed(failure) if failure.reason == Reason::NothingToRestore => {}
                other => panic!("not staged: {other:?}"),
            }
        }
        (0..4).for_each(|_| self.act(0..30));
        // A restart ends the server's memory of wrong passwords.
        self.office.catch_up();
        let (existed, before) = (self.existing(), self.probe(|_| true));
        swap_in(&mut self.office.server, name);
        let (exists, after) = (self.existing(), self.probe(|_| true));

        for (secret, works) in after {
            let expected = match (existed.contains(&secret.owner), exists.contains(&secret.owner)) {
                (_, false) => false,
                (true, true) => before[&secret],
                (false, true) => match self.at_deletion.remove(&secret) {
                    Some(true) | None if works => continue,
                    // Nothing that was refused before the deletion works after it.
                    _ => false,
                },
            };
            assert_eq!(works, expected, "{:?} of {}, with {existed:?} there before", secret.kind, secret.owner);
            *self.tally.entry((secret.kind, works)).or_default() += u32::from(exists.contains(&secret.owner));
        }
        // A whole restore empties the recycle bin, so only the backup has the others now.
        let database = rusqlite::Connection::open(self.office.server.db_path()).unwrap();
        let query =
            "SELECT EXISTS (SELECT 1 FROM id2entry WHERE CAST(data AS TEXT) ->> '$.ent.V3.attrs.name.N8[0]' = ?1)";
        self.at_deletion.retain(|secret, _| database.query_row(query, [&secret.owner], |row| row.get(0)).unwrap());
    }
}

fn try_directory(seed: u64, tally: Tally) -> Tally {
    eprintln!("seed {seed}");
    let (owners, secrets, at_deletion, revoked_tokens) = Default::default();
    let mut world = World {
        office: Office::of_a_while_ago(),
        rng: Rng::with_seed(seed),
        owners,
        secrets,
        at_deletion,
        revoked_tokens,
        tally,
    };
    world.office.desk().allow_plain_passwords();
    ["person", "person", "person", "service_account", "oauth2"].into_iter().for_each(|kind| world.add_owner(kind));
    (0..30).for_each(|_| world.act(0..10));
    (0..4).for_each(|_| world.act(10..28));
    world.office.back_up();
    let backed_up = world.existing();
    world.office.catch_up();
    for number in 0..RESTORES {
        (0..16).for_each(|_| world.act(5..30));
        world.restore(&format!("r{number}"), &backed_up, number > 0);
    }
    world.tally
}

#[test]
fn nothing_that_was_refused_works_after_a_restore_and_all_that_worked_still_does() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a number"));
    let seeds = number("ACCESS_SEED").map_or(0..number("ACCESS_SEEDS").unwrap_or(USUAL_SEEDS), |seed| seed..seed + 1);
    let tally = seeds.fold(Tally::new(), |tally, seed| try_directory(seed, tally));
    eprintln!("{tally:?}");
    for works in [true, false] {
        assert!(tally.iter().filter(|((_, worked), count)| *worked == works && **count > 0).count() >= 3, "{tally:?}");
    }
}
