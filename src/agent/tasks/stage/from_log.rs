//! `spec.revert`: finding the changes that are to be taken back.

use api::{BackupInfo, Window, protocol::Stage};
use directory::{log::Logged, policy::Revert};
use kanidmd::{database::Live, host::Result};

use super::{from_backup, verification::Unverified};
use crate::agent::{
    member::Member,
    merging::{self, Changing},
    timeline::{self, Read, Reading},
};

pub fn find(member: &Member, stage: &Stage, window: &Window) -> Result<(Unverified, Changing)> {
    let domain_uuid =
        Live::read(&member.volume.live, &member.scratch)?.domain_uuid().ok_or_else(merging::no_live_data)?;
    let (origin, places) = &from_backup::locate(member, stage)?;
    let (selection, age_keys, is_strict) = (&stage.selection, stage.age_keys.as_ref(), window.changes.is_empty());
    let (reading, mut events) =
        (Reading { origin, places, age_keys, window, selection, only_privileged: false, is_strict }, Vec::new());
    let Read { picker, warnings, .. } =
        timeline::read(member, &reading, |picked, _, _| events.extend(picked.into_iter().map(|it: Logged| it.event)))?;
    if events.is_empty() {
        return Err(picker.nothing());
    }
    let mut revert = Revert::new(events, selection);
    revert.undated = picker.undated;
    let info = BackupInfo { domain: member.config.domain.clone(), ..BackupInfo::default() };
    Ok((Unverified { info, domain_uuid, warnings, ..Unverified::default() }, Changing::Revert(revert)))
}
