//! What happens on a day.

use api::{AvailableBackup, Reason, RestoreId, Retention};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use storage::{Ancestor, Descent, PastRestore, Restores};
use uuid::Uuid;

use super::{
    Breach, DAY, Kept, Promise, Year, promise,
    site::{self, Directory, Site, Trouble},
};

const MOST_SITES: usize = 3;

#[derive(Clone, Copy, Debug, strum::VariantArray)]
enum Event {
    Upgrade,
    MassDeletion,
    Restore,
    ManifestAppliedAgain,
    Rehearsal,
    VolumeCopied,
    CloneEnds,
    ClusterLost,
    DatabaseLost,
    DomainRenamed,
    ScheduleRenamed,
    ScheduleMadeAgain,
    RetentionEdited,
    StatusFromTheFuture,
    WrongClock,
    Trouble,
    Archiving,
    DeletionDenied,
}

impl Year {
    pub(super) fn new(seed: u64, breach: Option<Breach>) -> Self {
        let mut year = Self {
            random: Rng::with_seed(seed),
            now: "2026-01-01T12:00:00Z".parse().unwrap(),
            bucket: Default::default(),
            sites: Vec::new(),
            files: Default::default(),
            restored_from: Default::default(),
            applied: Default::default(),
            precious: Vec::new(),
            disturbed: Default::default(),
            serial: 0,
            breach,
            seen: Default::default(),
        };
        let mut first = year.install("idp");
        (first.directory.people, first.is_old_release) = (40, seed.is_multiple_of(2));
        year.sites.push(first);
        year
    }

    fn serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    fn retention(&mut self) -> Retention {
        let (keep_last, keep_daily, keep_monthly) = [(1, 0, 0), (2, 3, 0), (0, 3, 3)][self.random.usize(..3)];
        Retention { keep_last, keep_daily, keep_monthly, ..Retention::default() }
    }

    fn empty_directory(&mut self) -> Directory {
        let domain = self.sites.first().map_or("idm.example.com".to_owned(), |site| site.directory.domain.clone());
        Directory { installation: Uuid::from_u128(self.serial().into()), installed_at: self.now, domain, people: 0 }
    }

    /// A new volume, with an empty Kanidm and the schedule from Git.
    fn install(&mut self, namespace: &str) -> Site {
        let volume = self.serial();
        self.disturbed.insert(volume, self.now);
        self.restored_from.insert(volume, Vec::new());
        Site {
            volume,
            volume_created: self.now,
            namespace: namespace.to_owned(),
            directory: self.empty_directory(),
            restores: Restores::default(),
            schedule: site::schedule(namespace, "nightly", volume, self.now, self.retention()),
            backups: Vec::new(),
            is_old_release: false,
            clock: SignedDuration::ZERO,
            trouble: None,
            mended_at: Timestamp::MAX,
            breach: self.breach,
        }
    }

    pub(super) fn mend(&mut self) {
        for site in self.sites.iter_mut().filter(|site| site.mended_at <= self.now) {
            (site.trouble, site.clock, site.mended_at) = (None, SignedDuration::ZERO, Timestamp::MAX);
            self.disturbed.insert(site.volume, self.now);
        }
        self.bucket.state().denies_deletion &= self.random.u8(..4) > 0;
    }

    pub(super) fn something_happens(&mut self) -> Kept {
        let index = self.random.usize(..self.sites.len());
        self.sites[index].directory.people += u32::from(self.random.u8(..3) == 0);
        self.check_choice(&self.sites[index], &self.sites[index].newest(&self.bucket))?;
        let events = <Event as strum::VariantArray>::VARIANTS;
        let Some(&event) = events.get(self.random.usize(..events.len() * 4)) else { return Ok(()) };
        // The first of the year's changes is the upgrade.
        let event = if self.sites[0].is_old_release { Event::Upgrade } else { event };
        self.note(format!("{event:?}: volume {}", self.sites[index].volume));
        self.happen(event, index)
    }

