//! How files travel between the plugin and a Job, over a port-forward to the Job's loopback.
//!
//! The plugin sends its token, and the agent confirms. Either may then send files: for each a header, its bytes in
//! chunks, and their SHA-256. The receiver confirms once it has stored them. Each message is a length and its bytes.
//!
//! Or the agent sends parts of age headers, and the plugin answers each with that file's key. Its own key stays with it.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use age_core::{
    format::{FileKey, Stanza},
    secrecy::ExposeSecret,
};
use directory::backup::{Hashed, limits};
use model::{Transfer, digest};
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use storage::Identities;

const CHUNK: u32 = 64 << 10;
const CONFIRMATION: &[u8] = b"ok";
/// A database and its WAL.
const MOST_FILES: usize = 2;

/// Only the plugin has it. The cluster has its hash.
pub struct Token([u8; 32]);

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub name: String,
    /// For progress alone: decryption changes it.
    pub bytes: u64,
}

pub struct Received {
    pub name: String,
    pub path: PathBuf,
    pub bytes: u64,
    pub sha256: String,
}

impl Token {
    pub fn new() -> io::Result<Self> {
        let random = ring::rand::generate(&ring::rand::SystemRandom::new());
        random.map(|bytes| Self(bytes.expose())).map_err(|_| io::Error::other("the system has no random numbers"))
    }

    pub fn transfer(&self) -> Transfer {
        Transfer { token_sha256: digest(self.0) }
    }

    /// It fails if no agent listens yet.
    pub fn present(&self, stream: &mut (impl Read + Write)) -> io::Result<()> {
        write(stream, &self.0).and_then(|()| await_confirmation(stream))
    }
}

/// Its own for each transfer, since pods with `hostNetwork` share a loopback.
pub fn port(transfer: &Transfer) -> u16 {
    20_000 + transfer.token_sha256.get(..4).and_then(|hex| u16::from_str_radix(hex, 16).ok()).unwrap_or(0) % 10_000
}

pub fn admit(transfer: &Transfer, stream: &mut (impl Read + Write)) -> io::Result<()> {
    if digest(read(stream)?) == transfer.token_sha256 { confirm(stream) } else { Err(io::Error::other("wrong token")) }
}

/// Ends once the other side has stored them all.
pub fn send(stream: &mut (impl Read + Write), files: Vec<(Header, Box<dyn Read + '_>)>) -> io::Result<()> {
    for (header, content) in files {
        write(stream, &serde_json::to_vec(&header)?)?;
        let mut content = Hashed::new(content);
        loop {
            let mut chunk = Vec::new();
            (&mut content).take(CHUNK.into()).read_to_end(&mut chunk)?;
            write(stream, &chunk)?;
            if chunk.is_empty() {
                break;
            }
        }
        write(stream, content.finish()?.as_bytes())?;
    }
    write(stream, &[]).and_then(|()| await_confirmation(stream))
}

/// Puts the files in `folder`, under names of its own. The caller then has to [`confirm`].
pub fn receive(stream: &mut impl Read, folder: &Path, progress: impl Fn(&Header, u64)) -> io::Result<Vec<Received>> {
    let mut files = Vec::new();
    while let Some(header) = more(stream)? {
        let (header, path): (Header, _) = (serde_json::from_slice(&header)?, folder.join(files.len().to_string()));
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        let (mut hash, mut bytes) = (Context::new(&SHA256), 0);
        while let Some(chunk) = more(stream)? {
            bytes += chunk.len() as u64;
            if bytes > limits::PLAIN_BYTES || files.len() == MOST_FILES {
                return Err(io::Error::other("more was sent than any backup holds"));
            }
            hash.update(&chunk);
            file.write_all(&chunk)?;
            progress(&header, bytes);
        }
        file.sync_all()?;
        let sha256 = hex::encode(hash.finish());
        if read(stream)? != sha256.as_bytes() {
            return Err(io::Error::other("the file's checksum differs at the two ends"));
        }
        files.push(Received { name: header.name, path, bytes, sha256 });
    }
    Ok(files)
}

/// Nothing, if the plugin has no key for this stanza.
pub fn ask_for_key(stream: &mut (impl Read + Write), stanza: &Stanza) -> io::Result<Option<FileKey>> {
    write(stream, &serde_json::to_vec(&(&stanza.tag, &stanza.args, &stanza.body))?)?;
    Ok(read(stream)?.into_boxed_slice().try_into().ok().map(FileKey::new))
}

/// Ends when the agent hangs up.
pub fn give_keys(stream: &mut (impl Read + Write), keys: &Identities) -> io::Result<()> {
    while let Ok(question) = read(stream) {
        let (tag, args, body) = serde_json::from_slice(&question)?;
        let key = keys.file_key(&Stanza { tag, args, body });
        write(stream, key.as_ref().map_or(&[], |key| key.expose_secret()))?;
    }
    Ok(())
}

pub fn confirm(stream: &mut impl Write) -> io::Result<()> {
    write(stream, CONFIRMATION)
}

fn await_confirmation(stream: &mut impl Read) -> io::Result<()> {
    if read(stream)? == CONFIRMATION { Ok(()) } else { Err(io::Error::other("the other side did not confirm")) }
}

fn write(stream: &mut impl Write, message: &[u8]) -> io::Result<()> {
    let length = u32::try_from(message.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes(), message].concat()).and_then(|()| stream.flush())
}

fn read(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let cut = |error: io::Error| match error.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::other("the connection was closed"),
        _ => error,
    };
    let mut length = [0; 4];
    stream.read_exact(&mut length).map_err(cut)?;
    let length = Some(u32::from_be_bytes(length)).filter(|length| *length <= CHUNK);
    let mut message =
        vec![0; length.ok_or_else(|| io::Error::other("the other side speaks another protocol"))? as usize];
    stream.read_exact(&mut message).map(|()| message).map_err(cut)
}

/// An empty message ends a list.
fn more(stream: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    Ok(Some(read(stream)?).filter(|message| !message.is_empty()))
}
