//! What was revoked, replaced or locked after the backup, on default settings.

use serde_json::json;

use super::secrets::{Desk, Kind, PAST_GRACE, Secret, claim};
use crate::{
    job::*,
    last_writes::one_way,
    merging::{Office, merge, only, properties::assert_sound},
    servers::swap_in,
    support::{
        pair::wait_for_person,
        server::{DOMAIN, Server},
    },
};

impl Office {
    pub fn desk(&self) -> Desk<'_> {
        Desk { server: &self.server, admin: &self.admin }
    }

    pub fn alices(&self) -> Secret {
        Secret { owner: "alice".into(), kind: Kind::Password, text: self.alices_password.clone() }
    }

    /// Its clock is behind until it [catches up](Self::catch_up).
    pub fn of_a_while_ago() -> Self {
        let mut server = Server::new(DOMAIN);
        server.restart_minutes_ahead(PAST_GRACE);
        let password = server.reset_admin_password();
        Self::on(server, password)
    }

    pub fn catch_up(&mut self) {
        self.server.restart_minutes_ahead(0);
        self.admin = self.server.login(&self.admin_password);
    }

    /// One of each kind, with no two that end together.
    pub fn one_of_each(&self) -> Vec<Secret> {
        let desk = self.desk();
        desk.allow_plain_passwords();
        desk.add_service_account("robot");
        let bobs = desk.make("bob", Kind::Password);
        let made = [
            ("alice", Kind::UnixPassword),
            ("alice", Kind::SshKey),
            ("bob", Kind::ResetLink),
            ("robot", Kind::ApiToken),
            ("wiki", Kind::ClientSecret),
            ("wiki", Kind::SigningKey),
        ];
        let made = made.into_iter().map(|(owner, kind)| desk.make(owner, kind));
        made.chain([desk.log_in(&bobs).unwrap(), self.alices()]).collect()
    }
}

pub fn undo(mut selection: serde_json::Value) -> Work {
    selection["source"] = json!({"previous": {}});
    let Work::Stage(stage) = merge(selection) else { unreachable!() };
    Work::Stage(Box::new(Stage { origin: Origin::Previous(PreviousSource::default()), ..*stage }))
}

#[test]
fn what_was_revoked_stays_revoked_unless_the_backups_credentials_are_asked_for() {
    let everyone = json!({"names": ["alice", "bob", "mallory", "robot", "wiki"]});
    for spec in [json!({}), json!({"only": everyone}), json!({"keepCredentials": false})] {
        let mut office = Office::of_a_while_ago();
        let mut secrets = office.one_of_each();
        secrets.push(office.desk().make("mallory", Kind::Password));
        office.back_up();
        office.catch_up();
        let desk = office.desk();
        assert_eq!(secrets.iter().filter(|it| !desk.works(it)).collect::<Vec<_>>(), [] as [&Secret; 0]);
        secrets.iter().filter(|it| it.owner != "mallory").for_each(|secret| desk.revoke(secret));
        desk.lock("person/mallory");
        let new_password = desk.make("alice", Kind::Password);
        office.admin.set("person/alice", "displayname", "A mistake").unwrap();

        let (staged, keeps) = (office.stage(spec.clone()).staged(), spec["keepCredentials"] != false);
        assert_eq!(staged.credentials, Some(if keeps { Credentials::Kept } else { Credentials::FromBackup }));
        assert_eq!((staged.changes.unwrap().security == SecurityChanges::default(), staged.warnings), (keeps, vec![]));
        assert_eq!(office.swap().warnings, [""; 0]);

        assert!(!keeps || office.desk().works(&new_password));
        for secret in &secrets {
            assert_eq!(office.desk().works(secret), !keeps, "{spec}: {:?} of {}", secret.kind, secret.owner);
        }
        assert_eq!(office.admin.person("alice").unwrap().unwrap().values("displayname"), ["alice"]);
        assert!(!office.server.log().contains("reindex"), "the indexes were rebuilt at boot");
        office.server.kill();
        assert_sound(&office.server, &office.server.db_path());
    }
}

#[test]
fn a_signing_key_stays_revoked_after_the_server_has_forgotten_it() {
    let mut office = Office::open();
    let key = office.desk().make("wiki", Kind::SigningKey);
    office.back_up();
    office.desk().revoke(&key);
    office.server.restart_days_later(8);
    office.admin = office.server.login(&office.admin_password);
    let new_key = office.desk().make("wiki", Kind::SigningKey);

    office.stage(json!({})).staged();
    office.swap();
    assert_eq!([&key, &new_key].map(|key| office.desk().works(key)), [false, true]);
}