    fn happen(&mut self, event: Event, index: usize) -> Kept {
        let (serial, retention, later) = (self.serial(), self.retention(), self.now + DAY * self.random.i32(1..6));
        let (namespace, has_room) = (if self.random.bool() { "idp" } else { "spare" }, self.sites.len() < MOST_SITES);
        let site = &mut self.sites[index];
        let is_well = site.mended_at == Timestamp::MAX;
        match event {
            Event::Upgrade => self.sites[0].is_old_release = false,
            Event::MassDeletion => site.directory.people /= 5,
            Event::Restore => return self.restore(index, format!("restore-{serial}")),
            Event::ManifestAppliedAgain => {
                let manifest = self.applied.get(&site.volume).and_then(|all| self.random.choice(all)).cloned();
                return manifest.map_or(Ok(()), |name| self.restore(index, name));
            }
            Event::Rehearsal if has_room => {
                let clone = self.install(namespace);
                self.sites.push(clone);
                return self.restore(self.sites.len() - 1, format!("rehearsal-{serial}"));
            }
            Event::VolumeCopied if has_room => {
                let Site { directory, restores, volume, .. } = site.clone();
                let copy = Site { directory, restores, ..self.install(namespace) };
                self.restored_from.insert(copy.volume, self.restored_from[&volume].clone());
                self.sites.push(copy);
            }
            Event::CloneEnds if index > 0 => drop(self.sites.remove(index)),
            Event::ClusterLost if index == 0 => self.sites[0] = self.install("idp"),
            Event::DatabaseLost => self.sites[index].directory = self.empty_directory(),
            Event::DomainRenamed if index == 0 => site.directory.domain = format!("idm{serial}.example.com"),
            Event::ScheduleRenamed | Event::ScheduleMadeAgain => {
                let is_renamed = matches!(event, Event::ScheduleRenamed);
                let name = if is_renamed { format!("nightly-{serial}") } else { "nightly".to_owned() };
                let created = site.schedule.metadata.creation_timestamp.as_ref().map_or(self.now, |time| time.0);
                site.schedule = site::schedule(&site.namespace, &name, serial, created, retention);
                self.disturbed.insert(site.volume, self.now);
            }
            Event::RetentionEdited => site.schedule.spec.retention = retention,
            Event::StatusFromTheFuture => {
                let (status, future) = (site.schedule.status.get_or_insert_default(), Some(self.now + DAY * 365));
                (status.last_schedule_time, status.last_successful_time) = (future, future);
            }
            Event::WrongClock if is_well => {
                (site.clock, site.mended_at) = (DAY * [-400, 45, 400][self.random.usize(..3)], later);
                self.disturbed.insert(site.volume, self.now);
            }
            Event::Trouble if is_well => {
                let troubles =
                    [Trouble::BucketAway, Trouble::BackupsHang, Trouble::BackupsArePruned, Trouble::FailsVerification];
                (site.trouble, site.mended_at) = (self.random.choice(troubles), later);
            }
            Event::Archiving => {
                let mut bucket = self.bucket.state();
                let old = bucket
                    .files
                    .iter_mut()
                    .filter(|(name, it)| !name.ends_with(".record") && it.modified < self.now - DAY * 20);
                old.for_each(|(_, file)| file.is_archived = true);
            }
            Event::DeletionDenied => self.bucket.state().denies_deletion = true,
            _ => {}
        }
        Ok(())
    }

    /// Names no file. If that is ambiguous, the user pastes the command of the fullest line.
    fn restore(&mut self, index: usize, name: String) -> Kept {
        let (id, spec) = (RestoreId { name: name.clone(), uid: self.serial().to_string().into() }, "spec".to_owned());
        let site = self.sites[index].clone();
        if site.restores.refuse_repeat(&id, std::slice::from_ref(&spec)).is_err() {
            self.note("refused as a repeat".to_owned());
            return Ok(());
        }
        let answer = site.newest(&self.bucket);
        self.check_choice(&site, &answer)?;
        let chosen = match answer {
            Err(failure) if failure.reason == Reason::AmbiguousBackup => {
                self.note(format!("ambiguous: {:?}", failure.choices));
                failure.choices.into_iter().max_by_key(|choice| choice.live_entries)
            }
            other => other.ok(),
        };
        let Some(AvailableBackup { name: file, line, taken_at, .. }) = chosen else { return Ok(()) };
        let (file, applied) = (self.files[&file].clone(), self.applied.entry(site.volume).or_default());
        promise(Promise::RestoresOnce, !applied.contains(&name), || format!("{name} runs again"))?;
        applied.push(name);

        let (site, imported) = (&mut self.sites[index], file.directory.installation != site.directory.installation);
        let from = line.filter(|_| !file.is_of_old_release).map(|line| Ancestor { line, taken_at });
        let past = PastRestore {
            restore: id,
            spec: Some(spec),
            stands: true,
            descent: Descent { from, before: None, imported },
        };
        site.restores.restores.extend((self.breach != Some(Breach::ForgetsRestores)).then_some(past));
        site.restores = serde_json::from_str(&serde_json::to_string(&site.restores).unwrap()).unwrap();
        site.directory = file.directory.clone();
        self.restored_from.entry(site.volume).or_default().push(file.clone());
        self.note(format!("restored: {}", file.name));
        Ok(())
    }
}
