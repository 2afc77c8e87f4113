//! The values of an attribute. None has `Debug`, because they may be secret.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::codec::{Secret, Syntax};

#[derive(Clone, PartialEq)]
pub struct Values {
    pub(crate) syntax: Syntax,
    /// Their order means nothing.
    pub items: Vec<Value>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Value {
    Text(Box<str>),
    Bool(bool),
    Number(serde_json::Number),
    Uuid(Uuid),
    /// Kanidm sees to it that this entry exists.
    Reference(Uuid),
    Sha256(Box<[u8; 32]>),
    /// A name and a domain.
    Spn(Box<(String, String)>),
    Mail {
        address: Box<str>,
        is_primary: bool,
    },
    ScopeMap(Box<ScopeMap>),
    Claim(Box<Claim>),
    Secret(Box<Secret>),
    /// The JSON of a whole attribute that nothing here looks into, such as an image.
    Opaque(Box<str>),
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScopeMap {
    #[serde(rename = "u")]
    pub group: Uuid,
    #[serde(rename = "m")]
    pub scopes: BTreeSet<String>,
}

/// What one claim gives to one group.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Claim {
    pub name: String,
    /// How its values are joined.
    pub join: String,
    /// Nothing, for a claim that no group has yet.
    pub group: Option<Uuid>,
    pub values: BTreeSet<String>,
}

impl Values {
    /// Other values of the same syntax. Nothing, if there are none.
    pub fn with(&self, items: impl IntoIterator<Item = Value>) -> Option<Self> {
        Some(Self { syntax: self.syntax.clone(), items: items.into_iter().collect() }).filter(|it| !it.items.is_empty())
    }
}

impl Value {
    /// The entry that it refers to.
    pub fn target(&self) -> Option<Uuid> {
        match self {
            Self::Reference(target) => Some(*target),
            Self::ScopeMap(map) => Some(map.group),
            Self::Claim(claim) => claim.group,
            Self::Secret(secret) => secret.target,
            _ => None,
        }
    }

    pub(crate) fn claim(&self) -> Option<&Claim> {
        if let Self::Claim(claim) = self { Some(claim) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) | Self::Mail { address: text, .. } = self { Some(text) } else { None }
    }

    /// Kanidm takes times up to the end of the year 9999, which is a day more than jiff does.
    pub fn as_time(&self) -> Option<Timestamp> {
        self.as_str().map(|text| text.parse().unwrap_or(Timestamp::MAX))
    }

    /// As Kanidm prints and indexes it. Nothing, for a value that has parts.
    pub fn text(&self) -> Option<String> {
        Some(match self {
            Self::Text(text) | Self::Mail { address: text, .. } => text.to_string(),
            Self::Bool(value) => value.to_string(),
            Self::Number(number) => number.to_string(),
            Self::Uuid(uuid) | Self::Reference(uuid) => uuid.to_string(),
            Self::Sha256(hash) => hex::encode(**hash),
            Self::Spn(spn) => format!("{}@{}", spn.0, spn.1),
            Self::ScopeMap(_) | Self::Claim(_) | Self::Secret(_) | Self::Opaque(_) => return None,
        })
    }
}
