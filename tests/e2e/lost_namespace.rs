//! A watched namespace that is deleted takes the operator's Role with it.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use api::KanidmRestore;

use crate::harness::*;

fn get(site: &Site, path: &str) -> String {
    let address = site.leader().status.and_then(|status| status.pod_ip).expect("an address");
    let (mut stream, mut answer) = (TcpStream::connect((address, 8080)).expect("a connection"), String::new());
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").expect("the request is sent");
    stream.read_to_string(&mut answer).expect("an answer");
    answer
}

#[test]
fn the_operator_says_what_brings_its_role_back_to_a_namespace_that_was_made_again() {
    let site = Setup::members(0).without_operator().start();
    let lost = format!("{}-lost", site.namespace);
    site.kubectl(&["create", "namespace", &lost]);
    site.install_operator(json!({"namespaces": [site.namespace, lost]}));
    site.kubectl(&["delete", "namespace", &lost]);
    site.kubectl(&["create", "namespace", &lost]);

    let spec = json!({"targetRef": {"name": "idm"}, "source": {"local": {}}});
    let restore = json!(KanidmRestore::new("undo", serde_json::from_value(spec).expect("a spec")));
    site.try_manifest(&["create", "--namespace", &lost], restore).success();

    let log = wait_for("the advice", || Some(site.operator_log()).filter(|log| log.contains("\nhelm ")));
    let cause = format!("no Role in namespace {lost}");
    assert_mentions(&log, &[&cause]);
    assert_mentions(&get(&site, "/readyz"), &["503", &cause]);
    assert_mentions(&get(&site, "/metrics"), &["200 OK"]);

    run("sh", &["-c", log.lines().find(|line| line.starts_with("helm ")).expect("a command")]);
    let taken_up = "--for=jsonpath={.status.reason}=TargetNotFound";
    site.kubectl(&["wait", "--namespace", &lost, "kdr/undo", taken_up, "--timeout=5m"]);
    wait_until("the operator to be ready", || get(&site, "/readyz").contains("200 OK"));
    site.kubectl(&["delete", "--namespace", &lost, "kdr/undo"]);
    site.kubectl(&["delete", "namespace", &lost, "--wait=false"]);
}
