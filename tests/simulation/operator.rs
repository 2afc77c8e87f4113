//! Answers the operator's own driver from the simulated cluster, one write a step.

use std::{collections::BTreeMap, sync::Arc};

use ::api::{KanidmRestore, KanidmRestoreStatus, Uid};
use kanidm_restore_operator::plan::{self, Act, Action, Driver, Effect, Freshness, Planned, RequestError};
use kube::ResourceExt;

use crate::{
    backups::Taking,
    clock::{Millis, SECOND, millis},
    cluster::{Caller, Cluster, Refusal},
    promises::{self, Promise},
    sabotage::Sabotage,
    watches::{Kind, Watches},
};

type Request = plan::Request<KanidmRestore>;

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
    backups: BTreeMap<Uid, Taking>,
}

#[derive(Clone)]
struct Session {
    driver: Driver<KanidmRestore>,
    watches: Watches,
    /// What the driver has asked for. The world moves on until a write is sent.
    request: Request,
}

impl Operator {
    /// Forgets everything that is not in the API.
    pub fn crash(&mut self, cluster: &mut Cluster, downtime: Millis) {
        cluster.note(format_args!("the operator dies"));
        self.sessions.clear();
        self.backups.clear();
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
        for uid in cluster.backups.keys().cloned().collect::<Vec<_>>() {
            let start = || Taking::new(cluster, matches!(self.sabotage, Sabotage::BackupsIgnoreHolds));
            self.backups.entry(uid.clone()).or_insert_with(start).advance(cluster, &uid);
        }
        let stall = self.stalls.get(&Kind::Restores).copied();
        let store_spoke = Watches::deliver(&mut self.store, cluster.restores.version(), stall, &mut cluster.clock);
        for (uid, restore) in cluster.restores.at(self.store) {
            if !self.sessions.contains_key(uid) && !restore.is_settled() {
                self.sessions.insert(uid.clone(), Session::new(restore, cluster));
            }
        }
        self.sessions.retain(|uid, session| {
            let spoke = session.watches.catch_up(cluster, &self.stalls) | store_spoke;
            if session.has_write() {
                return true;
            }
            if cluster.restores.at(self.store).get(uid).is_none_or(|watched| watched.is_settled()) {
                return false;
            }
            session.wake_if(spoke, cluster);
            if matches!(session.request, Request::ReadObject(_)) && cluster.clock.acts() {
                session.read(cluster, self.store, &self.sabotage);
            }
            true
        });
        let ready = self.sessions.iter().filter(|(_, session)| session.has_write() && cluster.clock.acts());
        ready.map(|(uid, _)| uid.clone()).collect()
    }

    pub fn send(&mut self, cluster: &mut Cluster, restore: &Uid) {
        let Some(session) = self.sessions.get_mut(restore).filter(|session| session.has_write()) else { return };
        self.requests += 1;
        let mishap = self.mishaps.pop();
        if mishap != Some(Mishap::CrashBefore) {
            session.request = match std::mem::replace(&mut session.request, Request::Done) {
                Request::Save(restore) => session.save(cluster, *restore, mishap),
                Request::Act(act) => session.act(cluster, *act, mishap, &mut self.sabotage),
                other => unreachable!("{other:?} is no write"),
            };
            session.publish(cluster);
        }
        if matches!(mishap, Some(Mishap::CrashBefore | Mishap::CrashAfter)) {
            self.crash(cluster, RESTART);
        }
    }
}

/// What the operator hears of a request.
fn answer<T>(
    cluster: &mut Cluster,
    mishap: Option<Mishap>,
    request: impl FnOnce(&mut Cluster) -> Result<T, Refusal>,
) -> Result<T, RequestError> {
    let answer = match mishap {
        Some(Mishap::Failed) => Err(Refusal::Other),
        Some(Mishap::Ambiguous) => request(cluster).map_or(Err(Refusal::Other), |_| Err(Refusal::Other)),
        _ => request(cluster),
    };
    answer.map_err(|refusal| {
        cluster.note(format_args!("  the answer is {refusal:?}"));
        RequestError { message: format!("{refusal:?}"), outdated: refusal != Refusal::Other }
    })
}

