//! A Kubernetes event, before it has an object and a time.

use model::{Message, text::without_private};

/// The API server refuses a longer note.
pub const NOTE_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub severity: Severity,
    pub reason: &'static str,
    pub action: &'static str,
    pub note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Severity {
    Normal,
    Warning,
}

impl Event {
    pub(super) fn new(severity: Severity, reason: impl Into<&'static str>, action: &'static str, note: &str) -> Self {
        let note = Message::stored(&without_private(note)).within(NOTE_BYTES - 4);
        // One line, with the first command or item. The status has the rest.
        let mut lines = note.lines();
        let start = Vec::from_iter(lines.by_ref().take(2)).join(" ");
        Self { severity, reason: reason.into(), action, note: start + lines.next().map_or("", |_| " …") }
    }
}
