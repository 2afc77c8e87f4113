//! Finding a mistake and undoing it alone, while clients write.

use std::{
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use serde_json::Value;

use crate::{
    harness::*,
    plugin::{as_restorer, with_users},
    support::server::{Outcome, recovered_password},
};

/// After the backup, alice and staff are deleted by mistake, and mallory on purpose. Returns alice's password.
fn make_mistake(site: &Site) -> String {
    let admin = site.login(0);
    ["alice", "bob", "mallory"].iter().for_each(|name| admin.add_person(name).unwrap());
    admin.add_group("staff").unwrap();
    ["alice", "bob", "mallory"].iter().for_each(|name| admin.add_member("staff", name).unwrap());
    admin.add_oauth2_client("wiki").unwrap();
    admin.grant("wiki", "staff").unwrap();
    let password = recovered_password(&site.kanidmd(0, &["scripting", "recover-account", "alice"]));
    site.back_up(BACKUP);
    ["alice", "mallory"].iter().for_each(|name| admin.delete_person(name).unwrap());
    admin.delete_group("staff").unwrap();
    password
}

/// Adds groups on every member during `work`, and returns those that were acknowledged.
pub fn while_writing(site: &Site, work: impl FnOnce()) -> Vec<String> {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_done = &AtomicBool::new(false);
    let write = |ordinal| {
        let (mut session, mut acknowledged) = (site.try_login(ordinal), Vec::new());
        for number in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
            let name = format!("written-{ordinal}-{number}");
            match session.as_ref().map(|session| session.add_group(&name)) {
                Ok(Ok(())) => acknowledged.push(name),
                _ => session = site.try_login(ordinal),
            }
            thread::sleep(Duration::from_millis(300));
        }
        acknowledged
    };
    thread::scope(|scope| {
        let writers: Vec<_> = (0..site.members).map(|ordinal| scope.spawn(move || write(ordinal))).collect();
        let stop = StopOnDrop(is_done);
        work();
        drop(stop);
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    })
}

fn assert_undone(site: &Site, password: &str, acknowledged: &[String]) {
    assert!(!acknowledged.is_empty());
    for ordinal in 0..site.members {
        let admin = site.login(ordinal);
        for name in acknowledged {
            wait_until(&format!("{name} on {}", member(ordinal)), || admin.group(name).unwrap().is_some());
        }
        assert_eq!([admin.people().unwrap(), admin.members("staff").unwrap()], [["alice", "bob"]; 2]);
        assert_mentions(&admin.grants("wiki").unwrap(), &["staff@idm.example.com", "openid", "role"]);
        site.client(ordinal).unwrap().login("alice", password).unwrap();
    }
}

#[test]
fn three_members_get_a_person_and_a_group_back_and_lose_no_write() {
    let site = Setup::members(3).default_poll().start();
    let password = make_mistake(&site);
    site.finished_job("holder", 1, 0);
    let (before, logins) = (untouchable(&site), site.keep_logging_in());
    let acknowledged = while_writing(&site, || {
        let status = site.restore("undo", json!({"only": {"names": ["alice", "staff"]}})).completed();
        assert_eq!(status.changes.unwrap().dropped_references.names, ["mallory in member of staff"]);
        assert_eq!((status.warnings, status.outage), (vec![], None));
        (1..3).for_each(|ordinal| assert_eq!(site.login(ordinal).members("staff").unwrap(), ["alice", "bob"]));
    });
    logins.assert_outages(0);
    assert_eq!(untouchable(&site), before);
    assert!((0..3).all(|ordinal| acknowledged.iter().any(|name| name.starts_with(&format!("written-{ordinal}")))));
    assert_undone(&site, &password, &acknowledged);
    site.assert_tidy();
}

/// The PVCs, and the secondaries' pods.
fn untouchable(site: &Site) -> impl PartialEq + std::fmt::Debug + use<> {
    (site.claim_uids(), site.incarnations().split_off(1))
}

#[test]
fn with_the_operator_killed_in_each_phase_no_write_is_lost_even_to_the_restored_attribute() {
    let site = Setup::members(3).start();
    let (password, admin) = (make_mistake(&site), site.login(0));
    admin.add_group("team").and(admin.add_member("team", "bob")).unwrap();
    site.restore("first", json!({"only": {"names": ["alice", "staff"]}})).completed();
    site.back_up("later.json.gz");
    site.login(0).delete_person("alice").and(site.login(0).remove_member("team", "bob")).unwrap();
    let there = site.login(2);
    wait_until("the mistake to spread", || there.members("team") == Ok(vec![]));
    let before = untouchable(&site);

    let acknowledged = while_writing(&site, || {
        let spec = json!({"source": {"local": {"fileName": "later.json.gz"}}, "only": {"names": ["alice", "team"]}});
        let restore = site.restore_until(Phase::Validating, "undo", spec);
        for next in [Phase::Staging, Phase::RestoringPrimary, Phase::Verifying, Phase::Replicating, Phase::Resuming] {
            site.kill_operator();
            site.start_operator();
            restore.advance_to(next);
            if next == Phase::RestoringPrimary {
                let uid = || site.incarnations().remove(0);
                let old = uid();
                wait_until("the primary to stop", || uid() != old);
                there.add_member("team", "staff").unwrap();
            }
        }
        site.kill_operator();
        site.start_operator();
        assert_eq!(restore.status().checkpoint.replication.unwrap().round, 1);
        assert_eq!(restore.release().completed().warnings, [""; 0]);
        (0..3).for_each(|ordinal| assert_eq!(site.login(ordinal).members("team").unwrap(), ["bob", "staff"]));
    });
    assert_undone(&site, &password, &acknowledged);
    assert_eq!(untouchable(&site), before);
    site.assert_tidy();
}

