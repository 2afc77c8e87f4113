//! People, service accounts, groups and OAuth2 clients, under the engine's own access control.

use kanidm_proto::internal::{CreateRequest, Modify, ModifyList};
use kanidm_proto::v1::Entry;
use kanidmd_lib::event::ReviveRecycledEvent;
use kanidmd_lib::idm::server::IdmServerTransaction;
use kanidmd_lib::prelude::{
    Attribute, CreateEvent, DeleteEvent, EntryClass, Filter, FilterInvalid, Identity, IdmServer, ModifyEvent,
    OperationError, QueryServerTransaction, QueryServerWriteTransaction, SearchEvent, Value,
    duration_from_epoch_now as now, f_and, f_eq, f_id,
};

use super::Request;
use crate::engine::begin_write;

type Result<T> = std::result::Result<T, OperationError>;

#[derive(Clone, Copy)]
pub enum Kind {
    Person,
    ServiceAccount,
    Group,
    OAuth2Client,
}

impl Kind {
    /// The first tells this kind from the others.
    fn classes(self) -> &'static [EntryClass] {
        use EntryClass::*;
        match self {
            Self::Person => &[Person, Account, Object],
            Self::ServiceAccount => &[ServiceAccount, Account, Object],
            Self::Group => &[Group, Object],
            Self::OAuth2Client => &[OAuth2ResourceServer, OAuth2ResourceServerBasic, Account, Object],
        }
    }

    fn filter(self, id: Option<&str>) -> Filter<FilterInvalid> {
        let of_this_kind = f_eq(Attribute::Class, self.classes()[0].into());
        Filter::new(f_and([of_this_kind].into_iter().chain(id.map(f_id)).collect()))
    }
}

pub struct Entries<'a> {
    pub idm: &'a IdmServer,
    pub kind: Kind,
    pub request: &'a Request,
}

impl Entries<'_> {
    pub async fn find(&self, id: Option<&str>) -> Result<Vec<Entry>> {
        let mut transaction = self.idm.proxy_read().await?;
        let caller = transaction.validate_client_auth_info_to_ident(self.request.credentials(), now())?;
        let queries = &mut transaction.qs_read;
        let search = SearchEvent::from_internal_message(caller, &self.kind.filter(id), None, queries)?;
        let found = queries.search_ext(&search)?;
        found.iter().map(|entry| entry.to_pe(queries)).collect()
    }

    pub async fn values(&self, id: &str, attribute: &str) -> Result<Option<Vec<String>>> {
        let entry = self.find(Some(id)).await?.pop();
        Ok(entry.and_then(|mut entry| entry.attrs.remove(attribute)))
    }

    pub async fn create(&self) -> Result<()> {
        let mut entry: Entry = self.request.json()?;
        let classes = self.kind.classes().iter().map(ToString::to_string).collect();
        entry.attrs.insert(Attribute::Class.to_string(), classes);
        let request = CreateRequest { entries: vec![entry] };
        self.write(|caller, queries| {
            let event = CreateEvent::from_message(caller, &request, queries)?;
            queries.create(&event).map(drop)
        })
        .await
    }

    pub async fn delete(&self, id: &str) -> Result<()> {
        self.write(|caller, queries| {
            let event = DeleteEvent::from_parts(caller, &self.kind.filter(Some(id)), queries)?;
            queries.delete(&event)
        })
        .await
    }

    pub async fn revive(&self, id: &str) -> Result<()> {
        self.write(|caller, queries| {
            let event = ReviveRecycledEvent::from_parts(caller, &Filter::new(f_id(id)), queries)?;
            queries.revive_recycled(&event)
        })
        .await
    }

    pub async fn append(&self, id: &str, attribute: &str) -> Result<()> {
        self.modify(id, self.each_value(attribute, Modify::Present)?).await
    }

    pub async fn set(&self, id: &str, attribute: &str) -> Result<()> {
        let mut changes = vec![Modify::Purged(attribute.into())];
        changes.extend(self.each_value(attribute, Modify::Present)?);
        self.modify(id, changes).await
    }

    /// Removes the values in the body or, without a body, all of them.
    pub async fn remove(&self, id: &str, attribute: &str) -> Result<()> {
        let changes = if self.request.body.is_empty() {
            vec![Modify::Purged(attribute.into())]
        } else {
            self.each_value(attribute, Modify::Removed)?
        };
        self.modify(id, changes).await
    }

    /// Gives a group the scopes in the body, or else those values of a claim.
    pub async fn map(&self, id: &str, group: &str, claim: Option<&str>) -> Result<()> {
        let values = self.request.json()?;
        self.write(|caller, queries| {
            let group = queries.name_to_uuid(group)?;
            let (attribute, value) = match claim {
                Some(claim) => (Attribute::OAuth2RsClaimMap, Value::new_oauthclaimmap(claim.to_owned(), group, values)),
                None => (Attribute::OAuth2RsScopeMap, Value::new_oauthscopemap(group, values)),
            };
            let change =
                kanidmd_lib::modify::ModifyList::new_append(attribute, value.ok_or(OperationError::InvalidValueState)?);
            let event = ModifyEvent::from_internal_parts(caller, &change, &self.kind.filter(Some(id)), queries)?;
            queries.modify(&event)
        })
        .await
    }

    fn each_value(&self, attribute: &str, change: fn(String, String) -> Modify) -> Result<Vec<Modify>> {
        let values: Vec<String> = self.request.json()?;
        Ok(values.into_iter().map(|value| change(attribute.into(), value)).collect())
    }

    async fn modify(&self, id: &str, mods: Vec<Modify>) -> Result<()> {
        self.write(|caller, queries| {
            let target = queries.name_to_uuid(id)?;
            let filter = self.kind.filter(None);
            let event = ModifyEvent::from_parts(caller, target, &ModifyList { mods }, filter, queries)?;
            queries.modify(&event)
        })
        .await
    }

    async fn write(&self, change: impl FnOnce(Identity, &mut QueryServerWriteTransaction) -> Result<()>) -> Result<()> {
        let mut transaction = begin_write(self.idm).await?;
        let caller = transaction.validate_client_auth_info_to_ident(self.request.credentials(), now())?;
        change(caller, &mut transaction.qs_write)?;
        transaction.commit()
    }
}
