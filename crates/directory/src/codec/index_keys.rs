//! The keys under which Kanidm indexes an attribute, by its syntax. Nothing, where that is not known.

use serde_json::json;
use unicode_segmentation::UnicodeSegmentation;

use super::field;
use crate::{Entry, Value, Values};

#[derive(Clone, Copy, strum::EnumIter, strum::Display)]
pub enum IndexType {
    #[strum(to_string = "eq")]
    Equality,
    #[strum(to_string = "pres")]
    Presence,
    #[strum(to_string = "sub")]
    Substring,
    #[strum(to_string = "ord")]
    Ordering,
}

impl IndexType {
    pub fn keys(self, values: &Values) -> Option<Vec<String>> {
        match (self, &*values.syntax.0) {
            _ if values.items.is_empty() => Some(Vec::new()),
            (Self::Equality, _) => equality(values),
            (Self::Presence, _) => Some(vec!["_".to_owned()]),
            (Self::Substring, "N8" | "EM") => Some(equality(values)?.iter().flat_map(|it| trigraphs(it)).collect()),
            // Kanidm makes the tables for ordering, and leaves them empty.
            (Self::Substring, "SP") | (Self::Ordering, _) => Some(Vec::new()),
            (Self::Substring, _) => None,
        }
    }
}

fn equality(Values { syntax, items }: &Values) -> Option<Vec<String>> {
    let fields = |name| items.iter().map(|it| Some(field(&it.json()?, name).as_str()?.to_owned())).collect();
    let targets = || items.iter().filter_map(Value::target).map(|target| target.to_string());
    match &*syntax.0 {
        "U8" | "I8" | "N8" | "UU" | "RF" | "NU" | "DT" | "BO" | "UI" | "I64" | "U64" | "SP" | "EM" | "S256" => {
            items.iter().map(Value::text).collect()
        }
        "CR" | "SK" => fields("t"),
        "KI" => fields("id"),
        "PK" | "DK" | "AS" | "AT" => fields("u"),
        "OM" | "AP" => Some(targets().collect()),
        "OZ" => fields("u").map(|sessions: Vec<_>| sessions.into_iter().chain(targets()).collect()),
        "IT" => items.iter().map(|it| Some(it.json()?[0].as_str()?.to_owned())).collect(),
        "OC" => Some(items.iter().filter_map(Value::claim).map(|it| it.name.clone()).chain(targets()).collect()),
        "CI" => Some(Vec::new()),
        _ => None,
    }
}

/// Every run of one, two or three characters, in lower case.
fn trigraphs(value: &str) -> Vec<String> {
    let lower = value.to_lowercase();
    let characters: Vec<_> = lower.graphemes(true).collect();
    (1..=3).flat_map(|length| characters.windows(length)).map(<[_]>::concat).collect()
}

/// What the tables `idx_uuid2spn` and `idx_uuid2rdn` say of an entry.
pub fn spn_and_rdn(entry: &Entry) -> (Vec<u8>, String) {
    let (spn, rdn) = match (entry.values("spn"), entry.texts("name").next()) {
        ([Value::Spn(spn)], _) => (json!({"SP": spn}), format!("spn={}@{}", spn.0, spn.1)),
        (_, Some(name)) => (json!({"N8": name}), format!("name={name}")),
        (_, None) => (json!({"UU": entry.uuid}), format!("uuid={}", entry.uuid)),
    };
    (spn.to_string().into_bytes(), rdn)
}
