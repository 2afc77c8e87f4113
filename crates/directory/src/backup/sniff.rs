//! A quick look at a file, to choose among many without reading them whole.

use std::io::Read;

use jiff::Timestamp;
use uuid::Uuid;

use super::{Problem, decode, limits, scanner::Scanner};
use crate::Time;

/// Only an error stops a scan early. This one is never shown.
const SEEN_ENOUGH: Problem = Problem::Empty;

/// What the start of a file says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sniffed {
    /// It is a backup, or too little could be seen to rule that out.
    Backup {
        last_change: Option<Timestamp>,
        /// Its domain UUID.
        installation: Option<Uuid>,
    },
    /// A SQLite database, perhaps Kanidm's.
    Database,
    Other,
}

/// Looks at the first fields of a file, or at as much of its start as `input` holds.
pub fn sniff(input: impl Read) -> Sniffed {
    let (mut recognised, mut last_change, mut installation) = (false, None, None);
    let outcome = decode::unpack(input).and_then(decode::text_of).and_then(|(text, _)| {
        let mut fields = 0..limits::FIELDS;
        Scanner::new(text).object(|scanner, key| {
            recognised |= matches!(key.as_str(), "db_s_uuid" | "db_d_uuid" | "db_ts_max" | "repl_meta");
            if !recognised && !matches!(key.as_str(), "version" | "keyhandles" | "entries") {
                return Err(SEEN_ENOUGH);
            }
            let value = scanner.field()?;
            match key.as_str() {
                "db_ts_max" => last_change = serde_json::from_str(value).ok().map(|Time(at)| at),
                "db_d_uuid" => installation = serde_json::from_str(value).ok(),
                _ => {}
            }
            let is_done = (last_change.is_some() && installation.is_some()) || fields.next().is_none();
            if is_done { Err(SEEN_ENOUGH) } else { Ok(()) }
        })
    });
    match outcome {
        _ if recognised => Sniffed::Backup { last_change, installation },
        Err(Problem::Truncated | Problem::WideWindow) => Sniffed::Backup { last_change: None, installation: None },
        Err(problem) if problem.is_database() => Sniffed::Database,
        _ => Sniffed::Other,
    }
}
