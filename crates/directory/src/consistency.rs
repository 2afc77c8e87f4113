//! Finds what `kanidmd database verify` would where it can run, and what a secondary would refuse in a refresh.

use std::collections::BTreeSet;

use itertools::Itertools;
use uuid::Uuid;

pub use crate::snapshot::Tie;
use crate::{Attribute, Result, Snapshot, State, Unique, digest_of, snapshot::Index};

/// Entries go by their UUIDs, which are safe to publish.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Flaw {
    #[error("an entry cannot be read")]
    Unreadable,
    #[error("two entries have the UUID {0}")]
    SameUuid(Uuid),
    #[error("{0} and {1} have the same name, mail address or number")]
    SameName(Uuid, Uuid),
    #[error("{from} refers to {to}, which does not exist")]
    Dangling { from: Uuid, to: Uuid, tie: Tie },
    /// It will dangle once the server has reaped the tombstone, which it may do as it starts.
    #[error("{from} refers to the tombstone {to}")]
    Doomed { from: Uuid, to: Uuid },
    #[error("{member} and group {group} disagree on whether it is a member")]
    Membership { member: Uuid, group: Uuid },
    #[error("the attribute {attribute} of {entry} does not fit its classes")]
    Schema { entry: Uuid, attribute: String },
}

impl Flaw {
    /// Which of several entries with the same dangling reference is named depends on their order.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Dangling { to, .. }, Self::Dangling { to: other, .. }) => to == other,
            _ => self == other,
        }
    }

    /// Whether it says that data was lost or altered. A lone server works well with any other.
    pub fn is_damage(&self) -> bool {
        !matches!(self, Self::Dangling { tie: Tie::Leftover, .. } | Self::Doomed { .. } | Self::Schema { .. })
    }

    /// Whether dropping a reference mends it.
    pub fn can_be_mended(&self) -> bool {
        matches!(self, Self::Dangling { tie: Tie::Derived | Tie::Leftover | Tie::Plain, .. } | Self::Doomed { .. })
    }

    /// The supplier sends such data without complaint, and every consumer refuses all of it.
    pub fn fails_a_refresh(&self) -> bool {
        !matches!(self, Self::Dangling { tie: Tie::Derived, .. } | Self::Doomed { .. } | Self::Membership { .. })
    }
}

pub fn check(snapshot: &Snapshot) -> Result<Vec<Flaw>> {
    let Index { rows, unfit, domain, .. } = &**snapshot;
    let mut flaws: Vec<_> = (0..snapshot.unreadable).map(|_| Flaw::Unreadable).collect();
    flaws.extend(rows.iter().tuple_windows().filter(|(a, b)| a.uuid == b.uuid).map(|(a, _)| Flaw::SameUuid(a.uuid)));
    // The schema of an untested series may have changed.
    let knows = |name: &str| domain.series.is_some_and(|it| it.is_tested() && Attribute::named(name).since <= Some(it));
    let unfit = unfit.iter().filter(|(_, attribute)| knows(attribute)).cloned();
    flaws.extend(unfit.map(|(entry, attribute)| Flaw::Schema { entry, attribute }));
    flaws.extend(twins(snapshot)?.into_iter().map(|(first, second)| Flaw::SameName(first, second)));
    flaws.extend(dangling(snapshot));
    flaws.extend(disputed_memberships(snapshot)?);
    Ok(flaws)
}

/// Only the entries that share a digest are read again.
fn twins(snapshot: &Snapshot) -> Result<BTreeSet<(Uuid, Uuid)>> {
    let all = snapshot.unique.iter().map(|run| run.iter()).kmerge_by(|a, b| a.0 < b.0);
    let alike =
        all.tuple_windows().filter(|(a, b)| a.0 == b.0).map(|(a, b)| [a.1, b.1].map(|it| snapshot.rows[it].uuid));
    let mut values = Vec::new();
    for uuid in alike.filter(|[a, b]| a != b).flatten().unique() {
        let entry = snapshot.get_if(uuid, State::Live)?;
        values.extend(entry.iter().flat_map(Unique::all).map(|value| (digest_of(value), uuid)));
    }
    values.sort_unstable();
    Ok(values.array_windows().filter(|[a, b]| a.0 == b.0 && a.1 != b.1).map(|[a, b]| (a.1, b.1)).collect())
}

fn dangling(snapshot: &Snapshot) -> impl Iterator<Item = Flaw> {
    let mut referrers = snapshot.referrers.clone();
    for &group in snapshot.groups.keys() {
        let plain = snapshot.members(group).map(|member| (member, (Tie::Plain, group)));
        let derived = snapshot.dynamic_members(group).map(|member| (member, (Tie::Derived, group)));
        for (member, referrer) in plain.chain(derived).filter(|(member, _)| !snapshot.knows(*member)) {
            referrers.entry(member).and_modify(|known| *known = referrer.max(*known)).or_insert(referrer);
        }
    }
    referrers.into_iter().filter_map(|(to, (tie, from))| match snapshot.state(to) {
        Some(State::Tombstone) if tie != Tie::Required => Some(Flaw::Doomed { from, to }),
        Some(State::Tombstone) | None => Some(Flaw::Dangling { from, to, tie }),
        Some(State::Live | State::Recycled) => None,
    })
}

/// Only an entry whose digest of its groups is not that of the groups which list it is read again.
fn disputed_memberships(snapshot: &Snapshot) -> Result<Vec<Flaw>> {
    let (mut digests, mut flaws) = (vec![0u32; snapshot.rows.iter().len()], Vec::new());
    for &group in snapshot.groups.keys() {
        for position in snapshot.all_members(group).filter_map(|member| snapshot.rows.position(member)) {
            digests[position] = digests[position].wrapping_add(digest_of(group) as u32);
        }
    }
    for (row, _) in snapshot.rows.iter().zip(digests).filter(|(row, digest)| row.groups != *digest) {
        let Some(entry) = snapshot.get_if(row.uuid, State::Live)? else { continue };
        let claimed: BTreeSet<_> = entry.targets("directmemberof").filter(|it| snapshot.state(*it).is_some()).collect();
        let listed = snapshot.groups_of(row.uuid).collect();
        flaws.extend(claimed.symmetric_difference(&listed).map(|&group| Flaw::Membership { member: row.uuid, group }));
    }
    Ok(flaws)
}
