//! Live progress: one line for each thing that changes.

use api::history::{blocking, since, timeline};
use api::{KanidmBackup, KanidmRestore, KanidmRestoreSpec, KanidmRestoreStatus, MemberState, Mode, Phase, Reason};
use console::Term;
use jiff::{SignedDuration, Timestamp};

use crate::page::{BOLD, PLAIN, WARN, alert};
use crate::{Page, report, time};

/// An operator that is there takes a restore up well within this.
const NOTICE_UNATTENDED: SignedDuration = SignedDuration::from_secs(10);

/// How much of a restore's progress is worth a line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Detail {
    /// For a listing: only what holds it up.
    Delays,
    /// For a preview, which shows its warnings and blockers itself.
    Phases,
    Everything,
}

/// Shows an object of the kind `K` while it is followed.
pub trait View<K> {
    const SHORT_NAME: &str;

    /// Whether it has finished.
    fn update(&mut self, object: &K) -> bool;
    fn lost(&mut self, why: &str);
    /// Called once a second.
    fn tick(&mut self, namespace: &str);
}

/// A backup is short, so it gets a line for each message, and no clock.
#[derive(Default)]
pub struct BackupProgress {
    shown: String,
    seconds: i64,
}

impl View<KanidmBackup> for BackupProgress {
    const SHORT_NAME: &str = "kdb";

    fn update(&mut self, backup: &KanidmBackup) -> bool {
        let message = backup.status.as_ref().map_or("", |status| &status.message);
        if !backup.phase().is_finished() && message != self.shown {
            Page::default().lead(PLAIN, " ", message).eprint();
            message.clone_into(&mut self.shown);
        }
        backup.phase().is_finished()
    }

    fn lost(&mut self, why: &str) {
        alert("Reconnecting:", why);
    }

    fn tick(&mut self, namespace: &str) {
        self.seconds += 1;
        if self.shown.is_empty() && self.seconds == NOTICE_UNATTENDED.as_secs() {
            let check = format!("Check that it runs with backups.enabled, and watches namespace {namespace}.");
            alert("Waiting:", &format!("no operator has taken this up. {check}"));
        }
    }
}

/// Writes to standard error. On a terminal, a last line counts the seconds of the current phase, and those left.
pub struct Progress {
    shown: KanidmRestoreStatus,
    detail: Detail,
    /// When to stop following, before the restore has finished.
    until: fn(&KanidmRestoreStatus) -> bool,
    began: Timestamp,
    ticks: bool,
    told_unattended: bool,
    told_lost: bool,
}

impl Progress {
    pub fn new(spec: &KanidmRestoreSpec) -> Self {
        let detail = match spec.mode() {
            _ if spec.query().is_some() => Detail::Delays,
            Mode::Diff | Mode::DryRun(_) => Detail::Phases,
            Mode::Real(_) => Detail::Everything,
        };
        Self::with(detail, |_| false)
    }

    /// It repeats nothing that the restore's status says already.
    pub fn from_here(restore: &KanidmRestore) -> Self {
        let mut progress = Self::new(&restore.spec);
        progress.shown = restore.status.clone().unwrap_or_default();
        progress
    }

    pub fn of_preview() -> Self {
        Self::with(Detail::Phases, |status| status.reason == Some(Reason::AwaitingApproval))
    }

    fn with(detail: Detail, until: fn(&KanidmRestoreStatus) -> bool) -> Self {
        let ticks = Term::stderr().is_term() && !console::is_dumb();
        let (shown, began) = (KanidmRestoreStatus::default(), Timestamp::now());
        Self { shown, detail, until, began, ticks, told_unattended: false, told_lost: false }
    }

    fn say(&self, page: &Page) {
        if !page.is_empty() {
            self.overwrite("");
            page.eprint();
        }
    }

    fn overwrite(&self, last_line: &str) {
        if self.ticks {
            let terminal = Term::stderr();
            let _ = terminal.clear_line().and_then(|()| terminal.write_str(last_line));
        }
    }
}

