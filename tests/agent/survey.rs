//! Reading a member, which must change nothing.

use std::{fs, os::unix::fs::FileExt};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use uuid::Uuid;

use crate::{
    job::*,
    mock::{DOMAIN_UUID, Volume},
    servers::{A, B, fingerprint},
    support::{
        pair::{Pair, wait_for_person},
        server::{DOMAIN, Server},
        wait::wait_until,
    },
};

fn bytes_of(volume: &Volume) -> Vec<(String, Vec<u8>)> {
    let read = |name: String| (name.clone(), fs::read(volume.path().join(name)).unwrap());
    files_under(volume.path()).into_iter().map(read).collect()
}

fn found(name: &str) -> Identity {
    Identity::Found(Certificate(name.into()))
}

#[test]
fn a_stopped_member_is_read_with_its_wal_and_left_byte_for_byte() {
    let volume = Volume::new();
    volume.server().set_identity("newest");
    let before = bytes_of(&volume);
    let (member, sealed) = volume.job("r", survey(|survey| survey.seal = true)).surveyed();
    assert_eq!((member.domain_uuid, member.identity, member.lock_seen), (Some(DOMAIN_UUID), found("newest"), false));
    assert!(!sealed.unwrap().0.contains("secret"));
    assert!(before == bytes_of(&volume));
}

#[test]
fn a_damaged_database_has_no_domain_but_gives_up_its_identity() {
    let unreadable = Volume::new();
    unreadable.damage();
    let cut = Volume::new();
    cut.server().0.execute_batch("CREATE TABLE idx (a); PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let file = fs::OpenOptions::new().write(true).open(cut.database()).unwrap();
    file.write_all_at(&[0xff; 4096], file.metadata().unwrap().len() - 4096).unwrap();
    for volume in [unreadable, cut] {
        let before = bytes_of(&volume);
        let (member, sealed) = volume.job("r", survey(|survey| survey.report_watermark = true)).surveyed();
        assert_eq!((member.domain_uuid, member.identity, member.watermark, sealed), (None, found("own"), None, None));
        assert!(before == bytes_of(&volume));
    }
}

#[test]
fn the_wal_of_a_database_that_was_emptied_under_its_server_outlasts_a_listing() {
    let volume = Volume::new();
    let server = volume.server();
    server.commit("last");
    // From another process, since closing the file here would drop the server's lock.
    assert!(std::process::Command::new("truncate").arg("-s0").arg(volume.database()).status().unwrap().success());
    let before = files_under(volume.path());
    volume.job("l", Work::List(Origin::Local(LocalSource::default()).into())).finish();
    assert_eq!(files_under(volume.path()), before);
}

#[test]
fn an_empty_volume_gets_a_new_identity_only_when_asked_and_stays_empty() {
    let server = Server::new(DOMAIN);
    let before = files_under(server.folder());
    let (member, sealed) = Job::on(&server, "r", survey(|survey| survey.seal = true)).surveyed();
    assert_eq!((member.domain_uuid, member.identity, sealed), (None, Identity::Missing, None));

    let making = survey(|survey| (survey.seal, survey.make_identity) = (true, true));
    let (member, sealed) = Job::on(&server, "r", making).surveyed();
    assert!(matches!(member.identity, Identity::Made(_)) && sealed.is_some());
    assert_eq!(files_under(server.folder()), before);
}

#[test]
fn a_healthy_secondary_has_nothing_unreplicated_and_a_cut_off_one_says_since_when() {
    let Pair { mut primary, mut secondary, password } = Pair::started();
    secondary.login(&password).add_person(A).unwrap();
    wait_for_person(&primary, &password, A);
    let since = |primary: &Server, secondary: &Server| {
        let (primary, _) = Job::on(primary, "r", survey(|survey| survey.report_watermark = true)).surveyed();
        let compare = survey(|survey| survey.compare_with = Some(primary.watermark.unwrap()));
        let (member, _) = Job::on(secondary, "r", compare).surveyed();
        assert!(member.lock_seen);
        assert_eq!(member.identity.fingerprint(), fingerprint(secondary));
        member.unreplicated_since
    };
    // The last login's session may still be on its way.
    wait_until("the primary to have everything", || since(&primary, &secondary).is_none());

    primary.stop();
    secondary.stop();
    secondary.start();
    assert_eq!(since(&primary, &secondary), None, "a restart alone changes nothing that would be missed");
    let cut = Timestamp::now();
    secondary.login(&password).add_person(B).unwrap();
    assert!(since(&primary, &secondary).is_some_and(|since| cut < since && since < Timestamp::now()));
}

/// A volume with one entry for each of `changes`: its UUID, and the server that changed it and when.
fn with_changes(changes: &[(u128, u128, Timestamp)]) -> Volume {
    let volume = Volume::new();
    let server = volume.server();
    for (entry, by, at) in changes {
        let cid = json!({"t": {"secs": at.as_second(), "nanos": 0}, "s": Uuid::from_u128(*by)});
        let state = json!({"V1Live": {"at": cid, "changes": {"name": cid}}});
        let attrs = json!({"uuid": {"UU": [Uuid::from_u128(*entry)]}});
        server.commit(&json!({"ent": {"V3": {"changestate": state, "attrs": attrs}}}).to_string());
    }
    volume
}

fn unreplicated_since(member: &Volume, primary: &Volume, domain_uuid: Uuid) -> Option<Timestamp> {
    let (primary, _) = primary.job("r", survey(|survey| survey.report_watermark = true)).surveyed();
    let watermark = Watermark { domain_uuid, ..primary.watermark.unwrap() };
    member.job("r", survey(|survey| survey.compare_with = Some(watermark))).surveyed().0.unreplicated_since
}

const PERSON: u128 = 1 << 100;

fn day(number: u128) -> Timestamp {
    "2020-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(24 * number as i64)
}

#[test]
fn servers_trimmed_from_the_ruv_long_ago_raise_no_alarm_however_many_there_were() {
    let mut changes: Vec<_> = (1..=200).map(|server| (PERSON + server, server, day(server))).collect();
    let primary = with_changes(&changes);
    assert_eq!(unreplicated_since(&with_changes(&changes), &primary, DOMAIN_UUID), None);
    changes.extend([(PERSON, 200, day(300)), (PERSON, 999, day(250))]);
    assert_eq!(unreplicated_since(&with_changes(&changes), &primary, DOMAIN_UUID), Some(day(250)));
}

#[test]
fn of_a_member_that_never_joined_only_entries_that_someone_added_count() {
    let primary = with_changes(&[(PERSON, 1, day(9))]);
    let built_in = (0x25, 2, day(1));
    assert_eq!(unreplicated_since(&with_changes(&[built_in]), &primary, Uuid::max()), None);
    assert_eq!(
        unreplicated_since(&with_changes(&[built_in, (PERSON, 2, day(2))]), &primary, Uuid::max()),
        Some(day(2))
    );
}
