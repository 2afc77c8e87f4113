//! One entry. It has no `Debug`, because it holds secrets.

use std::{
    collections::{BTreeMap, HashSet},
    sync::LazyLock,
};

use jiff::Timestamp;
use model::EntryKind;
use serde_json::value::RawValue;
use uuid::{Uuid, uuid};

use crate::{
    Attribute, Error, Result, Role, Series, Stored, Value, Values,
    codec::{self, ChangeState, Cid},
};

/// Built-in entries have UUIDs below this.
pub const FIRST_DYNAMIC: Uuid = Uuid::from_u128(1 << 48);
/// The entry that names the domain.
pub const DOMAIN_INFO: Uuid = uuid!("00000000-0000-0000-0000-ffffff000025");
/// The group that every administrative group is a member of.
const HIGH_PRIVILEGE: Uuid = uuid!("00000000-0000-0000-0000-000000001000");

const LIVE_GROUPS: &str = "directmemberof";
pub const LAST_GROUPS: &str = "recycled_directmemberof";

#[derive(Clone)]
pub struct Entry {
    pub uuid: Uuid,
    pub attributes: BTreeMap<Box<str>, Values>,
    /// It is half of a row and seldom needed, so it is decoded on demand.
    state: Box<RawValue>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum State {
    #[default]
    Live,
    /// In the recycle bin, as the loser of a replication conflict is too.
    Recycled,
    Tombstone,
}

/// What the domain's own entry says.
#[derive(Clone, Default)]
pub struct Domain {
    pub name: String,
    pub series: Option<Series>,
    pub uuid: Option<Uuid>,
    /// People can ask for a reset link by mail.
    pub allows_recovery: bool,
}

impl Entry {
    pub fn parse(json: &[u8]) -> Result<Self> {
        Self::decode(Stored::parse(json)?, |_| true)
    }

    /// With these attributes alone, which is much quicker.
    pub fn parse_only(json: &[u8], wanted: &[&str]) -> Result<Self> {
        Self::decode(Stored::parse(json)?, |name| wanted.contains(&name))
    }

    pub(crate) fn decode(stored: Stored, is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let wanted = stored.attrs.into_iter().filter(|(name, _)| &**name == "uuid" || is_wanted(name));
        let attributes = wanted.map(|(name, json)| Ok((name, Values::decode(json)?))).collect::<Result<_>>()?;
        let entry = Self { uuid: Uuid::nil(), attributes, state: stored.changestate.to_owned() };
        Ok(Self { uuid: entry.uuid_in("uuid").ok_or(Error::UnknownForm)?, ..entry })
    }

    /// It has no attribute and no change state yet.
    pub(crate) fn new(uuid: Uuid) -> Self {
        Self { uuid, attributes: BTreeMap::new(), state: RawValue::NULL.to_owned() }
    }

    pub fn encode(&self, state: &ChangeState) -> Result<Vec<u8>> {
        let attributes = self.attributes.iter().map(|(name, values)| Ok((name, values.stored()?)));
        codec::join(&attributes.collect::<Result<_>>()?, state)
    }

    /// With the change state that it was read with.
    pub(crate) fn stored(&self) -> Result<String> {
        String::from_utf8(self.encode(&self.change_state()?)?).map_err(|_| Error::UnknownForm)
    }

    pub fn change_state(&self) -> Result<ChangeState> {
        ChangeState::decode(&self.state)
    }

    /// The last change to an attribute.
    pub fn changed(&self, attribute: &str) -> Result<Option<Cid>> {
        Ok(self.change_state()?.changes.remove(attribute))
    }

    pub fn get(&self, attribute: &str) -> Option<&Values> {
        self.attributes.get(attribute)
    }

    pub fn values(&self, attribute: &str) -> &[Value] {
        self.get(attribute).map_or(&[], |values| &values.items)
    }

