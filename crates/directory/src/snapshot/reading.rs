//! Reads a database's index. A restore reads much the same rows again and again, the last time while logins have
//! stopped. So a row is parsed only if no recent index has one with the same bytes.

use std::{cell::RefCell, collections::BTreeSet, sync::Arc};

use foldhash::HashMap;
use itertools::Itertools;
use rusqlite::Connection;
use twox_hash::XxHash3_64;

use super::Index;
use crate::{Entry, Result};

/// Today's data, and the backup's.
const REMEMBERED: usize = 2;
/// The index that another was made from is the first to be forgotten, unless more than one row in so many differs.
const ALIKE: usize = 20;
/// An index keeps the rows of the one that it was made from, so one in so many of them must be of use.
const USEFUL: usize = 4;

thread_local! {
    /// The newest first.
    static RECENT: RefCell<Vec<Arc<Index>>> = const { RefCell::new(Vec::new()) };
}

pub fn read(database: &Connection) -> Result<Arc<Index>> {
    let mut recent = RECENT.take();
    let mut ids = HashMap::default();
    let mut twins = false;
    if !recent.is_empty() {
        scan(database, |id, json| twins |= ids.insert(XxHash3_64::oneshot(json), id).is_some())?;
    }
    let shared = |index: &Index| index.rows.iter().filter(|row| ids.contains_key(&row.checksum)).count();
    let best = recent.iter().map(|index| shared(index)).enumerate().max_by_key(|(_, shared)| *shared);
    let mut updated = None;
    if let Some((place, shared)) = best.filter(|&(place, shared)| shared * USEFUL > recent[place].rows.kept() && !twins)
    {
        let is_alike = ids.len().max(recent[place].rows.iter().len()).saturating_sub(shared) * ALIKE <= ids.len();
        updated = update(recent[place].clone(), ids, database)?;
        recent[place..].rotate_left(is_alike.into());
    }
    recent.truncate(REMEMBERED - 1);
    let index = updated.map_or_else(|| afresh(database).map(Arc::new), Ok)?;
    recent.insert(0, index.clone());
    RECENT.set(recent);
    // The scan has filled the cache with pages that are no likelier to be needed than any other.
    database.execute_batch("PRAGMA shrink_memory")?;
    Ok(index)
}

pub fn afresh(database: &Connection) -> Result<Index> {
    let mut index = Index::default();
    scan(database, |id, json| index.add(id, parse(json)))?;
    index.sort();
    Ok(index)
}

/// `ids` has the database's rows, by checksum. Nothing, if the result could differ from that of [`afresh`].
fn update(mut known: Arc<Index>, mut ids: HashMap<u64, u32>, database: &Connection) -> Result<Option<Arc<Index>>> {
    if known.rows.iter().tuple_windows().any(|(one, next)| one.uuid == next.uuid) {
        return Ok(None);
    }
    let is_same = known.rows.iter().zip(known.rows.ids()).all(|(row, id)| ids.get(&row.checksum) == Some(&id));
    if is_same && known.rows.iter().len() == ids.len() && known.unreadable == 0 {
        return Ok(Some(known));
    }
    let (index, mut gone) = (Arc::make_mut(&mut known), BTreeSet::new());
    index.rows.renumber(|row| {
        let id = ids.remove(&row.checksum);
        gone.extend(id.is_none().then_some(row.uuid));
        id
    });
    index.forget(&gone);
    index.unreadable = 0;
    let mut select = database.prepare("SELECT data FROM id2entry WHERE id = ?1")?;
    for id in BTreeSet::from_iter(ids.into_values()) {
        index.add(id, select.query_row([id], |row| Ok(parse(row.get_ref(0)?.as_bytes().unwrap_or_default())))?);
    }
    index.sort();
    // Which entry holds a reference matters only if it dangles.
    Ok(known.doubted.iter().all(|target| known.knows(*target)).then_some(known))
}

/// The entry, with the checksum of its row.
fn parse(json: &[u8]) -> Option<(Entry, u64)> {
    Some((Entry::parse(json).ok()?, XxHash3_64::oneshot(json)))
}

fn scan(database: &Connection, mut visit: impl FnMut(u32, &[u8])) -> Result<()> {
    let mut statement = database.prepare("SELECT id, data FROM id2entry")?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        visit(row.get(0)?, row.get_ref(1)?.as_bytes().unwrap_or_default());
    }
    Ok(())
}
