//! What the tests of this target share.

#[expect(dead_code, reason = "other tests use the rest")]
#[path = "../../../crates/directory/tests/directory/fixture.rs"]
mod fixture;
mod pod;

use std::fmt::Debug;

pub use ::storage::Error;
pub use api::{Failure, Reason, digest};
pub use directory::backup::Inspection;
use directory::backup::{Hashed, normalise};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
pub use serde_json::{Value, json};

pub use self::{fixture::*, pod::*};

/// A backup with this many people, whose names need escapes and several bytes a character.
pub fn backup(people: u32) -> Value {
    let display = || json!({"displayname": {"U8": ["Zoë \"🦀\" {[ \\ ]}, \n"]}});
    backup_of((0..people).map(|number| person(number + 10, &format!("person-{number}"), display())))
}

/// The gzip file of [`backup`].
pub fn backup_file(people: u32) -> Vec<u8> {
    gzip(backup(people).to_string())
}

pub fn zstd(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    compress_to_vec(bytes.as_ref(), CompressionLevel::Fastest)
}

pub fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

/// The inspection of a file, and what kanidmd would be given.
pub fn read(file: impl std::io::Read) -> Result<(Inspection, Value), Failure> {
    let mut output = Vec::new();
    let inspection = normalise(&mut Hashed::new(file), &mut output).map_err(|problem| problem.failure("file"))?;
    assert_eq!(inspection.plain_bytes, output.len() as u64);
    Ok((inspection, serde_json::from_slice(&output).expect("the output is JSON")))
}

pub fn without_keys(mut backup: Value) -> Value {
    backup["keyhandles"] = json!({});
    backup
}

/// Fails unless `outcome` is a refusal for `reason` that mentions all of `parts`. Returns its message.
#[track_caller]
pub fn refused(outcome: Result<impl Debug, impl Into<Error>>, reason: Reason, parts: &[&str]) -> String {
    let failure = match outcome.map_err(Into::into) {
        Err(Error::Failed(failure)) => failure,
        other => panic!("expected {reason} with {parts:?}, and got {other:?}"),
    };
    assert_eq!(failure.reason, reason, "{failure}");
    assert!(parts.iter().all(|part| failure.message.contains(part)), "{parts:?} are not all in: {failure}");
    assert!(!failure.message.contains(PRIVATE_KEY) && !failure.message.contains(char::is_control), "{failure:?}");
    failure.message
}
