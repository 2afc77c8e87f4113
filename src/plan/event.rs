//! A Kubernetes event, before it has an object and a time.

use crate::model::{Message, text::without_private};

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
        Self {
            severity,
            reason: reason.into(),
            action,
            note: Message::stored(&without_private(note)).within(NOTE_BYTES),
        }
    }
}
