//! Tells the user about an object that cannot even be planned. A patch that changes nothing makes no new version, so
//! none of this loops.

use api::{Reason, keys};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
};
use model::Message;
use serde_json::json;
use tracing::warn;

use super::request::{Error, finalizer_patch, merge, send};

/// Says that an object cannot be read, and lets it be deleted. Any hold stays, for the next restore to take over.
pub async fn give_up(client: &Client, object: &impl Resource<DynamicType = ()>, error: &str) -> Result<(), Error> {
    warn!(error, "cannot read this object");
    if object.meta().deletion_timestamp.is_some() {
        if object.finalizers().iter().any(|finalizer| finalizer == keys::FINALIZER) {
            merge(&api(client, object), &object.name_any(), finalizer_patch(object, false), false).await?;
        }
        return Ok(());
    }
    let message = Message::new(format!("The operator cannot read this object: {error}"));
    say(client, object, Reason::InvalidSpec, message.and("Delete it and make a new one.")).await
}

/// Says why an object stands still when the operator cannot list what it needs.
pub async fn report_unreadable_world<K: Resource<DynamicType = ()>>(
    client: &Client,
    object: &K,
    error: &Error,
) -> Result<(), Error> {
    let kind = K::kind(&()).trim_start_matches("Kanidm").to_lowercase();
    let message = format!("The operator cannot read what this {kind} needs, and will keep trying. Check its Roles.");
    say(client, object, Reason::RequestRefused, Message::new(message).and(error.to_string())).await
}

fn api<K: Resource<DynamicType = ()>>(client: &Client, object: &K) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), &object.namespace().unwrap_or_default(), &ApiResource::erase::<K>(&()))
}

async fn say(
    client: &Client,
    object: &impl Resource<DynamicType = ()>,
    reason: Reason,
    message: Message,
) -> Result<(), Error> {
    let status = json!({"reason": reason, "message": message.to_string()});
    let patch = json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status});
    send(api(client, object).patch_status(&object.name_any(), &PatchParams::default(), &Patch::Merge(patch)))
        .await
        .map(drop)
}
