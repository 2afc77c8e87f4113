//! The Job's end of a transfer. It listens on loopback alone, so only a port-forward reaches it.

use std::{
    io::{self, Read},
    net::{Ipv4Addr, TcpListener, TcpStream},
    path::Path,
    sync::Mutex,
    thread::sleep,
    time::{Duration, Instant},
};

use age::DecryptError;
use age_core::format::{FileKey, Stanza};
use api::protocol::{
    paths,
    transfer::{self, Header},
};
use directory::backup::Problem;
use kanidmd::{Result, files, locked};
use model::{Failure, LocalSource, Reason, Transfer};
use storage::{Origin, Places};
use tracing::{info, warn};

use super::Member;

const PATIENCE: Duration = Duration::from_secs(120);
const GREETING: Duration = Duration::from_secs(5);
/// Leaves room for `-wal`.
const NAME_BYTES: usize = 240;

pub fn send(to: &Transfer, files: Vec<(Header, Box<dyn Read + '_>)>) -> Result<()> {
    accept(to).and_then(|mut plugin| transfer::send(&mut plugin, files)).map_err(failed)
}

/// The private keys on the user's machine. The plugin is waited for once a file proves to be encrypted.
pub struct PluginKeys {
    transfer: Transfer,
    connection: Mutex<Option<Result<TcpStream>>>,
}

impl PluginKeys {
    pub fn new(transfer: &Transfer) -> Self {
        Self { transfer: transfer.clone(), connection: Mutex::default() }
    }
}

impl age::Identity for PluginKeys {
    fn unwrap_stanza(&self, stanza: &Stanza) -> Option<Result<FileKey, DecryptError>> {
        let mut connection = locked(&self.connection);
        let plugin = connection.get_or_insert_with(|| accept(&self.transfer).map_err(failed)).as_mut();
        let answer = plugin.map_err(|it| it.clone()).and_then(|it| transfer::ask_for_key(it, stanza).map_err(failed));
        answer.map_err(|failure| DecryptError::Io(Problem::Source(failure).into())).transpose()
    }
}

/// Receives the plugin's file, unless an earlier container of this pod has. It is then read as a local backup is.
pub fn upload(member: &Member, from: &Transfer) -> Result<(Origin, Places)> {
    let folder = member.pod.path(paths::UPLOAD);
    if !files::exists(&folder)? {
        let arriving = member.scratch.join("upload");
        files::create_folder(&arriving)?;
        receive(from, &arriving).map_err(failed)?;
        files::rename(&arriving, &folder)?;
    }
    // A WAL's name sorts after its database's.
    let file =
        files::children(&folder)?.into_iter().next().ok_or_else(|| failed(io::Error::other("nothing was sent")))?;
    let file_name = file.file_name().map(|name| name.to_string_lossy().into_owned());
    let places = Places { backup_folders: vec![folder.clone()], volumes: vec![folder], ..member.places() };
    Ok((Origin::Local(LocalSource { file_name, before: None }), places))
}

fn receive(from: &Transfer, folder: &Path) -> io::Result<()> {
    let mut plugin = accept(from)?;
    let received = transfer::receive(&mut plugin, folder, |_, _| {})?;
    let named = received.first().and_then(|first| Path::new(&first.name).file_name()?.to_str());
    // A number could be the name that the second file has now.
    let name = named.filter(|name| name.len() <= NAME_BYTES && name.parse::<u8>().is_err()).unwrap_or("upload");
    for (file, ending) in received.iter().zip(["", "-wal"]) {
        std::fs::rename(&file.path, folder.join(format!("{name}{ending}")))?;
    }
    transfer::confirm(&mut plugin)
}

/// The first connection that has the token. No other is taken after it.
fn accept(transfer: &Transfer) -> io::Result<TcpStream> {
    let (listener, began) = (TcpListener::bind((Ipv4Addr::LOCALHOST, transfer::port(transfer)))?, Instant::now());
    listener.set_nonblocking(true)?;
    info!("waiting for the plugin");
    while began.elapsed() < PATIENCE {
        let Ok((mut stream, _)) = listener.accept() else {
            sleep(Duration::from_millis(20));
            continue;
        };
        stream.set_read_timeout(Some(GREETING))?;
        match transfer::admit(transfer, &mut stream) {
            Err(error) => warn!(%error, "refused a connection"),
            Ok(()) => {
                stream.set_read_timeout(Some(PATIENCE))?;
                return stream.set_write_timeout(Some(PATIENCE)).map(|()| stream);
            }
        }
    }
    Err(io::Error::other(format!("the plugin did not connect within {} s", PATIENCE.as_secs())))
}

fn failed(error: io::Error) -> Failure {
    let advice = "Run the command again, and leave it running.";
    Failure::new(Reason::TransferFailed, format!("The file's transfer failed: {error}. {advice}"))
}
