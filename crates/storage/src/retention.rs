//! Which of a destination's files a schedule deletes, as a pure function of their records.

use directory::Census;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use model::{Counts, Pin, Retention, Rule, Zone, clock::days};

use super::record::Record;

const PINNED: SignedDuration = days(30);
/// A longer gap between two backups may be a suspension or a wrong clock, and uses up one day of a pin.
const LONGEST_GAP: SignedDuration = days(8);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Delete,
    KeptBy(Rule),
    /// The last from before a large loss.
    Pinned,
    OtherSchedule,
    /// A clone's, a predecessor's, or one of 43ae573 that this volume is not known to have written.
    OtherLine,
    /// It is dated after the newest, so some clock is or was wrong.
    Future,
}

/// The backup that has just been taken, among those that were there before.
pub struct Newest<'a> {
    pub record: &'a Record,
    /// It goes to the target's own volume, which nobody else writes to.
    pub is_local: bool,
    pub earlier: Vec<&'a Record>,
}

impl<'a> Newest<'a> {
    /// A verdict on each of the earlier files. It is asked for only if this one is verified, and there is a rule.
    pub fn judge(&self, retention: &Retention, zone: &Zone) -> Vec<(&'a Record, Verdict)> {
        let (mut verdicts, mut own, adopts) = (Vec::new(), vec![self.record], self.adopts());
        for &record in &self.earlier {
            match self.exemption(record, adopts) {
                Some(verdict) => verdicts.push((record, verdict)),
                None => own.push(record),
            }
        }
        // A good backup is never deleted for the sake of an unverified one.
        let (good, flawed): (Vec<_>, Vec<_>) = own.into_iter().partition(|record| record.file.verified);
        for (record, rule) in
            [good, flawed].into_iter().flat_map(|some| retention.apply(some, zone, |it| it.file.taken_at))
        {
            let is_pinned = self.record.pins.iter().any(|pin| pin.backup == record.file.name && self.now() < pin.until);
            let verdict = rule.map_or(if is_pinned { Verdict::Pinned } else { Verdict::Delete }, Verdict::KeptBy);
            verdicts.extend((record.file.name != self.record.file.name).then_some((record, verdict)));
        }
        verdicts
    }

    /// What its record has to say: the pins of the earlier ones, and one more if `census` shows a large loss.
    pub fn pins(&self, census: &Census) -> Vec<Pin> {
        let (now, adopts) = (self.now(), self.adopts());
        let is_own = |record: &&Record| matches!(self.exemption(record, adopts), None | Some(Verdict::Future));
        let own = self.earlier.iter().copied().filter(is_own).sorted_by_key(|it| it.file.taken_at).collect_vec();

        let handed_on = own.iter().flat_map(|it| it.pins.iter().map(|pin| carry(pin, it.file.taken_at, now)));
        let present = handed_on.filter(|pin| own.iter().any(|it| it.file.name == pin.backup));
        let mut pins = present.sorted_by(|a, b| (&a.backup, a.until).cmp(&(&b.backup, b.until))).collect_vec();
        pins.dedup_by(|a, b| a.backup == b.backup);

        // Beyond the one before, for a loss that came in steps. Nothing is pinned twice for one loss.
        let good = own.iter().rev().filter(|record| record.file.verified && record.file.taken_at <= now);
        let unpinned = good.take_while(|record| pins.iter().all(|pin| pin.backup != record.file.name));
        let mut recent =
            unpinned.enumerate().take_while(|(age, it)| *age == 0 || now.duration_since(it.file.taken_at) < PINNED);
        let new = recent.find_map(|(_, record)| large_loss(record, census, now));
        pins.extend(new);
        pins
    }

    fn now(&self) -> Timestamp {
        self.record.file.taken_at
    }

    fn exemption(&self, record: &Record, adopts: bool) -> Option<Verdict> {
        let is_own_line = match &record.file.line {
            _ if record.domain_uuid != self.record.domain_uuid => false,
            _ if self.is_local => true,
            None => adopts,
            line => *line == self.record.file.line,
        };
        [
            (record.schedule.is_none() || record.schedule != self.record.schedule, Verdict::OtherSchedule),
            (!is_own_line, Verdict::OtherLine),
            (record.file.taken_at > self.now(), Verdict::Future),
        ]
        .into_iter()
        .find_map(|(applies, verdict)| applies.then_some(verdict))
    }

    /// Whether the records with no line are this volume's: Kanidm was installed on it, and no clone has shown itself.
    fn adopts(&self) -> bool {
        let Record { schedule, domain_uuid, file, .. } = self.record;
        let alike = || self.earlier.iter().filter(|it| it.schedule == *schedule && it.domain_uuid == *domain_uuid);
        let upgraded =
            alike().filter(|it| it.file.line == file.line).map(|it| it.file.taken_at).min().unwrap_or(self.now());
        let is_strangers = |it: &&Record| match &it.file.line {
            None => it.file.taken_at > upgraded,
            line => *line != file.line,
        };
        self.record.original && !alike().any(is_strangers)
    }
}

fn carry(pin: &Pin, written: Timestamp, now: Timestamp) -> Pin {
    let gap = now.duration_since(written).max(SignedDuration::ZERO);
    let passed = if gap > LONGEST_GAP { days(1) } else { gap };
    let left = pin.until.duration_since(written).min(PINNED).saturating_sub(passed);
    Pin { until: now.checked_add(left).unwrap_or(pin.until), ..pin.clone() }
}

/// A quarter of any kind. Of fewer than three entries, more than half.
fn large_loss(before: &Record, census: &Census, now: Timestamp) -> Option<Pin> {
    // The recycle bin shows those that others have replaced, and stands in for the counts that 43ae573 did not record.
    let deleted = census.deleted_since(before.file.taken_at);
    let count = |counts: &Counts, kind| counts.get(kind).copied().unwrap_or(0);
    let losses = before.file.live.as_ref().unwrap_or(&deleted).iter().map(|(kind, recorded)| {
        let (live, deleted) = (count(&census.live, kind), count(&deleted, kind));
        let of = if before.file.live.is_some() { *recorded } else { live.saturating_add(deleted) };
        (of.saturating_sub(live).max(deleted).min(of), of, *kind)
    });
    let (lost, of, kind) =
        losses.filter(|(lost, of, _)| *lost >= of.div_ceil(4) && (*lost >= 3 || *lost > of / 2)).max()?;
    let until = now.checked_add(PINNED).unwrap_or(Timestamp::MAX);
    Some(Pin { backup: before.file.name.clone(), kind, lost, of, noticed_at: now, until })
}
