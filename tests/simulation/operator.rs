//! The loop of `operator::session`, one request a step, around the real planner.

use std::{collections::BTreeMap, rc::Rc};

use kanidm_restore_operator::{
    api::{KanidmRestore, KanidmRestoreStatus, Uid},
    plan::{self, Action, Doubt, Freshness, Step, world::World},
};

use crate::{
    clock::{Millis, SECOND, millis},
    cluster::{Caller, Cluster, Refusal},
    promises::{self, Promise},
    sabotage::Sabotage,
    watches::{Kind, Watches},
};

const RESTART: Millis = 2 * SECOND;

/// What becomes of one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    CrashBefore,
    CrashAfter,
    /// It is not carried out, and the operator gets an error.
    Failed,
    /// It is carried out, and the operator gets an error.
    Ambiguous,
}

#[derive(Clone, Default)]
pub struct Operator {
    /// How many writes it has tried.
    pub requests: u32,
    /// What awaits its next writes, the last one first.
    pub mishaps: Vec<Mishap>,
    /// Until when the watches of each kind deliver nothing.
    pub stalls: BTreeMap<Kind, Millis>,
    pub sabotage: Sabotage,
    down_until: Millis,
    /// The version of the restores that the controller's one watch has reached.
    store: usize,
    sessions: BTreeMap<Uid, Session>,
}

#[derive(Clone)]
struct Session {
    restore: Rc<KanidmRestore>,
    watches: Watches,
    doubt: Doubt,
    /// It does nothing until then, unless a watch speaks.
    asleep_until: Millis,
    /// Planned and not yet sent. The world moves on meanwhile.
    next: Option<Write>,
}

#[derive(Clone)]
enum Write {
    Act { action: Action, then: Option<Box<KanidmRestoreStatus>>, target: Uid },
    Save(Box<KanidmRestoreStatus>),
}

fn version(restore: &KanidmRestore) -> u64 {
    restore.metadata.resource_version.as_ref().unwrap().parse().unwrap()
}

impl Operator {
    /// Forgets everything that is not in the API.
    pub fn crash(&mut self, cluster: &mut Cluster, downtime: Millis) {
        cluster.note(format_args!("the operator dies"));
        self.sessions.clear();
        self.stalls.clear();
        self.store = cluster.restores.version();
        self.down_until = self.down_until.max(cluster.clock.now + downtime);
        for restore in cluster.restores.snapshot().values() {
            let stored = serde_json::to_string(&**restore).unwrap();
            if serde_json::from_str::<KanidmRestore>(&stored).ok().as_ref() != Some(restore) {
                cluster.ledger.breaks(Promise::Deadlines, format!("a restart would not read this back: {stored}"));
            }
        }
    }

    /// Lets each session that is awake plan. Returns those that have a write to send.
    pub fn plan(&mut self, cluster: &mut Cluster) -> Vec<Uid> {
        if !cluster.clock.reached(self.down_until) {
            return Vec::new();
        }
        let stall = self.stalls.get(&Kind::Restores).copied();
        let store_spoke = Watches::deliver(&mut self.store, cluster.restores.version(), stall, &mut cluster.clock);
        for (uid, restore) in cluster.restores.at(self.store) {
            if !self.sessions.contains_key(uid) && !plan::is_settled(restore) {
                self.sessions.insert(uid.clone(), Session::new(restore, cluster));
            }
        }
        self.sessions.retain(|uid, session| {
            let spoke = session.watches.catch_up(cluster, &self.stalls) | store_spoke;
            if spoke {
                session.asleep_until = 0;
            }
            let watched = cluster.restores.at(self.store).get(uid).cloned();
            if session.next.is_some() {
                return true;
            }
            let Some(watched) = watched.filter(|watched| !plan::is_settled(watched)) else { return false };
            if cluster.clock.reached(session.asleep_until) && cluster.clock.acts() {
                session.plan(cluster, watched, self.store, &self.sabotage);
            }
            true
        });
        let ready = self.sessions.iter().filter(|(_, session)| session.next.is_some() && cluster.clock.acts());
        ready.map(|(uid, _)| uid.clone()).collect()
    }

    pub fn send(&mut self, cluster: &mut Cluster, restore: &Uid) {
        let Some(session) = self.sessions.get_mut(restore) else { return };
        let Some(write) = session.next.take() else { return };
        self.requests += 1;
        let mishap = self.mishaps.pop();
        if mishap != Some(Mishap::CrashBefore) {
            match write {
                Write::Save(status) => session.save(cluster, *status, mishap),
                Write::Act { action, then, target } => {
                    if session.act(cluster, &action, &target, mishap, &mut self.sabotage) {
                        session.next = then.map(Write::Save);
                    }
                }
            }
        }
        if matches!(mishap, Some(Mishap::CrashBefore | Mishap::CrashAfter)) {
            self.crash(cluster, RESTART);
        }
    }
}

