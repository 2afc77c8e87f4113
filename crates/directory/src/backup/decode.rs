//! Finds a file's compression and text encoding from its content, and undoes them.

use std::io::{BufReader, Cursor, Read};

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{
    Problem, Result,
    decompress::{Compression, Decompressed, Stream},
    foreign::Foreign,
    limits,
};

/// Enough to see a tar header's signature.
const HEAD_BYTES: u64 = 512;
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Encoding {
    #[strum(to_string = "UTF-8")]
    Utf8,
    #[strum(to_string = "UTF-8 with a BOM")]
    Utf8Bom,
    #[strum(to_string = "UTF-16")]
    Utf16,
    /// No text at all, but a copy of the database.
    #[strum(to_string = "SQLite")]
    Sqlite,
}

/// How a backup was kept.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{}{encoding}", compression.iter().map(|layer| format!("{layer}, ")).collect::<String>())]
pub struct Form {
    /// Outermost first.
    pub compression: Vec<Compression>,
    pub encoding: Encoding,
}

/// A file with its compression undone.
pub struct Unpacked<'a> {
    head: Vec<u8>,
    pub stream: Stream<'a>,
    pub compression: Vec<Compression>,
}

pub fn unpack<'a>(input: impl Read + 'a) -> Result<Unpacked<'a>> {
    let (mut head, mut stream) = peek(input)?;
    let mut compression = Vec::new();
    while let Some(layer) = compression_of(&head)? {
        if compression.len() == limits::COMPRESSION_LAYERS {
            return Err(Problem::TooLarge(format!("it is compressed more than {} times", compression.len())));
        }
        compression.push(layer);
        (head, stream) = peek(Decompressed::new(layer, stream))?;
    }
    Ok(Unpacked { head, stream, compression })
}

impl Unpacked<'_> {
    pub fn is_database(&self) -> bool {
        Foreign::identify(&self.head) == Foreign::DATABASE
    }
}

/// The UTF-8 text inside, unless it is plainly something other than a JSON object.
pub fn text_of(Unpacked { head, stream, compression }: Unpacked) -> Result<(Stream, Form)> {
    let unmarked = utf16_without_bom(&head);
    let (text_head, text) =
        peek(DecodeReaderBytesBuilder::new().encoding(unmarked).utf8_passthru(true).strip_bom(true).build(stream))?;
    let encoding = match encoding_rs::Encoding::for_bom(&head).map(|(marked, _)| marked).or(unmarked) {
        None => Encoding::Utf8,
        Some(marked) if marked == UTF_8 => Encoding::Utf8Bom,
        Some(_) => Encoding::Utf16,
    };
    match text_head.trim_ascii_start().first() {
        None | Some(b'{') => Ok((text, Form { compression, encoding })),
        _ if matches!(head[..], [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..]) => {
            Err(Problem::Foreign(Foreign::UTF_32))
        }
        _ => Err(Problem::Foreign(Foreign::identify(&text_head))),
    }
}

/// The first bytes of `input`, and a stream that still starts with them.
fn peek<'a>(mut input: impl Read + 'a) -> Result<(Vec<u8>, Stream<'a>)> {
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(BufReader::with_capacity(BUFFER_BYTES, Cursor::new(head).chain(input)))))
}

fn compression_of(head: &[u8]) -> Result<Option<Compression>> {
    match head {
        [0x1f, 0x8b, ..] => Ok(Some(Compression::Gzip)),
        // pzstd starts with a frame that decoders skip.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Ok(Some(Compression::Zstd)),
        [0x1f] | [0x28] | [0x28, 0xb5] | [0x28, 0xb5, 0x2f] => Err(Problem::Truncated),
        _ => Ok(None),
    }
}

/// The decoder goes by the BOM alone. JSON starts with ASCII, so its zero bytes give the byte order (RFC 4627).
fn utf16_without_bom(head: &[u8]) -> Option<&'static encoding_rs::Encoding> {
    match head {
        [1..0x80, 0, 1..0x80, 0, ..] => Some(UTF_16LE),
        [0, 1..0x80, 0, 1..0x80, ..] => Some(UTF_16BE),
        _ => None,
    }
}
