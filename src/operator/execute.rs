//! Carries out one action. It decides nothing.

use std::fmt::Debug;

use api::{GroupName, KanidmRestore, Uid, keys, resource_of};
use k8s_openapi::{
    NamespaceResourceScope,
    api::{
        apps::v1::{Deployment, StatefulSet},
        batch::v1::Job,
        core::v1::{PersistentVolume, PersistentVolumeClaim, Pod, Secret},
    },
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, DynamicObject, PostParams},
};
use ring::rand::{SystemRandom, generate};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    admission::Admission,
    observe::{Receipt, Watched},
    request::{self, Error, as_operator, finalizer_patch, merge, send},
};
use crate::{
    jobs::{self, AgentImage, Scope},
    plan::{Action, Effect, Eviction, GRACE_SECONDS},
    target::{Controller, Group, Target, kaniop, version_of},
};

pub struct Executor<'a> {
    pub client: &'a Client,
    pub restore: &'a KanidmRestore,
    pub target: Option<&'a Target>,
    pub image: &'a AgentImage,
    /// The API server judges each write, and stores none.
    pub dry_run: bool,
}

impl Executor<'_> {
    pub async fn run(&self, action: &Action) -> Result<(Effect<KanidmRestore>, Receipt), Error> {
        let receipt = match action {
            Action::AddFinalizer | Action::RemoveFinalizer => {
                let patch = finalizer_patch(self.restore, *action == Action::AddFinalizer);
                let changed: KanidmRestore = merge(&self.api(), &self.restore.name_any(), patch, self.dry_run).await?;
                return Ok((Effect::Object(changed.into()), Receipt::Unwatched));
            }
            Action::WriteHold { resource_version, hold, pause, .. } => {
                let mut annotations = json!({keys::HOLD: text(hold)?});
                if *pause {
                    annotations[kaniop::PAUSE] = keys::MANAGER.into();
                }
                self.annotate_target(resource_version, annotations).await?
            }
            Action::DropHold { resource_version, unpause, completed } => {
                let mut annotations = json!({keys::HOLD: null});
                if *unpause {
                    annotations[kaniop::PAUSE] = Value::Null;
                }
                if let Some(completed) = completed {
                    annotations[keys::COMPLETED] = text(completed)?.into();
                }
                self.annotate_target(resource_version, annotations).await?
            }
            Action::Scale { group, uid, resource_version, replicas, down, deletes_when_scaled } => {
                let group = self.group(group)?;
                let mut patch = group.scaling(*replicas, *down, *deletes_when_scaled);
                patch["metadata"]["uid"] = uid.as_str().into();
                if let Some(version) = resource_version {
                    patch["metadata"]["resourceVersion"] = version.as_str().into();
                }
                self.patch_group(group, patch).await?
            }
            Action::ReleaseRollouts { group, uid } => {
                let group = self.group(group)?;
                let mut patch = group.releasing_rollouts();
                patch["metadata"]["uid"] = uid.as_str().into();
                self.patch_group(group, patch).await?
            }
            Action::CreatePlaceholder(name) => {
                receipt(Watched::Pod, &self.admission()?.create_placeholder(self.scope()?, name, &self.post()).await?)
            }
            Action::DeletePod { name, uid, why } => {
                let grace = matches!(why, Eviction::Stop | Eviction::Restart).then_some(GRACE_SECONDS);
                let deleted = self.delete::<Pod>(name.as_str(), uid, grace).await?;
                deleted.map_or(Receipt::Unwatched, |pod| receipt(Watched::Pod, &pod))
            }
            Action::CreateJob(order) => {
                let job = self.admission()?.job(order).await?.within_quota()?;
                receipt(Watched::Job, &self.create(&job).await?)
            }
            Action::DeleteJob { name, uid } => {
                let deleted = self.delete::<Job>(name.as_str(), uid, None).await?;
                deleted.map_or(Receipt::JobGone(name.to_string()), |job| receipt(Watched::Job, &job))
            }
            Action::CreateClaim { member } => {
                let no_template = || Error::Unsendable(format!("{member} has no volumeClaimTemplate"));
                receipt(
                    Watched::Claim,
                    &self.create(&jobs::claim(self.scope()?.target, member).ok_or_else(no_template)?).await?,
                )
            }
            Action::DeleteClaim { name, uid } => {
                let deleted = self.delete::<PersistentVolumeClaim>(name.as_str(), uid, None).await?;
                deleted.map_or(Receipt::Unwatched, |claim| receipt(Watched::Claim, &claim))
            }
            Action::SetFinalizers { claim, resource_version, keep, .. } => {
                self.patch_claim(
                    claim.as_str(),
                    json!({"metadata": {"resourceVersion": resource_version, "finalizers": keep}}),
                )
                .await?
            }
            Action::GrowClaim { claim, uid, bytes } => {
                let size = format!("{}Mi", bytes.div_ceil(1 << 20));
                self.patch_claim(
                    claim.as_str(),
                    json!({"metadata": {"uid": uid}, "spec": {"resources": {"requests": {"storage": size}}}}),
                )
                .await?
            }
            Action::RetainVolume { volume, uid, member } => {
                let metadata = json!({"uid": uid, "labels": self.scope()?.member_labels(member)});
                self.patch_volume(
                    volume.as_str(),
                    json!({"metadata": metadata, "spec": {"persistentVolumeReclaimPolicy": "Retain"}}),
                )
                .await?
            }
            Action::SetExpandSecret { volume, uid, secret } => {
                let csi = json!({"controllerExpandSecretRef": {"namespace": secret.namespace, "name": secret.name}});
                self.patch_volume(volume.as_str(), json!({"metadata": {"uid": uid}, "spec": {"csi": csi}})).await?
            }
            Action::CreateSealingKey => self.create_sealing_key().await?,
            Action::SaveIdentity { member, sealed } => {
                self.replace_secret(&jobs::identity_secret(self.scope()?, member, sealed)).await?
            }
            Action::SaveLastWrites { member, sealed } => {
                self.replace_secret(&jobs::last_writes_secret(self.scope()?, member, sealed)).await?
            }
            Action::ReleaseSwap { name, uid, swap } => {
                let patch = json!({"metadata": {"uid": uid, "annotations": {keys::RELEASED: text(swap)?}}});
                receipt(Watched::Pod, &merge(&self.api::<Pod>(), name.as_str(), patch, self.dry_run).await?)
            }
            Action::PublishCertificate { member, certificate } => {
                self.replace_secret(&jobs::certificate_secret(self.scope()?.target, member, certificate)).await?
            }
            Action::ForgetIdentities { target, members } => {
                let identities = members.iter().map(|member| jobs::identity_secret_name(target, member));
                let handed_over = members.iter().filter(|_| self.restore.spec.swaps());
                let writes = handed_over.map(|member| jobs::last_writes_secret_name(target, member));
                self.delete_secrets(identities.chain(writes).chain([jobs::sealing_key_name(target)]).collect()).await?
            }
            Action::DeleteCertificate(member) => self.delete_secrets(vec![kaniop::certificate_secret(member)]).await?,
            Action::Try(_) => {
                return Err(Error::Unsendable(format!("it is no write to {action}")));
            }
            Action::DeleteAdminSecret => self.delete_secrets(vec![kaniop::admin_secret(self.scope()?.target)]).await?,
        };
        Ok((Effect::Other, receipt))
    }

    pub(super) fn scope(&self) -> Result<Scope<'_>, Error> {
        let target = self.target.ok_or_else(|| Error::Unsendable("the target is gone".to_owned()))?;
        Ok(Scope { restore: self.restore, target, image: self.image })
    }

    fn post(&self) -> PostParams {
        PostParams { dry_run: self.dry_run, ..as_operator() }
    }

    fn deletion(&self) -> DeleteParams {
        DeleteParams { dry_run: self.dry_run, ..DeleteParams::background() }
    }

    pub(super) fn admission(&self) -> Result<Admission<'_>, Error> {
        Ok(Admission {
            client: self.client,
            namespace: self.restore.namespace().unwrap_or_default(),
            scope: self.scope()?.into(),
        })
    }

    pub(super) fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.restore.namespace().unwrap_or_default())
    }

    pub(super) async fn create<K>(&self, object: &K) -> Result<K, Error>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Serialize + DeserializeOwned + Debug,
    {
        send(self.api().create(&self.post(), object)).await
    }

    /// Without propagation, a Job would orphan its pod.
    async fn delete<K>(&self, name: &str, uid: &Uid, grace_period_seconds: Option<u32>) -> Result<Option<K>, Error>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        request::delete(&self.api(), name, uid, DeleteParams { grace_period_seconds, ..self.deletion() }).await
    }

    async fn annotate_target(&self, resource_version: &str, annotations: Value) -> Result<Receipt, Error> {
        let target = self.scope()?.target;
        let mut patch = json!({"metadata": {"annotations": annotations}});
        if !self.dry_run {
            patch["metadata"]["resourceVersion"] = resource_version.into();
        }
        let namespace = self.restore.namespace().unwrap_or_default();
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), &namespace, &resource_of(target.kind));
        Ok(receipt(Watched::Target, &merge(&api, &target.name, patch, self.dry_run).await?))
    }

    fn group(&self, name: &GroupName) -> Result<&Group, Error> {
        let group = self.scope()?.target.groups.iter().find(|group| group.name == *name);
        group.ok_or_else(|| Error::Unsendable(format!("StatefulSet {name} is gone")))
    }

    async fn patch_group(&self, group: &Group, patch: Value) -> Result<Receipt, Error> {
        let (name, dry_run) = (group.name.as_str(), self.dry_run);
        Ok(match group.controller {
            Controller::StatefulSet => {
                receipt(Watched::Group, &merge(&self.api::<StatefulSet>(), name, patch, dry_run).await?)
            }
            Controller::Deployment => {
                receipt(Watched::Group, &merge(&self.api::<Deployment>(), name, patch, dry_run).await?)
            }
        })
    }

    async fn patch_claim(&self, name: &str, patch: Value) -> Result<Receipt, Error> {
        Ok(receipt(Watched::Claim, &merge(&self.api::<PersistentVolumeClaim>(), name, patch, self.dry_run).await?))
    }

    async fn patch_volume(&self, name: &str, patch: Value) -> Result<Receipt, Error> {
        Ok(receipt(
            Watched::Volume,
            &merge(&Api::<PersistentVolume>::all(self.client.clone()), name, patch, self.dry_run).await?,
        ))
    }

    async fn create_sealing_key(&self) -> Result<Receipt, Error> {
        let key = generate(&SystemRandom::new())
            .map_err(|_| Error::Unsendable("the system has no random numbers".to_owned()))?;
        match self.create(&jobs::sealing_key(self.scope()?, key.expose())).await {
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(Receipt::Unwatched),
        }
    }

    /// The operator may neither read nor update a Secret, only create and delete one.
    async fn replace_secret(&self, secret: &Secret) -> Result<Receipt, Error> {
        match self.create(secret).await {
            Err(error) if error.is_conflict() => {
                self.delete_secrets(vec![secret.name_any()]).await?;
                self.create(secret).await
            }
            other => other,
        }
        .map(|_| Receipt::Unwatched)
    }

    async fn delete_secrets(&self, names: Vec<String>) -> Result<Receipt, Error> {
        for name in names {
            request::find(self.api::<Secret>().delete(&name, &self.deletion())).await?;
        }
        Ok(Receipt::Unwatched)
    }
}

pub(super) fn receipt(kind: Watched, object: &impl Resource) -> Receipt {
    Receipt::Version(kind, version_of(object.meta()))
}

fn text(value: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(value).map_err(|error| Error::Unsendable(error.to_string()))
}
