//! A dry run tells what the real restore would do and meet, and does none of it.

use std::mem::take;

use api::Changes;
use k8s_openapi::api::apps::v1::StatefulSet;
use kube::ResourceExt;
use reqwest::Method;

use crate::harness::*;

/// Kanidm keeps an account's last 48 sessions, so enough logins end those that the backup has.
fn apart_from_sessions(changes: Option<Changes>) -> serde_json::Value {
    let mut changes = changes.expect("the changes");
    if take(&mut changes.security.sessions_restored).names == ["idm_admin"] {
        changes.security.privileged = Default::default();
        changes.accounts.modified.names.retain(|name| name != "idm_admin");
        changes.accounts.modified.count -= 1;
        changes.modified -= 1;
    }
    json!(changes)
}

#[test]
fn a_dry_run_previews_the_changes_of_the_real_restore_and_disturbs_nothing() {
    let site = Setup::members(2).start();
    let session = site.login(0);
    session.add_person(C).expect("a person");
    session.add_group("staff").expect("a group");
    session.add_member("staff", C).expect("a member");
    session.add_oauth2_client("wiki").expect("a client");
    site.make_mistake();
    session.remove_member("staff", C).expect("the member is removed");
    let past = Some(json!(["2001-01-01T00:00:00Z"]));
    session.call::<()>(Method::PUT, &format!("person/{C}/_attr/account_expire"), past).expect("it is locked");
    session.call::<()>(Method::DELETE, "oauth2/wiki", None).expect("the client is deleted");
    let state = || {
        let target = site.all::<StatefulSet>().get("idm");
        (site.incarnations(), site.claim_uids(), target.metadata.generation, target.annotations().clone())
    };
    let before = state();
    let logins = site.keep_logging_in();

    let restore = site.restore("preview", json!({"dryRun": true}));
    let status = restore.completed();

    logins.assert_outages(0);
    assert_eq!((status.reason, status.data), (Some(Reason::DryRunPassed), Data::Untouched));
    assert_eq!(state(), before);
    assert_eq!((restore.warnings(), site.files_of_restores()), (vec![], vec![]));
    site.assert_people(&[A, B, C]);
    site.assert_tidy();
    let just = |name: &str| json!({"count": 1, "names": [name]});
    // The lock stays, so that account is no change.
    let expected = json!({
        "removed": 1, "revived": 1, "modified": 1,
        "accounts": {"removed": just(B)},
        "groups": {"modified": just("staff")},
        "oauth2Clients": {"revived": just("wiki")},
        "security": {
            "membershipsRegained": just("person-c in staff"),
            "oauth2AccessChanged": just("wiki"),
        },
    });
    assert_eq!(apart_from_sessions(status.changes), expected);

    let backup = status.backup.expect("the backup");
    let pinned = json!({"source": {"local": {"fileName": backup.name}}, "sha256": backup.sha256});
    assert_eq!(apart_from_sessions(site.restore("undo", pinned).completed().changes), expected);
    site.assert_whole(&[A, C]);
}

#[test]
fn a_dry_run_meets_the_refusals_and_names_the_likely_blockers() {
    let site = Setup::members(3).start();
    site.make_mistake();
    let holder = site.finished_job("holder", 1, 0);
    site.set_finalizers(2, &["example.com/protect"]);
    let before = (site.incarnations(), site.claim_uids());

    let status = site.restore("blockers", json!({"dryRun": true})).completed();
    assert_mentions(&json!(status.blockers).to_string(), &[&holder, "Job/holder", &claim_of(2), "example.com/protect"]);

    let refusals = [
        ("other-image", json!({"dryRun": true, "restoreImage": "kanidm:other"}), Reason::ImageMismatch),
        ("other-file", json!({"dryRun": true, "sha256": "0".repeat(64)}), Reason::ChecksumMismatch),
        ("too-old", json!({"dryRun": true, "maxAge": "1s"}), Reason::BackupTooOld),
    ];
    for (name, patch, reason) in refusals {
        assert_eq!(site.restore(name, patch).failed(reason).data, Data::Untouched);
    }
    assert_eq!((site.incarnations(), site.claim_uids()), before);
    assert_eq!(site.files_of_restores(), [""; 0]);
    site.assert_not_restored();

    // This refusal takes a look at a secondary's volume.
    site.scale(2);
    site.corrupt_database(2);
    site.patch_spec(json!({"replicas": 3}));
    let status = site.restore("no-identity", json!({"dryRun": true})).failed(Reason::LostIdentity);
    assert_mentions(&status.message, &[&member(2)]);
}
