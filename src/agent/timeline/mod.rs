//! Reads the known states of the directory in order: a source's backups and journal, the backups on the volume, and
//! the live data.

mod following;

use api::{
    AvailableBackup, Failure, LocalSource, Reason, Selection, Window,
    protocol::{AgeKeys, Origin},
};
use directory::{
    Tables,
    backup::Problem,
    log::{Logged, Picker, Timeline},
};
use jiff::Timestamp;
use kanidmd::{DbFile, Result, files};
use model::{LogLine, clock};
use storage::{Places, Source, State, States};

use self::following::Following;
use super::member::Member;

const MOST_WARNINGS: usize = 10;

pub struct Reading<'a> {
    pub origin: &'a Origin,
    pub places: &'a Places,
    pub age_keys: Option<&'a AgeKeys>,
    pub window: &'a Window,
    pub selection: &'a Selection,
    pub only_privileged: bool,
    /// Changes will be taken back by their time, which a missing state would make wrong. So that is refused.
    pub is_strict: bool,
}

pub struct Read {
    pub picker: Picker,
    pub milestones: Vec<LogLine>,
    pub warnings: Vec<String>,
}

/// Gives `take` the picked events that have led to each state. The live data has no backup.
pub fn read(
    member: &Member,
    reading: &Reading,
    mut take: impl FnMut(Vec<Logged>, Option<&AvailableBackup>, &Picker),
) -> Result<Read> {
    let Reading { window, is_strict, .. } = *reading;
    let store = DbFile::new(member.scratch.join("timeline.db"));
    let picker = Picker::new(window, reading.selection, reading.only_privileged, &member.config.domain);
    files::create(store.path())?;
    let mut timeline = Timeline::new(store.open()?, picker).map_err(unreadable)?;
    let live = member.live()?;
    let installation = live.domain_uuid();
    live.into_connection().iter().try_for_each(|today| timeline.learn_today(today)).map_err(unreadable)?;

    let (keys, own, volume) =
        (member.keys(reading.age_keys)?, member.own_line(), Origin::Local(LocalSource::default()));
    let source = Source::open(reading.origin, reading.places, &own, &keys)?;
    let volume = Source::open(&volume, &member.places(), &own, &keys)?;
    let (states, mut warnings) = list(&source, &volume, reading)?;
    let (mut oldest, mut left_out) = (None, Vec::new());
    let of_source = states.iter().filter(|state| state.is_of(&source));
    let beside = of_source.max_by_key(|state| state.link().is_some()).zip(installation);
    let mut following = Following::new(beside.map(|(state, installation)| state.journal(installation)));
    // Whether it has been taken. It is not, if it holds a change from after `limit`.
    let mut read = |state: &State, limit: Option<Timestamp>| {
        if following.go_to(Some(state), &mut timeline) {
            return Ok(false);
        }
        timeline.abandon();
        let mut look = |entry: &[u8]| timeline.look_at(entry).map_err(|error| Problem::damaged(error.to_string()));
        let AvailableBackup { name, taken_at, .. } = &state.backup;
        let found = state.read(member.scratch.path(), &mut look).and_then(|found| {
            // A renamed domain keeps its UUID, and a reinstalled one its name.
            let has_name =
                reading.selection.revert.is_none() && found.domain.eq_ignore_ascii_case(&member.config.domain);
            let why = format!("{name:?} is a backup of another installation, of the domain {:?}.", found.domain);
            let is_ours = installation == Some(found.domain_uuid) || has_name;
            is_ours.then_some(found.last_change).ok_or(Failure::new(Reason::WrongDomain, why))
        });
        match found {
            Ok(changed) if limit.is_some_and(|limit| changed > limit) => return Ok(false),
            Ok(changed) => {
                let events = timeline.advance(changed.max(*taken_at), Some(name)).map_err(unreadable)?;
                take(events, Some(&state.backup), &timeline.picker);
                following.start_from(state, changed);
            }
            Err(failure) if is_strict && !is_no_state(&failure) => {
                let way_out = "It is needed to date the changes. Move it away, or choose changes by their IDs.";
                return Err(Failure::new(failure.reason, format!("{failure} {way_out}")));
            }
            Err(failure) => {
                left_out.extend(Some(failure).filter(|failure| !left_out.contains(failure)));
                return Ok(false);
            }
        }
        oldest.get_or_insert(*taken_at);
        Ok(true)
    };
    // Of those from before the window, the newest that can be read will do. Its name may be older than its data.
    let mut first = states.partition_point(|it| Some(it.backup.taken_at) <= window.since);
    // The journal goes on only from a backup that knows its place there.
    first = states[..first].iter().rposition(|it| it.link().is_some()).map_or(first, |linked| linked + 1);
    while first > 0 && !read(&states[first - 1], window.since)? {
        first -= 1;
    }
    let mut is_done = false;
    for state in &states[first..] {
        is_done = read(state, None)? && window.until.is_some_and(|until| clock::is_after(state.backup.taken_at, until));
        if is_done {
            break;
        }
    }
    if !is_done {
        following.go_to(None, &mut timeline);
    }
    timeline.abandon();
    let trouble = following.trouble.filter(|it| oldest.is_some() || it.reason != Reason::WrongEncryptionKey);
    warnings.extend(trouble.map(|failure| format!("{failure} So several writes to one attribute may count as one.")));

    if let Some(locked) = left_out.iter().find(|it| oldest.is_none() && it.reason == Reason::WrongEncryptionKey) {
        return Err(locked.clone());
    }
    let more = left_out.len().checked_sub(MOST_WARNINGS).filter(|more| *more > 0);
    warnings.extend(left_out.iter().take(MOST_WARNINGS).map(|failure| format!("Left out a backup. {failure}")));
    warnings.extend(more.map(|more| format!("{more} more backups were left out.")));
    match (too_early(window, oldest), is_strict) {
        (Some(why), true) => {
            let earliest = oldest.map(|oldest| format!("The earliest time that can be given is {oldest}."));
            let by_id = "The plugin's log command has the IDs of the recycle bin's changes.".to_owned();
            let all: Vec<_> = [why].into_iter().chain(earliest).chain([by_id]).chain(warnings).collect();
            return Err(Failure::new(Reason::BackupNotFound, all.join(" ")));
        }
        (why, _) => warnings.extend(why),
    }
    if !is_done {
        let (live, mut is_whole) = (member.live()?.into_connection(), true);
        let read = live.map(|live| live.for_each_entry(|entry| is_whole &= timeline.look_at(entry).is_ok()));
        if is_whole && matches!(read, Some(Ok(()))) {
            take(timeline.advance(Timestamp::now(), None).map_err(unreadable)?, None, &timeline.picker);
        } else {
            take(timeline.events(None), None, &timeline.picker);
            warnings
                .push("The live database cannot be read, so the log ends with the last backup or the journal.".into());
        }
    }
    let checked = timeline.check();
    checked.map_err(|failure| Failure::new(failure.reason, [&[failure.message], &warnings[..]].concat().join(" ")))?;
    let picker = timeline.picker;
    store.remove().map(|()| Read { picker, milestones: following.milestones, warnings })
}

