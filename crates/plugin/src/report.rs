//! A restore, written out for a person.

use api::{Blocker, KanidmRestore, KanidmRestoreSpec, KanidmRestoreStatus, Member, Operation, Phase, Reason, Role};
use api::{Secondaries, VolumePolicy, history};
use jiff::Timestamp;
use kube::ResourceExt;

use crate::page::{BAD, BOLD, GOOD, PLAIN, WARN, escape};
use crate::{Page, flags::in_place_of_fields, preview, time};

/// Everything that is known about a restore.
pub fn status(restore: &KanidmRestore, now: Timestamp) -> Page {
    let status = restore.status.clone().unwrap_or_default();
    let (dry_run, blocked) =
        if restore.spec.mode().holds_target() { ("", "Blocked:") } else { (" (dry run)", "Would block:") };
    let mut page = Page::default();
    page.field("Name", &format!("{}{dry_run}", restore.name_any())).field("Target", &restore.spec.target_ref.name);
    page.field("Phase", &status.reason.map_or(status.phase.to_string(), |why| format!("{} ({why})", status.phase)));
    // The blockers below have the same words.
    if !status.message.is_empty() && history::blocking(&status).is_empty() {
        page.message("Message", &in_place_of_fields(&status.message));
    }
    totals(&mut page, &status, now);
    if let Some(deadline) = status.deadline {
        page.field("Deadline", &format!("{} ({})", time::utc(deadline), time::left(deadline, now)));
    }
    contents(&mut page, &restore.spec, &status, now);

    let timeline = history::timeline(&status, now);
    if !timeline.is_empty() {
        let row = |span: history::Span| {
            [span.phase.to_string(), time::utc(span.start), span.length.map(time::length).unwrap_or_default()]
        };
        page.gap().table(["PHASE", "STARTED", "TOOK"], timeline.into_iter().map(row));
    }
    if !status.members.is_empty() {
        let row = |it: &Member| [it.name.to_string(), it.role.to_string(), it.state.to_string(), it.claim.to_string()];
        page.gap().table(["MEMBER", "ROLE", "STATE", "PVC"], status.members.iter().map(row));
    }
    if !(status.blockers.is_empty() && status.warnings.is_empty()) {
        blockers(page.gap(), blocked, &status.blockers).warnings(&status.warnings);
    }
    certificates(&mut page, &status);
    page
}

/// What a restore that has passed its checks would do. `diff` is the command that shows all of it.
pub fn preview(previewed: &KanidmRestore, diff: &str, now: Timestamp) -> Page {
    let (spec, status) = (&previewed.spec, previewed.status.clone().unwrap_or_default());
    let mut page = Page::default();
    let namespace = previewed.namespace().unwrap_or_default();
    page.gap().field("Target", &format!("{} in namespace {namespace}", spec.target_ref.name));
    contents(&mut page, spec, &status, now);
    if spec.swaps() && status.changes.is_none() {
        page.field("Changes", "unknown, because the live database cannot be read");
    } else if spec.swaps() {
        page.message("In full", &format!("for every change and its values, run:\n{}", escape(diff)));
    }

    let others: Vec<_> =
        status.members.iter().filter(|it| it.role != Role::Primary).map(|it| it.name.as_str()).collect();
    if let Some(primary) = status.members.iter().find(|member| member.role == Role::Primary) {
        let fate = match Operation::of(&spec.source) {
            Operation::Rebuild => "keeps its data and keeps serving",
            Operation::Restore | Operation::Undo => "restarts once, and its present database is kept for undo",
        };
        page.field("Primary", &format!("{} {fate}", primary.name));
    }
    if !status.deletes_previous.is_empty() {
        let names = status.deletes_previous.join(", ");
        page.field("Deletes", &format!("the databases kept by these restores, which then cannot be undone: {names}"));
    }
    if status.secondaries == Some(Secondaries::Replicated) {
        page.field("Secondaries", "keep serving, and pull the change; no PVC is touched");
    } else if !others.is_empty() {
        let volumes = match spec.cleanup.volumes {
            VolumePolicy::Delete => "their PVCs are deleted",
            VolumePolicy::Retain => "their PVCs are deleted and their volumes kept",
            VolumePolicy::Reuse => "their PVCs are kept",
        };
        page.field("Rebuilt", &format!("{}; {volumes}", others.join(", ")));
    }
    blockers(&mut page, "Would block:", &status.blockers).warnings(&status.warnings).gap();
    page
}

