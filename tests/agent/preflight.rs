//! What the agent tries for the preflight: a handshake, a refresh from the staged data, and the configuration.

use std::fs;

use crate::{
    job::*,
    servers::*,
    support::pair::{Link, Pair, peer_table},
};

fn failed_dials(pair: &Pair) -> Vec<DialError> {
    let (found, _) = Job::on(&pair.secondary, "r", survey(|survey| survey.dial = true)).surveyed();
    found.failed_dials.into_iter().map(|dial| dial.error).collect()
}

#[test]
fn a_handshake_tells_a_primary_that_supplies_from_one_that_distrusts_or_is_down() {
    let mut pair = Pair::started();
    assert_eq!(failed_dials(&pair), []);

    pair.primary.kill();
    assert!(matches!(failed_dials(&pair)[..], [DialError::Unreachable(_)]));

    let own = Job::on(&pair.primary, "r", survey(|_| {})).surveyed().0.identity;
    let stranger = peer_table("repl://localhost:1", &own.certificate().unwrap().0, Link::AllowPull);
    pair.primary.configure(&stranger);
    pair.primary.start();
    let failed = failed_dials(&pair);
    assert!(matches!(failed[..], [DialError::Refused(_)]), "{failed:?}");
}

#[test]
fn the_staged_data_supplies_a_refresh() {
    let pair = Pair::started();
    pair.primary.backup(BACKUP);
    let supplying = Job::on(&pair.primary, "r", stage(|stage| stage.try_refresh = true));
    let output = supplying.command(&[]).output().unwrap();
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && !log.contains("says nothing about memory"), "{log}");
}

#[test]
fn a_configuration_that_kanidmd_would_refuse_fails_the_survey() {
    let (server, _) = after_mistake();
    let checking = || Job::on(&server, "r", survey(|survey| survey.check_config = true));
    checking().surveyed();
    let config = fs::read_to_string(server.config_path()).unwrap();
    fs::write(server.config_path(), format!("no_such_key = true\n{config}")).unwrap();
    checking().fails(Reason::InvalidConfiguration, &["would not start again"]);
}

#[test]
fn only_a_selinux_context_with_categories_is_a_level_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    for (context, own_level) in [
        ("system_u:system_r:container_t:s0:c12,c345\0", true),
        ("system_u:system_r:spc_t:s0\0", false),
        ("unconfined_u:unconfined_r:unconfined_t:s0-s0:c0.c1023\0", false),
        ("cri-containerd.apparmor.d (enforce)\n", false),
    ] {
        let mut job = Job::new(folder.path(), "r", Work::Selinux).offer(paths::SECURITY_CONTEXT, context.as_bytes());
        assert_eq!(job.finish(), Report::Selinux { own_level }, "{context}");
    }
}
