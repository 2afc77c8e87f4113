//! Damage to the journal, and kills of its sidecar.

use nix::sys::signal::Signal;

use super::*;
use crate::support::wait::wait_until;

#[test]
fn a_missing_or_damaged_segment_is_refused_with_the_last_time_before_it() {
    let (office, sidecar) = journaled(Office::open());
    let moments = ["carol", "dave", "erin"].map(|name| {
        office.admin.add_person(name).unwrap();
        (sidecar.settle(), live_entries(&office.server))
    });
    let all = files(&office.server);
    let (path, stored) = (&all[all.len() - 2], fs::read(&all[all.len() - 2]).unwrap());
    let altered = |place: usize| Some([&stored[..place], &[stored[place] ^ 1], &stored[place + 1..]].concat());
    let in_time = stored.windows(5).position(|it| it == br#""at":"#).unwrap() + 24;
    let misplaced = Some(fs::read(&all[all.len() - 3]).unwrap());
    for content in [
        None,
        Some(Vec::new()),
        Some(stored[..stored.len() / 2].to_vec()),
        altered(stored.len() - 9),
        altered(in_time),
        misplaced,
    ] {
        content.map_or_else(|| fs::remove_file(path), |content| fs::write(path, content)).unwrap();
        for wanted in [Some(moments[2].0), None] {
            let refusal = replayed(office.server.folder(), wanted, &::storage::Identities::none("")).unwrap_err();
            assert_eq!(refusal.reason, Reason::JournalBroken, "{refusal}");
            let found = at(&office.server, offered(&refusal)[0]).unwrap();
            assert!(found == moments[0].1 || found == moments[1].1, "{refusal}");
        }
    }

    // The next backup has no need of it.
    backup(&office.server, json!({})).backed_up();
    office.admin.add_person("frank").unwrap();
    assert_same(&at(&office.server, sidecar.settle()).unwrap(), &live_entries(&office.server), "afterwards");
}

#[test]
fn killed_at_each_write_to_the_disk_it_goes_on_with_nothing_missing_or_doubled() {
    let (office, mut sidecar) = journaled(Office::open());
    let calls = ["pwrite64", "fsync", "rename"].into_iter().flat_map(|call| [1, 2, 3, 5].map(|when| (call, when)));
    let mut expected = Vec::new();
    for (number, (call, when)) in calls.enumerate() {
        sidecar.kill();
        office.admin.set("person/bob", "displayname", &format!("Bob {number}")).unwrap();
        expected.push(format!("Bob {number}"));
        let inject = format!("inject={call}:signal=KILL:when={when}");
        sidecar.wrapper = ["env", "JOURNAL_WORKER=1", "strace", "-f", "-o", "/dev/null", "-e", call, "-e", &inject]
            .map(Into::into)
            .into();
        sidecar.start();
        let mut more = 0;
        wait_until("the kill", || {
            // Not every call is made so often for one segment.
            if sidecar.get("/status").is_some() {
                more += 1;
                office.admin.set("person/alice", "displayname", &format!("Alice {number} {more}")).unwrap();
            }
            !sidecar.is_running()
        });
        sidecar.wrapper.clear();
        sidecar.kill().start().catch_up();
    }
    assert_same(&at(&office.server, sidecar.settle()).unwrap(), &live_entries(&office.server), "the end");
    let log = office.log(json!({"only": {"names": ["bob"]}, "log": {"unfolded": true}}));
    let names = log.iter().filter(|line| line.attribute.as_deref() == Some("displayname"));
    assert_eq!(Vec::from_iter(names.filter_map(|line| line.added.clone())), expected);
}

#[test]
fn nothing_ends_the_container_and_trouble_is_said() {
    let office = Office::open();
    let mut sidecar = Sidecar::beside(&office.server);
    sidecar.signal(Signal::SIGKILL);
    office.admin.add_person("carol").unwrap();
    sidecar.catch_up();
    assert!(sidecar.is_running());
    assert!(sidecar.get("/metrics").unwrap().contains(r#"live_entries{namespace="idp",target="idm",kind="people"} 4"#));

    sidecar.kill();
    fs::write(office.server.folder().join(".kanidm-restore/journal/state.db"), [7; 8192]).unwrap();
    fs::remove_file(office.server.folder().join(".kanidm-restore/journal/state.db-wal")).unwrap();
    sidecar.start().catch_up();

    let good = sidecar.settings.clone();
    for (field, value, words) in [
        ("format", json!(2), "cannot read its settings"),
        ("server", json!({"configPath": "/absent.toml", "dataMounts": [], "otherMounts": []}), "/absent.toml"),
        ("encryption", json!({"ageRecipients": ["age1nonsense"]}), "not an age public key"),
    ] {
        sidecar.kill().settings = good.clone();
        sidecar.settings[field] = value;
        office.admin.add_person(field).unwrap();
        sidecar.start();
        wait_until(words, || sidecar.health().trouble.iter().any(|it| it.contains(words)));
        assert!(sidecar.is_running());
    }
}

#[test]
fn a_secondarys_sidecar_touches_nothing() {
    let server = Server::started();
    let mut sidecar = Sidecar::new(&server);
    sidecar.name = "idm-1";
    sidecar.start();
    wait_until("an answer", || sidecar.get("/metrics").is_some_and(|it| !it.contains("target=")));
    assert_no_trace(server.folder());
}

#[test]
fn on_a_nearly_full_volume_it_writes_nothing() {
    let server = Server::started();
    let (mut sidecar, folder) = (Sidecar::new(&server), server.folder().join(".kanidm-restore"));
    fs::create_dir(&folder).unwrap();
    let script = r#"mount -t tmpfs -o size=20m none "$0" && exec "$@""#;
    sidecar.wrapper =
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder.to_str().unwrap()].map(Into::into).into();
    sidecar.start();
    wait_until("its refusal", || sidecar.health().trouble.iter().any(|it| it.contains("nearly full")));
    assert_eq!((sidecar.health().last_change, files(&server)), (None, vec![]));
}
