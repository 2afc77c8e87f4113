//! What the surveys have found.

use api::{Failure, Member, Reason, StagedFacts, protocol::Surveyed};
use uuid::Uuid;

use super::{TargetContext, surveys};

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

    pub fn gather(context: &TargetContext<'a>, primary: &Member) -> Result<Self, Failure> {
        let unusable = || {
            let message = format!(
                "The database of {} is missing or damaged, so nothing can be rebuilt from it. Restore a backup instead.",
                primary.name
            );
            Failure::new(Reason::PrimaryUnusable, message)
        };
        let (progress, others) = (context.progress, context.others());
        let (staged, primary) = (progress.staged.as_ref(), progress.survey_of(&primary.name).ok_or_else(unusable)?);
        Ok(Self {
            domain_uuid: staged.map(|staged| staged.domain_uuid).or(primary.domain_uuid).ok_or_else(unusable)?,
            staged,
            primary,
            others: others.iter().filter_map(|member| Some((member, progress.survey_of(&member.name)?))).collect(),
            remembered: others.iter().filter(|member| surveys::is_remembered(context, member)).collect(),
        })
    }
}
