//! `status`: how a restore stands, or whether a target is protected. It starts no Job.

use api::client::{Connection, Restores};
use api::history::{self, Category};
use api::{BackupFile, BackupPhase, Data, KanidmBackup, KanidmBackupSchedule, KanidmRestore, Pin, Reason, Source};
use api::{Phase, TargetRef};
use jiff::Timestamp;
use kube::ResourceExt;
use model::{clock, text::some_of};
use serde::Serialize;
use target::Target;

use crate::journal::{self, Standing};
use crate::page::{BAD, GOOD, WARN, escape, print_data};
use crate::{
    Error, Format, Page, Result, Session,
    lookup::{self, Found},
    places,
    progress::Progress,
    report, time,
};

const MOST_NAMES: usize = 4;
/// As the alert has it.
const MOST_LAG_SECONDS: f64 = 60.;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Protection {
    target: String,
    protected: bool,
    /// Why not.
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
    last_good_backup: Option<LastGood>,
    next_backup: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    journal: Option<Standing>,
    /// Of schedules that are not Ready, or whose retention fails.
    trouble: Vec<String>,
    pinned: Vec<Pin>,
    running: Vec<String>,
    /// The newest first.
    undoable: Vec<String>,
}

#[derive(Serialize)]
struct LastGood {
    place: String,
    #[serde(flatten)]
    file: BackupFile,
}

pub async fn show(connection: &Connection, name: Option<TargetRef>, watch: bool, format: Option<Format>) -> Result<()> {
    let mut session = Session::open(connection).await?;
    let mut restore = match name {
        Some(named) => match session.restores.find(&named.name).await?.filter(|_| named.kind.is_none()) {
            Some(restore) => restore,
            None if watch => {
                return Err(Error::Failed(format!("there is no KanidmRestore named {} to watch", named.name)));
            }
            None => return of_target(&session, &named, format).await,
        },
        None => current(&session.restores).await?,
    };
    if watch && !history::phase(&restore).is_finished() {
        restore = session.follow_to_end(&restore, Progress::new(&restore.spec)).await?;
    }
    restore.metadata.managed_fields = None;
    match format {
        Some(format) => print_data(&restore, format)?,
        None => report::status(&restore, Timestamp::now()).print()?,
    }
    Error::shown_if(watch && history::phase(&restore) == Phase::Failed)
}

/// Last night's drill is shown only where there is no real restore to show.
async fn current(restores: &Restores) -> Result<KanidmRestore> {
    let all = restores.list("").await?;
    let real = all.iter().filter(|restore| history::category(restore) == Category::Restore);
    let found = history::current(real).or_else(|| history::current(all.iter())).cloned();
    let namespace = &restores.namespace;
    found.ok_or_else(|| Error::Failed(format!("namespace {namespace} has no KanidmRestore. Choose another with -n.")))
}

async fn of_target(session: &Session, reference: &TargetRef, format: Option<Format>) -> Result<()> {
    let (api, name, now) = (&session.restores, &reference.name, Timestamp::now());
    let all_backups = api.of_kind::<KanidmBackup>();
    let (schedules, backups, restores) =
        tokio::join!(lookup::schedules(api, reference), all_backups.list(""), api.list(""));
    let (schedules, mut restores) = (schedules?, restores?);
    let mut backups = if schedules.is_empty() { backups.unwrap_or_default() } else { backups? };
    backups.retain(|backup| backup.spec.target_ref.may_be(reference));
    restores.retain(|restore| restore.spec.target_ref.may_be(reference) && restore.spec.mode().holds_target());
    let found = lookup::target(api, &lookup::with_hints(reference, &schedules)).await;
    let (target, journal) = match &found {
        Ok(Some(Found { target, unlisted: None, .. })) => (Some(target), Standing::of(api, target, &schedules).await),
        Ok(Some(Found { target, unlisted: Some(error), .. })) => (Some(target), Some(Standing::unread(error))),
        Ok(None) if schedules.is_empty() => {
            let missing = format!("namespace {} has no KanidmRestore and no target named {name}", api.namespace);
            return Err(Error::Failed(format!("{missing}. Choose another with -n.")));
        }
        Ok(None) => (None, None),
        Err(error) => (None, Some(Standing::unread(error))),
    };

    let (last_good, health) = (last_good(&backups, now), journal.as_ref().and_then(|it| it.health.as_ref()));
    let mut trouble: Vec<_> = schedules.iter().filter_map(|it| problem(it, &backups, target, now)).collect();
    let command = |verb| format!("kubectl kanidm-restore {verb} {name} {}", session.flags);
    let problem = match health {
        _ if matches!(found, Ok(None)) => Some("it does not exist".to_owned()),
        _ if schedules.is_empty() => Some("no KanidmBackupSchedule backs it up".to_owned()),
        _ if trouble.len() == schedules.len() => trouble.first().cloned(),
        _ if last_good.is_none() => Some(format!("it has no good backup yet. To take one:\n{}", command("backup"))),
        Some(it) if it.lag_seconds > MOST_LAG_SECONDS => Some(format!("its journal is {} behind", journal::lag(it))),
        _ if journal.as_ref().is_some_and(|it| it.outdated == Some(true)) => Some(format!(
            "its journal does not have the destination and recipients of a schedule. For a new patch:\n{}",
            command("journal")
        )),
        _ => None,
    };
    let statuses = || schedules.iter().filter_map(|schedule| schedule.status.as_ref());
    trouble.retain(|it| Some(it) != problem.as_ref());
    trouble.extend(statuses().filter(|it| it.reason == Some(Reason::RetentionFailed)).map(|it| it.message.clone()));
    trouble.extend(health.iter().flat_map(|it| it.trouble.clone()));
    backups.retain(|it| !it.phase().is_finished());
    let running = restores.iter().filter(|it| !history::phase(it).is_finished());
    let running = running.map(|it| format!("restore {} ({})", it.name_any(), history::phase(it)));
    let protection = Protection {
        target: name.clone(),
        protected: problem.is_none(),
        trouble,
        journal,
        problem,
        last_good_backup: last_good,
        next_backup: statuses().filter_map(|status| status.next_schedule_time).min(),
        pinned: statuses().flat_map(|status| status.pinned.iter().cloned()).collect(),
        running: running.chain(backups.iter().map(|it| format!("backup {}", it.name_any()))).collect(),
        undoable: undoable(&restores, target),
    };
    format.map_or_else(|| protection.page(&api.namespace, now).print(), |format| print_data(&protection, format))?;
    Error::shown_if(!protection.protected)
}

