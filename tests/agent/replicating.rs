//! A partial restore that a running secondary pulls, and the writes that race with it.

use std::fs;

use serde_json::Value;
use uuid::Uuid;

use crate::{
    job::*,
    merging::{Office, only},
    support::{
        client::Session,
        pair::{Pair, wait_for_person},
        server::Server,
        wait::wait_until,
    },
};

struct Cluster {
    office: Office,
    secondary: Server,
    there: Session,
}

fn author() -> Author {
    Author { server: Uuid::from_u128(fastrand::u128(..)), since: jiff::Timestamp::now() }
}

impl Cluster {
    /// After `mistake`, which both members have.
    fn after(mistake: impl FnOnce(&Office)) -> Self {
        let Pair { primary, secondary, password } = Pair::started();
        let office = Office::on(primary, password);
        mistake(&office);
        office.admin.add_person("carol").unwrap();
        wait_for_person(&secondary, &office.admin_password, "carol");
        Self { there: secondary.login(&office.admin_password), office, secondary }
    }

    /// Runs a task that changes the primary's database, and leaves the primary stopped.
    fn change(&mut self, work: Work) -> Report {
        let mut job = Job::on(&self.office.server, "r", work).armed();
        self.office.server.kill();
        job.finish()
    }

    fn swap(&mut self, selection: Value, author: Author) -> Attributes {
        assert!(self.office.stage(selection).staged().can_replicate);
        match self.change(Work::Swap(Swap { author: Some(author), ..swap_task(Locking::Online) })) {
            Report::Swapped { outcome: Some(outcome), .. } => outcome.changed,
            other => panic!("not swapped: {other:?}"),
        }
    }

    /// Starts the primary, and waits for the secondary to have the change.
    fn follow(&mut self, author: Author) -> Followed {
        let mut job = Job::on(&self.secondary, "r", Work::Follow(author)).start();
        self.office.server.start();
        self.office.admin = self.office.server.login(&self.office.admin_password);
        match job.finish() {
            Report::Followed(followed) => followed,
            other => panic!("not followed: {other:?}"),
        }
    }

    /// Once a write on each member has reached the other.
    fn both(&self) -> [&Session; 2] {
        for (from, to) in [(&self.there, &self.office.admin), (&self.office.admin, &self.there)] {
            let name = format!("probe-{:08x}", fastrand::u32(..));
            from.add_group(&name).unwrap();
            wait_until(&name, || to.group(&name).unwrap().is_some());
        }
        [&self.office.admin, &self.there]
    }
}

fn replay(followed: &Followed, raced: Attributes) -> (Author, Work) {
    let author = Author { since: followed.at, ..author() };
    (author, Work::Replay(Replay { author, raced, awaited: Vec::from_iter(followed.last_write), quiet_seconds: 1 }))
}

#[test]
fn a_person_and_a_group_come_back_on_a_secondary_that_keeps_running() {
    let mut cluster = Cluster::after(|it| it.admin.delete_person("alice").and(it.admin.delete_group("staff")).unwrap());
    let author = author();
    let changed = cluster.swap(only(&["alice", "staff"]), author);
    cluster.there.add_person("dave").and(cluster.there.set("person/carol", "displayname", "Carol")).unwrap();
    let followed = cluster.follow(author);

    assert_eq!((followed.raced.and(&changed), followed.conflict), (Attributes::NONE, None));
    assert!(cluster.secondary.client().login("alice", &cluster.office.alices_password).is_ok());
    for admin in cluster.both() {
        assert_eq!(admin.people().unwrap(), ["alice", "bob", "carol", "dave", "mallory"]);
        assert_eq!(admin.members("staff").unwrap(), ["alice", "bob", "mallory"]);
        assert!(admin.grants("wiki").unwrap().contains("staff@"));
        assert!(admin.person("alice").unwrap().unwrap().values("memberof").iter().any(|it| it.starts_with("staff@")));
    }
    assert_eq!(cluster.secondary.log().matches("refresh was successful").count(), 1);
}