/// The oldest first, and warnings. Unless the source names one file, the volume's own backups count too.
fn list<'a>(source: &'a Source, volume: &'a Source, reading: &Reading) -> Result<(Vec<State<'a>>, Vec<String>)> {
    let (mut all, mut warnings, is_local) = (Vec::new(), Vec::new(), matches!(reading.origin, Origin::Local(_)));
    for place in [source, volume] {
        let States { all: states, is_one, ambiguity } = match place.states() {
            // A schedule has yet to make its folder.
            Err(failure) if failure.reason == Reason::BackupNotFound && !is_local => {
                warnings.push(failure.message);
                continue;
            }
            listed => listed?,
        };
        if let Some(ambiguity) = ambiguity {
            if reading.selection.revert.is_some() {
                return Err(ambiguity);
            }
            warnings.push("These backups are of several lines, such as a clone's, and all have been read.".into());
        }
        all.extend(states.into_iter().rev());
        if is_one || is_local {
            break;
        }
    }
    all.sort_by_key(|state| state.backup.taken_at);
    Ok((all, warnings))
}

/// It never held a state of this directory, so nothing is missed without it.
fn is_no_state(failure: &Failure) -> bool {
    matches!(failure.reason, Reason::WrongDomain | Reason::BackupEmpty)
}

fn too_early(window: &Window, oldest: Option<Timestamp>) -> Option<String> {
    let known = "only what the recycle bin has is known.";
    match (window.since, oldest) {
        (_, None) => Some(format!("There is no backup, so {known}")),
        (Some(since), Some(oldest)) if since < oldest => {
            Some(format!("{since:.0} is before the oldest backup, and of that time {known}"))
        }
        _ => None,
    }
}

fn unreadable(error: directory::Error) -> Failure {
    let message = format!("The backups cannot be compared: {error}. Check the node's free space.");
    Failure::new(Reason::ComparisonFailed, message)
}
