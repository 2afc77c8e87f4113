//! The values that a diff may show. Any attribute that is not listed here is shown as changed, and no more.

use std::collections::BTreeSet;

use serde_json::Value;
use uuid::Uuid;

use super::{attributes, directory::Directory};
use crate::{
    kanidm::{
        backup::entry::{Entry, field},
        references::{References, Syntax},
    },
    model::AttributeDiff,
};

pub const ACCOUNT_POLICY: &[&str] = &[
    "allow_primary_cred_fallback",
    "auth_password_minimum_length",
    "authsession_expiry",
    "credential_type_minimum",
    "limit_search_max_filter_test",
    "limit_search_max_results",
    "privilege_expiry",
];

/// What decides who gets a token of an OAuth2 client, and where it is sent.
pub const CLIENT_SETTINGS: &[&str] = &[
    "oauth2_allow_insecure_client_disable_pkce",
    "oauth2_allow_localhost_redirect",
    "oauth2_consent_prompt_enable",
    "oauth2_device_flow_enable",
    "oauth2_jwt_legacy_crypto_enable",
    "oauth2_prefer_short_username",
    "oauth2_refresh_token_expiry",
    "oauth2_rs_origin",
    "oauth2_rs_origin_landing",
    "oauth2_strict_redirect_uri",
];

const OTHER_PUBLIC: &[&str] = &[
    "account_expire",
    "account_valid_from",
    "acp_create_attr",
    "acp_create_class",
    "acp_enable",
    "acp_modify_class",
    "acp_modify_present_class",
    "acp_modify_presentattr",
    "acp_modify_remove_class",
    "acp_modify_removedattr",
    "acp_receiver_group",
    "acp_search_attr",
    "acp_targetscope",
    "class",
    "denied_name",
    "description",
    "displayname",
    "domain_allow_account_recovery",
    "domain_allow_easter_eggs",
    "domain_display_name",
    "domain_ldap_basedn",
    "domain_name",
    "domain_uuid",
    "enabled",
    "entry_managed_by",
    "gidnumber",
    "ldap_allow_unix_pw_bind",
    "ldap_max_queryable_attrs",
    "legalname",
    "linked_group",
    "loginshell",
    "mail",
    "member",
    "name",
    "oauth2_consent_scope_map",
    "oauth2_rs_claim_map",
    "oauth2_rs_scope_map",
    "oauth2_rs_sup_scope_map",
    "patch_level",
    "refers",
    "sync_parent_uuid",
    "version",
];

/// Credentials whose labels may be shown, each with the field that holds the label.
const LABELLED: [(&str, &str); 4] =
    [("api_token_session", "l"), ("attested_passkeys", "t"), ("passkeys", "t"), ("ssh_publickey", "t")];

/// Each pair is of the live side and of the staged one.
pub fn diff(attribute: &str, entries: [Option<&Entry>; 2], directories: [&Directory; 2]) -> AttributeDiff {
    let [old, new] = entries.map(|entry| entry.map(|entry| shown(attribute, entry)).unwrap_or_default());
    let only_in = |own: &BTreeSet<Shown>, other: &BTreeSet<Shown>, directory: &Directory| {
        let mut texts: Vec<_> = own.difference(other).map(|value| value.text(directory)).collect();
        texts.sort_unstable();
        texts
    };
    let [live, staged] = directories;
    AttributeDiff { name: attribute.to_owned(), removed: only_in(&old, &new, live), added: only_in(&new, &old, staged) }
}

/// An entry is told by its UUID, so that one which was only renamed is no change to those that name it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Shown {
    entry: Option<Uuid>,
    rest: Box<str>,
}

impl Shown {
    fn text(&self, directory: &Directory) -> String {
        self.entry.map(|uuid| directory.label(uuid)).unwrap_or_default() + &self.rest
    }
}

fn shown(attribute: &str, entry: &Entry) -> BTreeSet<Shown> {
    let text = |text: String| Shown { entry: None, rest: text.into() };
    if let Some((_, label)) = LABELLED.iter().find(|(name, _)| *name == attribute) {
        return entry.values(attribute).iter().filter_map(|value| scalar(field(value, label)?)).map(text).collect();
    }
    let is_public = [ACCOUNT_POLICY, CLIENT_SETTINGS, OTHER_PUBLIC].iter().any(|list| list.contains(&attribute));
    let Some(stored) = entry.json(attribute).filter(|_| is_public) else { return BTreeSet::new() };
    let plain: Vec<_> = match (attribute, Syntax::of(stored)) {
        (_, Some(Syntax::List)) => {
            return entry
                .values(attribute)
                .into_iter()
                .map(|uuid| Shown { entry: Some(uuid), rest: "".into() })
                .collect();
        }
        (_, Some(Syntax::ScopeMap | Syntax::ClaimMap)) => {
            return References::read(stored).into_iter().flat_map(|map| map.items).map(grant).collect();
        }
        ("class", _) => attributes::classes(entry),
        ("mail", _) => {
            let (primary, all) = entry.values::<(String, Vec<String>)>(attribute).pop().unwrap_or_default();
            let has_choice = all.len() > 1;
            all.into_iter().map(|it| if has_choice && it == primary { format!("{it} (primary)") } else { it }).collect()
        }
        ("credential_type_minimum", _) => entry.values(attribute).into_iter().map(credential_type).collect(),
        _ => entry.values(attribute).iter().filter_map(scalar).collect(),
    };
    plain.into_iter().map(text).collect()
}

/// Such as `staff: email openid`, or `staff: role=editor`.
fn grant((group, item): (Uuid, Value)) -> Shown {
    let words = |list: &Value| list.as_array().into_iter().flatten().filter_map(scalar).collect::<Vec<_>>();
    let granted = match item.get("n").and_then(scalar) {
        Some(claim) => format!("{claim}={}", words(&item["d"]).join(",")),
        None => words(&item["m"]).join(" "),
    };
    Shown { entry: Some(group), rest: format!(": {granted}").into() }
}

fn credential_type(code: u16) -> String {
    let names = [(0, "any"), (10, "mfa"), (20, "passkey"), (30, "attested_passkey")];
    names.iter().find(|(known, _)| *known == code).map_or_else(|| code.to_string(), |(_, name)| (*name).to_owned())
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}
