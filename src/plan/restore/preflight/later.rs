//! The writes that are still to come, and when each takes its share of a quota.

use std::net::Ipv4Addr;

use api::{
    Failure, Member, Mode, Role,
    protocol::{
        Author, Certificate, IdentityChoice, Locking, SealedIdentity, SealedWrites, Seed, Supply, Survey, TaskKind,
        Work,
    },
};
use jiff::Timestamp;
use uuid::Uuid;

use super::{TargetContext, starts};
use crate::{
    plan::{
        Action, Eviction, Trial,
        restore::shared::{
            asking,
            fence::{self, Primary},
            members, supply, tasks,
        },
        runner::Slot,
        source,
    },
    target::Hold,
};

pub struct Later {
    pub trial: Trial,
    pub load: Load,
}

impl Later {
    pub fn task(&self) -> Option<TaskKind> {
        if let Trial::Own(Action::CreateJob(order)) = &self.trial { Some((&order.work).into()) } else { None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    /// A Secret or a PVC, from its creation on. A patch or a pod's deletion, which costs nothing.
    Lasting,
    /// `runs`: it has a pod now.
    Member {
        is_primary: bool,
        runs: bool,
    },
    Placeholder,
    Job(Batch),
    /// It runs beside other Jobs, and the restore can do without it.
    Supply,
}

/// Jobs that may exist at one time.
#[derive(Clone, Copy, PartialEq)]
pub enum Batch {
    Staging,
    Swap,
    Seeds,
}

pub fn writes(context: &TargetContext) -> Result<Vec<Later>, Failure> {
    let (mut later, is_staged) = (Writes { context, list: Vec::new() }, context.progress.supplier.is_some());
    later.stopping();
    let may_supply =
        if is_staged { context.progress.may_copy && !context.replicates() } else { supply::is_possible(context) };
    if let Some(primary) = context.progress.members.first().filter(|_| may_supply) {
        // As the rebuild will name it.
        let slot = Slot { is_repeat: true, ..tasks::slot(context, TaskKind::Supply, primary) };
        let order = tasks::order(context, slot, Work::Supply(Supply::Copies))?;
        later.add(Action::CreateJob(order.into()), Load::Supply);
    }
    for member in &context.progress.members {
        if !is_staged {
            later.staging(member)?;
        }
        match member.role {
            Role::Primary => later.swap(member)?,
            Role::Secondary if context.replicates() => later.follow(member)?,
            Role::Leftover if context.replicates() => {}
            Role::Secondary | Role::Leftover => later.rebuild(member)?,
        }
        if member.role == Role::Primary && asking::is_needed(context, member) {
            later.job(member, Work::Ask((Ipv4Addr::LOCALHOST, 0).into()), Batch::Seeds)?;
        }
        // The primary starts even in a target that is scaled to zero.
        if member.role != Role::Leftover {
            let (is_primary, runs) = (member.role == Role::Primary, context.member_pod(&member.name).is_some());
            let load = Load::Member { is_primary, runs };
            later.list.push(Later { trial: Trial::MemberPod(member.name.clone()), load });
        }
    }
    Ok(later.list)
}

struct Writes<'a> {
    context: &'a TargetContext<'a>,
    list: Vec<Later>,
}

impl Writes<'_> {
    fn add(&mut self, action: Action, load: Load) {
        self.list.push(Later { trial: Trial::Own(action), load });
    }

    fn job(&mut self, member: &Member, work: Work, batch: Batch) -> Result<(), Failure> {
        let slot = tasks::slot(self.context, TaskKind::from(&work), member);
        // With no member stopped, every Job runs beside them all.
        let batch = if self.context.replicates() { Batch::Staging } else { batch };
        self.add(Action::CreateJob(tasks::order(self.context, slot, work)?.into()), Load::Job(batch));
        Ok(())
    }

