//! Takes the timeline through the journal between two backups, so that each write is an event of its own.

use std::iter::Peekable;

use directory::log::Timeline;
use jiff::Timestamp;
use kanidmd::Result;
use model::{Failure, LogLine};
use storage::{
    State,
    journal::{Journal, Segment},
};

type Segments<'a> = Peekable<Box<dyn Iterator<Item = Result<Segment>> + 'a>>;

#[derive(Default)]
pub struct Following<'a> {
    journal: Option<Journal<'a>>,
    /// Those that follow the timeline's state.
    segments: Option<Segments<'a>>,
    /// The last write that the state has.
    last_write: Timestamp,
    /// Until when the journal says exactly what follows from that state.
    exact_until: Option<Timestamp>,
    /// Restores, upgrades and the like.
    pub milestones: Vec<LogLine>,
    pub trouble: Option<Failure>,
}

impl<'a> Following<'a> {
    pub fn new(journal: Option<Result<Journal<'a>>>) -> Self {
        match journal.transpose() {
            Ok(journal) => Self { journal, ..Self::default() },
            Err(failure) => Self { trouble: Some(failure), ..Self::default() },
        }
    }

    /// The timeline has just read this backup.
    pub fn start_from(&mut self, state: &State, last_write: Timestamp) {
        let (link, taken_at) = (state.link(), state.backup.taken_at);
        (self.segments, self.last_write, self.exact_until) = (None, last_write, None);
        let Some(journal) = self.journal.as_ref().and_then(|journal| journal.linked(link)) else { return };
        self.exact_until = link.map(|link| journal.last_sign_of(link.chain));
        let mut chains = journal.chains();
        chains.retain(|chain| link.is_some() || *chain > taken_at);
        let segments: Box<dyn Iterator<Item = _>> =
            Box::new(chains.into_iter().flat_map(move |it| journal.segments(it)));
        self.segments = Some(segments.peekable());
    }

    /// Goes as far as the next backup, or with none to the end. Returns whether that backup has nothing to add, and would
    /// only make the timeline lose its place in the journal.
    pub fn go_to(&mut self, next: Option<&State>, timeline: &mut Timeline) -> bool {
        let until = next.map_or(Timestamp::MAX, |state| state.link().map_or(state.backup.taken_at, |link| link.at));
        let is_due = |segment: &Result<Segment>| segment.as_ref().map_or(true, |it| it.header.at <= until);
        while let Some(segment) = self.segments.as_mut().and_then(|segments| segments.next_if(is_due)) {
            // The next chain begins with every entry, so it can still be read.
            if let Err(failure) = segment.and_then(|segment| self.take(&segment, timeline)) {
                self.exact_until = None;
                self.trouble.get_or_insert(failure);
            }
        }
        next.is_some_and(|state| state.link().is_none() && Some(until) <= self.exact_until)
    }

    fn take(&mut self, segment: &Segment, timeline: &mut Timeline) -> Result<()> {
        let header = &segment.header;
        let read = match header.beginning {
            Some(why) => {
                timeline.abandon();
                self.milestones.extend(timeline.picker.milestone(header.at, why.to_string()));
                self.exact_until = self.journal.as_ref().map(|journal| journal.last_sign_of(header.chain));
                self.last_write = Timestamp::MIN;
                let all = segment.for_each_entry(&mut |row| Ok(timeline.look_at(row)?));
                all.and_then(|()| Ok(timeline.end_state(header.at)?))
            }
            None if self.exact_until.is_none() || header.moment.last_write.0 <= self.last_write => return Ok(()),
            None => segment.patches().and_then(|patches| Ok(timeline.step(header.at, &patches)?)),
        };
        read.map_err(|problem| problem.failure("the journal"))
    }
}
