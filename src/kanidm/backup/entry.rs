//! One entry, as a backup and the `id2entry` table hold it in series 1.7 to 1.12.
//!
//! An attribute is `{"<syntax>": values}`. The values are a list, but for a few syntaxes such as that of `mail`.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use uuid::{Uuid, uuid};

/// The entry that names the domain.
pub const DOMAIN_INFO: Uuid = uuid!("00000000-0000-0000-0000-ffffff000025");

/// It has no `Debug`, because it holds secrets.
pub struct Entry<'a> {
    changestate: &'a RawValue,
    attributes: BTreeMap<String, &'a RawValue>,
}

/// A change: when it was made, and on which server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "StoredCid", into = "StoredCid")]
pub struct Cid {
    pub at: Timestamp,
    pub server: Uuid,
}

#[derive(Serialize, Deserialize)]
struct StoredCid {
    t: Time,
    s: Uuid,
}

impl From<StoredCid> for Cid {
    fn from(stored: StoredCid) -> Self {
        Self { at: stored.t.0, server: stored.s }
    }
}

impl From<Cid> for StoredCid {
    fn from(change: Cid) -> Self {
        Self { t: Time(change.at), s: change.server }
    }
}

/// A time as Kanidm stores it: seconds and nanoseconds since 1970.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "Duration", into = "Duration")]
pub struct Time(pub Timestamp);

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

impl<'a> Entry<'a> {
    /// The error may quote the entry, so show only its kind.
    pub fn parse(json: &'a [u8]) -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        struct Stored<'a> {
            #[serde(borrow)]
            ent: Versioned<'a>,
        }
        #[derive(Deserialize)]
        enum Versioned<'a> {
            V3 {
                #[serde(borrow)]
                changestate: &'a RawValue,
                attrs: BTreeMap<String, &'a RawValue>,
            },
        }
        let Stored { ent: Versioned::V3 { changestate, attrs } } = serde_json::from_slice(json)?;
        Ok(Self { changestate, attributes: attrs })
    }

    pub fn uuid(&self) -> Option<Uuid> {
        self.values("uuid").into_iter().next()
    }

    pub fn name(&self) -> Option<String> {
        self.strings("name").into_iter().next()
    }

    pub(crate) fn spn(&self) -> Option<String> {
        self.values::<(String, String)>("spn").pop().map(|(name, domain)| format!("{name}@{domain}"))
    }

    pub fn classes(&self) -> Vec<String> {
        self.strings("class")
    }

    pub fn has_class(&self, class: &str) -> bool {
        self.classes().iter().any(|own| own == class)
    }

    /// Not in the recycle bin, a tombstone, or the loser of a replication conflict.
    pub fn is_live(&self) -> bool {
        State::of(&self.classes()) == State::Live
    }

    /// The domain, if this is the entry that names it.
    pub fn domain_name(&self) -> Option<String> {
        self.strings("domain_name").into_iter().next().filter(|_| self.uuid() == Some(DOMAIN_INFO))
    }

    pub fn strings(&self, attribute: &str) -> Vec<String> {
        self.values(attribute)
    }

    /// An attribute's values. There are none if it is absent, or they are not `T`s.
    pub fn values<T: DeserializeOwned>(&self, attribute: &str) -> Vec<T> {
        self.json(attribute).map(values_of).unwrap_or_default()
    }

    /// An attribute as it is stored.
    pub fn json(&self, attribute: &str) -> Option<&'a str> {
        self.attributes.get(attribute).map(|value| value.get())
    }

    /// The names of its attributes, in order.
    pub fn attributes(&self) -> impl Iterator<Item = &str> {
        self.attributes.keys().map(String::as_str)
    }

    /// Its creation and the last change to each attribute, or its becoming a tombstone.
    pub fn changes(&self) -> Result<Vec<Cid>, serde_json::Error> {
        self.history().map(|(at, changes)| [at].into_iter().chain(changes.into_values()).collect())
    }

    /// When it was made or became a tombstone, and the last change to each attribute.
    pub(crate) fn history(&self) -> Result<(Cid, BTreeMap<String, Cid>), serde_json::Error> {
        #[derive(Deserialize)]
        enum ChangeState {
            V1Live { at: Cid, changes: BTreeMap<String, Cid> },
            V1Tombstone { at: Cid },
        }
        Ok(match serde_json::from_str(self.changestate.get())? {
            ChangeState::V1Live { at, changes } => (at, changes),
            ChangeState::V1Tombstone { at } => (at, BTreeMap::new()),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum State {
    Live,
    /// In the recycle bin, as the loser of a replication conflict is too.
    Recycled,
    Tombstone,
}

impl State {
    pub(crate) fn of(classes: &[String]) -> Self {
        let has = |class: &str| classes.iter().any(|own| own == class);
        match has("tombstone") {
            true => Self::Tombstone,
            false if has("recycled") || has("conflict") => Self::Recycled,
            false => Self::Live,
        }
    }
}

/// The tag of a stored attribute's syntax, such as `RF` for references.
pub(crate) fn syntax_of(stored: &str) -> Option<&str> {
    stored.split('"').nth(1)
}

/// A stored attribute's values. There are none if they are not `T`s.
pub(crate) fn values_of<T: DeserializeOwned>(stored: &str) -> Vec<T> {
    let read = || {
        let values = stored.split_once(':')?.1.trim_end().strip_suffix('}')?;
        serde_json::from_str(values).or_else(|_| serde_json::from_str(values).map(|one| vec![one])).ok()
    };
    read().unwrap_or_default()
}

/// A field of a value, which Kanidm may have wrapped in its version: `{"V4": {…}}`.
pub(crate) fn field<'v>(value: &'v Value, name: &str) -> Option<&'v Value> {
    value.get(name).or_else(|| value.as_object()?.values().next()?.get(name))
}