impl View<KanidmRestore> for Progress {
    const SHORT_NAME: &str = "kdr";

    fn update(&mut self, restore: &KanidmRestore) -> bool {
        let status = restore.status.clone().unwrap_or_default();
        if (self.until)(&status) {
            return true;
        }
        let page = news(&self.shown, &status, self.detail, Timestamp::now());
        (self.shown, self.told_lost) = (status, false);
        self.say(&page);
        self.shown.phase.is_finished()
    }

    fn lost(&mut self, why: &str) {
        if !std::mem::replace(&mut self.told_lost, true) {
            self.say(Page::default().lead(WARN, "Reconnecting:", why));
        }
    }

    fn tick(&mut self, namespace: &str) {
        let waited = since(self.began, Timestamp::now());
        let unattended = self.shown.phase == Phase::Pending && self.shown.reason.is_none();
        if unattended && waited > NOTICE_UNATTENDED && !std::mem::replace(&mut self.told_unattended, true) {
            let hint = format!(
                "no operator has taken this up. Check that it runs, and watches namespace {namespace}. If that namespace was made again, the operator's log says how to give it its Role back."
            );
            self.say(Page::default().lead(WARN, "Waiting:", &hint));
        }
        let start = self.shown.phase_timestamps.get(&self.shown.phase).copied().unwrap_or(self.began);
        let now = Timestamp::now();
        let left = self.shown.deadline.map(|deadline| format!(", {}", time::left(deadline, now))).unwrap_or_default();
        self.overwrite(&format!("        {} for {}s{left} ", self.shown.phase, since(start, now).as_secs()));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.overwrite("");
    }
}

fn news(old: &KanidmRestoreStatus, new: &KanidmRestoreStatus, detail: Detail, now: Timestamp) -> Page {
    let mut page = Page::default();
    let spans = timeline(new, now);
    let origin = spans.first().map_or(now, |span| span.start);
    // From the timestamps, so that a phase which passed between two updates is shown too.
    let is_idle = |phase| new.members.len() == 1 && matches!(phase, Phase::Quiescing | Phase::RebuildingReplicas);
    for span in spans.iter().filter(|span| !old.phase_timestamps.contains_key(&span.phase) && !is_idle(span.phase)) {
        if detail >= Detail::Phases && span.phase != Phase::Pending && !span.phase.is_finished() {
            page.line(BOLD, &format!("{:>6}  {}", time::length(since(origin, span.start)), span.phase));
        }
    }

    let blocked = !blocking(new).is_empty();
    let routine = matches!(new.reason, Some(Reason::Starting | Reason::JobRunning));
    // The cause of a failure is printed at the end.
    let worth_saying =
        new.reason.is_some_and(Reason::is_wait) && !blocked && (detail == Detail::Everything || !routine);
    if worth_saying && !new.phase.is_finished() && new.message != old.message && !new.message.is_empty() {
        page.lead(PLAIN, "         ", &new.message);
    }
    if detail == Detail::Everything {
        member_news(&mut page, old, new);
    }
    let needs_help = |status: &KanidmRestoreStatus| {
        !blocking(status).is_empty() || status.reason.is_some_and(Reason::needs_attention)
    };
    let is_new = !needs_help(old) || new.deadline != old.deadline;
    if let Some(deadline) = new.deadline.filter(|_| needs_help(new) && is_new) {
        page.lead(WARN, "Deadline:", &format!("{} ({})", time::utc(deadline), time::left(deadline, now)));
    }
    page
}

fn member_news(page: &mut Page, old: &KanidmRestoreStatus, new: &KanidmRestoreStatus) {
    for member in &new.members {
        let before = old.members.iter().find(|it| it.name == member.name).map_or(MemberState::Untouched, |it| it.state);
        if member.state != before {
            page.line(PLAIN, &format!("          {}: {}", member.name, member.state));
        }
    }
    report::blockers(page, "Blocked:", blocking(new).iter().filter(|blocker| !blocking(old).contains(blocker)));
    page.warnings(new.warnings.iter().filter(|warning| !old.warnings.contains(warning)));
}
