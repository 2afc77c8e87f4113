//! The preview and the diff. They come after the boot, whose migrations can change entries.

use api::protocol::{DiffTo, transfer::Header};
use base64::{Engine, engine::general_purpose::STANDARD};
use directory::{Tables, report::Preview};
use kanidmd::{DbFile, Result};
use model::{DiffWriter, Encryption, Failure, Reason};
use storage::age::Recipients;

use super::Staging;
use crate::agent::{Merging, approved::Approved, transfer};

/// As base64, this leaves the rest of a restore's status room within etcd's 1.5 MiB.
const MOST_REPORTED: usize = 600 << 10;

impl Staging<'_> {
    /// `today` is the copy that was merged with: later writes are not the restore's doing. A warning says why there is no
    /// preview. The whole diff is returned if it is to be reported and fits.
    pub(super) fn compare(
        self,
        today: &DbFile,
        merging: &mut Merging,
        warnings: &mut Vec<String>,
    ) -> Result<(Option<Preview>, Option<String>)> {
        let (stage, staged) = (self.stage, self.folder.database());
        let mut writer = stage.diff.as_ref().map(|_| DiffWriter::default());
        let (live, result) = (today.snapshot()?, staged.snapshot()?);
        let take = |line| writer.iter_mut().try_for_each(|writer| writer.add(&line).map_err(unwritable));
        let compared = Approved::preview(&live, &result, merging.notes.lines(), take);
        let is_same_installation = live.database.domain_uuid() == result.database.domain_uuid();
        drop(result);
        staged.remove_side_files()?;
        let (preview, approved) = match compared {
            Ok(compared) => compared,
            Err(failure) if stage.needs_preview => {
                return Err(Failure::new(
                    failure.reason,
                    format!("{failure} To restore unseen, do without the preview."),
                ));
            }
            Err(failure) => {
                warnings.push(failure.message);
                return Ok((None, None));
            }
        };
        merging.approved = is_same_installation.then_some(approved);
        let diff =
            writer.zip(stage.diff.as_ref()).map(|(writer, to)| deliver(writer.finish().map_err(unwritable)?, to));
        Ok((Some(preview), diff.transpose()?.flatten()))
    }
}

pub fn deliver(packed: Vec<u8>, to: &DiffTo) -> Result<Option<String>> {
    match to {
        DiffTo::Plugin(plugin) => {
            let header = Header { name: "diff".to_owned(), bytes: packed.len() as u64 };
            transfer::send(plugin, vec![(header, Box::new(&packed[..]))]).map(|()| None)
        }
        DiffTo::Report { .. } if packed.len() > MOST_REPORTED => Ok(None),
        DiffTo::Report { recipient: None } => Ok(Some(STANDARD.encode(packed))),
        DiffTo::Report { recipient: Some(recipient) } => {
            let (recipients, mut encrypted) = (Encryption { age_recipients: vec![recipient.clone()] }, Vec::new());
            Recipients::read(&recipients)?.encrypt(&packed[..], &mut encrypted).map_err(unwritable)?;
            Ok(Some(STANDARD.encode(encrypted)))
        }
    }
}

pub fn unwritable(error: std::io::Error) -> Failure {
    Failure::new(Reason::JobFailed, format!("The diff cannot be written: {error}."))
}
