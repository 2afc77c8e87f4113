//! Moving a stopped member's database aside.

use std::num::NonZeroU8;

use crate::{
    agent::{member::Member, volume::Shelf},
    kanidm::host::{Result, files},
    protocol::Report,
};

pub fn run(member: &Member, keep: NonZeroU8) -> Result<Report> {
    let volume = &member.volume;
    let folder = volume.staging()?;
    let cleared = make_way(member).and_then(|()| volume.prune(Shelf::Previous, keep, None));
    volume.discard(folder)?;
    cleared.map(|()| Report::Tidied)
}

pub fn make_way(member: &Member) -> Result<()> {
    files::remove(&member.volume.seed_record())?;
    files::or_warn(member.volume.sweep());
    member.volume.set_aside()
}
