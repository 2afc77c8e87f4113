//! Filling a secondary with a copy of the primary's database.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    thread,
};

use crate::{
    job::*,
    seed::stale_pair,
    servers::A,
    support::{
        pair::{Pair, wait_for_person},
        server::{Server, free_port},
        wait::wait_for,
    },
};

/// In a pod of its own, it would have the primary's port.
fn supply(primary: &Server, supply: Supply) -> (Job, SocketAddr) {
    let address = SocketAddr::from(([127, 0, 0, 1], free_port()));
    (Job::on(primary, "r", Work::Supply(supply)).variable("KANIDM_REPLICATION_BINDADDRESS", address), address)
}

fn from(address: SocketAddr, mut job: Job) -> Job {
    let Work::Seed(seed) = &mut job.task.work else { unreachable!() };
    seed.supply = Some(address);
    job
}

fn has(file: &[u8], text: &str) -> bool {
    file.windows(text.len()).any(|bytes| bytes == text.as_bytes())
}

#[test]
fn a_copy_starts_as_its_own_member_and_replicates_both_ways_with_no_refresh_and_none_of_the_primarys_key() {
    let (Pair { mut primary, mut secondary, password }, seed) = stale_pair();
    primary.start();
    primary.login(&password).add_person(A).unwrap();
    let (job, address) = supply(&primary, Supply::Copies);
    let _supplying = job.start();

    assert_eq!(from(address, seed(&secondary)).meddle("server", "exit 1").finish(), Report::Seeded);
    let key = directory::Tables::identity(&rusqlite::Connection::open(primary.db_path()).unwrap()).unwrap().unwrap();
    let private = String::from(key).split('"').nth(5).unwrap().to_owned();
    assert!(private.len() > 100 && !has(&fs::read(secondary.db_path()).unwrap(), &private[..60]));

    primary.login(&password).add_person("later").unwrap();
    secondary.start();
    wait_for_person(&secondary, &password, "later");
    secondary.login(&password).add_person("there").unwrap();
    wait_for_person(&primary, &password, "there");
    assert_eq!(primary.login(&password).people().unwrap(), ["later", A, "there"]);
    assert!(!secondary.log().contains("refresh was successful") && !secondary.log().contains("reindex"));
}

#[test]
fn a_stranger_gets_nothing_and_a_seed_takes_nothing_from_one() {
    let (Pair { mut primary, secondary, .. }, seed) = stale_pair();
    primary.start();
    let (job, address) = supply(&primary, Supply::Copies);
    let _supplying = job.offer(paths::SEALING_KEY, &[8; 32]).start();
    let (mut stranger, mut answer) = (wait_for("the supply Job", || TcpStream::connect(address).ok()), String::new());
    stranger.write_all(b"age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p\n").unwrap();
    stranger.read_to_string(&mut answer).unwrap();
    assert_eq!(answer.lines().count(), 1, "more than the greeting");
    assert!(matches!(from(address, seed(&secondary)).finish(), Report::Unreachable(_)));

    let (impostor, database) = (TcpListener::bind("127.0.0.1:0").unwrap(), fs::read(primary.db_path()).unwrap());
    let address = impostor.local_addr().unwrap();
    let answering = thread::spawn(move || {
        let (mut seed, _) = impostor.accept().unwrap();
        seed.write_all(answer.as_bytes()).unwrap();
        BufReader::new(&seed).read_line(&mut String::new()).unwrap();
        seed.write_all(&[&(database.len() as u64).to_be_bytes(), &database[..]].concat()).ok();
    });
    assert!(matches!(from(address, seed(&secondary)).finish(), Report::Unreachable(_)));
    answering.join().unwrap();
    assert!(!secondary.db_path().exists());
}

#[test]
fn a_survey_tries_the_link_and_a_seed_that_could_not_replicate_takes_no_copy() {
    let (Pair { primary, secondary, .. }, seed) = stale_pair();
    let (job, address) = supply(&primary, Supply::Trial);
    let error = || Job::on(&secondary, "r", survey(|it| it.try_supply = Some(address))).surveyed().0.supply_error;
    assert!(error().is_some());
    let _supplying = job.start();
    assert_eq!(error(), None);
    from(address, seed(&secondary)).fails(Reason::ReplicationFailed, &["cannot pull", &primary.replication_origin()]);
}
