//! A backup is of the primary. Once it is stored, each secondary is asked for writes that the primary had not pulled.

use api::{
    Comparing, MissingWrites, PodName,
    protocol::{BackedUp, Report, Survey, TaskKind, Work},
};

use super::jobs::{Jobs, Stop};
use crate::{
    plan::{
        Action, after, primary,
        runner::{Poll, Slot},
        together,
        world::{Claim, World},
    },
    target::Target,
};

/// The file is as good without the answers.
const PATIENCE_SECONDS: i64 = 60;

pub struct Outcome {
    pub stored: BackedUp,
    pub lacks: Vec<MissingWrites>,
    pub unasked: Vec<PodName>,
}

pub fn lacking(MissingWrites { member, since }: &MissingWrites) -> String {
    format!("It lacks the writes made on {member} since {since:.0}.")
}

/// Goes on once the file is stored, and they have answered or had their time.
pub fn store_and_compare(jobs: &Jobs) -> Result<Outcome, Stop> {
    if let Some(comparing) = &jobs.saved.comparing {
        return compare(jobs, comparing);
    }
    let stored = jobs.store()?;
    let until = after(jobs.runner.now, PATIENCE_SECONDS).min(jobs.deadline);
    let comparing = Comparing { stored, until, answers: Default::default() };
    compare(jobs, &comparing).map_err(|_| jobs.save(|saved| saved.comparing = Some(comparing)))
}

fn compare(jobs: &Jobs, Comparing { stored, until, answers }: &Comparing) -> Result<Outcome, Stop> {
    let (runner, world) = (jobs.runner, jobs.runner.world);
    let target = jobs.target().ok().filter(|_| stored.watermark.is_some());
    let mut open = target.map(|target| secondaries(target, world)).unwrap_or_default();
    open.retain(|(member, _)| !answers.contains_key(member));
    let slots = || open.iter().map(|(member, claim)| Slot::new(TaskKind::Survey, member, Some(claim)));

    let is_free = target.is_some_and(|target| primary::holder(target, world).is_none());
    if runner.now < *until && is_free && !open.is_empty() {
        runner.keep_only(|job| slots().find(|slot| job.task == slot.task && job.member == *slot.member))?;
        together(slots().map(|slot| ask(jobs, slot, stored).map_err(|stop| stop.or_wake_at(*until))))?;
    }
    let lacks = answers.iter().filter_map(|(it, since)| Some(MissingWrites { member: it.clone(), since: (*since)? }));
    let unasked = open.into_iter().map(|(member, _)| member).collect();
    Ok(Outcome { stored: stored.clone(), lacks: lacks.collect(), unasked })
}

/// Goes on only if the member cannot be asked.
fn ask(jobs: &Jobs, slot: Slot, stored: &BackedUp) -> Result<(), Stop> {
    let runner = jobs.runner;
    Err(match runner.poll(slot) {
        Poll::Reported(Report::Surveyed { member, .. }) => jobs.save(|saved| {
            let since = member.unreplicated_since.filter(|since| *since < stored.file.taken_at && !member.is_read_only);
            saved.comparing.iter_mut().for_each(|it| it.answers.extend([(slot.member.clone(), since)]));
        }),
        Poll::Reported(_) | Poll::Lost(_) => return Ok(()),
        Poll::Due => {
            let survey = Work::Survey(Survey { compare_with: stored.watermark.clone(), ..Survey::default() });
            let Ok(order) = runner.order(slot, survey, slot.member) else { return Ok(()) };
            Stop::act(Action::CreateJob(order.into()))
        }
        Poll::Waiting(wait) => wait.into(),
        Poll::Running(_) => runner.working(slot).into(),
    })
}

/// Those that a failed restore has stopped count too, unless they are stale, and so are meant to differ.
fn secondaries<'a>(target: &Target, world: &'a World) -> Vec<(PodName, &'a Claim)> {
    let terms = target.holding.hold().map(|hold| &hold.terms);
    let members = target.groups.iter().filter(|_| terms.is_none_or(|terms| !terms.stale)).flat_map(|group| {
        let before = terms.and_then(|terms| terms.groups.iter().find(|it| it.uid == group.uid));
        (0..before.map_or(0, |it| it.replicas).max(group.replicas)).map(move |position| (group, group.member(position)))
    });
    let primary = target.groups.first().map(|group| group.member(0));
    let with_volume = members.filter(|(_, member)| Some(member) != primary.as_ref()).filter_map(|(group, member)| {
        let claim = world.claims.get(&group.workload.as_ref().ok()?.data.claim_of(&member))?;
        (claim.volume.is_some() && claim.deleted.is_none() && !claim.exclusive).then_some((member, claim))
    });
    with_volume.collect()
}
