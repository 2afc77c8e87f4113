//! With every member surveyed: the last refusals before anything stops, and how the restore will go.

use api::{
    Allowance, Failure, Member, Problems, Reason, Supplier,
    protocol::{Fingerprint, IdentityChoice, Locking, Surveyed, TaskKind},
};
use model::text::{sentence, size};

use super::{
    Check, Context, Progress, Stop, TargetContext, certificates, claims, findings::Findings, identities, replication,
};
use crate::plan::{
    after,
    restore::shared::{asking, last_writes, memory, provisioning, refusals, supply},
};

/// Kanidm pulls every 15 s by default, so a change has had two chances by now.
const REPLICATION_SECONDS: i64 = 35;

/// The save that ends Staging.
pub fn reach(context: &TargetContext, primary: &Member) -> Check<Stop> {
    let found = Findings::gather(context, primary)?;
    replication::check(context, &found)?;
    let mut update = context.edited(|progress| {
        progress.attempts = Default::default();
        progress.surveys.clear();
        // Once the primary runs again, Verifying cannot read it. Of one that was down, SELinux has not been asked.
        // A swap is handed what the secondaries have beyond this, which spares it a Job.
        if context.is_exclusive() || !context.was_ready(&primary.name) || context.mode.reads_source() {
            let last_read = Surveyed { watermark: found.primary.watermark.clone(), ..Surveyed::default() };
            progress.surveys.insert(primary.name.clone(), Some(last_read));
        }
    });
    let (progress, mut problems) = (&mut *update, Problems::default());
    problems.note("primary", can_supply(context).and_then(|()| would_be_accepted(context, &found)));
    let trust =
        problems.note("replication", replicates(context, &found).and_then(|()| trust(context, &found, progress)));
    let (identity, fingerprint) = trust.unwrap_or((IdentityChoice::Own, None));
    problems.note("certificates", certificates::check(context, &found, fingerprint.as_ref(), progress));
    certificates::redial(context, &found, fingerprint.as_ref())?;

    match nothing_unreplicated(context, primary, &found) {
        Err(Stop::Fail { failure, .. }) => problems.add("writes", failure),
        other => other?,
    }
    problems.note("dials", certificates::check_dials(context, &found, fingerprint.as_ref()));
    problems.note("external peers", refusals::external_peers(context, &identities::external_peers(context, &found)));
    let locking = choose_locking(context, &found, progress);
    if context.replicates() {
        replication::begin(context, &found, progress);
    } else {
        problems.note("files", claims::keep_irreplaceable(context, &found, progress));
        problems.note("unread", claims::no_unread_sole_copy(context, &found));
        claims::keep_backups(context, &found, progress);
        problems.note("volumes", provisioning::check(&Context { progress, ..**context }));
    }
    if let Some(first) = problems.0.first().map(|problem| problem.failure.clone()) {
        // The terms stay as they were, since a hold that was taken over may outlive this restore.
        let saving = context
            .edited(|progress| problems.0.into_iter().for_each(|it| progress.problems.add(it.about, it.failure)));
        return Err(Stop::Fail { failure: first, saving: Some(saving) });
    }

    let data_bytes = found.staged.map(|staged| staged.data_bytes).or(found.primary.data_bytes).unwrap_or(0);
    let replication_port = found.primary.replication_port;
    choose_seeding(context, &found, data_bytes, progress);
    if asking::is_needed(context, primary) {
        (progress.asking.port, progress.asking.is_reachable) = (found.primary.https_port, found.primary.answered);
    }
    let (domain_uuid, poll_seconds) = (found.domain_uuid, found.primary.poll_seconds);
    let supplier = Supplier { domain_uuid, identity, fingerprint, poll_seconds, replication_port, data_bytes };
    (update.supplier, update.locking) = (Some(supplier), locking);
    Ok(Stop::Save(update))
}

fn trust(
    context: &TargetContext,
    found: &Findings,
    progress: &mut Progress,
) -> Result<(IdentityChoice, Option<Fingerprint>), Failure> {
    if context.replicates() {
        return Ok((IdentityChoice::Own, found.primary.identity.fingerprint()));
    }
    progress.terms.replaced_certificates.clear();
    let (identity, fingerprint) = identities::of_primary(context, found, progress)?;
    identities::of_others(context, found, fingerprint.as_ref(), progress)?;
    Ok((identity, fingerprint))
}

/// A rebuild would stop the only members that serve, for a primary that it does nothing to mend.
fn can_supply(context: &TargetContext) -> Result<(), Failure> {
    let crashing =
        context.member_pod(&context.primary).filter(|pod| !pod.ready && pod.termination.is_none() && pod.restarts > 0);
    let Some(trouble) = crashing.and_then(|pod| pod.trouble.as_ref()).filter(|_| !context.mode.reads_source()) else {
        return Ok(());
    };
    let message = format!(
        "{} keeps crashing, so nothing can be rebuilt from it: {} Mend it, or restore a backup instead.",
        context.primary,
        sentence(trouble)
    );
    Err(Failure::new(Reason::PrimaryUnusable, message))
}

