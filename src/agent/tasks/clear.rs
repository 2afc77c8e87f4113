//! Moving a stopped member's database aside.

use api::protocol::{Report, SetAside};
use kanidmd::host::{Result, files};

use crate::agent::{
    member::Member,
    volume::{Limits, Subfolder, space},
};

pub fn run(member: &Member, aside: SetAside) -> Result<Report> {
    let volume = &member.volume;
    let folder = volume.staging()?;
    let cleared = move_database_aside(member, aside).and_then(|()| prune(member, aside));
    volume.discard(folder)?;
    cleared.map(|()| Report::Tidied)
}

pub fn move_database_aside(member: &Member, aside: SetAside) -> Result<()> {
    files::remove(&member.volume.seed_record())?;
    files::or_warn(member.volume.remove_stale_staging());
    member.volume.set_aside(aside.is_only_copy)
}

/// It leaves room for the next seed.
pub fn prune(member: &Member, aside: SetAside) -> Result<()> {
    let volume = &member.volume;
    let missing = space::Space::of(volume.live.path())?.lacks(space::to_copy(files::size(volume.live.path())?))?;
    volume.prune(Subfolder::Previous, &Limits { count: aside.keep_previous, missing, ..Limits::default() })
}
