//! Random directories, mistakes and selections, judged by the server's own `verify` and `reindex`.
//!
//! `MERGE_SEEDS=N` tries N directories, and `MERGE_SEED=N` that one alone.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use api::{Only, Reason, Selection};
use directory::{Snapshot, consistency, policy};
use fastrand::Rng;
use idlset::v2::IDLBitRange;
use reqwest::Method;
use rusqlite::{Connection, types};
use serde_json::{Value, json};

use crate::support::{
    client::Session,
    server::{Outcome, Server},
};

const USUAL_SEEDS: u64 = 2;
const SELECTIONS: usize = 6;
const REFERENCES: [&str; 7] = [
    "member",
    "dynmember",
    "memberof",
    "directmemberof",
    "entry_managed_by",
    "oauth2_rs_scope_map",
    "oauth2_rs_claim_map",
];

/// Each entry's attributes, by its UUID.
type Entries = BTreeMap<String, BTreeMap<String, Value>>;

struct Administrator<'a> {
    server: &'a Server,
    session: Session,
    rng: Rng,
}

impl Administrator<'_> {
    fn name(&mut self, kind: &str) -> String {
        format!("{kind}{}", self.rng.u8(..if kind == "client" { 2 } else { 6 }))
    }

    /// The server refuses many of these, for an entry that is missing or a value that is taken.
    fn act(&mut self, kinds: std::ops::Range<u8>) {
        let [person, other, group, inner, client] =
            ["person", "person", "group", "group", "client"].map(|it| self.name(it));
        let (session, number) = (&self.session, self.rng.u8(..9));
        let _ = match self.rng.u8(kinds) {
            0..4 => session.add_person(&person),
            4..7 => session.add_group(&group),
            7 => session.add_oauth2_client(&client),
            8..12 => session.add_member(&group, &person),
            12..14 => session.add_member(&group, &inner),
            14..16 => session.grant(&client, &group),
            16 => session.set(&format!("group/{group}"), "entry_managed_by", &person),
            17 => session.set(&format!("person/{person}"), "mail", &format!("Post{number}@example.com")),
            18 => session.set(&format!("person/{person}"), "displayname", &format!("Zoë {number}")),
            19 if session.has_person(&person) == Ok(true) => {
                self.server.client().login(&person, &self.server.reset_password(&person)).map(drop)
            }
            19..21 => session.set(&format!("person/{person}"), "account_expire", "2031-01-01T00:00:00.5Z"),
            21 => session.set(&format!("person/{person}"), "name", &other),
            22..24 => session.remove_member(&group, &person),
            24..27 => session.delete_person(&person),
            27..30 => session.delete_group(&group),
            _ => session.call(Method::DELETE, &format!("oauth2/{client}"), None),
        };
    }

    fn selection(&mut self) -> Selection {
        let mut names = |most| {
            let kinds = (0..self.rng.usize(..=most))
                .map(|_| ["person", "person", "group", "group", "client"][self.rng.usize(..5)]);
            kinds.collect::<Vec<_>>().into_iter().map(|kind| self.name(kind)).collect::<Vec<_>>()
        };
        let (names, except) = (names(3), names(2));
        let only = Only { deleted: names.is_empty() || self.rng.u8(..4) == 0, names };
        Selection {
            only: (self.rng.u8(..3) > 0).then_some(only),
            except,
            keep_credentials: self.rng.bool(),
            ..Selection::default()
        }
    }
}

fn open(file: &Path) -> Connection {
    Connection::open(file).unwrap()
}

fn copy(from: &Path, name: &str) -> PathBuf {
    let to = from.with_file_name(name);
    open(from).backup("main", &to, None::<fn(_)>).unwrap();
    to
}

fn offline(server: &Server, file: &Path, command: &str) -> Outcome {
    Outcome::of(server.command().env("KANIDM_DB_PATH", file).args(["database", command]))
}

fn rows(database: &Connection, query: &str) -> Vec<(types::Value, types::Value)> {
    database.prepare(query).unwrap().query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
}

fn stored(file: &Path) -> Vec<(types::Value, Value)> {
    let parse = |data| match data {
        types::Value::Blob(json) => serde_json::from_slice(&json).unwrap(),
        other => panic!("an entry is {other:?}"),
    };
    rows(&open(file), "SELECT id, data FROM id2entry").into_iter().map(|(id, data)| (id, parse(data))).collect()
}

fn has_class(attributes: &Value, class: &str) -> bool {
    attributes["class"]["I8"].as_array().unwrap().contains(&json!(class))
}

fn live_entries(file: &Path) -> Entries {
    entries_without(file, &["recycled", "tombstone"])
}

