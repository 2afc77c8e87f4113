//! The preview and the diff. They come after the boot, whose migrations can change entries.

use base64::{Engine, engine::general_purpose::STANDARD};
use tracing::warn;

use crate::{
    agent::{member::Member, merging::Today, transfer},
    kanidm::{
        database::{DbFile, Live},
        host::Result,
        preview::{self, Preview},
    },
    model::{DiffLine, DiffWriter, Failure, Reason},
    protocol::{DiffTo, transfer::Header},
};

/// As base64, this leaves the rest of a restore's status room within etcd's 1.5 MiB.
const MOST_REPORTED: usize = 600 << 10;

pub struct Comparison<'a> {
    pub staged: &'a DbFile,
    /// A merge is compared with the copy that it was made from: later writes are not its doing.
    pub today: Option<&'a Today>,
    pub dropped: Vec<String>,
}

impl Comparison<'_> {
    /// Nothing, if the live database cannot be read.
    pub fn preview(self, member: &Member) -> Result<Option<Preview>> {
        self.run(member, |_| Ok(()))
    }

    /// Also the whole diff, if it is to be reported and fits.
    pub fn diff(self, member: &Member, to: &DiffTo) -> Result<(Option<Preview>, Option<String>)> {
        let unpacked = |error| Failure::new(Reason::JobFailed, format!("The diff cannot be written: {error}."));
        let mut writer = DiffWriter::default();
        let Some(preview) = self.run(member, |line| writer.add(&line).map_err(unpacked))? else {
            return Ok((None, None));
        };
        let packed = writer.finish().map_err(unpacked)?;
        if let DiffTo::Plugin(plugin) = to {
            let header = Header { name: "diff".to_owned(), bytes: packed.len() as u64 };
            transfer::send(plugin, vec![(header, Box::new(&packed[..]))])?;
        }
        Ok((Some(preview), (*to == DiffTo::Report && packed.len() <= MOST_REPORTED).then(|| STANDARD.encode(packed))))
    }

    fn run(self, member: &Member, take: impl FnMut(DiffLine) -> Result<()>) -> Result<Option<Preview>> {
        let open = |file: &DbFile| file.open_alone().map_err(|error| file.failure("read", &error));
        let (staged, dropped) = (open(self.staged)?, self.dropped);
        let compared = match self.today {
            Some(today) => Some(preview::compare_in_full(&open(&today.0)?, &staged, dropped, take)),
            None => {
                let live = Live::read(&member.volume.live, &member.scratch)?;
                live.connection().map(|live| preview::compare_in_full(live, &staged, dropped, take))
            }
        };
        drop(staged);
        self.staged.remove_side_files()?;
        Ok(compared.and_then(|compared| compared.inspect_err(|failure| warn!("no preview: {failure}")).ok()))
    }
}
