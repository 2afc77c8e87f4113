//! Moving a stopped member's database aside.

use std::num::NonZeroU8;

use crate::{
    agent::{member::Member, volume::Subfolder},
    kanidm::host::{Result, files},
    protocol::Report,
};

pub fn run(member: &Member, keep: NonZeroU8) -> Result<Report> {
    let volume = &member.volume;
    let folder = volume.staging()?;
    let cleared = move_database_aside(member).and_then(|()| volume.prune(Subfolder::Previous, keep, None));
    volume.discard(folder)?;
    cleared.map(|()| Report::Tidied)
}

pub fn move_database_aside(member: &Member) -> Result<()> {
    files::remove(&member.volume.seed_record())?;
    files::or_warn(member.volume.remove_stale_staging());
    member.volume.set_aside()
}
