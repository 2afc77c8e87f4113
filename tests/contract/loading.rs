//! Our own loader makes the same tables of a backup as `kanidmd database restore` does.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use directory::load;
use fastrand::Rng;
use idlset::v2::IDLBitRange;
use rusqlite::{Connection, types::ValueRef};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use crate::{
    sample::{PERSON, SAMPLE},
    support::server::{DOMAIN, Server},
};

const SSH_KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAeGW1P6Pc2rPq0XqbRaDKBcXZUPRklo0L1EyR30CwoP";
/// A case that folds to several characters, a combining mark, and a character of several code points.
const LETTERS: [&str; 8] = ["a", "B", "ß", "İ", "e\u{301}", "語", "👩‍🚀", " "];

/// Makes up entries. They need not fit their classes: neither side checks that before it indexes them.
struct Maker {
    rng: Rng,
    uuids: Vec<Uuid>,
    change: Value,
}

impl Maker {
    fn uuid(&mut self) -> Uuid {
        Uuid::from_u128(self.rng.u128(1 << 100..))
    }

    fn other(&mut self) -> Uuid {
        self.uuids[self.rng.usize(..self.uuids.len())]
    }

    fn word(&mut self) -> String {
        (0..self.rng.usize(1..9)).map(|_| self.rng.char('a'..='f')).collect()
    }

    fn some(&mut self, mut one: impl FnMut(&mut Self) -> Value) -> Value {
        (0..self.rng.usize(1..4)).map(|_| one(self)).collect()
    }

    /// A value of each syntax that Kanidm indexes: the syntax's number, and an attribute that has it in every series.
    fn values(&mut self, name: &str) -> Vec<(u16, Option<&'static str>, Value)> {
        let (at, minor) = ("2026-01-01T00:00:00Z", crate::restoring::minor_version());
        let by = json!({"v1i": null});
        let text =
            |it: &mut Self| json!(format!("x{}", Vec::from_iter((0..5).map(|_| LETTERS[it.rng.usize(..8)])).concat()));
        let mail = json!([format!("{name}@Example.com"), format!("{}.{name}@example.org", self.word())]);
        let password = SAMPLE.attribute("primary_credential")["CR"][0].clone();
        let session = |it: &mut Self| json!({"V4": {"u": it.uuid(), "l": "web", "e": "nv", "i": at, "b": by, "c": it.uuid(), "s": "r", "t": "po"}});
        let oauth2 =
            |it: &mut Self| json!({"V3": {"u": it.uuid(), "p": it.uuid(), "e": "nv", "i": at, "r": it.other()}});
        let token = |it: &mut Self| json!({"V1": {"u": it.uuid(), "l": "ci", "e": null, "i": at, "b": by, "s": "r"}});
        let link = |it: &mut Self| json!([it.uuid(), {"v": {"max_ttl": {"secs": 4_000_000_000u64, "nanos": 0}}}]);
        let application =
            json!({"V1": {"u": self.uuid(), "a": self.other(), "l": "phone", "p": password["d"]["password"]}});
        let mut all = vec![
            (0, Some("displayname"), json!({"U8": [text(self)]})),
            (1, Some("sync_external_id"), json!({"I8": [format!("cn={name}")]})),
            (2, None, json!({"UU": self.some(|it| json!(it.uuid()))})),
            (3, Some("acp_enable"), json!({"BO": [self.rng.bool()]})),
            (6, Some("member"), json!({"RF": self.some(|it| json!(it.other()))})),
            (8, Some("primary_credential"), json!({"CR": [password]})),
            (10, Some("ssh_publickey"), json!({"SK": [{"t": self.word(), "d": SSH_KEY}]})),
            (11, Some("spn"), json!({"SP": [[name, DOMAIN]]})),
            (12, Some("gidnumber"), json!({"UI": [70_000 + self.uuids.len()]})),
            (13, Some("last_modified_cid"), json!({"CI": [self.change]})),
            (14, Some("name"), json!({"N8": [name]})),
            (15, Some("nsuniqueid"), json!({"NU": [format!("{:08x}-00000000-00000000-00000000", self.rng.u32(..))]})),
            (16, Some("account_expire"), json!({"DT": [format!("2{:03}-01-02T03:04:05Z", self.rng.u32(..999))]})),
            (17, Some("mail"), json!({"EM": [mail[0], mail]})),
            (20, Some("oauth2_rs_scope_map"), json!({"OM": [{"u": self.other(), "m": ["openid"]}]})),
            (22, Some("credential_update_intent_token"), json!({"IT": self.some(link)})),
            (23, Some("passkeys"), json!({"PK": [{"V4": {"u": self.uuid(), "t": "key", "k": {"cred": passkey()}}}]})),
            (
                24,
                Some("attested_passkeys"),
                json!({"DK": [{"V4": {"u": self.uuid(), "t": "key", "k": {"cred": passkey()}}}]}),
            ),
            (25, Some("user_auth_token_session"), json!({"AS": self.some(session)})),
            (28, Some("oauth2_session"), json!({"OZ": self.some(oauth2)})),
            (31, Some("api_token_session"), json!({"AT": self.some(token)})),
            (
                37,
                Some("oauth2_rs_claim_map"),
                json!({"OC": [{"V1": {"n": self.word(), "j": "a", "d": {self.other(): ["x"]}}}]}),
            ),
            (41, Some("application_password"), json!({"AP": [application]})),
        ];
        if minor >= 10 {
            all.push((
                44,
                Some("hmac_name_history"),
                json!({"S256": [Vec::from_iter((0..32).map(|_| self.rng.u8(..)))]}),
            ));
            all.push((45, None, json!({"I64": [self.rng.i64(..)]})));
            all.push((46, None, json!({"U64": [self.rng.u64(..)]})));
        }
        all
    }

