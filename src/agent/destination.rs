//! Opens the place that backups and the journal are stored in.

use std::path::Path;

use api::protocol::{Server, paths};
use kanidmd::{Config, Result};
use model::{Failure, Reason, text::size};
use storage::{Destination, Places};

use super::{Pod, Space};

/// With its folder, if it is on a volume.
pub fn open(
    to: &model::Destination,
    pod: &Pod,
    config: &Config,
    server: &Server,
) -> Result<(Destination<'static>, Option<Box<Path>>)> {
    let places = Places::of_member(config.online_backups.clone(), &config.db_path, server, pod.mounts());
    let (destination, folder) = match to {
        model::Destination::S3(s3) => return Ok((Destination::in_bucket(s3, &places)?, None)),
        model::Destination::PersistentVolumeClaim(claim) => {
            Destination::on_claim(&pod.path(paths::DESTINATION_CLAIM), claim)?
        }
        model::Destination::Local(_) => Destination::on_volume(&places, config.online_backups.as_deref(), server)?,
        model::Destination::Download(_) => {
            return Err(Failure::new(Reason::InvalidSpec, "A download stores nothing. Choose another destination."));
        }
    };
    Ok((destination, Some(folder)))
}

/// Any folder may share its disk with the live database, so each keeps the server's reserve.
pub fn check_room(folder: Option<&Path>, bytes: u64) -> Result<()> {
    let room = folder.map_or(Ok(u64::MAX), |folder| Space::of(folder)?.budget())?;
    if bytes <= room {
        return Ok(());
    }
    let (bytes, room) = (size(bytes), size(room));
    let message = format!(
        "The file takes {bytes}, and the destination has {room} to spare. Delete old backups there, or grow that volume."
    );
    Err(Failure::new(Reason::InsufficientSpace, message))
}
