//! The live data changes between the preview and the swap.

use serde_json::json;

use super::secrets::Kind;
use crate::{
    job::*,
    merging::{Office, only, properties::assert_sound},
};

#[test]
fn someone_who_is_dismissed_after_the_preview_stays_deleted() {
    for spec in [only(&["alice"]), json!({}), json!({"keepCredentials": false})] {
        let mut office = Office::open();
        office.admin.add_member("idm_admins", "alice").unwrap();
        office.back_up();
        office.admin.remove_member("idm_admins", "alice").unwrap();
        office.admin.set("person/alice", "displayname", "A mistake").unwrap();
        assert_eq!(office.stage(spec).staged().changes.unwrap().revived, 0);
        office.admin.delete_person("alice").unwrap();

        let SwapOutcome { changes, warnings, .. } = office.swap();
        assert_eq!(office.admin.people().unwrap(), ["bob", "mallory"]);
        assert_eq!(office.admin.members("idm_admins").unwrap(), ["idm_admin"]);
        assert!(changes.unwrap().is_empty() && warnings.concat().contains("alice is brought back"), "{warnings:?}");
        office.server.kill();
        assert_sound(&office.server, &office.server.db_path());
    }
}

#[test]
fn access_that_is_taken_away_after_the_preview_stays_away_and_the_rest_goes_in() {
    let mut office = Office::open();
    office.admin.add_group("editors").unwrap();
    office.admin.grant("wiki", "editors").unwrap();
    office.desk().allow_plain_passwords();
    let bobs = office.desk().make("bob", Kind::Password);
    let session = office.desk().log_in(&office.alices()).unwrap();
    office.back_up();
    office.admin.remove_member("staff", "alice").unwrap();
    office.admin.add_person("carol").unwrap();
    office.stage(json!({"keepCredentials": false})).staged();

    office.admin.remove_member("staff", "mallory").unwrap();
    office.admin.delete_group("editors").unwrap();
    office.admin.set("group/idm_all_persons", "credential_type_minimum", "passkey").unwrap();
    office.admin.add_person("dave").unwrap();
    office.desk().revoke(&session);
    office.desk().lock("person/bob");
    let SwapOutcome { changes, warnings, .. } = office.swap();

    assert_eq!(office.admin.members("staff").unwrap(), ["alice", "bob"]);
    assert!(!office.admin.grants("wiki").unwrap().contains("editors"));
    assert_eq!(office.admin.group("idm_all_persons").unwrap().unwrap().values("credential_type_minimum"), ["passkey"]);
    assert_eq!([&session, &bobs].map(|it| office.desk().works(it)), [false; 2]);
    let changes = changes.unwrap();
    let only_alice = Sample { count: 1, names: vec!["alice in staff".into()] };
    assert_eq!(changes.security, SecurityChanges { memberships_regained: only_alice, ..Default::default() });
    assert_eq!(changes.accounts.removed.names, ["carol", "dave"]);
    assert!(warnings.concat().contains("mallory is a member of staff again"), "{warnings:?}");
    office.server.kill();
    assert_sound(&office.server, &office.server.db_path());
}

#[test]
fn a_membership_that_has_become_privileged_since_the_preview_is_left_out() {
    let mut office = Office::open();
    office.admin.delete_person("alice").unwrap();
    assert_eq!(office.stage(only(&["alice"])).staged().changes.unwrap().security.privileged.count, 0);
    office.admin.add_member("idm_admins", "staff").unwrap();
    office.swap();
    assert_eq!(office.admin.members("staff").unwrap(), ["bob", "mallory"]);
}

#[test]
fn a_review_approves_nothing_new() {
    let mut office = Office::open();
    office.admin.add_person("carol").unwrap();
    office.stage(json!({})).staged();
    office.admin.delete_person("alice").unwrap();
    let review = Job::on(&office.server, "r", Work::Review(Review::default())).finish();
    assert!(matches!(&review, Report::Reviewed(it) if it.changes.as_ref().unwrap().revived == 0), "{review:?}");
    office.swap();
    assert_eq!(office.admin.people().unwrap(), ["bob", "mallory"]);
}

#[test]
fn a_swap_that_is_run_again_still_says_what_went_in() {
    let mut office = Office::open();
    office.stage(json!({})).staged();
    office.admin.add_person("carol").unwrap();
    let outcome = office.swap();
    assert_eq!(outcome.changes.as_ref().unwrap().accounts.removed.names, ["carol"]);
    let again = Job::on(&office.server, "r", swap(Locking::Online)).finish();
    assert!(matches!(&again, Report::Swapped { outcome: Some(again), .. } if **again == outcome), "{again:?}");
}
