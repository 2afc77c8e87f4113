//! Small pieces of wording.

use std::fmt::Display;

use bytesize::ByteSize;

/// "a, b, c and 4 more", on one line.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let items: Vec<String> = items.into_iter().map(|item| line(&item.to_string(), usize::MAX)).collect();
    match items.split_at_checked(most) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

/// "1.5 MiB", or "32 MiB".
pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().iec().to_string().replace(".0 ", " ")
}

/// Text from outside as one printable line of at most `limit` bytes.
pub fn line(text: &str, limit: usize) -> String {
    let mut line: String = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    if line.len() > limit {
        line.replace_range(line.floor_char_boundary(limit.saturating_sub('…'.len_utf8())).., "…");
    }
    line
}

/// Text from outside as a sentence.
pub fn sentence(text: &str) -> String {
    format!("{}.", line(text, usize::MAX).trim_end_matches('.'))
}

/// Quotes a name or another value of an entry. A status may show it, and [`without_private`] keeps it out of logs and
/// events, however the message has been combined or cut on the way.
pub fn private(value: &str) -> String {
    format!("“{}”", line(&value.replace(['“', '”'], "\""), usize::MAX))
}

pub fn without_private(text: &str) -> String {
    let mut parts = text.split('“');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| format!("{text}“…”{}", part.split_once('”').map_or("", |(_, rest)| rest)))
}

pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