    pub fn texts(&self, attribute: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.values(attribute).iter().filter_map(Value::as_str)
    }

    /// The entries that an attribute refers to.
    pub fn targets(&self, attribute: &str) -> impl Iterator<Item = Uuid> + use<'_> {
        self.values(attribute).iter().filter_map(Value::target)
    }

    /// Every attribute with an entry that it refers to.
    pub fn references(&self) -> impl Iterator<Item = (&str, Uuid)> {
        self.attributes.keys().flat_map(|name| self.targets(name).map(move |target| (&**name, target)))
    }

    /// The one value of an attribute that holds a UUID, whether or not that is a reference.
    pub fn uuid_in(&self, attribute: &str) -> Option<Uuid> {
        if let [Value::Uuid(uuid) | Value::Reference(uuid)] = self.values(attribute) { Some(*uuid) } else { None }
    }

    pub fn set(&mut self, attribute: &str, values: Option<Values>) {
        match values {
            Some(values) => self.attributes.insert(attribute.into(), values),
            None => self.attributes.remove(attribute),
        };
    }

    /// `like` gives the syntax, if the attribute is new.
    pub fn add(&mut self, attribute: &str, like: &Values, values: impl IntoIterator<Item = Value>) {
        let known: HashSet<_> = self.values(attribute).iter().collect();
        let new: Vec<_> = values.into_iter().filter(|value| !known.contains(value)).collect();
        match self.attributes.get_mut(attribute) {
            Some(own) => own.items.extend(new),
            None => self.set(attribute, like.with(new)),
        }
    }

    /// Returns the values that have gone.
    pub fn remove_if(&mut self, attribute: &str, goes: impl Fn(&Value) -> bool) -> Vec<Value> {
        let Some(values) = self.attributes.get_mut(attribute) else { return Vec::new() };
        let gone: Vec<_> = values.items.extract_if(.., |value| goes(value)).collect();
        if values.items.is_empty() && !gone.is_empty() {
            self.attributes.remove(attribute);
        }
        gone
    }

    pub fn has_class(&self, class: &str) -> bool {
        self.texts("class").any(|own| own == class)
    }

    pub fn set_class(&mut self, class: &str, has_it: bool) {
        if self.has_class(class) != has_it
            && let Some(classes) = self.attributes.get_mut("class")
        {
            classes.items.retain(|own| own.as_str() != Some(class));
            classes.items.extend(has_it.then(|| Value::Text(class.into())));
        }
    }

    pub(crate) fn role(&self, attribute: &str) -> Role {
        Attribute::of(attribute, self.values(attribute)).role
    }

    /// A group may have an SPN and no name.
    pub fn name(&self) -> Option<&str> {
        let of_spn = || if let [Value::Spn(spn)] = self.values("spn") { Some(spn.0.as_str()) } else { None };
        self.texts("name").next().or_else(of_spn)
    }

    pub fn label(&self) -> String {
        self.name().map_or_else(|| self.uuid.to_string(), str::to_owned)
    }

    pub(crate) fn state(&self) -> State {
        match self.has_class("tombstone") {
            true => State::Tombstone,
            false if self.has_class("recycled") || self.has_class("conflict") => State::Recycled,
            false => State::Live,
        }
    }

    pub fn is_live(&self) -> bool {
        self.state() == State::Live
    }

    pub fn is_schema(&self) -> bool {
        self.has_class("attributetype") || self.has_class("classtype")
    }

