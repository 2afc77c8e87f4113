//! Encryption with age. No message quotes a private key, or what might be one.

use std::{
    fs,
    io::{self, BufReader, Cursor, ErrorKind, Read, Write},
    path::Path,
};

use age::{DecryptError, Decryptor, Encryptor, IdentityFile, armor::ArmoredReader};
use age_core::format::{FileKey, Stanza};
use directory::backup::Problem;
use encoding_rs::UTF_8;
use itertools::Itertools;
use model::{Encryption, Failure, Reason};

pub const ENDING: &str = ".age";
const SIGNATURES: [&[u8]; 2] = [b"age-encryption.org/", b"-----BEGIN AGE"];
const SIGNATURE_BYTES: u64 = 32;

/// The private keys that the user has given, if any.
pub struct Identities {
    keys: Option<Vec<Box<dyn age::Identity + Send + Sync>>>,
    /// Where the keys are from or, without any, how to give some.
    source: String,
}

impl Identities {
    pub fn none(way_to_give_them: &str) -> Self {
        Self { keys: None, source: way_to_give_them.to_owned() }
    }

    /// `source` names the file for its user.
    pub fn read(path: &Path, source: String) -> Result<Self, Failure> {
        let refuse = |why: &str| Failure::new(Reason::WrongEncryptionKey, format!("{source} {why}"));
        let text =
            fs::read(path).map_err(|error| refuse(&format!("cannot be read: {error}. Check that it exists.")))?;
        let trimmed = UTF_8.decode(&text).0.lines().map(str::trim).join("\n");
        let keys = IdentityFile::from_buffer(trimmed.as_bytes()).ok().and_then(|file| file.into_identities().ok());
        let keys = keys.filter(|keys| !keys.is_empty()).ok_or_else(|| {
            refuse("is no age identity file. It must hold only private keys, AGE-SECRET-KEY-…, and comments, as age-keygen writes them.")
        })?;
        Ok(Self { keys: Some(keys), source })
    }

    /// A new key that only this process has, and its recipient.
    #[expect(deprecated, reason = "these are the keys that age-keygen makes by default")]
    pub fn generate(source: &str) -> (Self, String) {
        let key = age::x25519::Identity::generate();
        let recipient = key.to_public().to_string();
        (Self { keys: Some(vec![Box::new(key)]), source: source.to_owned() }, recipient)
    }

    /// Keys that someone else holds, and uses when asked.
    pub fn elsewhere(holder: impl age::Identity + Send + Sync + 'static, source: &str) -> Self {
        Self { keys: Some(vec![Box::new(holder)]), source: source.to_owned() }
    }

    /// The key of one file, if this part of its header is for one of these.
    pub fn file_key(&self, stanza: &Stanza) -> Option<FileKey> {
        self.keys.iter().flatten().find_map(|key| key.unwrap_stanza(stanza)?.ok())
    }

    pub fn are_given(&self) -> bool {
        self.keys.is_some()
    }

    /// `stored`, decrypted if it is encrypted.
    pub fn open<'a>(&self, mut stored: impl Read + 'a, name: &str) -> Result<Box<dyn Read + 'a>, Problem> {
        let mut head = Vec::new();
        stored.by_ref().take(SIGNATURE_BYTES).read_to_end(&mut head)?;
        let is_encrypted = SIGNATURES.iter().any(|signature| head.starts_with(signature));
        let stored = Cursor::new(head).chain(stored);
        if !is_encrypted {
            return Ok(Box::new(stored));
        }
        let refuse = |why: String| Problem::Source(Failure::new(Reason::WrongEncryptionKey, format!("{name:?} {why}")));
        let source = &self.source;
        let keys = self.keys.as_ref().ok_or_else(|| refuse(format!("is encrypted with age. {source}")))?;
        let unreadable = |error| match error {
            DecryptError::NoMatchingKeys => refuse(format!(
                "is encrypted for other recipients. {source} has none of their private keys: give the right identity."
            )),
            DecryptError::Io(error) => problem(error),
            _ => Problem::damaged("its age header cannot be read"),
        };
        let file = Decryptor::new_buffered(ArmoredReader::new(stored)).map_err(unreadable)?;
        if file.is_scrypt() {
            return Err(refuse("is encrypted with a passphrase. Decrypt it first, with age --decrypt.".to_owned()));
        }
        Ok(Box::new(Plain(file.decrypt(keys.iter().map(|key| key.as_ref() as _)).map_err(unreadable)?)))
    }
}

/// Words the errors of a decrypting reader as a backup's problems.
struct Plain<R>(R);

impl<R: Read> Read for Plain<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| problem(error).into())
    }
}

fn problem(error: io::Error) -> Problem {
    match error.kind() {
        ErrorKind::UnexpectedEof => Problem::Truncated,
        ErrorKind::InvalidData => Problem::damaged("a part of it is altered or cut off, and does not decrypt"),
        _ => error.into(),
    }
}

/// Encrypts one file, for recipients that have been checked.
pub struct Recipients(Encryptor);

impl Recipients {
    pub fn read(encryption: &Encryption) -> Result<Self, Failure> {
        let keys = encryption.age_recipients.iter().enumerate().map(|(index, text)| recipient(text.trim(), index));
        let keys: Vec<_> = keys.collect::<Result<_, _>>()?;
        Encryptor::with_recipients(keys.iter().map(Box::as_ref)).map(Self).map_err(|_| {
            let why =
                "encryption.ageRecipients is empty, or mixes post-quantum keys with others. Give keys of one kind.";
            Failure::new(Reason::InvalidSpec, why)
        })
    }

    pub fn encrypt(self, plain: impl Read, to: impl Write) -> io::Result<()> {
        let mut writer = self.0.wrap_output(to)?;
        io::copy(&mut BufReader::new(plain), &mut writer)?;
        writer.finish().map(drop)
    }
}

fn recipient(text: &str, index: usize) -> Result<Box<dyn age::Recipient>, Failure> {
    fn of_kind<R: age::Recipient + std::str::FromStr + 'static>(text: &str) -> Option<Box<dyn age::Recipient>> {
        Some(Box::new(text.parse::<R>().ok()?))
    }
    #[expect(deprecated, reason = "these are the keys that age-keygen makes by default")]
    let kinds = [of_kind::<age::x25519::Recipient>, of_kind::<age::pq::Recipient>];
    kinds.iter().find_map(|read| read(text)).ok_or_else(|| {
        let is_public = text.starts_with("age1") && text.chars().all(|c| c.is_ascii_alphanumeric());
        let shown = if is_public { format!(", {text:.70},") } else { String::new() };
        let message = format!(
            "encryption.ageRecipients[{index}]{shown} is not an age public key. Give what age-keygen -y prints. SSH keys and plugins are not supported."
        );
        Failure::new(Reason::InvalidSpec, message)
    })
}
