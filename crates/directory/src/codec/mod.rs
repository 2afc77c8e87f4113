//! Entries as backups and the `id2entry` table hold them, in series 1.7 to 1.12. Only this module knows their tags.
//!
//! An attribute is `{"<syntax>": values}`. One of a known syntax that does not parse is an error.

pub mod credentials;
pub mod index_keys;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::{Timestamp, fmt::temporal::Pieces};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value as Json, json, value::RawValue};
use uuid::{Uuid, fmt::Hyphenated};

use crate::{Error, Result, Value, Values, value::Claim};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Syntax(Box<str>);

/// One password, key, token, session or link, as JSON. [`credentials::Credential`] looks into it.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Secret {
    kind: SecretKind,
    json: Box<str>,
    /// The OAuth2 client of a session, or the application of a password.
    pub target: Option<Uuid>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum SecretKind {
    Password,
    Passkey,
    SshKey,
    Token,
    Session,
    ResetLink,
    SigningKey,
    Other,
}

/// A change: when it was made, and on which server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cid {
    #[serde(rename = "t")]
    pub at: Time,
    #[serde(rename = "s")]
    pub server: Uuid,
}

/// A time as Kanidm stores it: seconds and nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Duration", into = "Duration")]
pub struct Time(pub Timestamp);

impl Cid {
    /// In a list of each server's newest change.
    pub(crate) fn note_in(self, newest: &mut BTreeMap<Uuid, Timestamp>) {
        newest.entry(self.server).and_modify(|known| *known = self.at.0.max(*known)).or_insert(self.at.0);
    }
}

impl From<Time> for Duration {
    fn from(time: Time) -> Self {
        time.0.as_duration().unsigned_abs()
    }
}

impl TryFrom<Duration> for Time {
    type Error = jiff::Error;

