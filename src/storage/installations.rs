//! Finds the backups of another installation among the older ones. After a reinstall, the newest are of an empty one.

use uuid::Uuid;

use super::{Identities, candidate::Candidate, store::Store};
use crate::kanidm::backup::installation_of;

/// Two servers that write by turns show within this many. Beyond them, only a single change is looked for.
const READ_IN_TURN: usize = 8;

/// `older` has the newest first.
pub fn warning(store: &dyn Store, keys: &Identities, chosen: Uuid, older: &[Candidate]) -> Option<String> {
    let other = |candidate: &Candidate| {
        installation_of(keys.open(store.open(candidate).ok()?, &candidate.name).ok()?).filter(|found| *found != chosen)
    };
    let (recent, rest) = older.split_at(older.len().min(READ_IN_TURN));
    let (newest, installation) = recent.iter().find_map(|it| Some((it, other(it)?))).or_else(|| {
        other(rest.last()?)?;
        let newest = rest.get(rest.partition_point(|candidate| other(candidate).is_none()))?;
        Some((newest, other(newest)?))
    })?;
    Some(format!(
        "There are also backups of another installation, with the domain UUID {installation}. Its newest is {:?}, from \
         {:.0}. If Kanidm was installed afresh since, name that one.",
        newest.name,
        newest.time()
    ))
}
