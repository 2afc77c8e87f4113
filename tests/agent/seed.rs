//! Filling a secondary from the primary.

use std::fs;

use nix::sys::signal::Signal;

use crate::{
    job::*,
    servers::{A, B},
    support::{
        pair::{Pair, wait_for_person},
        server::Server,
        wait::wait_until,
    },
};

/// A pair whose secondary is stopped, and alone has B; and a way to make its seed Job.
pub fn stale_pair() -> (Pair, impl Fn(&Server) -> Job) {
    let mut pair = Pair::started();
    let read = |server| Job::on(server, "r", survey(|survey| survey.seal = true)).surveyed();
    let ((primary, _), (_, sealed)) = (read(&pair.primary), read(&pair.secondary));
    pair.primary.kill();
    pair.secondary.login(&pair.password).add_person(B).unwrap();
    pair.secondary.kill();
    let seed = Seed {
        domain_uuid: primary.domain_uuid.unwrap(),
        primary: primary.identity.fingerprint().unwrap(),
        set_aside: KEEP,
        supply: None,
    };
    let sealed = sealed.unwrap().0;
    let job = move |secondary: &Server| {
        Job::on(secondary, "r", Work::Seed(seed.clone())).offer(paths::SEALED_IDENTITY, sealed.as_bytes())
    };
    (pair, job)
}

#[test]
fn a_seeded_member_has_the_primarys_data_and_its_own_identity_and_its_stale_data_never_replicates() {
    let (Pair { mut primary, mut secondary, password }, seed) = stale_pair();
    primary.start();
    primary.login(&password).add_person(A).unwrap();

    assert_eq!(seed(&secondary).finish(), Report::Seeded);
    assert!(!secondary.db_path().with_extension("db-wal").exists());
    let kept = fs::read(folder(secondary.folder(), "previous", "r").join("kanidm.db")).unwrap();
    assert!(kept.windows(B.len()).any(|bytes| bytes == B.as_bytes()));
    primary.kill();
    secondary.start();
    assert_eq!(secondary.login(&password).people().unwrap(), [A], "it has the data before it meets a peer");

    assert_eq!(seed(&secondary).finish(), Report::Seeded, "a second run leaves the running server alone");
    assert_eq!(shelved(secondary.folder(), "previous"), ["r"]);
    secondary.login(&password).add_person("person-c").unwrap();
    primary.start();
    wait_for_person(&primary, &password, "person-c");
    assert_eq!(primary.login(&password).people().unwrap(), [A, "person-c"]);
}

#[test]
fn a_seed_that_cannot_pull_says_why_and_leaves_no_database_and_a_retry_waits_for_the_primary() {
    let (Pair { mut primary, secondary, .. }, seed) = stale_pair();
    seed(&secondary).fails(Reason::ReplicationFailed, &["Unable to connect", &primary.replication_origin()]);
    assert!(!secondary.db_path().exists());

    let staging = folder(secondary.folder(), "staging", "r");
    let mut interrupted = seed(&secondary).start();
    wait_until("the seed's server", || staging.join("kanidm.db-wal").exists());
    interrupted.signal(Signal::SIGTERM);
    assert!(!secondary.db_path().exists());

    primary.start();
    assert_eq!(seed(&secondary).finish(), Report::Seeded);
    assert_eq!(shelved(secondary.folder(), "previous"), ["r"]);
    assert!(!staging.exists());
}

#[test]
fn a_seed_is_restarted_when_its_refresh_stalls() {
    let (Pair { mut primary, secondary, .. }, seed) = stale_pair();
    primary.start();
    // The first server never hears of its peer, and says what a stalled one does.
    let stall = r#"[ -e "$0.ran" ] || { touch "$0.ran"; sed -i '/^\[replication\."/,$d' "$KANIDM_CONFIG";
        echo 'WARN [warn]: refresh task was lost with no response!'; }"#;
    let mut job = seed(&secondary).meddle("server", stall);
    assert_eq!(job.finish(), Report::Seeded);
    assert!(job.path("kanidmd.ran").exists());
}

#[test]
fn a_seed_with_the_wrong_identity_or_primary_is_refused() {
    let (Pair { mut primary, secondary, .. }, seed) = stale_pair();
    let changed = |change: fn(&mut Seed)| {
        let mut job = seed(&secondary);
        let Work::Seed(seed) = &mut job.task.work else { unreachable!() };
        change(seed);
        job
    };
    let mut for_another = seed(&secondary);
    for_another.task.member = "idm-2".into();
    for_another.fails(Reason::LostIdentity, &["idm-2"]);
    seed(&secondary).offer(paths::SEALING_KEY, &[8; 32]).fails(Reason::LostIdentity, &["idm-0"]);
    changed(|seed| seed.primary = Certificate("other".into()).fingerprint())
        .fails(Reason::ReplicationFailed, &["No replication peer"]);
    assert_no_trace(secondary.folder());

    primary.start();
    changed(|seed| seed.domain_uuid = uuid::Uuid::max()).fails(Reason::ReplicationFailed, &["domain UUID"]);
    assert!(!secondary.db_path().exists());
}
