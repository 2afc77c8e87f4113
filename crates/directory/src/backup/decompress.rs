//! Decompresses gzip or zstd, and says whether a failure is a cut, damage or a limit.

use std::io::{self, BufRead, ErrorKind, Read};

use flate2::bufread::GzDecoder;
use itertools::Either;
use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode;

use super::{Problem, Result, limits, scanner::skip_padding};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Compression {
    Gzip,
    Zstd,
}

pub type Stream<'a> = Box<dyn BufRead + 'a>;

/// Gives the library one frame at a time, because its readers of many frames refuse padding after a frame.
pub struct Decompressed<'a> {
    compression: Compression,
    /// Nothing at the end. A failure stays, so that no later read takes it for the end.
    decoder: Result<Option<Decoder<'a>>>,
}

type Decoder<'a> = Either<Box<GzDecoder<Stream<'a>>>, zstd::Decoder<'static, Stream<'a>>>;

impl<'a> Decompressed<'a> {
    pub fn new(compression: Compression, input: Stream<'a>) -> Self {
        Self { compression, decoder: next_frame(compression, input) }
    }

    fn fill(&mut self, buffer: &mut [u8]) -> Result<usize> {
        while let Some(mut decoder) = self.decoder.as_mut().map_err(|problem| problem.clone())?.take() {
            let count = decoder.read(buffer).map_err(|error| diagnose(self.compression, error))?;
            if count > 0 || buffer.is_empty() {
                self.decoder = Ok(Some(decoder));
                return Ok(count);
            }
            self.decoder = next_frame(self.compression, decoder.either(|it| it.into_inner(), |it| it.into_inner()));
        }
        Ok(0)
    }
}

impl Read for Decompressed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.fill(buffer).inspect_err(|problem| self.decoder = Err(problem.clone()))?)
    }
}

fn next_frame(compression: Compression, mut input: Stream<'_>) -> Result<Option<Decoder<'_>>> {
    match (skip_padding(&mut input)?, compression) {
        (None, _) => Ok(None),
        (Some(0x1f), Compression::Gzip) => Ok(Some(Either::Left(Box::new(GzDecoder::new(input))))),
        (Some(0x28 | 0x50..=0x5f), Compression::Zstd) => {
            let mut decoder = zstd::Decoder::with_buffer(input)?.single_frame();
            decoder.window_log_max(limits::ZSTD_WINDOW_BYTES.ilog2())?;
            Ok(Some(Either::Right(decoder)))
        }
        _ => Err(Problem::damaged(format!("something else follows its {compression} data"))),
    }
}

fn diagnose(compression: Compression, error: io::Error) -> Problem {
    let corrupt = || Problem::damaged(format!("its {compression} data is corrupt"));
    match (error.get_ref().and_then(|inner| inner.downcast_ref::<zstd::Error>()), error.kind()) {
        (Some(zstd), _) if zstd.is(ZSTD_ErrorCode::ZSTD_error_frameParameter_windowTooLarge) => Problem::WideWindow,
        (Some(_), _) | (_, ErrorKind::InvalidInput | ErrorKind::InvalidData) => corrupt(),
        (_, ErrorKind::UnexpectedEof) => Problem::Truncated,
        _ => error.into(),
    }
}
