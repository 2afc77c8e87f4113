//! KanidmBackups beside the restores. Each is planned on a watch that lags, and again afresh where the operator would.

use ::api::{BackupPhase, Destination, KanidmBackup, KanidmBackupSpec, LocalDestination, Reason, TargetRef, Uid};
use kanidm_restore_operator::{
    plan::{Action, Freshness, Planned, Step, is_running, world::Rejection},
    target::Holding,
};

use crate::{
    clock::{SECOND, millis, timestamp},
    cluster::Cluster,
    promises::{Kept, Promise, promise},
    scenario::{Answer, Primary, Remedy, Sharing},
    watches::Watches,
};

#[derive(Clone)]
pub struct Taking {
    watches: Watches,
    rejection: Option<Rejection>,
    /// Sabotage.
    ignores_holds: bool,
}

pub fn ask(cluster: &mut Cluster) {
    let target = TargetRef { name: "idm".to_owned(), ..TargetRef::default() };
    let name = format!("backup{}", cluster.backups.len() + 1);
    let mut backup = KanidmBackup::new(&name, KanidmBackupSpec::new(target, Destination::Local(LocalDestination {})));
    let uid = cluster.new_uid();
    (backup.metadata.uid, backup.metadata.namespace) = (Some(uid.to_string()), Some("auth".to_owned()));
    cluster.backups.insert(uid, backup);
}

impl Taking {
    pub fn new(cluster: &Cluster, ignores_holds: bool) -> Self {
        Self { watches: Watches::start(cluster), rejection: None, ignores_holds }
    }

    /// Takes one step of the backup, if it has one to take.
    pub fn advance(&mut self, cluster: &mut Cluster, uid: &Uid) {
        self.watches.catch_up(cluster, &Default::default());
        let plan = |freshness| {
            let mut world = self.watches.world(cluster, cluster.restores.version(), freshness);
            world.rejection.clone_from(&self.rejection);
            if let Some(target) = world.target.as_mut().filter(|_| self.ignores_holds) {
                target.holding = Holding::Free;
            }
            cluster.backups[uid].plan(&world, cluster.clock.timestamp())
        };
        let step =
            Some(plan(Freshness::Cached)).filter(|step| cluster.backups[uid].freshness(step) == Freshness::Cached);
        match step.unwrap_or_else(|| plan(Freshness::Fresh)) {
            Step::Done => {}
            Step::Sleep(until) => drop(cluster.clock.reached(millis(until))),
            _ if !cluster.clock.acts() => {}
            Step::Save(status) => {
                cluster.note(format_args!("backup {uid}: save {}: {:?}", status.phase, status.message));
                cluster.backups.get_mut(uid).unwrap().status = Some(*status);
            }
            Step::Act { action, .. } => {
                cluster.note(format_args!("backup {uid}: {action}"));
                let holder = cluster.target.holding.hold().and_then(|hold| cluster.restores.get(&hold.restore.uid));
                if matches!(action, Action::CreateJob(_)) && holder.is_some_and(|it| is_running(it)) {
                    cluster
                        .ledger
                        .breaks(Promise::Backups, "a backup starts a Job while a restore has the target".into());
                }
                let retry_at = timestamp(cluster.clock.now + 30 * SECOND);
                let refusal = cluster.apply_for_backup(uid, &action).err();
                self.rejection =
                    refusal.map(|why| Rejection { action: action.to_string(), error: format!("{why:?}"), retry_at });
                self.watches.show(cluster, &action);
            }
        }
    }
}

/// Each has ended, and is Ready only if its Job stored a file. In a calm run it is.
pub fn check_ended(cluster: &Cluster) -> Kept {
    for (uid, backup) in &cluster.backups {
        promise!(Backups, backup.is_settled(), "backup {uid} never ends: {:?}", backup.status);
        let (reason, is_ready) =
            (backup.status.as_ref().and_then(|it| it.reason), backup.phase() == BackupPhase::Completed);
        promise!(
            Backups,
            !is_ready || cluster.ledger.backed_up.contains(uid),
            "backup {uid} is Ready, and has no file"
        );
        let scenario = &cluster.scenario;
        let is_calm =
            !cluster.ledger.is_disturbed && scenario.rule.is_none() && cluster.target.holding.hold().is_none();
        let is_shared = matches!(scenario.sharing, Sharing::Shared | Sharing::UnseenLocks);
        let may_fail = match reason {
            Some(Reason::PrimaryUnusable) => scenario.primary != Primary::Healthy,
            // A restore has kept its hold until the backup's deadline.
            Some(Reason::BackupTimedOut) => {
                matches!(scenario.obstacle, Some((_, Remedy::Never))) || scenario.answer == Some(Answer::Never)
            }
            _ => false,
        };
        promise!(Backups, is_ready || !is_calm || !is_shared || may_fail, "backup {uid} ended in {reason:?}");
    }
    Ok(())
}
