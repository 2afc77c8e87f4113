//! Both ends of the link over which a seed gets a copy of the primary's database.
//!
//! The supply Job greets. The seed makes an age key for this one connection, and sends its recipient under the
//! restore's sealing key. So only this restore's Jobs can ask, and only they know whom to encrypt the answer for.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    thread,
    time::Duration,
};

use api::protocol::{Report, SealingKey, Supply};
use kanidmd::{DbFile, PathContext, Result, files, retry};
use model::{Encryption, Failure, Reason};
use storage::{Identities, age::Recipients};
use tracing::{info, warn};

use crate::agent::{Member, Space, space};

const GREETING: &[u8] = b"kanidm-restore supply 1\n";
const AGE_HEADER: &[u8] = b"age-encryption.org/";
const REQUEST_BYTES: u64 = 512;
/// For a Job that has only just started, and for a stranger to say what it wants.
const PATIENCE: Duration = Duration::from_secs(5);
/// The supply Job may be copying the database yet.
const SILENCE: Duration = Duration::from_secs(300);

/// It ends only with an error.
pub fn run(member: &Member, supply: Supply) -> Result<Report> {
    let failed = |why: String| Failure::new(Reason::ReplicationFailed, format!("The supply Job cannot listen: {why}."));
    let address =
        member.config.replication_address.ok_or_else(|| failed("replication has no bindaddress".to_owned()))?;
    let listener = TcpListener::bind(address).map_err(|error| failed(error.to_string()))?;
    let (copy, label) = (member.scratch.database("copy.db"), label(member));
    let key = (supply == Supply::Copies).then(|| member.sealing_key()).transpose()?;
    if key.is_some() {
        member.volume.live.copy_live(&copy)?;
        copy.disown()?;
    }
    info!(%address, "listening");
    thread::scope(|scope| {
        for seed in listener.incoming().flatten() {
            scope.spawn(|| {
                answer(seed, key.as_ref(), &label, &copy).inspect_err(|error| warn!(%error, "sent no copy")).ok()
            });
        }
    });
    Err(failed("it has stopped".to_owned()))
}

fn answer(mut seed: TcpStream, key: Option<&SealingKey>, label: &str, copy: &DbFile) -> io::Result<()> {
    seed.write_all(GREETING)?;
    let Some(key) = key else { return Ok(()) };
    seed.set_read_timeout(Some(PATIENCE))?;
    seed.set_write_timeout(Some(SILENCE))?;
    let mut request = String::new();
    BufReader::new((&seed).take(REQUEST_BYTES)).read_line(&mut request)?;
    let recipient = key.open_bytes(&request, label).and_then(|text| String::from_utf8(text).ok());
    let age_recipients = vec![recipient.ok_or_else(|| io::Error::other("the request is not one of this restore's"))?];
    let file = std::fs::File::open(copy.path())?;
    let length = file.metadata()?.len().to_be_bytes();
    Recipients::read(&Encryption { age_recipients }).map_err(io::Error::other)?.encrypt(length.chain(file), seed)
}

/// Connects, and waits for the greeting.
fn reach(address: SocketAddr, patience: Duration) -> io::Result<TcpStream> {
    let mut stream = retry(Duration::from_millis(50), PATIENCE, || TcpStream::connect_timeout(&address, PATIENCE))?;
    let mut greeting = [0; GREETING.len()];
    stream.set_read_timeout(Some(patience))?;
    stream.read_exact(&mut greeting)?;
    if greeting == GREETING { Ok(stream) } else { Err(io::Error::other("something else answers there")) }
}

pub fn try_link(address: SocketAddr) -> Option<String> {
    reach(address, PATIENCE).err().map(|error| error.to_string())
}

/// The inner error is the link's.
pub fn receive(member: &Member, address: SocketAddr, database: &DbFile) -> Result<io::Result<()>> {
    let (keys, recipient) = Identities::generate("This Job");
    let request = member.sealing_key()?.seal_bytes(recipient.into_bytes(), &label(member))?;
    let ask = || {
        let mut stream = reach(address, SILENCE)?;
        writeln!(stream, "{request}")?;
        // Anyone could answer in the clear.
        let mut header = [0; AGE_HEADER.len()];
        stream.read_exact(&mut header)?;
        if header != AGE_HEADER {
            return Err(io::Error::other("its answer is not encrypted"));
        }
        let (mut plain, mut length) = (keys.open(AGE_HEADER.chain(stream), "The copy")?, [0; 8]);
        plain.read_exact(&mut length).map(|()| (plain, u64::from_be_bytes(length)))
    };
    let (mut plain, length) = match ask() {
        Ok(answer) => answer,
        Err(error) => return Ok(Err(error)),
    };
    info!(bytes = length, "receiving a copy of the primary's database");
    Space::of(database.path())?.require(space::to_receive(length)).map_err(|_| {
        let (size, name) = (model::text::size(length), &member.task.member);
        let message = format!("The copy takes {size}, and the PVC of {name} lacks room for it. Expand that PVC.");
        Failure::new(Reason::InsufficientSpace, message)
    })?;
    match io::copy(&mut plain, &mut files::create(database.path())?) {
        Err(error) if files::is_full(&error) => Err(error).context("write", database.path()),
        Err(error) => Ok(Err(error)),
        Ok(copied) if copied != length => Ok(Err(io::Error::other("the copy is cut off"))),
        Ok(_) => files::sync(database.path()).map(Ok),
    }
}

fn label(member: &Member) -> String {
    format!("supply/1/{}", member.task.restore.uid)
}
