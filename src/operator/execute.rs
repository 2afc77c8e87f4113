//! Carries out one action. It decides nothing.

use api::{AgentImageRef, GroupName, KanidmRestore, Uid, keys, resource_of};
use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    batch::v1::Job,
    core::v1::{PersistentVolume, PersistentVolumeClaim, Pod, Secret},
};
use kube::{Client, Resource, ResourceExt};
use ring::rand::{SystemRandom, generate};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    admission,
    observe::Receipt,
    request::{Error, Namespace, send, unless},
};
use crate::{
    jobs::{self, HoldSecret, Scope},
    plan::{Action, Effect, Eviction, GRACE_SECONDS},
    target::{Controller, Group, Target, kaniop, version_of},
};

pub struct Executor<'a> {
    pub client: &'a Client,
    pub restore: &'a KanidmRestore,
    pub target: Option<&'a Target>,
    pub image: &'a AgentImageRef,
    /// The API server judges each write, and stores none.
    pub dry_run: bool,
}

impl Executor<'_> {
    pub async fn run(&self, action: &Action) -> Result<(Effect<KanidmRestore>, Receipt), Error> {
        let namespace = self.namespace();
        let claims = namespace.all::<PersistentVolumeClaim>();
        let volumes = namespace.cluster_wide::<PersistentVolume>();
        let receipt = match action {
            Action::AddFinalizer | Action::RemoveFinalizer => {
                let present = *action == Action::AddFinalizer;
                let changed: KanidmRestore = namespace.all().set_finalizer(self.restore, present).await?;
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
                if let Some(version) = resource_version {
                    patch["metadata"]["resourceVersion"] = version.as_str().into();
                }
                self.patch_group(group, uid, patch).await?
            }
            Action::ReleaseRollouts { group, uid } => {
                let group = self.group(group)?;
                self.patch_group(group, uid, group.releasing_rollouts()).await?
            }
            Action::CreatePlaceholder(name) => {
                let scope = self.scope()?;
                let admitted = admission::pod(&namespace, |sizing| jobs::placeholder(&scope, name, sizing)).await?;
                Receipt::Pod(version(admitted.within_quota()?))
            }
            Action::CreateJob(_) | Action::DeleteJob { .. } | Action::DeletePod { .. } => {
                run_for_any_owner(&namespace, self.scope(), action).await?
            }
            Action::CreateClaim { member } => {
                let no_template = || Error::Unsendable(format!("{member} has no volumeClaimTemplate"));
                let claim = jobs::claim(self.target()?, member).ok_or_else(no_template)?;
                Receipt::Claim(version(claims.create(&claim).await?))
            }
            Action::DeleteClaim { name, uid } => {
                let deleted = claims.delete(name.as_str(), uid, None).await?;
                deleted.map(version).map_or(Receipt::Unwatched, Receipt::Claim)
            }
            Action::SetFinalizers { claim, resource_version, keep, .. } => {
                let patch = json!({"metadata": {"resourceVersion": resource_version, "finalizers": keep}});
                Receipt::Claim(version(claims.merge(claim.as_str(), patch).await?))
            }
            Action::GrowClaim { claim, uid, bytes } => {
                let size = format!("{}Mi", bytes.div_ceil(1 << 20));
                let patch = json!({"metadata": {"uid": uid}, "spec": {"resources": {"requests": {"storage": size}}}});
                Receipt::Claim(version(claims.merge(claim.as_str(), patch).await?))
            }
            Action::RetainVolume { volume, uid, member } => {
                let metadata = json!({"uid": uid, "labels": self.scope()?.labels(Some(member))});
                let patch = json!({"metadata": metadata, "spec": {"persistentVolumeReclaimPolicy": "Retain"}});
                Receipt::Volume(version(volumes.merge(volume.as_str(), patch).await?))
            }
            Action::SetExpandSecret { volume, uid, secret } => {
                let csi = json!({"controllerExpandSecretRef": {"namespace": secret.namespace, "name": secret.name}});
                let patch = json!({"metadata": {"uid": uid}, "spec": {"csi": csi}});
                Receipt::Volume(version(volumes.merge(volume.as_str(), patch).await?))
            }
            Action::CreateSealingKey => {
                let no_random = |_| Error::unsendable("the system has no random numbers");
                let key: [u8; 32] = generate(&SystemRandom::new()).map_err(no_random)?.expose();
                let secret = HoldSecret::SealingKey.holding(key, &self.scope()?);
                unless(Error::is_conflict, namespace.all().create(&secret).await)?;
                Receipt::Unwatched
            }
            Action::SaveIdentity { member, sealed } => {
                self.replace_secret(HoldSecret::Identity(member).holding(&sealed.0, &self.scope()?)).await?
            }
            Action::SaveLastWrites { member, sealed } => {
                self.replace_secret(HoldSecret::LastWrites(member).holding(&sealed.0, &self.scope()?)).await?
            }
            Action::ReleaseSwap { name, uid, swap } => {
                let patch = json!({"metadata": {"uid": uid, "annotations": {keys::RELEASED: text(swap)?}}});
                Receipt::Pod(version(namespace.all::<Pod>().merge(name.as_str(), patch).await?))
            }
            Action::PublishCertificate { member, certificate } => {
                self.replace_secret(jobs::certificate_secret(self.target()?, member, certificate)).await?
            }
            Action::ForgetIdentities { target, members } => {
                let writes = members.iter().filter(|_| self.restore.spec.swaps()).map(HoldSecret::LastWrites);
                let secrets = members.iter().map(HoldSecret::Identity).chain(writes).chain([HoldSecret::SealingKey]);
                self.delete_secrets(secrets.map(|secret| secret.name(target)).collect()).await?
            }
            Action::DeleteCertificate(member) => self.delete_secrets(vec![kaniop::certificate_secret(member)]).await?,
            Action::DeleteAdminSecret => self.delete_secrets(vec![kaniop::admin_secret(self.target()?)]).await?,
            Action::Try(_) => return Err(Error::Unsendable(format!("it is no write to {action}"))),
        };
        Ok((Effect::Other, receipt))
    }

    pub(super) fn namespace(&self) -> Namespace {
        Namespace { dry_run: self.dry_run, ..Namespace::of(self.client, self.restore) }
    }

    pub(super) fn target(&self) -> Result<&Target, Error> {
        self.target.ok_or_else(|| Error::unsendable("the target is gone"))
    }

    pub(super) fn scope(&self) -> Result<Scope<'_>, Error> {
        Ok(Scope::of_restore(self.restore, self.target()?, self.image))
    }

    async fn annotate_target(&self, resource_version: &str, annotations: Value) -> Result<Receipt, Error> {
        let target = self.target()?;
        let mut patch = json!({"metadata": {"annotations": annotations}});
        if !self.dry_run {
            patch["metadata"]["resourceVersion"] = resource_version.into();
        }
        let targets = self.namespace().dynamic(&resource_of(target.kind));
        Ok(Receipt::Target(version(targets.merge(&target.name, patch).await?)))
    }

    fn group(&self, name: &GroupName) -> Result<&Group, Error> {
        let group = self.target()?.groups.iter().find(|group| group.name == *name);
        group.ok_or_else(|| Error::Unsendable(format!("StatefulSet {name} is gone")))
    }

    async fn patch_group(&self, group: &Group, uid: &Uid, mut patch: Value) -> Result<Receipt, Error> {
        patch["metadata"]["uid"] = uid.as_str().into();
        let (namespace, name) = (self.namespace(), group.name.as_str());
        Ok(Receipt::Group(match group.controller {
            Controller::StatefulSet => version(namespace.all::<StatefulSet>().merge(name, patch).await?),
            Controller::Deployment => version(namespace.all::<Deployment>().merge(name, patch).await?),
        }))
    }

    /// The operator may neither read nor update a Secret, only create and delete one.
    async fn replace_secret(&self, secret: Secret) -> Result<Receipt, Error> {
        let secrets = self.namespace().all();
        if unless(Error::is_conflict, secrets.create(&secret).await)?.is_none() {
            self.delete_secrets(vec![secret.name_any()]).await?;
            secrets.create(&secret).await?;
        }
        Ok(Receipt::Unwatched)
    }

    async fn delete_secrets(&self, names: Vec<String>) -> Result<Receipt, Error> {
        let secrets = self.namespace().all::<Secret>();
        for name in names {
            unless(Error::is_not_found, send(secrets.api.delete(&name, &secrets.deletion())).await)?;
        }
        Ok(Receipt::Unwatched)
    }
}

