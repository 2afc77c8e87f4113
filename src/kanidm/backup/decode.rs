//! Finds a file's compression and text encoding from its content, and undoes them.

use std::io::{BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{
    Compression, Encoding, Form, Problem,
    foreign::Foreign,
    frames::{Frames, Stream},
    limits,
};

/// Enough to see a tar header's signature.
const HEAD_BYTES: u64 = 512;
const BUFFER_BYTES: usize = 64 << 10;

/// The UTF-8 text inside `input`, unless it is plainly something other than a JSON object.
pub fn open<'a>(input: impl Read + 'a) -> Result<(Stream<'a>, Form), Problem> {
    let (mut head, mut stream) = peek(input)?;
    let mut compression = Vec::new();
    while let Some(layer) = compression_of(&head)? {
        if compression.len() == limits::COMPRESSION_LAYERS {
            return Err(Problem::TooLarge(format!("it is compressed more than {} times", compression.len())));
        }
        compression.push(layer);
        (head, stream) = peek(Frames::new(layer, stream))?;
    }

    let (encoding, missing_bom) = encoding_of(&head)?;
    if encoding != Encoding::Utf8 {
        let mut decoder = DecodeReaderBytesBuilder::new();
        (head, stream) = peek(decoder.utf8_passthru(true).strip_bom(true).build(missing_bom.chain(stream)))?;
    }
    match head.trim_ascii_start().first() {
        None | Some(b'{') => Ok((stream, Form { compression, encoding })),
        Some(_) => Err(Problem::Foreign(Foreign::identify(&head))),
    }
}

/// The first bytes of `input`, and a stream that still starts with them.
fn peek<'a>(mut input: impl Read + 'a) -> Result<(Vec<u8>, Stream<'a>), Problem> {
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(BufReader::with_capacity(BUFFER_BYTES, Cursor::new(head).chain(input)))))
}

fn compression_of(head: &[u8]) -> Result<Option<Compression>, Problem> {
    match head {
        [0x1f, 0x8b, ..] => Ok(Some(Compression::Gzip)),
        // pzstd starts with a frame that decoders skip.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Ok(Some(Compression::Zstd)),
        [0x1f] | [0x28] | [0x28, 0xb5] | [0x28, 0xb5, 0x2f] => Err(Problem::Truncated),
        _ => Ok(None),
    }
}

/// The encoding, and the byte order mark to put in front where the file has none.
fn encoding_of(head: &[u8]) -> Result<(Encoding, &'static [u8]), Problem> {
    match head {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Err(Problem::Foreign(Foreign::UTF_32)),
        [0xef, 0xbb, 0xbf, ..] => Ok((Encoding::Utf8Bom, &[])),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Ok((Encoding::Utf16, &[])),
        [1..0x80, 0, 1..0x80, 0, ..] => Ok((Encoding::Utf16, &[0xff, 0xfe])),
        [0, 1..0x80, 0, 1..0x80, ..] => Ok((Encoding::Utf16, &[0xfe, 0xff])),
        _ => Ok((Encoding::Utf8, &[])),
    }
}
