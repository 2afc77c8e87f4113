//! What each attribute of Kanidm 1.7 to 1.12 means for access. The merge, the diff and the check of last writes all
//! ask here, and keep no list of their own.

use super::{Series, backup::entry::syntax_of};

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

#[derive(Clone, Copy)]
pub struct Attribute {
    pub role: Role,
    /// Only an entry of this class may have it. Kanidm refuses every write to one that breaks that rule, those of a
    /// login included, and no secondary accepts it.
    pub class: Option<&'static str>,
    /// The first series that has it, if the oldest supported one lacks it.
    pub since: Option<Series>,
}

pub const APPLICATION_PASSWORD: &str = "application_password";
pub const UPSTREAM_PROVIDER: &str = "oauth2_account_provider";
pub const UPSTREAM_ACCOUNT: &str = "oauth2_account";
pub const BASIC_CLIENT: &str = "oauth2_resource_server_basic";
pub const PUBLIC_CLIENT: &str = "oauth2_resource_server_public";

impl Attribute {
    /// `stored` is one of its versions. It tells a credential that a later series or a custom schema has added.
    pub fn of(name: &str, stored: Option<&str>) -> Self {
        use self::{Credential::*, Role::*};
        let person = Some("person");
        let (role, class) = match name {
            "primary_credential" => (Credential(Password), None),
            "unix_password" => (Credential(Password), Some("posixaccount")),
            "passkeys" | "attested_passkeys" => (Credential(Passkey), person),
            "ssh_publickey" => (Credential(SshKey), None),
            "api_token_session" => (Credential(ApiToken), Some("service_account")),
            "sync_token_session" => (Credential(ApiToken), Some("sync_account")),
            APPLICATION_PASSWORD => (Credential(ApplicationPassword), person),
            "radius_secret" => (Credential(RadiusSecret), person),
            "oauth2_rs_basic_secret" => (Credential(ClientSecret), Some(BASIC_CLIENT)),
            "certificate" => (Credential(Certificate), None),
            UPSTREAM_PROVIDER
            | "oauth2_account_credential_uuid"
            | "oauth2_account_unique_user_id"
            | "oauth2_account_unique_user_sub" => (Credential(UpstreamLink), Some(UPSTREAM_ACCOUNT)),
            // What Kanidm itself presents to an upstream provider.
            "oauth2_client_id" | "oauth2_client_secret" => (Credential(Other), None),
            // The keys of earlier series, which a database may still hold.
            "domain_token_key"
            | "es256_private_key_der"
            | "fernet_private_key_str"
            | "jws_es256_private_key"
            | "oauth2_rs_token_key"
            | "private_cookie_key"
            | "rs256_private_key_der" => (Credential(Other), None),
            "user_auth_token_session" | "oauth2_session" => (Sessions, None),
            "credential_update_intent_token" => (ResetLinks, person),
            "key_internal_data" => (SigningKeys, None),
            "account_expire" | "account_valid_from" => (Validity, None),
            "badlist_password" => (Badlist, None),
            "oauth2_consent_scope_map" => (Consent, None),
            "account_softlock_expire" | "id_verification_eckey" => (CredentialState, None),
            "pwd_changed_time" => (CredentialState, person),

            "mail" => (Mail, None),
            "member" => (Member, None),
            "entry_managed_by" => (Manager, None),
            "oauth2_rs_scope_map" | "oauth2_rs_sup_scope_map" | "oauth2_rs_claim_map" => (Map, None),
            // The system's configuration may have these two as well.
            "authsession_expiry" | "privilege_expiry" => (AccountPolicy, None),
            "allow_primary_cred_fallback"
            | "auth_password_minimum_length"
            | "credential_type_minimum"
            | "limit_search_max_filter_test"
            | "limit_search_max_results"
            | "webauthn_attestation_ca_list" => (AccountPolicy, Some("account_policy")),
            "oauth2_allow_insecure_client_disable_pkce" => (ClientSetting, Some(BASIC_CLIENT)),
            "oauth2_allow_localhost_redirect" => (ClientSetting, Some(PUBLIC_CLIENT)),
            "linked_group"
            | "oauth2_authorisation_endpoint"
            | "oauth2_consent_prompt_enable"
            | "oauth2_device_flow_enable"
            | "oauth2_jwt_legacy_crypto_enable"
            | "oauth2_prefer_short_username"
            | "oauth2_refresh_token_expiry"
            | "oauth2_request_scopes"
            | "oauth2_rs_origin"
            | "oauth2_rs_origin_landing"
            | "oauth2_strict_redirect_uri"
            | "oauth2_token_endpoint"
            | "oauth2_token_introspect_endpoint"
            | "sync_yield_authority" => (ClientSetting, None),

            "acp_create_attr"
            | "acp_create_class"
            | "acp_enable"
            | "acp_modify_class"
            | "acp_modify_present_class"
            | "acp_modify_presentattr"
            | "acp_modify_remove_class"
            | "acp_modify_removedattr"
            | "acp_receiver_group"
            | "acp_search_attr"
            | "acp_targetscope"
            | "application_url"
            | "class"
            | "denied_name"
            | "description"
            | "displayname"
            | "domain_allow_account_recovery"
            | "domain_allow_easter_eggs"
            | "domain_display_name"
            | "domain_ldap_basedn"
            | "domain_name"
            | "domain_uuid"
            | "enabled"
            | "gidnumber"
            | "ldap_allow_unix_pw_bind"
            | "ldap_max_queryable_attrs"
            | "legalname"
            | "loginshell"
            | "name"
            | "patch_level"
            | "refers"
            | "sync_parent_uuid"
            | "version" => (Public, None),
            "sync_cookie" => (Hidden, None),
            "created_at_cid"
            | "directmemberof"
            | "dynmember"
            | "hmac_name_history"
            | "last_modified_cid"
            | "memberof"
            | "name_history"
            | "recycled_directmemberof"
            | "spn" => (Derived, None),

            _ if stored.and_then(syntax_of).is_some_and(holds_credentials) => (Credential(Other), None),
            _ => (Hidden, None),
        };
        let since = (name == "oauth2_account_unique_user_sub").then_some(Series { major: 1, minor: 11 });
        Self { role, class, since }
    }
}

fn holds_credentials(syntax: &str) -> bool {
    ["AP", "AS", "AT", "CR", "DK", "E2", "EK", "IT", "JE", "JR", "KI", "OZ", "PK", "RU", "SK", "TO", "X509"]
        .contains(&syntax)
}

impl Role {
    pub fn of(name: &str, stored: Option<&str>) -> Self {
        Attribute::of(name, stored).role
    }

    /// Whether `keepCredentials` leaves it as it is today.
    pub fn is_kept(self) -> bool {
        use Role::*;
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
        use Role::*;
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