fn last_good(backups: &[KanidmBackup], now: Timestamp) -> Option<LastGood> {
    let good = backups.iter().filter(|backup| backup.phase() == BackupPhase::Completed).filter_map(|backup| {
        let place = places::in_words(&Source::at(&backup.spec.destination, None)?);
        Some(LastGood { place, file: backup.status.as_ref()?.backup.clone()? })
    });
    good.filter(|it| !clock::is_after(it.file.taken_at, now)).max_by_key(|it| it.file.taken_at)
}

/// Why a schedule does not protect its target.
fn problem(
    schedule: &KanidmBackupSchedule,
    backups: &[KanidmBackup],
    target: Option<&Target>,
    now: Timestamp,
) -> Option<String> {
    let (name, status) = (schedule.name_any(), schedule.status.clone().unwrap_or_default());
    let uids = schedule.spec.template.target_ref.uid.as_ref().zip(target);
    let is_running = backups.iter().any(|backup| backup.status.as_ref().is_some_and(|it| it.deadline > Some(now)));
    let missed = status.next_schedule_time.filter(|next| clock::is_after(now, *next) && !is_running);
    Some(match (status.reason, missed) {
        _ if schedule.spec.suspend => format!("schedule {name} is suspended"),
        _ if uids.is_some_and(|(wanted, found)| *wanted != found.uid) => {
            format!("schedule {name} names the UID of an earlier target of this name")
        }
        (None, _) => format!("no operator has taken schedule {name} up"),
        (Some(reason), _) if !status.is_ready() && reason != Reason::RetentionFailed => {
            format!("schedule {name} has the reason {reason}. {}", status.message)
        }
        (_, Some(due)) => format!("schedule {name} was due at {}. Check that the operator runs", time::utc(due)),
        _ => return None,
    })
}

/// The target remembers those that have completed, whether or not their objects are still there.
fn undoable(restores: &[KanidmRestore], target: Option<&Target>) -> Vec<String> {
    let swapped = restores.iter().filter(|it| it.status.as_ref().is_some_and(|status| status.data == Data::Restored));
    let last = swapped.max_by_key(|restore| history::moved_at(restore));
    let completed = target.map_or(&[][..], |target| &target.completed);
    let is_superseded = |last: &KanidmRestore| completed.iter().rev().skip(1).any(|it| it.uid == last.id().uid);
    let remembered: Vec<_> = completed.iter().rev().filter(|it| it.undoable).map(|it| it.name.clone()).collect();
    match last.and_then(|last| Some((last, &last.status.as_ref()?.undoable))) {
        Some((last, names)) if !names.is_empty() && !is_superseded(last) => names.clone(),
        // 43ae573 did not say.
        Some((last, _)) if remembered.is_empty() => vec![last.name_any()],
        _ => remembered,
    }
}

impl Protection {
    fn page(&self, namespace: &str, now: Timestamp) -> Page {
        let (mut page, target) = (Page::default(), &self.target);
        match &self.problem {
            None => page.line(GOOD, &format!("{target} in namespace {namespace} is protected.")),
            Some(problem) => page.lead(BAD, &format!("{target} is not protected:"), problem),
        };
        match &self.last_good_backup {
            Some(LastGood { place, file }) => {
                let (when, size) = (time::with_age(file.taken_at, now), file.available().size_in_words());
                page.message("Last", &format!("{when}, {size}, in {place}\n{}", escape(&file.name)))
            }
            None => page.field("Last", "no good backup"),
        };
        let due = |next| format!("{} (in {})", time::utc(next), time::length(history::since(now, next)));
        page.field("Next", &self.next_backup.map_or("none is due".to_owned(), due));
        let none = || "none, so what was written since the last backup goes with the volume".to_owned();
        page.field("Journal", &self.journal.as_ref().map_or_else(none, |journal| journal.in_words(now)));
        let listed =
            |names: &[String], none: &str| if names.is_empty() { none.to_owned() } else { some_of(names, MOST_NAMES) };
        page.field("Running", &listed(&self.running, "nothing"));
        page.field("Undo", &listed(&self.undoable, "no restore to undo"));
        for pin in self.pinned.iter().take(MOST_NAMES) {
            page.lead(WARN, "Loss:    ", &escape(&pin.to_string()));
        }
        for trouble in self.trouble.iter().take(MOST_NAMES) {
            page.lead(WARN, "Trouble: ", trouble);
        }
        page
    }
}