impl Session {
    fn new(restore: &Arc<KanidmRestore>, cluster: &Cluster) -> Self {
        let driver = Driver::new(Arc::clone(restore));
        Self { request: driver.wake(), driver, watches: Watches::start(cluster) }
    }

    fn has_write(&self) -> bool {
        matches!(self.request, Request::Act(_) | Request::Save(_))
    }

    fn wake_if(&mut self, a_watch_spoke: bool, cluster: &mut Cluster) {
        let wakes = match self.request {
            Request::Sleep(until) | Request::BackOff(until) => a_watch_spoke || cluster.clock.reached(millis(until)),
            Request::Done => a_watch_spoke,
            _ => false,
        };
        if wakes {
            self.request = self.driver.wake();
        }
    }

    /// Answers reads until the driver asks for something else.
    fn read(&mut self, cluster: &mut Cluster, store: usize, sabotage: &Sabotage) {
        let uid = self.driver.object().id().uid;
        loop {
            self.request = match self.request {
                Request::ReadObject(Freshness::Cached) => {
                    self.driver.object_read(cluster.restores.at(store).get(&uid).cloned())
                }
                Request::ReadObject(_) => self.driver.object_read(cluster.restores.get(&uid).cloned()),
                Request::ReadWorld(freshness) => {
                    let mut world = self.watches.world(cluster, store, freshness);
                    sabotage.disguise(&uid, &mut world);
                    self.driver.world_read(world, freshness, cluster.clock.timestamp())
                }
                _ => break,
            };
        }
        self.publish(cluster);
        match &self.request {
            Request::Sleep(until) => promises::check_sleep(cluster, self.driver.object(), *until),
            Request::Save(restore) if restore.status == self.driver.object().status => {
                cluster.ledger.breaks(Promise::Settles, "it saves a status that changes nothing, forever".to_owned());
            }
            _ => {}
        }
    }

    fn act(
        &mut self,
        cluster: &mut Cluster,
        act: Act<KanidmRestore>,
        mishap: Option<Mishap>,
        sabotage: &mut Sabotage,
    ) -> Request {
        let (action, restore) = (&act.action, self.driver.object());
        cluster.note(format_args!("{}: {action}{}", restore.name_any(), Detail(action)));
        let caller = Caller { restore, target: &act.target.as_ref().unwrap().uid };
        let answer = answer(cluster, mishap, |cluster| {
            let Some(action) = sabotage.tamper(cluster, &caller, action) else { return Ok(Effect::Other) };
            let mut effect = promises::watching(cluster, &caller, &action, |cluster| cluster.apply(&caller, &action))?;
            sabotage.follow_up(cluster, &mut effect);
            Ok(effect)
        });
        if answer.is_ok() {
            self.watches.show(cluster, action);
        }
        self.driver.acted(act, answer, cluster.clock.timestamp())
    }

    fn save(&mut self, cluster: &mut Cluster, restore: KanidmRestore, mishap: Option<Mishap>) -> Request {
        let (before, status) = (self.driver.object(), restore.status.clone().unwrap());
        let KanidmRestoreStatus { phase, data, message, checkpoint, .. } = &status;
        let (name, swap, stale) = (restore.name_any(), checkpoint.swap, checkpoint.terms.stale);
        cluster.note(format_args!("{name}: save {phase}, {data}, {swap:?}, stale {stale}: {message:?}"));
        let answer = answer(cluster, mishap, |cluster| {
            let saved = cluster.save_status(&restore, status)?;
            promises::check_save(cluster, before, &saved);
            Ok(saved)
        });
        self.driver.saved(answer, cluster.clock.timestamp())
    }

    fn publish(&mut self, cluster: &mut Cluster) {
        for event in self.driver.take_events() {
            cluster.note(format_args!("  event {}: {:?}", event.reason, event.note));
            promises::check_event(cluster, self.driver.object(), &event);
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
