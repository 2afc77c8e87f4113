//! Pinned certificates that a handshake would refuse.

use crate::{
    job::*,
    mock::Volume,
    seed::stale_pair,
    support::{
        pair::{Link, peer_table, wait_for_refresh},
        server::Server,
        wait::wait_until,
    },
};

/// For `localhost`, from 2016 to 2020.
const EXPIRED: &str = "\
    MIIBHjCBxaADAgECAgEBMAoGCCqGSM49BAMCMAwxCjAIBgNVBAMMAXQwHhcNMTYwMTAxMDAwMDAwWhcNMjAwMTAxMDAwMDAwWjAMMQowCAYDVQQD\
    DAF0MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEEV1DUACzhl17gL2rfjhhhQC14a43L7j8GqqDCmdAEwWr0-X7dPBIxOvtvMu_P3vmZb6X-0em\
    zHd0fou5NUraMqMYMBYwFAYDVR0RBA0wC4IJbG9jYWxob3N0MAoGCCqGSM49BAMCA0gAMEUCIDiwNk3odklWmLdLhw2lUPvsvWvH1EpG6aT0pdK5\
    CGtzAiEA9B1JaT0DbgwsNgQ-DcrY9o0d5fLc5JuHIFSLFiGyfsg=";
/// For `localhost`, from 2200.
const PREMATURE: &str = "\
    MIIBIjCByaADAgECAgEBMAoGCCqGSM49BAMCMAwxCjAIBgNVBAMMAXQwIhgPMjIwMDAxMDEwMDAwMDBaGA8yMjA0MDEwMTAwMDAwMFowDDEKMAgG\
    A1UEAwwBdDBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABC6PFRrkpuo6ddh1Lawv5S6bXSd8ngECowNgRi4E4G3U2_yqKtmXedEreqJwBIQlHgH-\
    DBR2gYU4OL1V1YIwdB6jGDAWMBQGA1UdEQQNMAuCCWxvY2FsaG9zdDAKBggqhkjOPQQDAgNIADBFAiEAwzOq3gf2wfoW_X_UJ7ukWYenxtwBZJ0R\
    Kg2zSycJdbgCIGTxJAoEXIc8j4DiFgJpKOMcpdrNzC9LyAhqrLeqI_40";
const PULL: Link = Link::Pull { automatic_refresh: true };
const MUTUAL: Link = Link::MutualPull { automatic_refresh: false };

fn flaws(certificate: &str, peers: &[(&str, Link)]) -> Vec<Flaw> {
    let volume = Volume::empty();
    let tables = peers.iter().map(|(host, link)| peer_table(&format!("repl://{host}:1"), certificate, *link));
    volume.configure(&format!("[replication]\n{}", tables.collect::<String>()));
    let (member, _) = volume.job("r", survey(|_| {})).surveyed();
    assert!(member.bad_pins.iter().all(|bad| bad.pin == Certificate(certificate.into()).fingerprint()));
    member.bad_pins.into_iter().map(|bad| bad.flaw).collect()
}

#[test]
fn dates_matter_whichever_side_dials() {
    let new_year = |year| format!("{year}-01-01T00:00:00Z").parse().unwrap();
    for link in [PULL, MUTUAL, Link::AllowPull] {
        assert_eq!(flaws(EXPIRED, &[("localhost", link)]), [Flaw::Expired { at: new_year(2020) }]);
        assert_eq!(flaws(PREMATURE, &[("localhost", link)]), [Flaw::NotYetValid { until: new_year(2200) }]);
    }
}

#[test]
fn a_name_matters_only_where_it_is_dialled_and_no_other_address_works() {
    let certificate = Server::started().certificate();
    for link in [PULL, MUTUAL] {
        let wrong = Flaw::WrongName { dialled: "localhost.svc".into(), names: vec!["localhost".into()] };
        assert_eq!(flaws(&certificate, &[("localhost.svc", link), ("localhost", Link::AllowPull)]), [wrong]);
        assert_eq!(flaws(&certificate, &[("LocalHost", link)]), []);
        assert_eq!(flaws(&certificate, &[("elsewhere", link), ("localhost", link)]), []);
    }
    assert_eq!(flaws(&certificate, &[("elsewhere", Link::AllowPull)]), []);
}

#[test]
fn the_server_pulls_exactly_when_the_survey_finds_no_flaw() {
    let (mut primary, mut secondary) = (Server::started(), Server::started());
    let (origin, certificate) = (primary.replication_origin(), primary.certificate());
    primary.configure(&peer_table("repl://never-dialled:1", &secondary.certificate(), Link::AllowPull));
    primary.kill();
    primary.start();
    let has_flaw = |server: &Server| !Job::on(server, "r", survey(|_| {})).surveyed().0.bad_pins.is_empty();
    assert!(!has_flaw(&primary));
    let mut dial = |host| {
        secondary.configure(&peer_table(&origin.replace("localhost", host), &certificate, PULL));
        secondary.kill();
        secondary.start();
        if has_flaw(&secondary) {
            wait_until("a refusal", || secondary.log().contains("Replication client TLS setup error"));
            return false;
        }
        wait_for_refresh(&secondary);
        true
    };
    assert!(!dial("127.0.0.1"));
    assert!(dial("localhost"));
}

#[test]
fn a_seed_dials_the_address_that_the_certificate_names() {
    let (mut pair, seed) = stale_pair();
    pair.primary.start();
    let (origin, certificate) = (pair.primary.replication_origin(), pair.primary.certificate());
    let tables =
        ["127.0.0.1", "localhost"].map(|host| peer_table(&origin.replace("localhost", host), &certificate, PULL));
    pair.secondary.configure(&tables.concat());
    assert_eq!(seed(&pair.secondary).finish(), Report::Seeded);
}