    fn stopping(&mut self) {
        let context = self.context;
        let hold = Box::new(Hold::new(context.owner.id.clone(), context.terms().clone()));
        let pause = context.target.capabilities().pauses;
        self.add(Action::WriteHold { resource_version: String::new(), hold, pause, decisive: false }, Load::Lasting);
        if context.replicates() {
            if let Some(pod) = context.member_pod(&context.primary) {
                self.add(Action::evict(pod, Eviction::Restart), Load::Lasting);
            }
            return;
        }
        for group in &context.target.groups {
            self.add(fence::lower(group, (group.uid == context.primary_group.uid).into(), None), Load::Lasting);
        }
        let stopped =
            context.progress.members.iter().filter(|it| it.role != Role::Primary || starts::stops_primary(context));
        for pod in stopped.filter_map(|member| context.member_pod(&member.name)) {
            self.add(Action::evict(pod, Eviction::Stop), Load::Lasting);
        }
        for name in fence::names(context, Primary::Runs) {
            self.add(Action::CreatePlaceholder(name), Load::Placeholder);
        }
    }

    fn staging(&mut self, member: &Member) -> Result<(), Failure> {
        let context = self.context;
        if let Some(work) = starts::question(context, member) {
            self.job(member, work, Batch::Staging)?;
        }
        if let Some(backup) = tasks::safety_backup(context)?.filter(|_| member.role == Role::Primary) {
            self.job(member, Work::Backup(backup.into()), Batch::Swap)?;
        }
        let work = match member.role {
            Role::Primary if context.mode.reads_source() => {
                tasks::stage(context, source::origin(context.spec(), context.world)?)
            }
            Role::Primary | Role::Secondary => Work::Survey(Survey::default()),
            Role::Leftover => return Ok(()),
        };
        self.job(member, work, Batch::Staging)
    }

    fn swap(&mut self, primary: &Member) -> Result<(), Failure> {
        if !self.context.mode.reads_source() {
            return Ok(());
        }
        let swap = tasks::swap(self.context, Locking::Online, IdentityChoice::Own);
        for secondary in self.context.secondaries().filter(|_| !self.context.replicates()) {
            let (member, sealed) = (secondary.name.clone(), SealedWrites(String::new()));
            self.add(Action::SaveLastWrites { member, sealed }, Load::Lasting);
        }
        self.job(primary, Work::Swap(swap), Batch::Swap)?;
        self.job(primary, Work::Schedule, Batch::Swap)
    }

    /// A replay Job is the swap Job with another task.
    fn follow(&mut self, member: &Member) -> Result<(), Failure> {
        let author = Author { server: Uuid::nil(), since: Timestamp::UNIX_EPOCH };
        self.job(member, Work::Follow(author), Batch::Seeds)
    }

    fn rebuild(&mut self, member: &Member) -> Result<(), Failure> {
        let context = self.context;
        let (doomed, set_aside) = (members::claim_to_delete(context, member), tasks::set_aside(context, member));
        if let Some(claim) = doomed {
            self.add(Action::DeleteClaim { name: claim.name.clone(), uid: claim.uid.clone() }, Load::Lasting);
        }
        if !members::is_seeded_by_us(context, member) {
            if doomed.is_none() {
                self.job(member, Work::Clear(set_aside), Batch::Seeds)?;
            }
            // Whether a leftover is filled shows in Staging, by when members that stop first have stopped.
            let may_be_seeded = context.progress.supplier.is_none()
                && context.is_exclusive()
                && context.target.group_of(&member.name).is_some();
            if !may_be_seeded {
                return Ok(());
            }
        }
        if doomed.is_some() || context.claim(member).is_none() {
            self.add(Action::CreateClaim { member: member.name.clone() }, Load::Lasting);
        }
        self.secrets(member);
        let primary = Certificate(String::new()).fingerprint();
        let seed = Work::Seed(Seed { domain_uuid: Uuid::nil(), primary, set_aside, supply: None });
        self.job(member, seed, Batch::Seeds)
    }

    /// A real restore has them once it has noted the identities.
    fn secrets(&mut self, member: &Member) {
        let identities = &self.context.terms().identities;
        let has_them = self.context.found_stale() || matches!(self.context.mode, Mode::Real(_));
        if has_them && identities.contains_key(&member.name) {
            return;
        }
        if !self.list.iter().any(|later| later.trial == Trial::Own(Action::CreateSealingKey)) {
            self.add(Action::CreateSealingKey, Load::Lasting);
        }
        let sealed = SealedIdentity(String::new());
        self.add(Action::SaveIdentity { member: member.name.clone(), sealed }, Load::Lasting);
    }
}