fn entries_without(file: &Path, classes: &[&str]) -> Entries {
    let all = stored(file).into_iter().map(|(_, mut entry)| entry["ent"]["V3"]["attrs"].take());
    let live = all.filter(|attributes| !classes.iter().any(|class| has_class(attributes, class)));
    live.map(|it| (it["uuid"]["UU"][0].as_str().unwrap().to_owned(), serde_json::from_value(it).unwrap())).collect()
}

/// Does to some of the recycle bin what a week or two would.
fn age(server: &Server, file: &Path, rng: &mut Rng) {
    let database = open(file);
    for (id, mut entry) in stored(file).into_iter().filter(|(_, it)| has_class(&it["ent"]["V3"]["attrs"], "recycled")) {
        let entry = entry["ent"]["V3"].take();
        let (uuid, at) = (&entry["attrs"]["uuid"], &entry["attrs"]["last_modified_cid"]);
        let attributes = json!({"uuid": uuid, "class": {"I8": ["object", "tombstone"]}, "last_modified_cid": at, "created_at_cid": at});
        let tombstone =
            json!({"ent": {"V3": {"changestate": {"V1Tombstone": {"at": at["CI"][0]}}, "attrs": attributes}}});
        match rng.u8(..3) {
            0 => database
                .execute("UPDATE id2entry SET data = ?2 WHERE id = ?1", (id, tombstone.to_string().into_bytes())),
            1 => database.execute("DELETE FROM id2entry WHERE id = ?1", [id]),
            _ => Ok(0),
        }
        .unwrap();
    }
    drop(database);
    offline(server, file, "reindex").success();
}

/// The rows of `file`'s indexes, in the tables that `like` has. A database that 1.11 made lacks some until a reindex.
fn indexes(file: &Path, like: &Path) -> BTreeSet<String> {
    let (database, mut all) = (open(file), BTreeSet::new());
    for (table, _) in
        rows(&open(like), r"SELECT name, 0 FROM sqlite_master WHERE type = 'table' AND name LIKE 'idx\_%' ESCAPE '\'")
    {
        let types::Value::Text(table) = table else { unreachable!() };
        all.extend(rows(&database, &format!("SELECT * FROM {table}")).into_iter().map(|(key, value)| match value {
            types::Value::Blob(json) => match serde_json::from_slice::<IDLBitRange>(&json) {
                Ok(ids) => format!("{table} {key:?} {:?}", ids.into_iter().collect::<BTreeSet<_>>()),
                Err(_) => format!("{table} {key:?} {}", String::from_utf8_lossy(&json)),
            },
            other => format!("{table} {key:?} {other:?}"),
        }));
    }
    all
}

fn snapshot(file: &Path) -> Snapshot {
    Snapshot::read(open(file)).unwrap()
}

/// It verifies, has the memberships that its groups give, and has the indexes that the server would make.
#[track_caller]
pub fn assert_sound(server: &Server, file: &Path) {
    assert_eq!(consistency::check(&snapshot(file)).unwrap(), []);
    let entries = live_entries(file);
    let list = |uuid: &str, attribute| -> BTreeSet<String> {
        entries[uuid].get(attribute).map(|it| serde_json::from_value(it["RF"].clone()).unwrap()).unwrap_or_default()
    };
    for uuid in entries.keys() {
        let direct = list(uuid, "directmemberof");
        let inherited = direct.iter().flat_map(|group| list(group, "memberof"));
        assert_eq!(list(uuid, "memberof"), inherited.chain(direct.clone()).collect(), "of {uuid}");
    }
    let (ours, rebuilt) = (indexes(file, file), copy(file, "rebuilt.db"));
    let verify = offline(server, &rebuilt, "verify").log;
    assert!(
        verify.contains("Verification passed!") || verify.contains("reload schema internal search failed"),
        "{verify}"
    );
    offline(server, &rebuilt, "reindex").success();
    assert_eq!(ours.symmetric_difference(&indexes(&rebuilt, file)).collect::<Vec<_>>(), [""; 0]);
}

/// Without references, and what the server writes with them.
fn own(attributes: Option<&BTreeMap<String, Value>>, is_kept: impl Fn(&str) -> bool) -> Option<Value> {
    let mut own = attributes?.clone();
    own.retain(|name, _| !REFERENCES.contains(&name.as_str()) && name != "last_modified_cid" && is_kept(name));
    let classes = own.get_mut("class").and_then(|classes| classes["I8"].as_array_mut());
    classes.into_iter().for_each(|classes| classes.retain(|class| class != "memberof"));
    Some(json!(own))
}