#[test]
fn someone_who_was_locked_and_then_deleted_comes_back_as_she_last_was() {
    let mut office = Office::open();
    let last_password = office.desk().make("alice", Kind::Password);
    office.admin.remove_member("staff", "alice").unwrap();
    office.admin.add_group("leavers").unwrap();
    office.admin.add_member("leavers", "alice").unwrap();
    office.desk().lock("person/alice");
    office.admin.delete_person("alice").unwrap();

    let changes = office.stage(only(&["alice"])).staged().changes.unwrap();
    assert_eq!(changes.security.memberships_regained.names, ["alice in leavers"]);
    office.swap();

    assert_eq!([&last_password, &office.alices()].map(|it| office.desk().works(it)), [false; 2]);
    assert_eq!(office.admin.members("leavers").unwrap(), ["alice"]);
    assert_eq!(office.admin.members("staff").unwrap(), ["bob", "mallory"]);
    office.desk().remove("person/alice", "account_expire");
    assert_eq!([&last_password, &office.alices()].map(|it| office.desk().works(it)), [true, false]);
}

#[test]
fn credentials_that_were_added_since_are_listed_with_the_privileged_first() {
    let mut office = Office::open();
    office.desk().add_service_account("robot");
    office.admin.add_member("idm_admins", "robot").unwrap();
    office.desk().make("robot", Kind::ApiToken);
    office.back_up();
    let [intruders, withdrawn] = [(); 2].map(|()| office.desk().make("robot", Kind::ApiToken));
    office.desk().make("bob", Kind::Password);

    assert_eq!(office.stage(json!({})).staged().changes.unwrap().kept_credentials.count, 3);
    office.desk().revoke(&withdrawn);
    let token = format!("robot: an API token, ci ({}) (privileged)", claim(&intruders.text, "token_id"));
    assert_eq!(office.swap().changes.unwrap().kept_credentials.names, [token, "bob: a password".into()]);
}

#[test]
fn the_preview_tells_tokens_and_keys_of_one_label_apart_and_lists_what_is_lost() {
    let office = Office::open();
    office.desk().add_service_account("robot");
    let issue =
        || [("robot", Kind::ApiToken), ("alice", Kind::SshKey)].map(|(owner, kind)| office.desk().make(owner, kind));
    issue();
    office.back_up();
    let [token, _] = issue();
    office.admin.set("person/bob", "name", "robert").unwrap();
    office.admin.set("person/mallory", "displayname", "M").unwrap();
    office.admin.add_member("staff", "robot").unwrap();

    let Changes { lost, security, .. } = office.stage(json!({"keepCredentials": false})).staged().changes.unwrap();
    assert_eq!(security.credentials_restored.names, ["alice"]);
    assert!(lost.credentials.names[0].starts_with("alice: an SSH key, laptop (SHA256:"), "{lost:?}");
    assert_eq!(lost.credentials.names[1..], [format!("robot: an API token, ci ({})", claim(&token.text, "token_id"))]);
    assert_eq!([lost.memberships.names, lost.renames.names], [["robot in staff"], ["robert to bob"]]);
    assert_eq!(lost.values.names, ["mallory (displayname)"]);
}

#[test]
fn a_secondarys_last_revocation_stays_and_an_undo_brings_its_other_writes_back() {
    for keeps in [true, false] {
        let (primary, mut secondary, password) = one_way();
        let mut office = Office::on(primary, password);
        office.admin.add_person("carol").unwrap();
        wait_for_person(&secondary, &office.admin_password, "carol");
        secondary.login(&office.admin_password).add_person("dave").unwrap();
        let new_password = secondary.reset_password("alice");
        secondary.kill();
        let spec = json!({"keepCredentials": keeps});
        let watermark = office.stage(spec.clone()).staged().primary.watermark;

        let mut hand_over = Job::on(&secondary, "r", survey(|it| (it.compare_with, it.hand_over) = (watermark, true)));
        hand_over.task.member = "idm-1".into();
        let sealed = hand_over.surveyed().0.last_writes.unwrap();
        let work = Work::Swap(Swap { last_writes: vec!["idm-1".into()], ..swap_task(Locking::Online) });
        let mut swap =
            Job::on(&office.server, "r", work).offer(&paths::last_writes("idm-1"), sealed.0.as_bytes()).armed();
        office.server.kill();
        swap.swapped();
        office.server.start();
        // The preview knew nothing of that password, so it stays in either case.
        assert!(office.alice_logs_in(&new_password) && !office.alice_logs_in(&office.alices_password));
        assert_eq!(office.server.login(&office.admin_password).people().unwrap(), ["alice", "bob", "mallory"]);

        Job::on(&office.server, "undo", undo(spec)).staged();
        swap_in(&mut office.server, "undo");
        let people = office.server.login(&office.admin_password).people().unwrap();
        assert_eq!(people, ["alice", "bob", "carol", "dave", "mallory"]);
        assert!(office.alice_logs_in(&new_password));
        office.server.kill();
        assert_sound(&office.server, &office.server.db_path());
    }
}
