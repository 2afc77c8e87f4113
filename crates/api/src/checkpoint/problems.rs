//! What the preflight has found. It goes on looking, so that one refusal lists every problem.

use model::{Failure, Message};
use serde::{Deserialize, Serialize};

/// A problem stays once it is found, although what showed it may have gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Problems(pub Vec<Problem>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    /// Tells it from the others, however its wording changes.
    pub about: String,
    pub failure: Failure,
}

impl Problems {
    pub fn has(&self, about: &str) -> bool {
        self.0.iter().any(|problem| problem.about == about)
    }

    pub fn add(&mut self, about: impl Into<String>, failure: Failure) {
        let about = about.into();
        if !self.has(&about) {
            self.0.push(Problem { about, failure });
        }
    }

    /// Notes the failure of a check that is made once, and passes its result on.
    pub fn note<T>(&mut self, about: &str, checked: Result<T, Failure>) -> Option<T> {
        checked.map_err(|failure| self.add(about, failure)).ok()
    }

    /// One failure for them all, with the reason of the first. Nothing, if there are none.
    pub fn refusal(&self, first: Option<Failure>) -> Option<Failure> {
        let found = self.0.iter().map(|problem| &problem.failure).filter(|it| Some(*it) != first.as_ref());
        let all: Vec<_> = first.iter().chain(found).collect();
        match all[..] {
            [] => None,
            [only] => Some(only.clone()),
            [first, ..] => {
                let heading = Message::new(format!("{} problems stand in the way:", all.len()));
                let list = (1..).zip(&all).fold(heading, |list, (n, it)| list.item(n, &Message::stored(&it.message)));
                Some(Failure::new(first.reason, list.to_string()))
            }
        }
    }
}