/// `known` has the recycle bin too.
fn check_entries(selection: &Selection, live: &Entries, known: &Entries, backup: &Entries, merged: &Entries) {
    let called = |entries: &Entries, name: &String| {
        entries
            .iter()
            .find(|(_, it)| it.get("name").is_some_and(|it| it["N8"][0] == *name))
            .map(|(uuid, _)| uuid.clone())
    };
    let excepted: Vec<_> =
        selection.except.iter().flat_map(|name| [called(live, name), called(backup, name)]).flatten().collect();
    let is_credential =
        |name: &str| ["credential", "session", "account_", "pwd_", "key", "secret"].iter().any(|it| name.contains(it));
    for uuid in live.keys().chain(backup.keys()).chain(merged.keys()) {
        let is_chosen = selection.only.as_ref().is_none_or(|only| {
            let is_named = |name| called(backup, name).or_else(|| called(live, name)).as_ref() == Some(uuid);
            only.names.iter().any(is_named) || (only.deleted && !live.contains_key(uuid))
        });
        let source = if is_chosen && !excepted.contains(uuid) { backup } else { live };
        let keeps = selection.keep_credentials && known.contains_key(uuid) && source.contains_key(uuid);
        let [result, wanted] = [merged, source].map(|it| own(it.get(uuid), |name| !is_credential(name)));
        assert_eq!(result, wanted, "{uuid}");
        // The marks of ended sessions differ. `access` tries the sessions themselves.
        let is_compared =
            |name: &str| is_credential(name) && !(selection.keep_credentials && name.ends_with("_session"));
        let [result, wanted] = [merged, if keeps { known } else { source }].map(|it| own(it.get(uuid), is_compared));
        assert_eq!(result, wanted, "the credentials of {uuid}");
    }
}

/// How many selections were merged.
fn try_directory(seed: u64) -> usize {
    let mut server = Server::started();
    let session = server.login(&server.reset_admin_password());
    let mut administrator = Administrator { server: &server, session, rng: Rng::with_seed(seed) };
    (0..30).for_each(|_| administrator.act(0..8));
    (0..40).for_each(|_| administrator.act(8..21));
    let backup = copy(&server.db_path(), "backup.db");
    (0..25).for_each(|_| administrator.act(0..31));
    let selections: Vec<_> = (0..SELECTIONS * 20).map(|_| administrator.selection()).collect();
    let Administrator { mut rng, .. } = administrator;
    server.kill();
    let live = copy(&server.db_path(), "live.db");
    age(&server, &live, &mut rng);
    let (live_now, backed_up) = (live_entries(&live), live_entries(&backup));
    let known = entries_without(&live, &["tombstone"]);
    // A name that only the recycle bin has today is still known, and leads to an entry that the check cannot name.
    let is_plain = |name: &String| {
        backed_up.values().chain(live_now.values()).any(|it| it.get("name").is_some_and(|it| it["N8"][0] == *name))
    };
    let plain =
        selections.iter().filter(|it| it.only.iter().flat_map(|only| &only.names).chain(&it.except).all(is_plain));

    let merge = |selection: &&Selection| {
        let choice = policy::Choice::resolve(selection, &snapshot(&live), &snapshot(&backup)).ok()?;
        let result = copy(if choice.is_partial() { &live } else { &backup }, "merged.db");
        let (live, backup) = if choice.is_partial() { (&result, &backup) } else { (&live, &result) };
        let before = stored(&result);
        let run = || {
            let merged = policy::restore(Some(&snapshot(live)), &snapshot(backup), &choice, &mut Default::default())?;
            directory::apply(&snapshot(&result), &merged.changes, &open(&result))
        };
        eprintln!("seed {seed}: {selection:?}");
        if let Err(failure) = run() {
            assert!(
                failure.reason == Reason::MergeConflict && failure.message.contains("would both have"),
                "{failure}"
            );
            assert!(stored(&result) == before, "a refused merge has written");
            return None;
        }
        let once = stored(&result);
        assert!(run().unwrap() == 0 && stored(&result) == once, "merging twice differs from merging once");
        check_entries(selection, &live_now, &known, &backed_up, &live_entries(&result));
        assert_sound(&server, &result);
        Some(())
    };
    plain.filter(|selection| merge(selection).is_some()).take(SELECTIONS).count()
}

#[test]
fn any_merge_verifies_changes_only_what_was_chosen_and_is_the_same_twice() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a number"));
    for seed in number("MERGE_SEED").map_or(0..number("MERGE_SEEDS").unwrap_or(USUAL_SEEDS), |seed| seed..seed + 1) {
        assert_eq!(try_directory(seed), SELECTIONS, "too few selections of seed {seed} could be merged");
    }
}