    fn try_from(since_epoch: Duration) -> Result<Self, Self::Error> {
        Timestamp::UNIX_EPOCH.checked_add(since_epoch).map(Self)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ChangeState {
    /// When the entry was made, or became a tombstone.
    #[serde(rename = "at")]
    pub made: Cid,
    /// The last change to each attribute, its removal included. Kanidm replicates no attribute that has none.
    #[serde(default)]
    pub changes: BTreeMap<Box<str>, Cid>,
}

#[derive(Serialize, Deserialize)]
enum StoredState<S> {
    #[serde(alias = "V1Tombstone")]
    V1Live(S),
}

impl ChangeState {
    pub(crate) fn decode(stored: &RawValue) -> Result<Self> {
        let StoredState::V1Live(state) = serde_json::from_str(stored.get())?;
        Ok(state)
    }

    pub fn all(&self) -> impl Iterator<Item = Cid> {
        self.changes.values().copied().chain([self.made])
    }
}

/// An entry whose attributes have yet to be decoded.
#[derive(Deserialize)]
pub struct Stored<'a> {
    #[serde(borrow)]
    pub changestate: &'a RawValue,
    pub attrs: BTreeMap<Box<str>, &'a RawValue>,
}

impl<'a> Stored<'a> {
    /// The error may quote the entry, so show only its kind.
    pub fn parse(json: &'a [u8]) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Row<'a> {
            #[serde(borrow)]
            ent: Versioned<'a>,
        }
        #[derive(Deserialize)]
        enum Versioned<'a> {
            V3(#[serde(borrow)] Stored<'a>),
        }
        serde_json::from_slice(json).map(|Row { ent: Versioned::V3(stored) }| stored)
    }
}

/// A row, of attributes that are in their stored form.
pub fn join(attributes: &BTreeMap<impl Serialize, Box<RawValue>>, state: &ChangeState) -> Result<Vec<u8>> {
    let attributes = serde_json::to_string(attributes)?;
    let state = serde_json::to_string(&StoredState::V1Live(state))?;
    Ok(format!(r#"{{"ent":{{"V3":{{"changestate":{state},"attrs":{attributes}}}}}}}"#).into_bytes())
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
enum StoredClaim {
    V1 { n: String, j: String, d: BTreeMap<Uuid, BTreeSet<String>> },
}

impl Values {
    pub(crate) fn decode(stored: &RawValue) -> Result<Self> {
        fn each<T: DeserializeOwned>(json: &str, value: impl Fn(T) -> Value) -> Result<Vec<Value>> {
            Ok(serde_json::from_str::<Vec<T>>(json)?.into_iter().map(value).collect())
        }
        let inside = stored.get().strip_prefix('{').and_then(|it| it.strip_suffix('}')?.split_once(':'));
        let (tag, json) = inside.map(|(tag, json)| (tag.trim().trim_matches('"'), json)).ok_or(Error::UnknownForm)?;
        let secrets = |kind, target: Option<&str>| -> Result<Vec<_>> {
            let secret = |json: &RawValue| {
                let named = |name| Uuid::deserialize(field(&serde_json::from_str(json.get())?, name));
                let target = target.map(named).transpose()?;
                Ok(Value::Secret(Secret { kind, json: json.get().into(), target }.into()))
            };
            serde_json::from_str::<Vec<&RawValue>>(json)?.into_iter().map(secret).collect()
        };
        let items = match tag {
            "U8" | "I8" | "N8" | "NU" | "UR" | "OS" | "JF" | "RS" | "HS" => each(json, Value::Text)?,
            "UI" | "I64" | "U64" | "CT" | "UH" | "SY" | "IN" => each(json, Value::Number)?,
            "DT" => {
                let times = each(json, Value::Text)?;
                let are_valid = times.iter().filter_map(Value::as_str).all(|time| Pieces::parse(time).is_ok());
                are_valid.then_some(times).ok_or(Error::UnknownForm)?
            }
            "BO" => each(json, Value::Bool)?,
            "UU" => each(json, Value::Uuid)?,
            "RF" => references(json)?,
            "S256" => each(json, Value::Sha256)?,
            "SP" => each(json, Value::Spn)?,
            "OM" => each(json, Value::ScopeMap)?,
            "OC" => serde_json::from_str::<Vec<_>>(json)?.into_iter().flat_map(split_claim).collect(),
            "EM" => {
                let (primary, all): (Box<str>, Vec<Box<str>>) = serde_json::from_str(json)?;
                all.into_iter().map(|address| Value::Mail { is_primary: address == primary, address }).collect()
            }
            "CR" => secrets(SecretKind::Password, None)?,
            "PK" | "DK" => secrets(SecretKind::Passkey, None)?,
            "SK" => secrets(SecretKind::SshKey, None)?,
            "AT" => secrets(SecretKind::Token, None)?,
            "AP" => secrets(SecretKind::Token, Some("a"))?,
            "AS" => secrets(SecretKind::Session, None)?,
            "OZ" => secrets(SecretKind::Session, Some("r"))?,
            "IT" => secrets(SecretKind::ResetLink, None)?,
            "KI" => secrets(SecretKind::SigningKey, None)?,
            "E2" | "JE" | "JR" | "RU" | "TO" | "X509" => secrets(SecretKind::Other, None)?,
            _ => vec![Value::Opaque(json.into())],
        };
        Ok(Self { syntax: Syntax(tag.into()), items })
    }

    pub(crate) fn stored(&self) -> Result<Box<RawValue>> {
        let json = match (&*self.syntax.0, &self.items[..]) {
            (_, [Value::Opaque(whole)]) => whole.to_string(),
            ("OC", claims) => serde_json::to_string(&join_claims(claims))?,
            ("EM", all) => {
                let primary = all.iter().find(|it| matches!(it, Value::Mail { is_primary: true, .. })).or(all.first());
                json!([primary.and_then(Value::as_str), Vec::from_iter(all.iter().map(Value::as_str))]).to_string()
            }
            (_, items) => format!("[{}]", items.iter().map(Value::encode).collect::<Result<Vec<_>>>()?.join(",")),
        };
        Ok(RawValue::from_string(format!(r#"{{"{}":{json}}}"#, self.syntax.0))?)
    }

    pub fn references(targets: impl IntoIterator<Item = Uuid>) -> Option<Self> {
        Self::new("RF").with(BTreeSet::from_iter(targets).into_iter().map(Value::Reference))
    }

    pub(crate) fn of_change(change: Cid) -> Option<Self> {
        Self::new("CI").with([Value::Opaque(json!([change]).to_string().into())])
    }

    fn new(tag: &str) -> Self {
        Self { syntax: Syntax(tag.into()), items: Vec::new() }
    }
}

impl Value {
    fn encode(&self) -> Result<String> {
        Ok(match self {
            Self::Text(text) => serde_json::to_string(text)?,
            Self::Bool(value) => value.to_string(),
            Self::Number(number) => number.to_string(),
            Self::Uuid(uuid) | Self::Reference(uuid) => serde_json::to_string(uuid)?,
            Self::Sha256(hash) => serde_json::to_string(hash)?,
            Self::Spn(spn) => serde_json::to_string(spn)?,
            Self::ScopeMap(map) => serde_json::to_string(map)?,
            Self::Secret(secret) => secret.json.to_string(),
            Self::Mail { .. } | Self::Claim(_) | Self::Opaque(_) => return Err(Error::UnknownForm),
        })
    }

    /// Nothing, unless it is kept as JSON. Two such values may be equal, and differ in the order of their fields.
    pub(crate) fn json(&self) -> Option<Json> {
        match self {
            Self::Secret(secret) => serde_json::from_str(&secret.json).ok(),
            Self::Opaque(json) => serde_json::from_str(json).ok(),
            _ => None,
        }
    }
}

/// A group may list everyone, so no second list is made on the way.
fn references(json: &str) -> Result<Vec<Value>> {
    let inside = json.trim().strip_prefix('[').and_then(|it| it.strip_suffix(']')).ok_or(Error::UnknownForm)?;
    let mut items = Vec::with_capacity(inside.len() / Hyphenated::LENGTH);
    for item in inside.trim().split_terminator(',') {
        items.push(Value::Reference(serde_json::from_str(item)?));
    }
    Ok(items)
}

fn split_claim(StoredClaim::V1 { n, j, d }: StoredClaim) -> Vec<Value> {
    let claim = |group, values| Value::Claim(Claim { name: n.clone(), join: j.clone(), group, values }.into());
    let unused = d.is_empty().then(|| claim(None, BTreeSet::new()));
    d.into_iter().map(|(group, values)| claim(Some(group), values)).chain(unused).collect()
}

/// The first value of a claim says how its values are joined.
fn join_claims(values: &[Value]) -> Vec<StoredClaim> {
    let mut claims = BTreeMap::new();
    for claim in values.iter().filter_map(Value::claim) {
        let new = || StoredClaim::V1 { n: claim.name.clone(), j: claim.join.clone(), d: BTreeMap::new() };
        let StoredClaim::V1 { d, .. } = claims.entry(&claim.name).or_insert_with(new);
        d.extend(claim.group.map(|group| (group, claim.values.clone())));
    }
    claims.into_values().collect()
}

/// A field of a value, which Kanidm may have wrapped in its version: `{"V4": {…}}`. Null, if there is none.
fn field<'v>(value: &'v Json, name: &str) -> &'v Json {
    value.get(name).or_else(|| value.as_object()?.values().next()?.get(name)).unwrap_or(&Json::Null)
}
