//! The API server: carries out the operator's writes as `operator::execute` sends them, preconditions included.

use std::{rc::Rc, sync::Arc};

use ::api::{ClaimName, JobName, KanidmRestore, KanidmRestoreStatus, PodName, Uid, keys, protocol::TaskKind};
use kanidm_restore_operator::{
    jobs::JobOrder,
    plan::{
        Action, Effect, Eviction, GRACE_SECONDS,
        world::{Assignment, CLAIM_PROTECTION, Claim, Job, Owner, Pod, Purpose},
    },
    target::Holding,
};

use super::{Cluster, Errand, Secrets, claim_of, disk::Key, setup::CLASS};
use crate::scenario::Sharing;

pub const CLAIM_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    NotFound,
    Conflict,
    AlreadyExists,
    /// Any error that does not say that the request was out of date.
    Other,
}

/// The restore and the target, as the operator last saw them.
pub struct Caller<'a> {
    pub restore: &'a KanidmRestore,
    pub target: &'a Uid,
}

fn require(holds: bool, refusal: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(refusal) }
}

fn same<T: PartialEq>(found: Option<&T>, wanted: &T) -> Result<(), Refusal> {
    require(found.ok_or(Refusal::NotFound)? == wanted, Refusal::Conflict)
}

impl Cluster {
    pub fn save_status(
        &mut self,
        seen: &KanidmRestore,
        status: KanidmRestoreStatus,
    ) -> Result<Arc<KanidmRestore>, Refusal> {
        self.is_current(seen)?;
        let (metadata, spec) = (seen.metadata.clone(), seen.spec.clone());
        Ok(self.put_restore(KanidmRestore { metadata, spec, status: Some(status) }))
    }

    pub fn apply(&mut self, caller: &Caller, action: &Action) -> Result<Effect<KanidmRestore>, Refusal> {
        require(self.admits(action), Refusal::Other)?;
        match action {
            Action::Try(trials) => return Ok(Effect::Answers(self.try_writes(trials))),
            Action::DeleteCertificate(member) => drop(self.pins.remove(member)),
            Action::AddFinalizer | Action::RemoveFinalizer => {
                self.is_current(caller.restore)?;
                let mut restore = caller.restore.clone();
                restore.metadata.finalizers =
                    (*action == Action::AddFinalizer).then(|| vec![keys::FINALIZER.to_owned()]);
                return Ok(Effect::Object(self.put_restore(restore)));
            }
            Action::WriteHold { resource_version, hold, pause, .. } => {
                same(Some(&self.target.resource_version), resource_version)?;
                let target = self.edit_target();
                target.holding = Holding::Held(hold.clone());
                target.paused |= pause;
            }
            Action::DropHold { resource_version, unpause, completed } => {
                same(Some(&self.target.resource_version), resource_version)?;
                let target = self.edit_target();
                target.holding = Holding::Free;
                target.paused &= !unpause;
                if let Some(completed) = completed {
                    target.completed.clone_from(completed);
                }
            }
            Action::Scale { group, uid, resource_version, replicas, down, deletes_when_scaled } => {
                let index =
                    self.target.groups.iter().position(|found| found.name == *group).ok_or(Refusal::NotFound)?;
                // A patch that would change the UID is invalid, not a conflict.
                require(self.target.groups[index].uid == *uid, Refusal::Other)?;
                let current = &self.target.groups[index].resource_version;
                require(resource_version.as_ref().is_none_or(|version| version == current), Refusal::Conflict)?;
                let group = &mut self.edit_target().groups[index];
                // A field changes its manager only with its value.
                group.scaled_by.take_if(|_| group.replicas != *replicas);
                (group.replicas, group.scaled_down, group.deletes_when_scaled) =
                    (*replicas, *down, *deletes_when_scaled);
                group.rollouts.held |= down;
            }
            Action::ReleaseRollouts { uid, .. } => {
                let index = self.target.groups.iter().position(|found| found.uid == *uid).ok_or(Refusal::Other)?;
                self.edit_target().groups[index].rollouts.held = false;
            }
            Action::CreatePlaceholder(name) => {
                require(!self.pods.contains_key(name), Refusal::AlreadyExists)?;
                let owner =
                    Owner { kind: self.target.kind.to_string(), name: "idm".into(), uid: caller.target.clone() };
                self.create_pod(Pod {
                    name: name.clone(),
                    purpose: Purpose::Placeholder,
                    owner: Some(owner),
                    ..Pod::default()
                });
            }
            Action::ReleaseSwap { name, uid, swap } => {
                same(self.pods.get(name).map(|pod| &pod.uid), uid)?;
                self.released.insert(uid.clone(), (**swap).clone());
            }
            Action::SaveLastWrites { member, sealed } => {
                self.secrets_of(caller).last_writes.insert(member.clone(), sealed.0.parse().unwrap());
            }
            Action::DeletePod { name, uid, why } => {
                same(self.pods.get(name).map(|pod| &pod.uid), uid)?;
                self.delete_pod(name, matches!(why, Eviction::Stop | Eviction::Restart).then_some(GRACE_SECONDS));
            }
            Action::CreateJob(order) => {
                self.create_job(caller.restore.id().uid, caller.target, caller.restore.spec.dry_run, order)?
            }
            Action::DeleteJob { name, uid } => self.delete_job(name, uid)?,
            Action::CreateClaim { member } => {
                require(!self.claims.contains_key(&claim_of(member)), Refusal::AlreadyExists)?;
                self.create_claim(member);
            }
            Action::DeleteClaim { name, uid } => {
                same(self.claims.get(name).map(|claim| &claim.uid), uid)?;
                self.delete_claim(name);
            }
            Action::SetFinalizers { claim, resource_version, keep, .. } => {
                same(self.claims.get(claim).map(|claim| &claim.resource_version), resource_version)?;
                self.set_finalizers(claim, keep.clone());
            }
            Action::GrowClaim { claim, uid, bytes } => {
                require(self.claims.get(claim).ok_or(Refusal::NotFound)?.uid == *uid, Refusal::Other)?;
                self.edit_claim(claim).requested_bytes = *bytes;
            }
            Action::RetainVolume { volume, uid, .. } => {
                same(self.storage.volumes.get(volume).map(|volume| &volume.uid), uid)?;
                let volume = self.storage.edit().volumes.get_mut(volume).unwrap();
                (volume.retained, volume.kept_by) = (true, Some(caller.restore.id().uid));
            }
            Action::SetExpandSecret { .. } => unreachable!("the storage class names no expansion Secret"),
            Action::CreateSealingKey => {
                let key = self.serial();
                self.secrets_of(caller).sealing_key.get_or_insert(key);
            }
            Action::SaveIdentity { member, sealed } => {
                self.secrets_of(caller).identities.insert(member.clone(), sealed.0.clone());
            }
            Action::ForgetIdentities { target, members } => {
                let secrets = self.secrets.entry(target.clone()).or_default();
                secrets.sealing_key = None;
                secrets.last_writes.clear();
                secrets.identities.retain(|member, _| !members.contains(member));
            }
            Action::PublishCertificate { member, certificate } => {
                self.pins.insert(member.clone(), Key::of(&certificate.0));
            }
            Action::DeleteAdminSecret => self.ledger.of(&caller.restore.id().uid).deleted_admin_secret = true,
        }
        Ok(Effect::Other)
    }