/// How a restore or a backup has ended.
pub fn ending<'a>(page: &'a mut Page, failure: Option<Reason>, message: &str) -> &'a mut Page {
    let message = in_place_of_fields(message);
    match failure {
        None => page.lead(GOOD, "Completed:", &message),
        Some(reason) => page.lead(BAD, "Failed:", &format!("{reason}: {message}")),
    }
}

/// The last lines of a restore that was followed to its end.
pub fn outcome(status: &KanidmRestoreStatus, now: Timestamp) -> Page {
    let mut page = Page::default();
    ending(page.gap(), status.reason.filter(|_| status.phase == Phase::Failed), &status.message);
    totals(&mut page, status, now);
    // The commands that were shown while it ran may have edited the restore, which no longer helps.
    if status.phase == Phase::Failed {
        blockers(&mut page, "Blocked:", &status.blockers);
    }
    certificates(&mut page, status);
    page
}

/// Each diagnosis, and every pod if there are several, since it may have had no room for them all.
pub fn blockers<'a, 'b>(page: &'a mut Page, lead: &str, all: impl IntoIterator<Item = &'b Blocker>) -> &'a mut Page {
    for Blocker { message, claim, pods, .. } in all {
        page.lead(WARN, lead, message);
        for pod in pods.iter().filter(|_| pods.len() > 1) {
            let owner = pod.top_owner.as_ref().or(pod.owner.as_ref()).map_or("no owner", String::as_str);
            page.line(PLAIN, &format!("  {claim} is used by pod {} ({}, {owner})", pod.name, pod.phase));
        }
    }
    page
}

fn contents(page: &mut Page, spec: &KanidmRestoreSpec, status: &KanidmRestoreStatus, now: Timestamp) {
    status.backup.iter().for_each(|backup| preview::backup(page, backup, now));
    if let Some(file) = &status.safety_backup {
        page.field("Safety", &format!("the data from before is in {}", file.name));
    }
    status.changes.iter().for_each(|changes| preview::changes(page, changes, spec.revert.is_some()));
    match spec.caveat() {
        None => status.credentials.iter().for_each(|credentials| preview::credentials(page, *credentials)),
        Some(caveat) => drop(page.field("Note", caveat)),
    }
}

fn totals(page: &mut Page, status: &KanidmRestoreStatus, now: Timestamp) {
    page.field("Data", &status.data.to_string());
    if let Some(total) = history::timeline(status, now).iter().filter_map(|span| span.length).reduce(|a, b| a + b) {
        page.field(if status.phase.is_finished() { "Took" } else { "Running" }, &time::length(total));
    }
    let Some(outage) = status.outage else { return };
    let since = time::utc(outage.started_at);
    let text = match (history::outage(status, now).map(time::length), outage.ended_at) {
        (Some(length), Some(_)) => format!("{length}, from {since}"),
        (Some(length), None) => format!("{length} so far, from {since}"),
        (None, _) => format!("from {since}; the restore ended before the primary was ready again"),
    };
    page.field("Outage", &text);
}

fn certificates(page: &mut Page, status: &KanidmRestoreStatus) {
    for member in &status.members {
        if let Some(certificate) = &member.certificate {
            page.line(BOLD, &format!("The peers of {} must trust its certificate:", member.name))
                .line(PLAIN, certificate);
        }
    }
}