    fn entry(&mut self, classes: &[&str], mut attributes: Map<String, Value>) -> Value {
        let uuid = self.uuid();
        self.uuids.push(uuid);
        attributes.extend([("uuid".into(), json!({"UU": [uuid]})), ("class".into(), json!({"I8": classes}))]);
        let changes: Map<_, _> = attributes.keys().map(|name| (name.clone(), self.change.clone())).collect();
        json!({"ent": {"V3": {"changestate": {"V1Live": {"at": self.change, "changes": changes}}, "attrs": attributes}}})
    }

    /// The sample's entries, a custom attribute of each syntax, and entries in every state.
    fn directory(&mut self) -> Vec<Value> {
        let mut entries = SAMPLE.backup["entries"].as_array().unwrap().clone();
        for (syntax, ..) in self.values("") {
            let Value::Object(attributes) = json!({
                "attributename": {"I8": [format!("custom{syntax}")]}, "description": {"U8": ["Custom"]},
                "syntax": {"SY": [syntax]}, "indexed": {"BO": [true]}, "multivalue": {"BO": [true]}, "unique": {"BO": [false]},
            }) else {
                unreachable!()
            };
            entries.push(self.entry(&["attributetype", "object"], attributes));
        }
        for number in 0..self.rng.usize(100..300) {
            let (name, mut attributes) = (format!("{}{number}", self.word()), Map::new());
            for (syntax, own, values) in self.values(&name) {
                let names = [Some(format!("custom{syntax}")), own.map(str::to_owned)].into_iter().flatten();
                attributes.extend(names.filter(|_| self.rng.bool()).map(|name| (name, values.clone())));
            }
            let state =
                self.rng.choice([&[][..], &[], &[], &["recycled"], &["conflict", "recycled"], &["tombstone"]]).unwrap();
            entries.push(self.entry(&[&["extensibleobject", "object"], state].concat(), attributes));
        }
        self.rng.shuffle(&mut entries);
        entries
    }
}

fn passkey() -> Value {
    // The generator of P-256.
    let point = json!({
        "curve": "SECP256R1",
        "x": "axfR8uEsQkf4vOblY6RA8ncDfYEt6zOg9KE5RdiYwpY", "y": "T-NC4v4af5uO5-tKfA-eFivOM1drMV7Oy7ZAaDe_UfU",
    });
    json!({
        "cred_id": "AAAA", "cred": {"type_": "ES256", "key": {"EC_EC2": point}}, "counter": 0, "transports": null,
        "user_verified": true, "backup_eligible": false, "backup_state": false, "registration_policy": "required",
        "extensions": {}, "attestation": {"data": "None", "metadata": "None"}, "attestation_format": "none",
    })
}

fn restore(server: &Server, json: &[u8]) {
    let file = server.folder().join("backup.json");
    fs::write(&file, json).unwrap();
    let log = server.run([Path::new("database"), Path::new("restore"), &file]).success();
    assert!(log.contains("Restore Success!"), "{log}");
}