#[test]
fn a_cancel_after_the_secondary_has_the_change_takes_it_back_there_too() {
    let site = Setup::members(2).start();
    make_mistake(&site);
    let (before, there) = (untouchable(&site), site.login(1));
    wait_until("the mistake to spread", || there.people() == Ok(vec!["bob".to_owned()]));
    let restore = site.restore_until(Phase::Verifying, "undo", json!({"only": {"names": ["alice"]}}));
    wait_until("the change to spread", || there.has_person("alice") == Ok(true));
    site.await_members();
    site.add_person(0, C);

    restore.delete();
    wait_until("its inverse to spread", || there.has_person("alice") == Ok(false));
    site.assert_whole(&["bob", C]);
    assert_eq!(untouchable(&site), before);
}

#[test]
fn members_that_cannot_share_their_volumes_are_restored_in_part_too() {
    let site = Setup::members(2).claims(json!({"accessModes": ["ReadWriteOncePod"]})).start();
    let password = make_mistake(&site);
    let spec = json!({"only": {"deleted": true}, "except": ["mallory"]});
    let acknowledged = while_writing(&site, || drop(site.restore("undo", spec).completed()));
    assert_undone(&site, &password, &acknowledged);

    let since = jiff::Timestamp::now().to_string();
    site.add_person(1, C);
    crate::plugin::plugin_output(&site, &["revert", "idm", "--since", &since, "--only", C, "--yes", "--no-preview"]);
    assert!(!site.login(1).has_person(C).unwrap());
}

/// The parts of the backup that would let someone in.
fn secrets(site: &Site, password: &str) -> Vec<String> {
    let backup = flate2::read::GzDecoder::new(std::fs::File::open(site.volume(0).join(BACKUP)).unwrap());
    let backup: Value = serde_json::from_reader(backup).unwrap();
    let places = ["primary_credential/CR/0/d/password/ARGON2ID/k", "oauth2_rs_basic_secret/RU/0"];
    let entries = backup["entries"].as_array().unwrap().iter();
    let found = entries.flat_map(|entry| places.map(|place| entry.pointer(&format!("/ent/V3/attrs/{place}"))));
    let secrets: Vec<_> = found.flatten().map(|secret| secret.as_str().unwrap().to_owned()).collect();
    assert!(secrets.len() >= 3, "two passwords' hashes and a client's secret");
    [secrets, vec![password.to_owned()]].concat()
}

#[test]
fn the_plugin_finds_the_mistake_in_a_deployment_shows_it_and_undoes_it_and_no_secret_shows() {
    let site = with_users(Setup::members(1).deployment());
    let password = make_mistake(&site);
    site.login(0).call::<()>(reqwest::Method::DELETE, "oauth2/wiki", None).unwrap();

    let history = as_restorer(&site, &["history", "idm", "alice"]);
    assert_mentions(&history, &["alice appears", "alice goes", "alice was deleted", "revert idm --change"]);
    let diff = as_restorer(&site, &["diff", "idm"]);
    assert_mentions(
        &diff,
        &["mallory is a member of staff again", "wiki: scope map for staff: openid", "+ person alice"],
    );
    assert_mentions(&diff, &["+ primary_credential (value not shown)", "+ oauth2_rs_basic_secret (value not shown)"]);

    let advised = format!("kubectl kanidm-restore run idm -n {}", site.namespace);
    let (mut shell, mut said) = (Command::new("sh"), [history.clone(), diff].concat());
    shell.env("PATH", search_path()).args(["-c", &format!("{advised} --only alice,staff,wiki --name friday --yes")]);
    let acknowledged = while_writing(&site, || said += &Outcome::of(&mut shell).success());
    assert_mentions(&said, &["references dropped: mallory in member of staff", "In full:", "Completed:"]);
    site.delete_pod(0);
    site.await_members();
    assert_undone(&site, &password, &acknowledged);

    said += &[site.kubectl(&["get", "kdr,events", "-o", "yaml"]), site.operator_log()].concat();
    secrets(&site, &password).iter().for_each(|secret| assert!(!said.contains(secret), "a secret is shown"));
    as_restorer(&site, &["undo", "idm", "--yes"]);
    site.assert_people(&["bob"]);
    assert!(acknowledged.iter().all(|name| site.login(0).group(name).unwrap().is_some()));
    site.assert_tidy();
}

#[test]
fn a_selection_that_would_be_a_whole_restore_or_is_changed_later_is_refused() {
    let site = Setup::members(0).start();
    let refusal = |patch: Value| {
        let mut spec = json!({"targetRef": {"name": "idm"}, "source": {"local": {}}});
        merge(&mut spec, patch);
        let restore = json!({"apiVersion": "kanidm-restore.dev/v1beta1", "kind": "KanidmRestore", "metadata": {"name": "r"}, "spec": spec});
        site.try_manifest(&["create", "--dry-run=server"], restore).log
    };
    assert_mentions(&refusal(json!({"only": {"names": []}})), &["only needs names"]);
    assert_mentions(&refusal(json!({"source": {"local": null, "primary": {}}, "except": ["a"]})), &["source.primary"]);
    assert_mentions(&refusal(json!({"revert": {}})), &["revert needs since or changes"]);
    assert_mentions(&refusal(json!({"attributes": ["mail"]})), &["attributes needs only.names or revert"]);
    assert_mentions(&refusal(json!({"approved": true})), &["approved needs approval"]);

    site.restore("r", json!({"targetRef": {"name": "other"}, "only": {"names": ["a"]}})).failed(Reason::TargetNotFound);
    let edit = site.try_kubectl(&["patch", "kdr", "r", "--type=merge", "-p", r#"{"spec":{"only":null}}"#]);
    assert_mentions(&edit.log, &["only cannot be changed"]);
}
