//! Reading the server's configuration as kanidmd does.

use std::{fs, os::unix::fs::symlink};

use crate::{
    job::*,
    mock::{DOMAIN_UUID, Volume},
};

fn survey_of(volume: &Volume) -> Job {
    volume.job("r", survey(|_| {}))
}

#[test]
fn every_kind_of_peer_is_read() {
    let volume = Volume::empty();
    volume.configure(
        "[replication]\norigin = 'repl://idm-0:8444'\nbindaddress = '[::]:8444'\ntask_poll_interval = 1\n\
         [replication.'repl://a:1']\ntype = 'allow-pull'\nconsumer_cert = 'YQ=='\n\
         [replication.'repl://b:1']\ntype = 'pull'\nsupplier_cert = 'Yg'\nautomatic_refresh = true\n\
         [replication.'repl://c:1']\ntype = 'mutual-pull'\npartner_cert = 'Yw'\n",
    );
    let (member, _) = survey_of(&volume).surveyed();
    let peer = |host: &str, certificate: &str, link| Peer {
        certificate: Some(Certificate(certificate.into())),
        url: format!("repl://{host}:1").parse().unwrap(),
        pin: Certificate(certificate.into()).fingerprint(),
        link,
    };
    let peers = [peer("a", "YQ==", Link::AllowPull), peer("b", "Yg", Link::Pull), peer("c", "Yw", Link::MutualPull)];
    assert_eq!((member.origin.unwrap().as_str(), member.peers), ("repl://idm-0:8444", peers.into()));
    assert_eq!(member.poll_seconds, Some(1));
    assert_eq!(member.files_on_volume, [volume.path().join("server.toml")]);
}

#[test]
fn variables_override_the_file() {
    let volume = Volume::new();
    let in_file = volume.database();
    let moved = volume.path().join("moved.db");
    fs::rename(in_file.with_extension("db-wal"), moved.with_extension("db-wal")).unwrap();
    fs::rename(&in_file, &moved).unwrap();
    let mut job = survey_of(&volume)
        .variable("KANIDM_CONFIG", volume.path().join("server.toml").display())
        .variable("KANIDM_DB_PATH", moved.display())
        .variable("KANIDM_TLS_KEY", volume.path().join("key.pem").display())
        .variable("KANIDM_REPLICATION_ORIGIN", "repl://named:8444")
        .variable("KANIDM_REPLICATION_TASK_POLL_INTERVAL", "7");
    job.task.server.config_path = None;
    let (member, _) = job.surveyed();
    assert_eq!((member.domain_uuid, member.poll_seconds), (Some(DOMAIN_UUID), Some(7)));
    assert_eq!(member.origin.unwrap().as_str(), "repl://named:8444");
    assert_eq!(member.files_on_volume, ["server.toml", "key.pem"].map(|name| volume.path().join(name)));
}

#[test]
fn a_database_that_is_not_on_the_pvc_is_refused() {
    let (volume, elsewhere) = (Volume::empty(), Volume::new());
    let refused = |mut job: Job, cause: &str| job.fails(Reason::NoPersistentVolume, &[cause]);
    let at = |path: std::path::PathBuf| survey_of(&volume).variable("KANIDM_DB_PATH", path.display());
    refused(at(elsewhere.database()), "not on its persistent volume");

    symlink(elsewhere.path(), volume.path().join("link")).unwrap();
    refused(at(volume.path().join("link/kanidm.db")), "not on its persistent volume");

    let mut hidden = at(volume.path().join("cache/kanidm.db"));
    hidden.task.server.other_mounts.push(volume.path().join("cache"));
    refused(hidden, "cache/kanidm.db");

    fs::write(volume.path().join("server.toml"), "domain = 'a'\norigin = 'https://a'").unwrap();
    refused(survey_of(&volume), "db_path is not set");
}

#[test]
fn a_bad_configuration_is_named_with_its_cause() {
    let volume = Volume::empty();
    let invalid = |mut job: Job, parts: &[&str]| job.fails(Reason::InvalidConfiguration, parts);
    invalid(survey_of(&volume).variable("KANIDM_ORIGIN", "no url"), &["KANIDM_ORIGIN"]);
    volume.configure("[replication.'repl://a:1']\ntype = 'push'");
    invalid(survey_of(&volume), &["repl://a:1", "push"]);
    volume.configure("not toml");
    invalid(survey_of(&volume), &["server.toml", "line 6"]);
    fs::write(volume.path().join("server.toml"), "").unwrap();
    invalid(survey_of(&volume), &["KANIDM_DOMAIN"]);
    fs::remove_file(volume.path().join("server.toml")).unwrap();
    invalid(survey_of(&volume), &["server.toml", "targetRef.configPath"]);
}

#[test]
fn the_expanded_command_line_names_the_configuration() {
    let volume = crate::mock::Volume::new();
    let path = volume.path().join("server.toml");
    for flag in [format!("-c={}", path.display()), format!("-c{}", path.display())] {
        let mut job = volume.job("r", Work::Locate);
        job.task.server.config_path = None;
        job.command(&[]).args(["--", "/sbin/kanidmd", "server", &flag]).output().unwrap();
        assert_eq!(job.report(), Some(Report::Located { database: Some(volume.database()) }));
    }
}

#[test]
fn what_would_stop_the_next_start_is_refused() {
    let server = crate::servers::backed_up();
    let job = |name, value| Job::on(&server, "r", stage(|_| {})).variable(name, value);
    job("KANIDM_BINDADDRESS", "localhost:8443").fails(Reason::InvalidConfiguration, &["localhost:8443"]);
    job("KANIDM_LDAPBINDADDRESS", "636").fails(Reason::InvalidConfiguration, &["ldapbindaddress"]);
    job("KANIDM_ONLINE_BACKUP_VERSIONS", "many").fails(Reason::InvalidConfiguration, &["KANIDM_ variable", "many"]);
}

#[test]
fn a_server_is_asked_until_it_answers() {
    let mut server = crate::servers::backed_up();
    let mut job = Job::on(&server, "r", Work::Ask(([127, 0, 0, 1], server.https_port()).into())).start();
    assert!(job.is_running());
    server.start();
    assert_eq!(job.finish(), Report::Tidied);
}
