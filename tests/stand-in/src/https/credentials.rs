//! Tokens, sessions, keys, reset links and secrets: making them, revoking them, and trying them.

use hyper::Method;
use kanidm_proto::internal::CUSessionToken;
use kanidm_proto::v1::{ApiTokenGenerate, SingleStringRequest};
use kanidmd_lib::idm::account::DestroySessionTokenEvent;
use kanidmd_lib::idm::credupdatesession::{
    CredentialUpdateIntentTokenExchange, CredentialUpdateSessionToken, InitCredentialUpdateIntentEvent,
};
use kanidmd_lib::idm::event::{UnixPasswordChangeEvent, UnixUserAuthEvent};
use kanidmd_lib::idm::server::{IdmServerProxyWriteTransaction, IdmServerTransaction};
use kanidmd_lib::idm::serviceaccount::{DestroyApiTokenEvent, GenerateApiTokenEvent};
use kanidmd_lib::prelude::{
    Attribute, EntryClass, Identity, IdmServer, ModifyList, OperationError, QueryServerTransaction, Value,
    duration_from_epoch_now as now,
};
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use super::{Outcome, Request, ok};
use crate::engine::begin_write;

type Result<T> = std::result::Result<T, OperationError>;

pub struct Credentials<'a> {
    pub idm: &'a IdmServer,
    pub request: &'a Request,
}

impl Credentials<'_> {
    /// Nothing, if the path is none of these.
    pub async fn route(&self, path: &[&str]) -> Option<Outcome> {
        Some(match (&self.request.head.method, path) {
            (&Method::GET, ["v1", "self"]) => self.caller().await.and_then(|caller| ok(&caller.get_uuid())),
            (&Method::GET, ["v1", "logout"]) => self.log_out().await,
            (&Method::POST, ["v1", "service_account", id, "_api_token"]) => self.add_token(id).await,
            (&Method::DELETE, ["v1", "service_account", id, "_api_token", token]) => self.revoke_token(id, token).await,
            (&Method::POST, ["v1", "person", id, "_unix"]) => {
                self.append(id, Attribute::Class, Ok(EntryClass::PosixAccount.to_value())).await
            }
            (&Method::PUT, ["v1", "person", id, "_unix", "_credential"]) => self.set_unix_password(id).await,
            (&Method::POST, ["v1", "account", id, "_unix", "_auth"]) => self.try_unix_password(id).await,
            (&Method::POST, ["v1", "person", id, "_ssh_pubkeys"]) => {
                let key =
                    self.request.json().and_then(|(tag, key): (String, String)| Value::new_sshkey_str(&tag, &key));
                self.append(id, Attribute::SshPublicKey, key).await
            }
            (&Method::GET, ["v1", "person", id, "_credential", "_update_intent"]) => self.add_reset_link(id).await,
            (&Method::POST, ["v1", "credential", "_exchange_intent"]) => self.open_reset_link().await,
            (&Method::POST, ["v1", "credential", "_commit"]) => self.use_reset_link().await,
            (&Method::GET, ["v1", "oauth2", id, "_basic_secret"]) => self.client_secret(id).await,
            (&Method::GET, ["oauth2", "openid", id, "public_key.jwk"]) => {
                self.idm.proxy_read().await.and_then(|read| ok(&read.oauth2_openid_publickey(id)?))
            }
            _ => return None,
        })
    }

    async fn caller(&self) -> Result<Identity> {
        self.idm.proxy_read().await?.validate_client_auth_info_to_ident(self.request.credentials(), now())
    }

    async fn uuid_of(&self, id: &str) -> Result<Uuid> {
        self.idm.proxy_read().await?.qs_read.name_to_uuid(id)
    }

    async fn write<T: Serialize>(
        &self,
        change: impl FnOnce(&mut IdmServerProxyWriteTransaction) -> Result<T>,
    ) -> Outcome {
        let mut transaction = begin_write(self.idm).await?;
        let answer = change(&mut transaction)?;
        transaction.commit().and_then(|()| ok(&answer))
    }

    async fn append(&self, id: &str, attribute: Attribute, value: Result<Value>) -> Outcome {
        let (_, target, change) =
            (self.caller().await?, self.uuid_of(id).await?, ModifyList::new_append(attribute, value?));
        self.write(|idm| idm.qs_write.internal_modify_uuid(target, &change)).await
    }

    async fn log_out(&self) -> Outcome {
        let ident = self.caller().await?;
        let (target, token_id) = (ident.get_uuid().ok_or(OperationError::InvalidState)?, ident.get_session_id());
        self.write(|idm| idm.account_destroy_session_token(&DestroySessionTokenEvent { ident, target, token_id })).await
    }

    async fn add_token(&self, id: &str) -> Outcome {
        let ApiTokenGenerate { label, expiry, read_write } = self.request.json()?;
        let (ident, target) = (self.caller().await?, self.uuid_of(id).await?);
        let event = GenerateApiTokenEvent { ident, target, label, expiry, read_write };
        self.write(|idm| Ok(idm.service_account_generate_api_token(&event, now())?.to_string())).await
    }

    async fn revoke_token(&self, id: &str, token: &str) -> Outcome {
        let token_id = token.parse().map_err(|_| OperationError::InvalidUuid)?;
        let event = DestroyApiTokenEvent { ident: self.caller().await?, target: self.uuid_of(id).await?, token_id };
        self.write(|idm| idm.service_account_destroy_api_token(&event)).await
    }

    async fn set_unix_password(&self, id: &str) -> Outcome {
        let SingleStringRequest { value: cleartext } = self.request.json()?;
        let event = UnixPasswordChangeEvent { ident: self.caller().await?, target: self.uuid_of(id).await?, cleartext };
        self.write(|idm| idm.set_unix_account_password(&event)).await
    }

    async fn try_unix_password(&self, id: &str) -> Outcome {
        let SingleStringRequest { value: cleartext } = self.request.json()?;
        let event = UnixUserAuthEvent { ident: self.caller().await?, target: self.uuid_of(id).await?, cleartext };
        let mut transaction = self.idm.auth().await?;
        let token = transaction.auth_unix(&event, now()).await?;
        transaction.commit().and_then(|()| ok(&token))
    }

    async fn add_reset_link(&self, id: &str) -> Outcome {
        let event = InitCredentialUpdateIntentEvent::new(self.caller().await?, self.uuid_of(id).await?, None);
        self.write(|idm| Ok(json!({"token": idm.init_credential_update_intent(&event, now())?.intent_id}))).await
    }

    async fn open_reset_link(&self) -> Outcome {
        let link = CredentialUpdateIntentTokenExchange { intent_id: self.request.json()? };
        let open = |idm: &mut IdmServerProxyWriteTransaction| idm.exchange_intent_credential_update(link, now());
        self.write(|idm| Ok([CUSessionToken { token: open(idm)?.0.token_enc.to_string() }])).await
    }

    async fn use_reset_link(&self) -> Outcome {
        let CUSessionToken { token } = self.request.json()?;
        let token_enc = token.parse().map_err(|_| OperationError::InvalidRequestState)?;
        self.write(|idm| idm.commit_credential_update(&CredentialUpdateSessionToken { token_enc }, now())).await
    }

    async fn client_secret(&self, id: &str) -> Outcome {
        let (_, client) = (self.caller().await?, self.uuid_of(id).await?);
        let client = self.idm.proxy_read().await?.qs_read.internal_search_uuid(client)?;
        ok(&client.get_ava_single_secret(Attribute::OAuth2RsBasicSecret))
    }
}