/// The actions that a backup takes too. Only a new Job needs the scope.
pub async fn run_for_any_owner(
    namespace: &Namespace,
    scope: Result<Scope<'_>, Error>,
    action: &Action,
) -> Result<Receipt, Error> {
    Ok(match action {
        Action::CreateJob(order) => {
            let (job, admitted) = admission::job(namespace, &scope?, order).await?;
            admitted.within_quota()?;
            Receipt::Job(version(namespace.all().create(&job).await?))
        }
        Action::DeleteJob { name, uid } => {
            let deleted = namespace.all::<Job>().delete(name.as_str(), uid, None).await?;
            deleted.map(version).map_or(Receipt::JobGone(name.to_string()), Receipt::Job)
        }
        Action::DeletePod { name, uid, why } => {
            let grace = matches!(why, Eviction::Stop | Eviction::Restart).then_some(GRACE_SECONDS);
            let deleted = namespace.all::<Pod>().delete(name.as_str(), uid, grace).await?;
            deleted.map(version).map_or(Receipt::Unwatched, Receipt::Pod)
        }
        _ => return Err(Error::unsendable("a backup only starts and deletes its own Jobs")),
    })
}

fn version(written: impl Resource) -> u64 {
    version_of(written.meta())
}

fn text(value: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(value).map_err(Error::unsendable)
}