/// Each table's definition and rows. An index is a set of rows, however it is compressed.
fn tables(server: &Server) -> BTreeMap<String, BTreeSet<String>> {
    let database = Connection::open(server.db_path()).unwrap();
    let text = |value: ValueRef| match value.as_bytes() {
        Ok(json) if let Ok(ids) = serde_json::from_slice::<IDLBitRange>(json) => {
            format!("{:?}", BTreeSet::from_iter(&ids))
        }
        Ok(bytes) => format!("{} {}", value.data_type(), String::from_utf8_lossy(bytes)),
        Err(_) => format!("{value:?}"),
    };
    let rows = |query: &str| -> Vec<Vec<String>> {
        let mut statement = database.prepare(query).unwrap();
        let columns = statement.column_count();
        let rows = statement.query_map([], |row| (0..columns).map(|column| row.get_ref(column).map(text)).collect());
        rows.unwrap().map(Result::unwrap).collect()
    };
    let table = |row: Vec<String>| {
        let name = row[0].trim_start_matches("Text ");
        let content = rows(&format!("SELECT * FROM {name}")).into_iter().map(|row| row.join(" | "));
        (name.to_owned(), content.chain([row[1].clone()]).collect())
    };
    let mut all: BTreeMap<_, _> =
        rows("SELECT name, sql FROM sqlite_master WHERE type = 'table'").into_iter().map(table).collect();
    all.insert(
        "pragmas".to_owned(),
        rows("SELECT * FROM pragma_journal_mode, pragma_page_size").concat().into_iter().collect(),
    );
    all
}

/// kanidmd starts once as it restores, which dates some rows and rewrites the built-in schema, descriptions included.
fn without_its_start(tables: &mut BTreeMap<String, BTreeSet<String>>) {
    let began = SAMPLE.backup["db_ts_max"]["secs"].as_u64().unwrap();
    let is_later =
        |row: &str| row.split("\"secs\":").nth(1).is_some_and(|rest| rest[..10].parse::<u64>().unwrap() >= began);
    for table in ["ruv", "db_op_ts"] {
        tables.get_mut(table).unwrap().retain(|row| !is_later(row));
    }
    let entry = |row: &String| {
        let Some((id, json)) = row.split_once(" | Blob ") else { return row.clone() };
        let mut entry = directory::Entry::parse(json.as_bytes()).unwrap();
        entry.attributes.retain(|name, values| {
            !["last_modified_cid", "description"].contains(&&**name) && !values.items.is_empty()
        });
        let counts = entry.attributes.iter().map(|(name, values)| (name, values.items.len()));
        let texts = entry.attributes.values().flat_map(|values| &values.items).filter_map(directory::Value::text);
        format!("{id} {:?} {:?}", Vec::from_iter(counts), BTreeSet::from_iter(texts))
    };
    tables.insert("id2entry".to_owned(), tables["id2entry"].iter().map(entry).collect());
}

#[test]
fn every_table_is_as_kanidmd_restores_it() {
    let person = SAMPLE.entry(|attributes| attributes["name"]["N8"][0] == PERSON);
    let (change, uuid) = (&person["changestate"]["V1Live"]["at"], &person["attrs"]["uuid"]["UU"][0]);
    for seed in 0..3 {
        let uuids = vec![uuid.as_str().unwrap().parse().unwrap()];
        let mut backup = SAMPLE.backup.clone();
        // The agent never gives kanidmd a key.
        backup["keyhandles"] = json!({});
        backup["entries"] = Maker { rng: Rng::with_seed(seed), uuids, change: change.clone() }.directory().into();
        let backup = backup.to_string().into_bytes();
        let (ours, theirs, mut skeleton) = (Server::new(DOMAIN), Server::new(DOMAIN), Vec::new());
        restore(&theirs, &backup);
        load::skeleton(&backup[..], &mut skeleton).unwrap();
        assert!(!String::from_utf8_lossy(&skeleton).contains(PERSON));
        restore(&ours, &skeleton);
        load::fill(&backup[..], &Connection::open(ours.db_path()).unwrap(), &|| Ok(())).unwrap();

        let (mut ours, mut theirs) = (tables(&ours), tables(&theirs));
        [&mut ours, &mut theirs].into_iter().for_each(without_its_start);
        assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(theirs.keys()), "seed {seed}");
        for (name, rows) in &ours {
            let differing: Vec<_> =
                rows.symmetric_difference(&theirs[name]).take(4).map(|row| (rows.contains(row), row)).collect();
            assert_eq!(differing, [], "seed {seed}, table {name}: ours are marked true");
        }
        // From 1.11 on, the schema is built in.
        assert_eq!(ours.contains_key("idx_sub_custom17"), crate::restoring::minor_version() < 11);
        assert!(ours["idx_eq_oauth2_session"].len() > 100 && ours["idx_sub_mail"].len() > 100);
    }
}
