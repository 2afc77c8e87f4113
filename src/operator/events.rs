//! Publishes events. kube's `Recorder` would merge two that differ only in their note.

use api::{RestoreId, keys};
use jiff::Timestamp;
use k8s_openapi::{
    api::events::v1::Event,
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use kube::{Api, Client, Resource, ResourceExt};
use tracing::{info, warn};

use super::request::{as_operator, send};
use crate::{plan, target::uid_of};

/// An event is a courtesy: the status has the same facts, so a failure here is only logged.
pub async fn publish(
    client: &Client,
    instance: &str,
    object: &impl Resource<DynamicType = ()>,
    events: Vec<plan::Event>,
) {
    let slug = RestoreId { name: object.name_any(), uid: uid_of(object.meta()) }.slug();
    let api = Api::namespaced(client.clone(), &object.namespace().unwrap_or_default());
    for planned in events {
        info!(reason = planned.reason, "{}", planned.note.replace('\n', " "));
        let now = Timestamp::now();
        let event = Event {
            metadata: ObjectMeta { name: Some(format!("{slug}.{:x}", now.as_nanosecond())), ..ObjectMeta::default() },
            event_time: Some(MicroTime(now)),
            regarding: Some(object.object_ref(&())),
            reporting_controller: Some(keys::MANAGER.to_owned()),
            reporting_instance: Some(instance.to_owned()),
            type_: Some(planned.severity.to_string()),
            reason: Some(planned.reason.to_owned()),
            action: Some(planned.action.to_owned()),
            note: Some(planned.note),
            ..Event::default()
        };
        if let Err(error) = send(api.create(&as_operator(), &event)).await {
            warn!(%error, "cannot publish an event");
        }
    }
}
