//! Reads each member's configuration and identity, and saves the identity before its PVC can go.

use api::{
    Allowance, Member, Reason, Role,
    protocol::{Link, Peer, Pull, Report, Supply, Survey, Surveyed, TaskKind, Work},
};
use model::Message;
use uuid::Uuid;

use super::{Check, Context, Progress, Stop, TargetContext};
use crate::plan::{
    Action, Cause, after,
    restore::shared::{exchange, supply, tasks},
};

/// How long a volume that the restore can do without may keep its survey from starting.
const PATIENCE_SECONDS: i64 = 60;

#[derive(Debug)]
struct Replicating;

impl Cause for Replicating {
    fn reason(&self) -> Reason {
        Reason::AwaitingReplication
    }

    fn message(&self, _: &str) -> Message {
        Message::new("A secondary has recent changes. Giving them time to reach the primary.")
    }
}

/// Whether a supply Job runs for the surveys to reach. It needs the primary's node, and must not be in the way of
/// another restore.
pub fn tries_supply(context: &Context) -> bool {
    let primary = context.progress.members.first().and_then(|primary| context.member_pod(&primary.name));
    let is_free = context.has_hold() || context.hold().is_none();
    let is_needed = context.progress.may_copy && !context.replicates() && context.progress.supplier.is_none();
    let has_surveys = context.secondaries().any(|member| !is_remembered(context, member));
    is_needed && is_free && has_surveys && primary.is_some_and(|pod| pod.node.is_some() && pod.termination.is_none())
}

/// For a rebuild, which stages nothing.
pub fn primary(context: &TargetContext, primary: &Member) -> Check {
    if let Some(until) = context.progress.recheck_at.filter(|until| context.now < *until) {
        return Err(Replicating.until(until).into());
    }
    let check_refresh = context.has_secondaries();
    let survey = Survey { report_watermark: true, check_refresh, ..Survey::default() };
    Err(match tasks::run(context, primary, Work::Survey(survey))? {
        Report::Surveyed { member, .. } => save(context, primary, Some(*member)),
        other => tasks::refusal(other),
    })
}

pub fn other(context: &TargetContext, member: &Member) -> Check {
    if context.progress.is_surveyed(member) {
        return Ok(());
    }
    if context.other_running_hold().is_some() || is_remembered(context, member) {
        return Err(save(context, member, None));
    }
    let primary = context.progress.survey_of(&context.primary);
    let is_leftover = member.role == Role::Leftover;
    // A spared primary is read last, with a secondary's identity, and Verifying compares them.
    let compares = !context.spares_primary();
    if primary.is_none() && (is_leftover || compares) {
        return Ok(());
    }
    if is_leftover && (context.replicates() || !primary.is_some_and(|primary| may_return(context, member, primary))) {
        return Err(save(context, member, None));
    }
    let seal = context.mode.holds_target() && !context.replicates();
    if seal && !context.progress.sealing_key_made {
        return Err(context.act_then(Action::CreateSealingKey, |progress| progress.sealing_key_made = true));
    }

    let tries = !is_leftover && tries_supply(context);
    let port = primary.and_then(|primary| primary.replication_port).filter(|_| tries);
    let trial = port.map(|port| supply::address(context, Supply::Trial).map(|address| (address, port).into()));
    let watermark = primary.and_then(|primary| primary.watermark.clone());
    let survey = Survey {
        seal,
        try_supply: trial.transpose()?,
        make_identity: !is_leftover && context.allows(Allowance::LostIdentity),
        report_watermark: context.spares_primary(),
        compare_with: watermark.filter(|_| compares && !context.found_stale()),
        check_config: !is_leftover,
        dial: !is_leftover && context.is_serving(&context.primary),
        ..Survey::default()
    };
    let report = tasks::run(context, member, Work::Survey(survey));
    Err(match report.map_err(|stop| skip_if_unreachable(context, member, stop))? {
        Report::Surveyed { member: found, sealed: Some(sealed) } => {
            context.act_then(Action::SaveIdentity { member: member.name.clone(), sealed }, |progress| {
                progress.surveys.insert(member.name.clone(), Some(slim(context, *found)));
            })
        }
        Report::Surveyed { member: found, sealed: None } => save(context, member, Some(*found)),
        _ if is_leftover => save(context, member, None),
        other => tasks::refusal(other),
    })
}