/// What the operator hears of a request.
fn answer<T>(mishap: Option<Mishap>, request: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    match mishap {
        Some(Mishap::Failed) => Err(Refusal::Other),
        Some(Mishap::Ambiguous) => request().map_or(Err(Refusal::Other), |_| Err(Refusal::Other)),
        _ => request(),
    }
}

impl Session {
    fn new(restore: &Rc<KanidmRestore>, cluster: &Cluster) -> Self {
        Self {
            doubt: Doubt::on_taking_up(restore),
            restore: Rc::clone(restore),
            watches: Watches::start(cluster),
            asleep_until: 0,
            next: None,
        }
    }

    fn plan(&mut self, cluster: &mut Cluster, watched: Rc<KanidmRestore>, store: usize, sabotage: &Sabotage) {
        let uid = watched.id().uid;
        let mut freshness = self.doubt.freshness();
        let seen = if freshness > Freshness::Cached { cluster.restores.get(&uid).cloned() } else { Some(watched) };
        let exists = seen.is_some();
        if let Some(seen) = seen.filter(|seen| version(seen) > version(&self.restore)) {
            self.restore = seen;
        }
        // Only the watch can end a session, so one that has nothing to do waits for it.
        self.asleep_until = cluster.clock.now + 3600 * SECOND;
        if !exists || plan::is_settled(&self.restore) {
            return;
        }
        let (world, step) = loop {
            let mut world =
                World { rejection: self.doubt.rejection().cloned(), ..self.watches.world(cluster, store, freshness) };
            sabotage.disguise(&uid, &mut world);
            let step = plan::plan(&self.restore, &world, cluster.clock.timestamp());
            if step.freshness() <= freshness {
                break (world, step);
            }
            freshness = step.freshness();
        };
        self.doubt.planned();
        match step {
            Step::Done => {}
            Step::Sleep(until) => {
                promises::check_sleep(cluster, &self.restore, until);
                self.asleep_until = millis(until);
            }
            Step::Save(status) if self.restore.status.as_ref() == Some(&status) => {
                cluster.ledger.breaks(Promise::Settles, "it saves a status that changes nothing, forever".to_owned());
            }
            Step::Save(status) => (self.next, self.asleep_until) = (Some(Write::Save(status)), 0),
            Step::Act { action, then } => {
                self.asleep_until = self.doubt.postpones(&action, cluster.clock.timestamp()).map_or(0, millis);
                if self.asleep_until <= cluster.clock.now {
                    self.next = Some(Write::Act { action, then, target: world.target.unwrap().uid });
                }
            }
        }
    }

    /// Whether the operator knows it to be carried out.
    fn act(
        &mut self,
        cluster: &mut Cluster,
        action: &Action,
        target: &Uid,
        mishap: Option<Mishap>,
        sabotage: &mut Sabotage,
    ) -> bool {
        let name = self.restore.metadata.name.clone().unwrap();
        cluster.note(format_args!("{name}: {action}{}", Detail(action)));
        let caller = Caller { restore: &self.restore, target };
        let answer = answer(mishap, || {
            let Some(action) = sabotage.tamper(cluster, &caller, action) else { return Ok(None) };
            promises::watching(cluster, &caller, &action, |cluster| cluster.apply(&caller, &action))
        });
        match answer {
            Ok(restore) => {
                self.doubt.acted();
                self.restore = restore.unwrap_or_else(|| Rc::clone(&self.restore));
                self.watches.show(cluster, action);
                true
            }
            Err(refusal) => {
                cluster.note(format_args!("{name}:   the answer is {refusal:?}"));
                let (outdated, now) = (refusal != Refusal::Other, cluster.clock.timestamp());
                self.doubt.failed_to_act(action, format!("{refusal:?}"), outdated, now);
                false
            }
        }
    }

    fn save(&mut self, cluster: &mut Cluster, status: KanidmRestoreStatus, mishap: Option<Mishap>) {
        let (name, notes) = (self.restore.metadata.name.clone().unwrap(), &status.checkpoint);
        let KanidmRestoreStatus { phase, data, message, .. } = &status;
        cluster.note(format_args!(
            "{name}: save {phase}, {data}, {:?}, stale {}: {message}",
            notes.swap, notes.terms.stale
        ));
        let saved = answer(mishap, || {
            let saved = cluster.save_status(&self.restore, status)?;
            promises::check_save(cluster, &self.restore, &saved);
            Ok(saved)
        });
        match saved {
            Ok(saved) => self.restore = saved,
            Err(refusal) => {
                cluster.note(format_args!("{name}:   the answer is {refusal:?}"));
                self.doubt.failed_to_save();
                self.asleep_until = if refusal == Refusal::Other { cluster.clock.now + SECOND } else { 0 };
            }
        }
    }
}

/// What an action's own wording leaves out of a trace.
struct Detail<'a>(&'a Action);

impl std::fmt::Display for Detail<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            Action::WriteHold { hold, .. } => write!(f, " (stale {})", hold.terms.stale),
            Action::CreateJob(order) => write!(f, " (for {})", order.member),
            Action::DeletePod { why, .. } => write!(f, " ({why:?})"),
            _ => Ok(()),
        }
    }
}
