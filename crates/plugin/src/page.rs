//! Everything that the plugin prints goes through here, and is escaped on the way.
//!
//! Names and messages come from backups and from the cluster, and must not be able to drive a terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use clap::ValueEnum;
use serde::Serialize;

use crate::{Result, flags::in_place_of_fields};

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Styled text. The styles are dropped off a terminal, and under `NO_COLOR`.
#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn line(&mut self, style: Style, text: &str) -> &mut Self {
        self.lead(style, text, "")
    }

    /// A styled lead, then a message whose further lines are indented to match.
    pub fn lead(&mut self, style: Style, lead: &str, message: &str) -> &mut Self {
        let lead = escape(lead);
        self.0 += &format!("{style}{lead}{style:#}");
        let indent = format!("\n{}", " ".repeat(lead.chars().count()));
        let lines: Vec<_> = message.lines().flat_map(fold).map(|line| format!(" {}", escape(line))).collect();
        self.0 += &lines.join(&indent);
        self.0.push('\n');
        self
    }

    /// A labelled value, on one line whatever it holds.
    pub fn field(&mut self, label: &str, value: &str) -> &mut Self {
        self.message(label, &escape(value))
    }

    pub fn message(&mut self, label: &str, message: &str) -> &mut Self {
        self.lead(BOLD, &format!("{:<9}", format!("{label}:")), message)
    }

    pub fn warnings<'a>(&mut self, all: impl IntoIterator<Item = &'a String>) -> &mut Self {
        all.into_iter().fold(self, |page, warning| page.lead(WARN, "Warning:", &in_place_of_fields(warning)))
    }

    pub fn gap(&mut self) -> &mut Self {
        self.0.push('\n');
        self
    }

    /// A column with nothing in it is left out.
    pub fn table<const N: usize>(&mut self, head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> &mut Self {
        let rows: Vec<_> =
            [head.map(String::from)].into_iter().chain(rows).map(|row| row.map(|cell| escape(&cell))).collect();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
        let widths: [usize; N] = std::array::from_fn(width);
        let columns: Vec<_> = (0..N).filter(|column| rows.iter().skip(1).any(|row| !row[*column].is_empty())).collect();
        for (number, row) in rows.iter().enumerate() {
            let cells: Vec<_> = columns.iter().map(|at| format!("{:<1$}", row[*at], widths[*at])).collect();
            self.line(if number == 0 { BOLD } else { PLAIN }, cells.join("   ").trim_end());
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn print(&self) -> Result<()> {
        unless_closed(anstream::stdout().write_all(self.0.as_bytes()))
    }

    /// For progress and errors. If they cannot be shown there is nowhere left to say so.
    pub fn eprint(&self) {
        let _ = anstream::stderr().write_all(self.0.as_bytes());
    }
}

/// One line on standard error.
pub fn say(text: &str) {
    Page::default().line(PLAIN, text).eprint();
}

pub fn warn(message: &str) {
    alert("Warning:", &in_place_of_fields(message));
}

pub fn alert(lead: &str, message: &str) {
    Page::default().lead(WARN, lead, message).eprint();
}

/// Breaks a long line after its sentences and the items of its lists. A command stays whole, so that it can be pasted.
fn fold(line: &str) -> Vec<&str> {
    const LONG: usize = 300;
    const WIDTH: usize = 100;
    let (mut lines, mut rest) = (Vec::new(), line);
    while line.len() > LONG
        && !line.trim_start().starts_with("kubectl ")
        && let Some((end, _)) =
            rest.match_indices(' ').find(|(at, _)| *at > WIDTH && rest[..*at].ends_with(['.', ',', ';']))
    {
        lines.push(&rest[..end]);
        rest = &rest[end + 1..];
    }
    lines.push(rest);
    lines
}

/// Prints `value` for a program. It reads back unchanged, and holds nothing that a terminal acts on.
pub fn print_data(value: &impl Serialize, format: Format) -> Result<()> {
    let needs_escape = |c: char| c != '\n' && is_unsafe(c);
    if let Format::Yaml = format {
        let yaml = serde_saphyr::to_string(value).map_err(io::Error::other)?;
        // Otherwise fall through: JSON is YAML too, and can escape any character.
        if !yaml.contains(needs_escape) {
            return print_verbatim(yaml.as_bytes());
        }
    }
    let json = serde_json::to_string_pretty(value).map_err(io::Error::from)? + "\n";
    let escaped = |c: char| if needs_escape(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    print_verbatim(json.chars().map(escaped).collect::<String>().as_bytes())
}

/// Only for text that the plugin wrote itself.
pub fn print_verbatim(text: &[u8]) -> Result<()> {
    unless_closed(io::stdout().write_all(text))
}

/// A reader such as `head` may leave early.
fn unless_closed(written: io::Result<()>) -> Result<()> {
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error.into()) })
}

/// Control characters, line separators, and the marks that hide or reorder text.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn escape(text: &str) -> String {
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}
