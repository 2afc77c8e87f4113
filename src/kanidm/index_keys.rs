//! The keys under which Kanidm indexes an attribute, by its syntax. Nothing, where that is not known.

use serde_json::Value;
use unicode_segmentation::UnicodeSegmentation;

use crate::kanidm::backup::entry::{field, syntax_of, values_of};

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
    pub fn keys(self, stored: &str) -> Option<Vec<String>> {
        match self {
            Self::Equality => equality(stored),
            Self::Presence => Some(vec!["_".to_owned()]),
            Self::Substring => match syntax_of(stored)? {
                "N8" | "EM" => Some(equality(stored)?.iter().flat_map(|value| trigraphs(value)).collect()),
                "SP" => Some(Vec::new()),
                _ => None,
            },
            // Kanidm makes these tables, and leaves them empty.
            Self::Ordering => Some(Vec::new()),
        }
    }
}

pub fn equality(stored: &str) -> Option<Vec<String>> {
    let each = |key: &dyn Fn(&Value) -> Option<String>| values_of(stored).iter().map(key).collect::<Option<Vec<_>>>();
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let fields = |name: &str| each(&|value| text(field(value, name)?));
    match syntax_of(stored)? {
        "U8" | "I8" | "N8" | "UU" | "RF" | "NU" | "DT" => Some(values_of(stored)),
        "BO" | "UI" | "I64" | "U64" => each(&|value| Some(value.to_string())),
        "SP" => Some(
            values_of::<(String, String)>(stored).iter().map(|(name, domain)| format!("{name}@{domain}")).collect(),
        ),
        "EM" => values_of::<(String, Vec<String>)>(stored).pop().map(|(_, all)| all),
        "CR" | "SK" => fields("t"),
        "KI" => fields("id"),
        "OM" | "PK" | "DK" | "AS" | "AT" => fields("u"),
        "AP" => fields("a"),
        "OZ" => Some([fields("u")?, fields("r")?].concat()),
        "IT" => each(&|value| text(value.get(0)?)),
        "OC" => {
            let groups = |claim: &Value| Some(field(claim, "d")?.as_object()?.keys().cloned().collect::<Vec<_>>());
            let groups: Option<Vec<_>> = values_of(stored).iter().map(groups).collect();
            Some([fields("n")?, groups?.concat()].concat())
        }
        "S256" => Some(values_of::<[u8; 32]>(stored).iter().map(hex::encode).collect()),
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
