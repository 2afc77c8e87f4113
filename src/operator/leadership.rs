//! Whether this replica may act. That lapses by the local clock, whatever becomes of a renewal.

use futures::{Stream, stream};
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

/// An unbroken time as the leader.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub began: Instant,
    pub ends: Instant,
}

impl Term {
    pub fn lasts(&self) -> bool {
        Instant::now() < self.ends
    }
}

#[derive(Clone)]
pub struct Leadership(pub watch::Receiver<Option<Term>>);

impl Leadership {
    pub fn term(&self) -> Option<Term> {
        self.0.borrow().filter(Term::lasts)
    }

    /// Speaks whenever a term begins or ends.
    pub fn changes(self) -> impl Stream<Item = ()> + Send + Sync {
        stream::unfold(self.0, async |mut term| term.changed().await.ok().map(|()| ((), term)))
    }

    /// Runs `work` while the present term lasts. Dropping it then drops any request that it has in flight.
    pub async fn during_term<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let began = self.term()?.began;
        let mut news = self.0.clone();
        let lapse = async {
            while let Some(term) = self.term().filter(|term| term.began == began) {
                if let Ok(Err(_election_ended)) = timeout_at(term.ends, news.changed()).await {
                    break;
                }
            }
        };
        tokio::select! {
            biased;
            () = lapse => None,
            outcome = work => Some(outcome),
        }
    }
}
