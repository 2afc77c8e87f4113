//! What kanidmd's log says went wrong, in a form that is safe to publish.

use std::{
    collections::{BTreeMap, VecDeque},
    time::{Duration, Instant},
};

use model::text::private;

const QUOTED_LINES: usize = 4;
const LINE_LENGTH: usize = 240;
/// Kanidm's keys, tokens and generated passwords are at least this long. A UUID is shorter.
const SECRET_LENGTH: usize = 40;
/// Lines closer together than this tell of one event.
const BURST: Duration = Duration::from_millis(500);

const REFRESH_LOST: &str = "refresh task was lost";
/// Warnings that mean a pull has failed.
const FAILED_PULLS: [&str; 2] = [REFRESH_LOST, "Unable to resolve"];
/// Errors that every new database logs, on its first start and on the way to its refresh.
const HARMLESS: [&str; 4] =
    ["no such table", "Unable to proceed with consumer incremental", "must be refreshed", "must be reinitialised"];

#[derive(Default)]
pub struct Log {
    /// The last few distinct ones.
    errors: VecDeque<String>,
    last_error: Option<Instant>,
    /// How many separate times it has logged errors.
    pub bursts: u32,
    pub verified: bool,
    pub cannot_verify: bool,
    /// How often `verify` has named each kind of fault.
    pub faults: BTreeMap<String, u32>,
    pub refreshed: bool,
    /// A server that has said so may never refresh.
    pub refresh_lost: bool,
    pub allocation_failed: bool,
    pub bad_configuration: bool,
    pub bad_variable: bool,
}

impl Log {
    pub fn note(&mut self, line: &str) {
        let line = anstream::adapter::strip_str(line).to_string();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| line.contains(phrase));
        self.verified |= line.contains("Verification passed!");
        // From 1.11 on, `verify` looks for a schema that is no longer in the database, and gives up before any check.
        self.cannot_verify |= line.contains("reload schema internal search failed");
        self.bad_variable |= line.starts_with("error: invalid value");
        self.refreshed |= line.contains("Replication refresh was successful");
        self.bad_configuration |= line.contains("Configuration Parse Failure");
        self.refresh_lost |= line.contains(REFRESH_LOST);
        self.allocation_failed |= line.starts_with("memory allocation of");
        let is_error = has(&["ERROR", "CRITICAL", "panicked at"]) || line.starts_with("error") || has(&FAILED_PULLS);
        if !is_error || has(&HARMLESS) {
            return;
        }
        if self.last_error.replace(Instant::now()).is_none_or(|last| last.elapsed() > BURST) {
            self.bursts += 1;
        }
        let error = publishable(&line);
        if let Some(kind) = error.strip_prefix("Err(").and_then(|fault| fault.split(['(', ')', ' ']).next()) {
            *self.faults.entry(kind.to_owned()).or_default() += 1;
        }
        if !error.is_empty() && !self.errors.contains(&error) {
            // The first names the cause, and the last the outcome.
            if self.errors.len() == QUOTED_LINES {
                self.errors.remove(1);
            }
            self.errors.push_back(error);
        }
    }

    pub fn quote(&self) -> String {
        if self.errors.is_empty() {
            return "It logged no error.".to_owned();
        }
        // An error can name an entry without quoting it.
        let quoted: Vec<_> = self.errors.iter().map(|error| private(error)).collect();
        format!("It logged {}.", quoted.join(", "))
    }
}

/// An error can print an entry. Its values come out as quoted text, lists of bytes or long tokens.
fn publishable(line: &str) -> String {
    let message = ["]: ", "ERROR"].iter().find_map(|start| line.split_once(start)).map_or(line, |(_, rest)| rest);
    let message = message.split(" | event_tag_id").next().unwrap_or_default();
    let unquoted: Vec<_> =
        message.replace("\\\\", "").replace("\\\"", "").split('"').step_by(2).map(without_bytes).collect();
    let words: Vec<_> = unquoted.join("…").split_whitespace().map(without_tokens).collect();
    let text = words.join(" ");
    text.trim_start_matches([':', '|', ' ']).chars().filter(|c| !c.is_control()).take(LINE_LENGTH).collect()
}

fn without_bytes(text: &str) -> String {
    let is_bytes = |list: &str| list.contains(',') && list.split(',').all(|item| item.trim().parse::<u8>().is_ok());
    let hide = |part: &str| match part.split_once(']') {
        Some((list, rest)) if is_bytes(list) => format!("…]{rest}"),
        _ => part.to_owned(),
    };
    text.split('[').map(hide).collect::<Vec<_>>().join("[")
}

fn without_tokens(word: &str) -> String {
    let is_path = word.starts_with('/');
    let in_token = |c: char| c.is_ascii_alphanumeric() || "+-_=".contains(c) || (c == '/' && !is_path);
    let tokens = word.split(|c| !in_token(c)).filter(|token| token.len() >= SECRET_LENGTH);
    tokens.fold(word.to_owned(), |word, token| word.replace(token, "…"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quote(lines: &[&str]) -> String {
        let mut log = Log::default();
        lines.iter().for_each(|line| log.note(line));
        log.quote()
    }

    #[test]
    fn errors_are_quoted_once_without_escape_codes_or_noise() {
        let refused = "0000 \x1b[31mERROR\x1b[0m ┕━ 🚨 [error]: Unable to connect to [10.0.0.1:8444] | event_tag_id: 1";
        let lines = ["0000 INFO [info]: Starting", "0000 ERROR [error]: no such table: db_sid", refused, refused];
        assert_eq!(quote(&lines), "It logged “Unable to connect to [10.0.0.1:8444]”.");
    }

    #[test]
    fn values_never_reach_a_quote() {
        let token = "k".repeat(48);
        let line =
            format!(r#"ERROR [error]: bad entry | secret: "hunter\"2" | totp: [17, 203, 9] | key: Some({token})"#);
        assert_eq!(quote(&[&line]), "It logged “bad entry | secret: … | totp: […] | key: Some(…)”.");
    }
}