    pub fn apply_for_backup(&mut self, backup: &Uid, action: &Action) -> Result<(), Refusal> {
        require(self.admits(action), Refusal::Other)?;
        match action {
            Action::CreateJob(order) => self.create_job(backup.clone(), &self.target.uid.clone(), true, order),
            Action::DeleteJob { name, uid } => self.delete_job(name, uid),
            _ => unreachable!("a backup would {action}"),
        }
    }

    pub fn create_pod(&mut self, pod: Pod) -> Uid {
        let (uid, created) = (self.new_uid(), self.clock.api_time(0));
        self.pods.edit().insert(pod.name.clone(), Pod { uid: uid.clone(), created, ..pod });
        uid
    }

    pub fn create_claim(&mut self, member: &PodName) -> Uid {
        let uid = self.new_uid();
        let claim = Claim {
            name: claim_of(member),
            uid: uid.clone(),
            resource_version: uid.to_string(),
            labels: self.target.group_of(member).unwrap().labels.clone(),
            created: self.clock.api_time(0),
            finalizers: vec![CLAIM_PROTECTION.to_owned()],
            class: Some(CLASS.to_owned()),
            exclusive: self.scenario.sharing == Sharing::ReadWriteOncePod,
            requested_bytes: CLAIM_BYTES,
            ..Claim::default()
        };
        self.note(format_args!("claim {} is made, as {uid}", claim.name));
        self.claims.edit().insert(claim.name.clone(), claim);
        uid
    }

    pub fn delete_claim(&mut self, name: &ClaimName) {
        let now = self.clock.api_time(0);
        self.edit_claim(name).deleted.get_or_insert(now);
    }

    pub fn set_finalizers(&mut self, name: &ClaimName, finalizers: Vec<String>) {
        let claim = self.edit_claim(name);
        claim.finalizers = finalizers;
        if claim.deleted.is_none() || !claim.finalizers.is_empty() {
            return;
        }
        let claim = self.claims.edit().remove(name).unwrap();
        self.note(format_args!("claim {name} is gone"));
        if let Some(volume) = claim.volume.filter(|volume| !self.storage.volumes[volume].retained) {
            self.storage.edit().volumes.remove(&volume);
        }
    }

    fn is_current(&self, seen: &KanidmRestore) -> Result<(), Refusal> {
        let stored = self.restores.get(&seen.id().uid);
        same(stored.map(|stored| &stored.metadata.resource_version), &seen.metadata.resource_version)
    }

    fn secrets_of(&mut self, caller: &Caller) -> &mut Secrets {
        self.secrets.entry(caller.target.clone()).or_default()
    }

    fn delete_job(&mut self, name: &JobName, uid: &Uid) -> Result<(), Refusal> {
        same(self.jobs.get(name).map(|job| &job.uid), uid)?;
        self.jobs.edit().remove(name);
        Ok(())
    }

    fn create_job(&mut self, restore: Uid, target: &Uid, dry_run: bool, order: &JobOrder) -> Result<(), Refusal> {
        require(!self.jobs.contains_key(&order.name), Refusal::AlreadyExists)?;
        let uid = self.new_uid();
        let assignment = Assignment {
            restore: restore.clone(),
            task: TaskKind::from(&order.work),
            member: order.member.clone(),
            dry_run,
        };
        let (name, created) = (order.name.clone(), self.clock.api_time(0));
        let job = Job { name, uid: uid.clone(), assignment, created, terminating: false, finished: false };
        self.jobs.edit().insert(order.name.clone(), job);
        self.errands.insert(uid, Rc::new(Errand { restore, target: target.clone(), order: order.clone() }));
        Ok(())
    }
}