    /// Nothing for an entry that the server keeps for its own ends. One in the recycle bin keeps its kind.
    pub fn kind(&self) -> Option<EntryKind> {
        let has = |classes: &[&str]| self.texts("class").any(|class| classes.contains(&class));
        let is_own_schema = self.uuid < FIRST_DYNAMIC && self.is_schema();
        if is_own_schema || has(&["assertion_nonce", "conflict", "memorial", "outbound_message", "tombstone"]) {
            return None;
        }
        // An OAuth2 client is an account too, so it comes first.
        let kinds: [(&[&str], _); 6] = [
            (&["oauth2_resource_server"], EntryKind::Oauth2Client),
            (&["group"], EntryKind::Group),
            (&["person"], EntryKind::Person),
            (&["account"], EntryKind::ServiceAccount),
            (&["access_control_profile"], EntryKind::AccessControl),
            (&["domain_info", "system_config", "feature"], EntryKind::Settings),
        ];
        Some(kinds.into_iter().find(|(classes, _)| has(classes)).map_or(EntryKind::Other, |(_, kind)| kind))
    }

    /// Its kind, unless it is built in or deleted.
    pub fn counted_kind(&self) -> Option<EntryKind> {
        self.kind().filter(|_| self.uuid >= FIRST_DYNAMIC && self.is_live())
    }

    /// The attributes that it must have and lacks, or has and must not.
    pub(crate) fn unfit(&self) -> impl Iterator<Item = &str> {
        static REQUIRED: LazyLock<Vec<(&str, Attribute)>> =
            LazyLock::new(|| Attribute::all().filter(|(_, it)| !it.required_by.is_empty()).collect());
        let needed = REQUIRED.iter().filter(|(_, it)| self.texts("class").any(|class| it.required_by.contains(&class)));
        let lacks = |class| !self.has_class(class) && !self.has_class("extensibleobject");
        let stray =
            self.attributes.keys().map(|name| &**name).filter(move |it| Attribute::named(it).class.is_some_and(lacks));
        stray.chain(needed.map(|(name, _)| *name).filter(|name| self.get(name).is_none()))
    }

    /// As Kanidm moves it to the recycle bin, or out of it. Whoever writes it sees to its groups.
    pub(crate) fn set_recycled(&mut self, is_recycled: bool) {
        let [from, to] = if is_recycled { [LIVE_GROUPS, LAST_GROUPS] } else { [LAST_GROUPS, LIVE_GROUPS] };
        let groups = self.attributes.remove(from).or(self.attributes.remove(to));
        self.set(to, groups);
        self.set("cascade_deleted", None);
        self.set_class("recycled", is_recycled);
    }

    /// Kanidm works the SPN out from the name and the domain.
    pub(crate) fn set_domain(&mut self, domain: &str) {
        let spn = self.name().map(|name| Value::Spn((name.to_owned(), domain.to_owned()).into()));
        self.set("spn", self.get("spn").and_then(|old| old.with(spn)));
    }

    pub fn is_privileged(&self) -> bool {
        self.uuid == HIGH_PRIVILEGE || self.targets("memberof").any(|group| group == HIGH_PRIVILEGE)
    }

    /// Expired, or not valid yet.
    pub fn is_locked(&self) -> bool {
        let (now, times) = (Timestamp::now(), |attribute| self.values(attribute).iter().filter_map(Value::as_time));
        times("account_expire").any(|end| end <= now) || times("account_valid_from").any(|start| start > now)
    }
}

impl Domain {
    /// Nothing, for any other entry.
    pub fn of(entry: &Entry) -> Option<Self> {
        let level = if let [Value::Number(level)] = entry.values("version") { level.as_u64() } else { None };
        Some(Self {
            name: entry.texts("domain_name").next().filter(|_| entry.uuid == DOMAIN_INFO)?.to_owned(),
            series: level.and_then(|level| level.try_into().ok()).map(Series::of_level),
            uuid: entry.uuid_in("domain_uuid"),
            allows_recovery: entry.values("domain_allow_account_recovery").contains(&Value::Bool(true)),
        })
    }

    pub fn of_stored(stored: Stored) -> Option<Self> {
        let stored = Some(stored).filter(|it| it.attrs.contains_key("domain_name"))?;
        Self::of(&Entry::decode(stored, |name| ["domain_name", "version"].contains(&name)).ok()?)
    }
}