/// So that it runs by the time that the surveys do.
pub fn start_trial(context: &TargetContext) -> Check {
    let is_wanted = tries_supply(context) && !context.secondaries().all(|it| context.progress.is_surveyed(it));
    if is_wanted { supply::address(context, Supply::Trial).map(drop) } else { Ok(()) }
}

/// Its PVC may be gone by now, and the hold that was taken over has what was on it.
pub fn is_remembered(context: &Context, member: &Member) -> bool {
    context.found_stale() && context.terms().identities.contains_key(&member.name)
}

/// Certificates are large, and matter only where a rollback may have to publish them again.
pub fn slim(context: &TargetContext, mut found: Surveyed) -> Surveyed {
    if !(context.allows(Allowance::LostIdentity) && context.target.capabilities().distributes_certificates) {
        found.peers.iter_mut().for_each(|peer| peer.certificate = None);
    }
    found
}

pub fn save(context: &TargetContext, member: &Member, found: Option<Surveyed>) -> Stop {
    let found = found.map(|found| slim(context, found));
    context.save(|progress| drop(progress.surveys.insert(member.name.clone(), found)))
}

/// A leftover is worth a survey only if the primary has a peer to spare, and its own template still works.
fn may_return(context: &TargetContext, leftover: &Member, primary: &Surveyed) -> bool {
    primary.peers.len() > context.secondaries().count()
        && context.target.group_of(&leftover.name).is_some()
        && context.claim(leftover).is_some_and(|claim| claim.volume.is_some() && claim.deleted.is_none())
        && context.progress.attempts.last(TaskKind::Survey, &leftover.name).is_none()
}

/// Goes on without a volume that cannot be mounted, where the restore may.
fn skip_if_unreachable(context: &TargetContext, member: &Member, stop: Stop) -> Stop {
    let (runner, is_leftover) = (context.runner(), member.role == Role::Leftover);
    let dispensable = is_leftover
        || (context.allows(Allowance::LostIdentity) && !context.progress.unreachable.contains(&member.name));
    let job = tasks::job(context, TaskKind::Survey, member);
    let Some(job) = job.filter(|_| dispensable) else { return stop };
    let due = after(job.created, PATIENCE_SECONDS);
    let started = runner.pod(job).is_some_and(|pod| pod.running_since().is_some());
    match stop {
        Stop::Wait(_) if started => stop,
        Stop::Wait(_) if context.now < due => stop.or_wake_at(due),
        Stop::Wait(_) if is_leftover => save(context, member, None),
        Stop::Wait(_) => context.save(|progress| progress.unreachable.push(member.name.clone())),
        other => other,
    }
}

pub fn pull_primary(context: &TargetContext, primary: &Member) -> Check {
    let progress = context.progress;
    if context.others().is_empty() {
        // Nothing will be filled, so nothing need be known.
        let unread = Surveyed { domain_uuid: Some(Uuid::nil()), ..Surveyed::default() };
        return Err(save(context, primary, Some(unread)));
    }
    if !context.others().iter().all(|member| progress.is_surveyed(member)) {
        return Ok(());
    }
    let has_identity = |member: &&Member| is_remembered(context, member) || peer(progress, member).is_some();
    let Some(puller) = context.secondaries().find(has_identity) else {
        let message = "No secondary has a replication identity that can be read. Restore with spec.allow: [LostIdentity], which stops the primary to read its volume.";
        return Err(Stop::fail(Reason::LostIdentity, message));
    };
    if tasks::job(context, TaskKind::Pull, puller).is_none() && !context.is_serving(&primary.name) {
        return Err(exchange::starting(context, &primary.name));
    }
    Err(match tasks::run(context, puller, Work::Pull(Pull { primary: primary.name.clone() }))? {
        // Each secondary's handshake shows whether the primary does trust it.
        Report::Surveyed { member: found, .. } => {
            let peers = context.secondaries().filter_map(|member| peer(progress, member)).collect();
            save(context, primary, Some(Surveyed { peers, ..*found }))
        }
        other => tasks::refusal(other),
    })
}

fn peer(progress: &Progress, member: &Member) -> Option<Peer> {
    let survey = progress.survey_of(&member.name)?;
    let (url, pin) = survey.origin.clone().zip(survey.identity.fingerprint())?;
    Some(Peer { url, pin, link: Link::MutualPull, certificate: None })
}
