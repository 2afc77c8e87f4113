//! Cuts a JSON stream into values of bounded size and depth, which serde_json then parses.
//!
//! serde_json can stream too, but it would buffer a value of any size before anyone could refuse it.

use std::io::BufRead;

use super::{Problem, Result, decompress::Stream, limits};

pub struct Scanner<'a> {
    input: Stream<'a>,
    position: u64,
    value: Vec<u8>,
}

impl<'a> Scanner<'a> {
    pub fn new(input: Stream<'a>) -> Self {
        Self { input, position: 0, value: Vec::new() }
    }

    /// The next byte that is not blank.
    pub fn peek(&mut self) -> Result<Option<u8>> {
        let (next, skipped) = skip(&mut self.input, u8::is_ascii_whitespace)?;
        self.advance(skipped)?;
        Ok(next)
    }

    /// Calls `field` at the value of each field of an object.
    pub fn object(&mut self, mut field: impl FnMut(&mut Self, String) -> Result<()>) -> Result<()> {
        self.sequence(b"{}", |scanner| {
            let key = serde_json::from_str(scanner.field()?).map_err(|_| scanner.syntax())?;
            scanner.expect(b':')?;
            field(scanner, key)
        })
    }

    /// Calls `item` at each item of an array.
    pub fn array(&mut self, item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.sequence(b"[]", item)
    }

    pub fn field(&mut self) -> Result<&str> {
        self.value("one of its fields", limits::FIELD_BYTES)
    }

    pub fn entry(&mut self) -> Result<&str> {
        self.value("one of its entries", limits::ENTRY_BYTES)
    }

    /// Reads to the end, which makes the decompressors check their sums.
    pub fn finish(mut self) -> Result<()> {
        match skip_padding(&mut self.input)? {
            None => Ok(()),
            Some(_) => Err(Problem::damaged("something else follows the end of its JSON")),
        }
    }

    pub fn syntax(&self) -> Problem {
        Problem::damaged(format!("its JSON is malformed near byte {}", self.position))
    }

    fn sequence(&mut self, &[open, close]: &[u8; 2], mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(open)?;
        if self.peek()? != Some(close) {
            item(self)?;
            while self.peek()? != Some(close) {
                self.expect(b',')?;
                item(self)?;
            }
        }
        self.expect(close)
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.peek()?.ok_or(Problem::Truncated)? != byte {
            return Err(self.syntax());
        }
        self.input.consume(1);
        self.advance(1)
    }

    /// The text of the next value, without its indentation. Only its brackets and quotes have been checked.
    fn value(&mut self, what: &str, limit: u64) -> Result<&str> {
        self.peek()?;
        self.value.clear();
        let mut cursor = Cursor::default();
        while !cursor.ended {
            let chunk = self.input.fill_buf()?;
            if chunk.is_empty() {
                return Err(Problem::Truncated);
            }
            let used = cursor.take(chunk, &mut self.value)?;
            self.input.consume(used);
            self.advance(used as u64)?;
            if self.value.len() as u64 > limit {
                return Err(Problem::larger_than(what, limit));
            }
        }
        str::from_utf8(&self.value)
            .map_err(|_| Problem::damaged(format!("its text is not UTF-8 before byte {}", self.position)))
    }

    fn advance(&mut self, bytes: u64) -> Result<()> {
        self.position += bytes;
        if self.position > limits::PLAIN_BYTES {
            return Err(Problem::larger_than("its JSON", limits::PLAIN_BYTES));
        }
        Ok(())
    }
}

/// A place inside one value.
#[derive(Default)]
struct Cursor {
    depth: usize,
    in_string: bool,
    escaped: bool,
    blanks: u64,
    ended: bool,
}

impl Cursor {
    /// Appends the part of `chunk` that belongs to the value, and says how long that was.
    fn take(&mut self, chunk: &[u8], value: &mut Vec<u8>) -> Result<usize> {
        let (mut kept_from, mut at) = (0, 0);
        while at < chunk.len() && !self.ended {
            match (self.in_string, chunk[at]) {
                (true, _) if self.escaped => self.escaped = false,
                (true, b'\\') => self.escaped = true,
                (_, b'"') => {
                    self.in_string = !self.in_string;
                    self.ended = !self.in_string && self.depth == 0;
                }
                (true, _) => {}
                (_, b',' | b'}' | b']' | b' ' | b'\t' | b'\r' | b'\n') if self.depth == 0 => {
                    self.ended = true;
                    break;
                }
                (_, b'{' | b'[') if self.depth == limits::NESTING => {
                    return Err(Problem::TooLarge(format!("its JSON is nested more than {} deep", limits::NESTING)));
                }
                (_, b'{' | b'[') => self.depth += 1,
                (_, b'}' | b']') => {
                    self.depth -= 1;
                    self.ended = self.depth == 0;
                }
                (_, b' ' | b'\t' | b'\r' | b'\n') => {
                    self.drop_blank(&chunk[kept_from..at], value)?;
                    kept_from = at + 1;
                }
                _ => {}
            }
            at += 1;
        }
        value.extend_from_slice(&chunk[kept_from..at]);
        Ok(at)
    }

    fn drop_blank(&mut self, before: &[u8], value: &mut Vec<u8>) -> Result<()> {
        self.blanks = if before.is_empty() { self.blanks + 1 } else { 0 };
        if self.blanks > limits::FIELD_BYTES {
            return Err(too_blank());
        }
        value.extend_from_slice(before);
        // One blank stays after a number or a word, or the malformed `1 2` would become `12`.
        if value.last().is_some_and(|last| !b"{}[],:\" ".contains(last)) {
            value.push(b' ');
        }
        Ok(())
    }
}

/// Passes what editors, shells and block devices add to the end of a file, and gives the next byte.
pub fn skip_padding(input: &mut impl BufRead) -> Result<Option<u8>> {
    const DOS_END_OF_FILE: u8 = 0x1a;
    Ok(skip(input, |byte| byte.is_ascii_whitespace() || matches!(*byte, 0 | DOS_END_OF_FILE))?.0)
}

fn skip(input: &mut impl BufRead, is_blank: fn(&u8) -> bool) -> Result<(Option<u8>, u64)> {
    let mut skipped = 0;
    while skipped <= limits::FIELD_BYTES {
        let chunk = input.fill_buf()?;
        let blanks = chunk.iter().take_while(|byte| is_blank(byte)).count();
        let next = chunk.get(blanks).copied();
        input.consume(blanks);
        skipped += blanks as u64;
        if next.is_some() || blanks == 0 {
            return Ok((next, skipped));
        }
    }
    Err(too_blank())
}

fn too_blank() -> Problem {
    Problem::larger_than("a run of blank space in it", limits::FIELD_BYTES)
}