#[test]
fn an_entry_that_has_left_no_tombstone_comes_back_too() {
    let mut cluster = Cluster::after(|office| {
        let bob = office.admin.person("bob").unwrap().unwrap().values("uuid").concat();
        let path = office.server.folder().join(BACKUP);
        let mut backup: Value =
            serde_json::from_reader(flate2::read::GzDecoder::new(fs::File::open(&path).unwrap())).unwrap();
        let entries = backup["entries"].as_array_mut().unwrap();
        let entry = entries.iter().find(|it| it["ent"]["V3"]["attrs"]["name"]["N8"][0] == "bob").unwrap().to_string();
        entries.push(entry.replace("bob", "erin").replace(&bob, &Uuid::max().to_string()).parse().unwrap());
        fs::write(path, backup.to_string()).unwrap();
    });
    let author = author();
    cluster.swap(only(&["erin"]), author);
    cluster.follow(author);
    assert_eq!(cluster.both().map(|admin| admin.has_person("erin")), [Ok(true), Ok(true)]);
}

#[test]
fn a_write_to_the_restored_attribute_wins_and_the_change_is_made_again_on_top_of_it() {
    let mut cluster = Cluster::after(|it| {
        it.admin.remove_member("staff", "alice").and(it.admin.set("person/bob", "displayname", "Oops")).unwrap();
    });
    let author = author();
    let changed = cluster.swap(only(&["bob", "staff"]), author);
    cluster.there.add_member("staff", "carol").and(cluster.there.remove_member("staff", "mallory")).unwrap();
    cluster.there.set("person/bob", "displayname", "Robert").unwrap();
    let followed = cluster.follow(author);
    assert_eq!(followed.raced.and(&changed), changed);
    assert_eq!(cluster.there.members("staff").unwrap(), ["bob", "carol"]);

    let (author, work) = replay(&followed, changed.clone());
    let Report::Replayed { at: Some(_), warnings, .. } = cluster.change(work.clone()) else { panic!("not replayed") };
    assert!(warnings.concat().contains("bob (displayname)"), "{warnings:?}");
    assert_eq!(cluster.follow(author).raced, Attributes::NONE);
    for admin in cluster.both() {
        assert_eq!(admin.members("staff").unwrap(), ["alice", "bob", "carol"]);
        assert_eq!(admin.person("bob").unwrap().unwrap().values("displayname"), ["Robert"]);
    }

    // Neither a second run nor a later round needs the server to stop.
    assert!(matches!(Job::on(&cluster.office.server, "r", work).finish(), Report::Replayed { at: Some(_), .. }));
    let later = Job::on(&cluster.office.server, "r", replay(&followed, changed).1).finish();
    assert!(matches!(later, Report::Replayed { at: None, .. }), "{later:?}");
}

#[test]
fn a_name_that_a_secondary_has_given_away_meanwhile_is_reported() {
    let mut cluster = Cluster::after(|it| it.admin.delete_person("alice").unwrap());
    let author = author();
    cluster.swap(only(&["alice"]), author);
    cluster.there.add_person("alice").unwrap();
    assert!(cluster.follow(author).conflict.is_some());
}

#[test]
fn a_rollback_is_a_swap_back_until_a_server_has_started_and_then_an_inverse_change() {
    for has_started in [false, true] {
        let mut cluster = Cluster::after(|it| it.admin.delete_person("alice").unwrap());
        let (author, volume) = (author(), cluster.office.server.folder().to_owned());
        cluster.swap(only(&["alice"]), author);
        let replaced = fs::read(folder(&volume, "previous", "r").join("kanidm.db")).unwrap();
        let report = if has_started {
            cluster.follow(author);
            cluster.office.admin.add_member("staff", "carol").unwrap();
            cluster.change(REVERT)
        } else {
            Job::on(&cluster.office.server, "r", REVERT).finish()
        };
        assert!(matches!(report, Report::Reverted { at: Some(_) }), "{report:?}");
        assert_eq!(Job::on(&cluster.office.server, "r", REVERT).finish(), report);
        assert_eq!(fs::read(cluster.office.server.db_path()).unwrap() == replaced, !has_started);
        assert_eq!((shelved(&volume, "previous").len(), shelved(&volume, "rejected").len()), (0, 1));

        cluster.office.server.start();
        cluster.office.admin = cluster.office.server.login(&cluster.office.admin_password);
        for admin in cluster.both() {
            assert_eq!(admin.has_person("alice"), Ok(false));
            assert_eq!(admin.members("staff").unwrap().contains(&"carol".to_owned()), has_started);
        }
    }
}
