//! Decompresses a run of gzip members or zstd frames, and checks the sum of each.

use std::{
    io::{self, BufRead, ErrorKind, Read},
    mem,
};

use flate2::bufread::GzDecoder;
use ruzstd::decoding::{
    BlockDecodingStrategy, FrameDecoder,
    errors::{FrameDecoderError, ReadFrameHeaderError},
};

use super::{Compression, Problem, limits, scanner::skip_padding};

pub type Stream<'a> = Box<dyn BufRead + 'a>;

pub struct Frames<'a> {
    compression: Compression,
    state: State<'a>,
}

enum State<'a> {
    Between(Stream<'a>),
    Gzip(Box<GzDecoder<Stream<'a>>>),
    Zstd(Stream<'a>, Box<FrameDecoder>),
    Ended,
    Failed(Problem),
}

impl<'a> Frames<'a> {
    pub fn new(compression: Compression, input: Stream<'a>) -> Self {
        Self { compression, state: State::Between(input) }
    }

    fn fill(&mut self, buffer: &mut [u8]) -> Result<usize, Problem> {
        loop {
            let count = match &mut self.state {
                State::Between(_) => 0,
                State::Gzip(decoder) => decoder.read(buffer).map_err(gzip_problem)?,
                State::Zstd(input, frame) => read_zstd(input, frame, buffer)?,
                State::Ended => return Ok(0),
                State::Failed(problem) => return Err(problem.clone()),
            };
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            self.state = mem::replace(&mut self.state, State::Ended).next(self.compression)?;
        }
    }
}

impl Read for Frames<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.fill(buffer).inspect_err(|problem| self.state = State::Failed(problem.clone()))?)
    }
}

impl<'a> State<'a> {
    fn next(self, compression: Compression) -> Result<Self, Problem> {
        match self {
            Self::Between(mut input) => match (skip_padding(&mut input)?, compression) {
                (None, _) => Ok(Self::Ended),
                (Some(0x1f), Compression::Gzip) => Ok(Self::Gzip(Box::new(GzDecoder::new(input)))),
                (Some(0x28 | 0x50..=0x5f), Compression::Zstd) => Self::zstd_frame(input),
                _ => Err(Problem::damaged(format!("something else follows its {compression} data"))),
            },
            Self::Gzip(decoder) => Ok(Self::Between(decoder.into_inner())),
            Self::Zstd(input, frame) => match frame.get_checksum_from_data() {
                Some(sum) if Some(sum) != frame.get_calculated_checksum() => {
                    Err(Problem::damaged("its zstd checksum is wrong"))
                }
                _ => Ok(Self::Between(input)),
            },
            Self::Ended | Self::Failed(_) => Ok(self),
        }
    }

    fn zstd_frame(mut input: Stream<'a>) -> Result<Self, Problem> {
        let mut frame = FrameDecoder::new();
        frame.set_max_window_size(limits::ZSTD_WINDOW_BYTES);
        match frame.init(&mut input) {
            Ok(()) => Ok(Self::Zstd(input, Box::new(frame))),
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame { length, .. })) => {
                let skipped = io::copy(&mut input.by_ref().take(length.into()), &mut io::sink())?;
                if skipped < length.into() { Err(Problem::Truncated) } else { Ok(Self::Between(input)) }
            }
            Err(FrameDecoderError::WindowSizeTooBig { .. }) => Err(Problem::WideWindow),
            Err(_) => Err(zstd_problem(&mut input)),
        }
    }
}

fn read_zstd(input: &mut Stream<'_>, frame: &mut FrameDecoder, buffer: &mut [u8]) -> Result<usize, Problem> {
    while frame.can_collect() == 0 && !frame.is_finished() {
        frame.decode_blocks(&mut *input, BlockDecodingStrategy::UptoBlocks(1)).map_err(|_| zstd_problem(input))?;
    }
    Ok(frame.read(buffer)?)
}

fn gzip_problem(error: io::Error) -> Problem {
    match error.kind() {
        ErrorKind::UnexpectedEof => Problem::Truncated,
        ErrorKind::InvalidInput | ErrorKind::InvalidData => Problem::damaged("its gzip data is corrupt"),
        _ => error.into(),
    }
}

/// The zstd decoder buries its input's errors, so ask the input what happened.
fn zstd_problem(input: &mut Stream<'_>) -> Problem {
    match input.fill_buf() {
        Ok([]) => Problem::Truncated,
        Ok(_) => Problem::damaged("its zstd data is corrupt"),
        Err(error) => error.into(),
    }
}
