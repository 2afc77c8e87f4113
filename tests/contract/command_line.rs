//! How kanidmd finds its configuration.

use std::fs;

use crate::support::server::{DOMAIN, Outcome, Server};

/// The agent takes this for a file that the server would refuse.
const PARSE_FAILURE: &str = "Configuration Parse Failure";

fn edit_config(server: &Server, edit: impl FnOnce(String) -> String) {
    let config = fs::read_to_string(server.config_path()).unwrap();
    fs::write(server.config_path(), edit(config)).unwrap();
}

fn without_key(config: &str, key: &str) -> String {
    let prefix = format!("{key} = ");
    let line = config.lines().find(|line| line.starts_with(&prefix)).unwrap();
    config.replacen(line, "", 1)
}

#[test]
fn the_flag_names_the_configuration_before_the_variable_does() {
    let server = Server::new(DOMAIN);
    let mut command = server.command();
    command.env("KANIDM_CONFIG", server.folder().join("missing.toml")).arg("cert-generate");

    assert_eq!(Outcome::of(&mut command).code, Some(1));
    Outcome::of(command.arg("-c").arg(server.config_path())).success();
}

#[test]
fn offline_commands_need_a_domain_an_origin_a_database_path_and_tls_paths() {
    for key in ["domain", "origin", "db_path", "tls_chain", "tls_key"] {
        let server = Server::new(DOMAIN);
        edit_config(&server, |config| without_key(&config, key));

        let outcome = server.run(["database", "verify"]);
        assert_eq!(outcome.code, Some(1), "without {key}");
        assert!(!outcome.log.contains(PARSE_FAILURE), "{}", outcome.log);
    }
}

#[test]
fn a_variable_supplies_what_the_file_lacks() {
    let server = Server::new(DOMAIN);
    edit_config(&server, |config| without_key(&config, "domain"));

    Outcome::of(server.command().env("KANIDM_DOMAIN", DOMAIN).arg("cert-generate")).success();
}

#[test]
fn a_file_without_a_version_is_read_too() {
    let server = Server::new(DOMAIN);
    edit_config(&server, |config| without_key(&config, "version"));

    server.run(["cert-generate"]).success();
}

#[test]
fn an_unknown_key_is_refused() {
    let server = Server::new(DOMAIN);
    edit_config(&server, |config| format!("db_pth = \"x\"\n{config}"));

    let outcome = server.run(["cert-generate"]);
    assert_eq!(outcome.code, Some(1));
    assert!(outcome.log.contains("db_pth") && outcome.log.contains(PARSE_FAILURE), "{}", outcome.log);
}

#[test]
fn commands_for_the_admin_socket_exit_zero_when_no_server_listens() {
    let server = Server::new(DOMAIN);

    for command in [&["show-replication-certificate"][..], &["scripting", "recover-account", "x"]] {
        let log = server.run(command).success();
        assert!(log.contains("Unable to connect to socket path"), "{log}");
    }
}