fn would_be_accepted(context: &TargetContext, found: &Findings) -> Result<(), Failure> {
    let Some(flaw) = &found.primary.refresh_flaw else { return Ok(()) };
    let message = format!(
        "No secondary would accept the data of {}: {flaw}. Take a backup and restore it, which drops such references.",
        context.primary
    );
    Err(Failure::new(Reason::FailedVerify, message))
}

fn choose_seeding(context: &TargetContext, found: &Findings, data_bytes: u64, progress: &mut Progress) {
    progress.may_copy &= found.primary.replication_port.is_some();
    let unsupplied = found.others.iter().find_map(|(member, it)| Some((&member.name, it.supply_error.as_ref()?)));
    if let Some((member, error)) = unsupplied {
        supply::give_up(progress, &format!("{member} cannot reach the supply Job on the replication port: {error}"));
    }
    if progress.may_copy || context.replicates() || !context.has_secondaries() {
        return;
    }
    supply::too_large_to_refresh(data_bytes).iter().for_each(|warning| progress.warn(warning));
    // A stage Job that has the primary's own limit has tried this, and has failed if it does not fit.
    let was_tried = context.mode.reads_source()
        && !context.progress.may_copy
        && !context.spec().jobs.resources.limits.contains_key("memory");
    if !was_tried && !memory::primary_can_supply(context, data_bytes, 1) {
        let needed = size(memory::to_supply(data_bytes, 1));
        progress.warn(format!(
            "The primary may run out of memory while it fills a secondary, which takes about {needed}. If it does, raise its limit."
        ));
    }
}

fn replicates(context: &TargetContext, found: &Findings) -> Result<(), Failure> {
    if found.primary.origin.is_some() || !context.has_secondaries() {
        return Ok(());
    }
    let message = format!(
        "The target has several members, and the configuration of {} has no [replication] section. Configure replication, scale to one member, or set spec.targetRef.configPath.",
        context.primary
    );
    Err(Failure::new(Reason::InvalidConfiguration, message))
}

/// A change too young to judge is given time, once, to reach the primary. A swap takes it across itself.
fn nothing_unreplicated(context: &TargetContext, primary: &Member, found: &Findings) -> Check {
    let is_allowed = context.allows(Allowance::UnreplicatedWrites);
    let Some(watermark) = found.primary.watermark.as_ref().filter(|_| !is_allowed) else { return Ok(()) };
    if context.rewinds_all() {
        let too_far = found.others.iter().find(|(_, survey)| survey.too_far_ahead);
        return too_far.map_or(Ok(()), |(member, _)| Err(last_writes::too_far_ahead(&member.name).into()));
    }
    let ahead: Vec<_> =
        found.others.iter().filter_map(|(member, survey)| Some((*member, survey.unreplicated_since?))).collect();
    let is_overdue = |since| after(since, REPLICATION_SECONDS) <= watermark.read_at;
    if let Some((member, since)) = ahead.iter().find(|(_, since)| is_overdue(*since)) {
        let message = format!(
            "{} holds changes, since {since:.0}, that the primary does not have, and the restore could destroy them. Repair replication, or restore with spec.allow: [UnreplicatedWrites] (cleanup.volumes: Retain keeps a copy).",
            member.name
        );
        return Err(Stop::fail(Reason::UnreplicatedWrites, message));
    }
    let may_wait = context.progress.recheck_at.is_none() && !context.mode.reads_source();
    let Some(youngest) = ahead.iter().map(|(_, since)| *since).max().filter(|_| may_wait) else {
        return Ok(());
    };
    Err(context.save(|progress| {
        progress.recheck_at = Some(after(youngest.min(context.now), REPLICATION_SECONDS + 1));
        for member in ahead.iter().map(|(member, _)| *member).chain([primary]) {
            progress.surveys.remove(&member.name);
            progress.attempts.add(TaskKind::Survey, &member.name, "changes were still on their way", context.now);
        }
    }))
}

/// A lock that has not been seen cannot be relied on, whether the primary is down or locks do not cross pods.
fn choose_locking(context: &TargetContext, found: &Findings, progress: &mut Progress) -> Locking {
    if context.is_exclusive() && !context.spares_primary() {
        return Locking::Stopped;
    }
    // A rebuild exchanges no files.
    if !context.mode.reads_source() || found.primary.lock_seen {
        return Locking::Online;
    }
    if context.is_serving(&context.primary) {
        progress.warn("File locks do not cross pods on the primary's volume, so the restore must stop the primary first. The outage is longer by one Job.");
    }
    Locking::Stopped
}
