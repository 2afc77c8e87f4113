//! Tells the user about a restore that cannot even be planned.

use kube::{
    Api, Client, Resource, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};
use tracing::warn;

use super::{
    request::{Error, finalizer_patch, merge, send},
    shared::Guarded,
};
use crate::{
    api::{KanidmRestore, Reason, keys},
    model::Message,
};

/// Says that a restore cannot be read, and lets it be deleted. Any hold stays, for the next restore to take over.
pub async fn give_up(client: &Client, restore: &Guarded, error: &str) -> Result<(), Error> {
    warn!(error, "cannot read this restore");
    let api = api(client, restore);
    if restore.meta().deletion_timestamp.is_some() {
        if restore.finalizers().iter().any(|finalizer| finalizer == keys::FINALIZER) {
            merge(&api, &restore.name_any(), finalizer_patch(restore, false), false).await?;
        }
        return Ok(());
    }
    // A patch that changes nothing makes no new version, so this does not loop.
    let message = Message::new(format!("The operator cannot read this restore: {error}"));
    let message = message.and("Delete it and make a new one, which takes over any hold.").to_string();
    patch_status(&api, restore, json!({"reason": Reason::InvalidSpec, "message": message})).await
}

/// Says why a restore stands still when the operator cannot list what it needs.
pub async fn report_unreadable_world(client: &Client, restore: &KanidmRestore, error: &Error) -> Result<(), Error> {
    let message =
        Message::new("The operator cannot read what this restore needs, and will keep trying. Check its Roles.");
    let message = message.and(error.to_string()).to_string();
    if restore.status.as_ref().is_some_and(|status| status.phase.is_finished() || status.message == message) {
        return Ok(());
    }
    patch_status(&api(client, restore), restore, json!({"reason": Reason::RequestRefused, "message": message})).await
}

fn api(client: &Client, restore: &impl ResourceExt) -> Api<Guarded> {
    Api::namespaced(client.clone(), &restore.namespace().unwrap_or_default())
}

async fn patch_status(api: &Api<Guarded>, restore: &impl ResourceExt, status: Value) -> Result<(), Error> {
    let patch = json!({"metadata": {"resourceVersion": restore.resource_version()}, "status": status});
    send(api.patch_status(&restore.name_any(), &PatchParams::default(), &Patch::Merge(patch))).await.map(drop)
}
