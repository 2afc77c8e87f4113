//! Deletes the files that a schedule wrote and no longer keeps.

use std::collections::BTreeSet;

use tracing::info;

use super::Shelf;
use crate::{
    kanidm::{
        backup::{Hashed, Problem},
        host::Result,
    },
    model::{Failure, Reason, Rotation, Zone, is_default},
    storage::record::{self, Record},
};

#[derive(Default)]
pub struct Pruned {
    pub deleted: u32,
    pub warnings: Vec<String>,
}

/// `newest` has just been stored. A failure here leaves that backup as good as it was, so it is only a warning.
pub fn prune(shelf: &dyn Shelf, newest: &Record, rotation: &Rotation) -> Pruned {
    let mut pruned = Pruned::default();
    if newest.file.verified
        && !is_default(&rotation.retention)
        && let Err(failure) = delete_surplus(shelf, newest, rotation, &mut pruned)
    {
        pruned.warnings.push(format!("Old backups were not deleted. {failure}"));
    }
    pruned
}

fn delete_surplus(shelf: &dyn Shelf, newest: &Record, rotation: &Rotation, pruned: &mut Pruned) -> Result<()> {
    let zone = Zone::named(&rotation.time_zone).ok_or_else(|| {
        Failure::new(Reason::InvalidSpec, format!("The time zone {:?} is unknown.", rotation.time_zone))
    })?;
    let (names, mut own) = (BTreeSet::from_iter(shelf.names()?), Vec::new());
    for name in names.iter().filter_map(|name| name.strip_suffix(record::ENDING)) {
        let Some(record) = shelf.open(&record::name_for(name))?.and_then(Record::read) else { continue };
        // After a reinstall, backups of the empty directory must not push out those of the lost one.
        let is_own = record.schedule.as_ref() == Some(&rotation.schedule) && record.domain_uuid == newest.domain_uuid;
        // One from the future, after a clock was set right, must not push out the present.
        match is_own && record.file.name == name && record.file.taken_at <= newest.file.taken_at {
            true if names.contains(name) => own.push(record.file),
            true => shelf.remove(&record::name_for(name))?,
            false => {}
        }
    }
    let (good, flawed): (Vec<_>, Vec<_>) = own.into_iter().partition(|file| file.verified);
    let surplus = [good, flawed].map(|files| rotation.retention.surplus(files, &zone, |file| file.taken_at));
    for file in surplus.iter().flatten().filter(|file| file.name != newest.file.name) {
        let Some(content) = shelf.open(&file.name)? else { continue };
        let sha256 = Hashed::new(content).finish().map_err(|error| Problem::from(error).failure(&file.name))?;
        if sha256 == file.sha256 {
            shelf.remove(&file.name).and_then(|()| shelf.remove(&record::name_for(&file.name)))?;
            info!(file = file.name, "deleted by retention");
            pruned.deleted += 1;
        } else {
            pruned
                .warnings
                .push(format!("{:?} is no longer the file that was stored, so it is not deleted.", file.name));
        }
    }
    Ok(())
}
