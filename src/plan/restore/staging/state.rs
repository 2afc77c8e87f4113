//! What Staging has learnt so far.

use std::collections::BTreeMap;

use api::{
    Failure, Member, PodName, Reason, StagedFacts, Supplier,
    protocol::{Locking, Supply, Surveyed, TaskKind},
};
use derive_more::{AsMut, AsRef};
use jiff::Timestamp;
use uuid::Uuid;

use super::surveys;
use crate::plan::{
    restore::{
        context::{Context, PhaseContext},
        preflight::starts,
        shared::{discard::StagingLeft, fence::Fence, supply, tasks},
    },
    runner::Slot,
};

#[derive(Clone, Debug, PartialEq, AsRef, AsMut)]
pub struct Staging {
    /// It stands only if the members had to stop first.
    #[as_ref]
    #[as_mut]
    pub fence: Fence,
    pub staging_left: StagingLeft,
    /// The members whose Job has answered, and what it found on their volumes.
    pub surveys: BTreeMap<PodName, Option<Surveyed>>,
    pub staged: Option<StagedFacts>,
    /// Secondaries whose volume could not be mounted for a survey.
    pub unreachable: Vec<PodName>,
    /// When to look again for changes that were still on their way to the primary.
    pub recheck_at: Option<Timestamp>,
    pub sealing_key_made: bool,
    /// The size that the primary's PVC was last asked to grow to.
    pub growing_to: Option<u64>,
    /// Secondaries whose survey could not reach the primary, and is run again with their labels.
    pub redialled: Vec<PodName>,
    pub verdict: Option<Verdict>,
    pub safety_backup_done: bool,
    /// What the verdict has changed has been tried too.
    pub preflight_done: bool,
}

/// How the restore will go, once every check has passed.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub supplier: Supplier,
    pub locking: Locking,
}

impl Staging {
    pub fn has_answer(&self, member: &Member) -> bool {
        self.surveys.contains_key(&member.name)
    }

    pub fn survey_of(&self, member: &PodName) -> Option<&Surveyed> {
        self.surveys.get(member)?.as_ref()
    }

    /// The survey of an unreachable member gets an empty volume.
    pub fn slot<'a>(&self, context: &Context<'a>, task: TaskKind, member: &'a Member) -> Slot<'a> {
        let slot = tasks::slot(context, task, member);
        let is_given_up = task == TaskKind::Survey && self.unreachable.contains(&member.name);
        // A pull needs the volume only if the configuration is on it.
        let is_needless =
            task == TaskKind::Pull && self.survey_of(&member.name).is_none_or(|it| it.files_on_volume.is_empty());
        Slot { claim: slot.claim.filter(|_| !is_given_up && !is_needless), ..slot }
    }

    /// Whether a supply Job runs for the surveys to reach. It needs the primary's node, and must not be in the way of
    /// another restore.
    pub fn tries_supply(&self, context: &Context) -> bool {
        let primary = context.progress.members.first().and_then(|primary| context.member_pod(&primary.name));
        let is_free = context.has_hold() || context.world.target.as_ref().is_some_and(|it| it.holding.hold().is_none());
        let is_needed = context.progress.may_copy && !context.replicates() && self.verdict.is_none();
        let has_surveys = context.secondaries().any(|member| !surveys::is_remembered(context, member));
        is_needed
            && is_free
            && has_surveys
            && primary.is_some_and(|pod| pod.node.is_some() && pod.termination.is_none())
    }

    pub fn awaits<'a>(&self, context: &Context<'a>, task: TaskKind, member: &'a Member) -> Option<Slot<'a>> {
        let is_open = match task {
            TaskKind::Stage | TaskKind::Review | TaskKind::Survey => !self.has_answer(member),
            TaskKind::List | TaskKind::Fetch | TaskKind::History => !self.has_answer(member),
            TaskKind::Backup => return (!self.safety_backup_done).then(|| self.slot(context, task, member)),
            TaskKind::Pull => context.progress.members.first().is_some_and(|primary| !self.has_answer(primary)),
            TaskKind::Supply => {
                return self.tries_supply(context).then(|| supply::slot(context, member, Supply::Trial));
            }
            TaskKind::Schedule | TaskKind::Start => {
                return (!self.preflight_done && !context.is_exclusive()).then(|| starts::slot(context, task, member));
            }
            _ => false,
        };
        (is_open && self.verdict.is_none()).then(|| self.slot(context, task, member))
    }
}

pub struct Findings<'a> {
    /// Of the data that the primary will hold.
    pub domain_uuid: Uuid,
    pub staged: Option<&'a StagedFacts>,
    pub primary: &'a Surveyed,
    pub others: Vec<(&'a Member, &'a Surveyed)>,
    /// Members that an earlier restore surveyed. All that is known of them is in its hold.
    pub remembered: Vec<&'a Member>,
}

impl<'a> Findings<'a> {
    pub fn surveys(&self) -> impl Iterator<Item = &'a Surveyed> {
        std::iter::once(self.primary).chain(self.others.iter().map(|(_, survey)| *survey))
    }

    pub fn gather(context: &PhaseContext<'a, Staging>, primary: &Member) -> Result<Self, Failure> {
        let unusable = || {
            let message = format!(
                "The database of {} is missing or damaged, so nothing can be rebuilt from it. Restore a backup instead.",
                primary.name
            );
            Failure::new(Reason::PrimaryUnusable, message)
        };
        let (state, others) = (context.state, context.others());
        let (staged, primary) = (state.staged.as_ref(), state.survey_of(&primary.name).ok_or_else(unusable)?);
        Ok(Self {
            domain_uuid: staged.map(|staged| staged.domain_uuid).or(primary.domain_uuid).ok_or_else(unusable)?,
            staged,
            primary,
            others: others.iter().filter_map(|member| Some((member, state.survey_of(&member.name)?))).collect(),
            remembered: others.iter().filter(|member| surveys::is_remembered(context, member)).collect(),
        })
    }
}
