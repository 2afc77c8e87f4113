//! The one table of what each attribute of Kanidm 1.7 to 1.12 means. From 1.11 on, a database holds no schema.

use std::sync::LazyLock;

use foldhash::HashMap;

use self::{
    Credential::*,
    Property::{Fixed, Local, Returning, Set, Unique, Vital},
    Role::*,
};
use crate::{Series, Value};

pub const APPLICATION_PASSWORD: &str = "application_password";
pub const UPSTREAM_PROVIDER: &str = "oauth2_account_provider";
pub const UPSTREAM_ACCOUNT: &str = "oauth2_account";
pub const BASIC_CLIENT: &str = "oauth2_resource_server_basic";
pub const PUBLIC_CLIENT: &str = "oauth2_resource_server_public";

/// Each row has the names of the attributes that are alike.
#[rustfmt::skip]
const TABLE: &[(Attribute, &str)] = &[
    (is(Credential(Password)), "primary_credential"),
    (is(Credential(Password)).only_of("posixaccount"), "unix_password"),
    (is(Credential(Passkey)).only_of("person").and(&[Set]), "passkeys attested_passkeys"),
    (is(Credential(SshKey)).and(&[Set]), "ssh_publickey"),
    (is(Credential(ApiToken)).only_of("service_account").and(&[Set]), "api_token_session"),
    (is(Credential(ApiToken)).only_of("sync_account"), "sync_token_session"),
    (is(Credential(ApplicationPassword)).only_of("person").and(&[Returning, Set]), APPLICATION_PASSWORD),
    (is(Credential(RadiusSecret)).only_of("person"), "radius_secret"),
    (is(Credential(ClientSecret)).only_of(BASIC_CLIENT).required_by(&[BASIC_CLIENT]), "oauth2_rs_basic_secret"),
    (is(Credential(Certificate)).required_by(&["client_certificate"]), "certificate"),
    (UPSTREAM_LINK, "oauth2_account_credential_uuid"),
    (UPSTREAM_LINK.required_by(&[UPSTREAM_ACCOUNT]).and(&[Vital]), UPSTREAM_PROVIDER),
    (UPSTREAM_LINK.required_by(&[UPSTREAM_ACCOUNT]), "oauth2_account_unique_user_id"),
    (UPSTREAM_LINK.required_by(&[UPSTREAM_ACCOUNT]).since(11), "oauth2_account_unique_user_sub"),
    // What Kanidm itself presents to an upstream provider.
    (is(Credential(Other)), "oauth2_client_id oauth2_client_secret"),
    // The keys of earlier series, which a database may still hold.
    (is(Credential(Other)), "domain_token_key es256_private_key_der fernet_private_key_str jws_es256_private_key
        oauth2_rs_token_key private_cookie_key rs256_private_key_der"),
    (is(Sessions), "user_auth_token_session oauth2_session"),
    (is(ResetLinks).only_of("person"), "credential_update_intent_token"),
    (is(SigningKeys).and(&[Set, Fixed]), "key_internal_data"),
    (is(Validity), "account_expire account_valid_from"),
    (is(Badlist).and(&[Set]), "badlist_password"),
    (is(Consent), "oauth2_consent_scope_map"),
    (is(CredentialState), "account_softlock_expire id_verification_eckey"),
    (is(CredentialState).only_of("person"), "pwd_changed_time"),
    (is(Mail).and(&[Unique, Set]), "mail"),
    (is(Member).and(&[Set]), "member"),
    (is(Manager).and(&[Returning]), "entry_managed_by"),
    (is(Map).and(&[Returning, Set]), "oauth2_rs_scope_map oauth2_rs_sup_scope_map oauth2_rs_claim_map"),
    // The system's configuration may have these two as well.
    (is(AccountPolicy), "authsession_expiry privilege_expiry"),
    (is(AccountPolicy).only_of("account_policy"), "allow_primary_cred_fallback auth_password_minimum_length
        credential_type_minimum limit_search_max_filter_test limit_search_max_results webauthn_attestation_ca_list"),
    (is(ClientSetting).only_of(BASIC_CLIENT), "oauth2_allow_insecure_client_disable_pkce"),
    (is(ClientSetting).only_of(PUBLIC_CLIENT), "oauth2_allow_localhost_redirect"),
    (is(ClientSetting).required_by(&["application"]).and(&[Vital]), "linked_group"),
    (is(ClientSetting), "oauth2_authorisation_endpoint oauth2_consent_prompt_enable oauth2_device_flow_enable
        oauth2_jwt_legacy_crypto_enable oauth2_prefer_short_username oauth2_refresh_token_expiry
        oauth2_rs_origin_landing oauth2_strict_redirect_uri oauth2_token_endpoint
        oauth2_token_introspect_endpoint"),
    (is(ClientSetting).and(&[Set]), "oauth2_request_scopes oauth2_rs_origin sync_yield_authority"),
    (is(Public).and(&[Vital, Returning, Set]), "acp_receiver_group"),
    (is(Public).required_by(&["account"]), "displayname"),
    (is(Public).required_by(&["posixaccount", "posixgroup"]).and(&[Unique]), "gidnumber"),
    (is(Public).required_by(&["person", "service_account"]).and(&[Unique]), "name"),
    (is(Public).required_by(&["client_certificate"]).and(&[Vital]), "refers"),
    (is(Public).required_by(&["sync_object"]).and(&[Vital]), "sync_parent_uuid"),
    (is(Public).only_of("posixaccount"), "loginshell"),
    (is(Public).and(&[Set]), "acp_create_attr acp_create_class acp_modify_class acp_modify_present_class
        acp_modify_presentattr acp_modify_remove_class acp_modify_removedattr acp_search_attr class denied_name"),
    (is(Public).and(&[Fixed]), "domain_name domain_uuid patch_level version"),
    (is(Public), "acp_enable acp_targetscope application_url description domain_allow_account_recovery
        domain_allow_easter_eggs domain_display_name domain_ldap_basedn enabled ldap_allow_unix_pw_bind
        ldap_max_queryable_attrs legalname"),
    (is(Hidden).and(&[Fixed]), "dyngroup_filter sync_cookie"),
    (is(Hidden).and(&[Vital, Fixed]), "key_provider"),
    (is(Hidden).and(&[Unique]), "nsuniqueid sync_external_id"),
    (is(Derived), "name_history recycled_directmemberof"),
    (is(Derived).and(&[Unique]), "hmac_name_history"),
    (is(Derived).required_by(&["account", "group"]).and(&[Unique]), "spn"),
    (is(Derived).and(&[Local]), "created_at_cid directmemberof dynmember last_modified_cid memberof"),
];

/// An entry has the class for as long as it has the attribute. The last is the class that such an entry has anyway.
pub const EXTENSIONS: [(&str, &str, &str); 3] = [
    ("posixaccount", "gidnumber", "account"),
    ("posixgroup", "gidnumber", "group"),
    (UPSTREAM_ACCOUNT, UPSTREAM_PROVIDER, "person"),
];

const UPSTREAM_LINK: Attribute = is(Credential(UpstreamLink)).only_of(UPSTREAM_ACCOUNT);

#[derive(Clone, Copy)]
pub struct Attribute {
    pub role: Role,
    /// Only an entry of this class may have it. Kanidm refuses every write to one that breaks that rule, those of a
    /// login included, and no secondary accepts it.
    pub class: Option<&'static str>,
    /// A live entry of any of these classes must have it.
    pub required_by: &'static [&'static str],
    /// The first series that has it, if the oldest supported one lacks it.
    pub since: Option<Series>,
    pub properties: &'static [Property],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Property {
    /// No two entries may share a value.
    Unique,
    /// Each server works it out for itself, and it has no change ID.
    Local,
    /// An entry is invalid once it has lost all these references.
    Vital,
    /// Its references to a deleted entry come back with that entry.
    Returning,
    /// It can have several values, which come and go one by one.
    Set,
    /// More hangs on it than a revert could change.
    Fixed,
}

/// What an attribute is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Whoever has it gets in.
    Credential(Credential),
    Sessions,
    /// Whoever has one can set new credentials.
    ResetLinks,
    /// What the domain or an OAuth2 client signs and encrypts tokens with.
    SigningKeys,
    /// When an account can be used. Kanidm locks one by expiring it.
    Validity,
    /// The passwords that are refused, at a login too.
    Badlist,
    /// The scopes that a person has agreed to give each client.
    Consent,
    /// What the server keeps beside the credentials, and nobody logs in with.
    CredentialState,

    /// While account recovery is on, a reset link goes to any of these.
    Mail,
    Member,
    Manager,
    /// What an OAuth2 client grants to groups.
    Map,
    AccountPolicy,
    /// Decides who gets in through an OAuth2 client, an application or an upstream provider.
    ClientSetting,

    /// It lets nobody in, or is part of an entry that is a rule as a whole.
    Public,
    /// The same, but its values may be secret or are not text.
    Hidden,
    /// The server works it out from other attributes or entries.
    Derived,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Credential {
    /// With its second factors and backup codes.
    #[strum(to_string = "a password")]
    Password,
    #[strum(to_string = "a passkey")]
    Passkey,
    #[strum(to_string = "an SSH key")]
    SshKey,
    #[strum(to_string = "an API token")]
    ApiToken,
    #[strum(to_string = "an application password")]
    ApplicationPassword,
    #[strum(to_string = "a RADIUS secret")]
    RadiusSecret,
    #[strum(to_string = "a client secret")]
    ClientSecret,
    #[strum(to_string = "a client certificate")]
    Certificate,
    #[strum(to_string = "a link to an upstream provider")]
    UpstreamLink,
    #[strum(to_string = "a secret")]
    Other,
}

const fn is(role: Role) -> Attribute {
    Attribute { role, class: None, required_by: &[], since: None, properties: &[] }
}

impl Attribute {
    /// Its `values` tell a credential that a later series or a custom schema has added.
    pub fn of(name: &str, values: &[Value]) -> Self {
        static BY_NAME: LazyLock<HashMap<&str, Attribute>> = LazyLock::new(|| Attribute::all().collect());
        let unknown = if matches!(values, [Value::Secret(_), ..]) { Credential(Other) } else { Hidden };
        BY_NAME.get(name).copied().unwrap_or(is(unknown))
    }

    pub fn named(name: &str) -> Self {
        Self::of(name, &[])
    }

    pub fn all() -> impl Iterator<Item = (&'static str, Self)> {
        TABLE.iter().flat_map(|(attribute, names)| names.split_whitespace().map(|name| (name, *attribute)))
    }

    const fn only_of(self, class: &'static str) -> Self {
        Self { class: Some(class), ..self }
    }

    const fn required_by(self, required_by: &'static [&'static str]) -> Self {
        Self { required_by, ..self }
    }

    const fn since(self, minor: u32) -> Self {
        Self { since: Some(Series { major: 1, minor }), ..self }
    }

    const fn and(self, properties: &'static [Property]) -> Self {
        Self { properties, ..self }
    }
}

impl Property {
    pub fn holds_of(self, attribute: &str) -> bool {
        Attribute::named(attribute).properties.contains(&self)
    }
}

impl Role {
    pub fn of(attribute: &str) -> Self {
        Attribute::named(attribute).role
    }

    /// Whether `keepCredentials` leaves it as it is today.
    pub fn is_kept(self) -> bool {
        match self {
            Credential(_) | Sessions | ResetLinks | SigningKeys | Validity | Badlist | Consent | CredentialState => {
                true
            }
            Mail | Member | Manager | Map | AccountPolicy | ClientSetting | Public | Hidden | Derived => false,
        }
    }

    /// Whether logins or the server write it, so that a difference in it is nobody's change.
    pub fn is_bookkeeping(self) -> bool {
        matches!(self, Self::Sessions | Self::ResetLinks | Self::CredentialState | Self::Derived)
    }

    /// Whether a diff may show its values.
    pub fn is_public(self) -> bool {
        match self {
            Validity | Consent | Mail | Member | Manager | Map | AccountPolicy | ClientSetting | Public => true,
            Credential(_) | Sessions | ResetLinks | SigningKeys | Badlist | CredentialState | Hidden | Derived => false,
        }
    }

    /// Whether a value means nothing once the entry that it names has gone.
    pub fn goes_with_its_target(self) -> bool {
        matches!(self, Self::Sessions | Self::Consent | Self::Credential(Credential::ApplicationPassword))
    }
}
