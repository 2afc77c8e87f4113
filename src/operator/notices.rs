//! Tells the user what a planned status does not: events, and why an object cannot even be planned. A patch that
//! changes nothing makes no new version, so none of this loops.

use api::{Reason, RestoreId, client::Object, keys};
use jiff::Timestamp;
use k8s_openapi::{api::events::v1::Event, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{
    Client, Resource, ResourceExt,
    api::{ApiResource, ObjectMeta, Patch, PatchParams},
};
use model::Message;
use serde_json::json;
use tracing::{info, warn};

use super::{
    Shared,
    request::{Error, Namespace, send},
};
use crate::{plan, target::uid_of};

/// Says that an object cannot be read, and lets it be deleted. Any hold stays, for the next restore to take over.
pub async fn give_up<K: Resource<DynamicType = ()>>(client: &Client, object: &K, error: &str) -> Result<(), Error> {
    warn!(error, "cannot read this object");
    if object.meta().deletion_timestamp.is_none() {
        let message = Message::new(format!("The operator cannot read this object: {error}"));
        say(client, object, Reason::InvalidSpec, message.and("Delete it and make a new one.")).await?;
    } else if object.finalizers().iter().any(|finalizer| finalizer == keys::FINALIZER) {
        Namespace::of(client, object).dynamic(&ApiResource::erase::<K>(&())).set_finalizer(object, false).await?;
    }
    Ok(())
}

/// Says why an object stands still when the operator cannot list what it needs.
pub async fn cannot_observe<K: Object>(client: &Client, object: &K, error: &Error) -> Result<(), Error> {
    let kind = K::kind(&()).trim_start_matches("Kanidm").to_lowercase();
    let message = format!("The operator cannot read what this {kind} needs, and will keep trying. Check its Roles.");
    say(client, object, Reason::RequestRefused, Message::new(message).and(error.to_string())).await
}

async fn say<K>(client: &Client, object: &K, reason: Reason, message: Message) -> Result<(), Error>
where
    K: Resource<DynamicType = ()>,
{
    let api = Namespace::of(client, object).dynamic(&ApiResource::erase::<K>(&())).api;
    let status = json!({"reason": reason, "message": message.to_string()});
    let patch = Patch::Merge(json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status}));
    send(api.patch_status(&object.name_any(), &PatchParams::default(), &patch)).await.map(drop)
}

/// An event is a courtesy: the status has the same facts, so a failure here is only logged.
/// kube's `Recorder` would merge two that differ only in their note.
pub async fn publish(shared: &Shared, object: &impl Object, events: Vec<plan::Event>) {
    let slug = RestoreId { name: object.name_any(), uid: uid_of(object.meta()) }.slug();
    for planned in events {
        info!(reason = planned.reason, "{}", planned.note.replace('\n', " "));
        let now = Timestamp::now();
        let event = Event {
            metadata: ObjectMeta { name: Some(format!("{slug}.{:x}", now.as_nanosecond())), ..ObjectMeta::default() },
            event_time: Some(MicroTime(now)),
            regarding: Some(object.object_ref(&())),
            reporting_controller: Some(keys::MANAGER.to_owned()),
            reporting_instance: Some(shared.args.pod_name.clone()),
            type_: Some(planned.severity.to_string()),
            reason: Some(planned.reason.to_owned()),
            action: Some(planned.action.to_owned()),
            note: Some(planned.note),
            ..Event::default()
        };
        if let Err(error) = Namespace::of(&shared.client, object).all().create(&event).await {
            warn!(%error, "cannot publish an event");
        }
    }
}
