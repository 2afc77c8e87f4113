//! A message for a user. Each command stands on a line of its own, so that it runs as it is pasted.

use std::{borrow::Cow, fmt};

use super::text::line;

const KUBECTL: &str = "kubectl ";

/// Prose never holds a line break, so text from outside cannot pass for a command.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message(String);

impl Message {
    pub fn new(prose: impl AsRef<str>) -> Self {
        Self::default().and(prose)
    }

    /// A message that was built here, and has been stored as text since.
    pub fn stored(text: &str) -> Self {
        Self(text.to_owned())
    }

    pub fn and(self, prose: impl AsRef<str>) -> Self {
        self.then(Self(line(prose.as_ref(), usize::MAX)))
    }

    /// Any word in `arguments` that Kubernetes has not validated must have been through [`shell_word`].
    pub fn kubectl(self, namespace: &str, arguments: impl AsRef<str>) -> Self {
        Self(format!("{}\n{KUBECTL}-n {namespace} {}", self.0, line(arguments.as_ref(), usize::MAX)))
    }

    /// Our own words, or a whole command, on a line of their own.
    pub fn line(self, prose: impl AsRef<str>) -> Self {
        Self(format!("{}\n{}", self.0, line(prose.as_ref(), usize::MAX)))
    }

    pub fn then(self, next: Self) -> Self {
        let gap = match last_line(&self.0) {
            _ if self.0.is_empty() || next.0.is_empty() => "",
            last if last.starts_with(KUBECTL) => "\n",
            last if last.ends_with(['.', ':', '…']) => " ",
            _ => ". ",
        };
        Self(format!("{}{gap}{}", self.0, next.0))
    }

    /// Adds a numbered item, on a line of its own.
    pub fn item(self, number: usize, item: &Self) -> Self {
        Self(format!("{}\n{number}. {item}", self.0))
    }

    /// Its start, up to the end of the first command or item. Nothing follows a command, so that it can be pasted.
    pub fn one_line(self, limit: usize) -> String {
        const MORE: &str = " …";
        let text = self.within(limit - MORE.len());
        match Vec::from_iter(text.lines())[..] {
            [first, second, _, ..] if !second.starts_with(KUBECTL) => format!("{first} {second}{MORE}"),
            [first, second, ..] => format!("{first} {second}"),
            _ => text,
        }
    }

    /// The text, in at most `limit` bytes. A command is kept whole or left out.
    pub fn within(self, limit: usize) -> String {
        if self.0.len() <= limit {
            return self.0;
        }
        let kept = &self.0[..self.0.floor_char_boundary(limit.saturating_sub("\n…".len()))];
        match kept.rsplit_once('\n') {
            Some((whole, cut)) if cut.starts_with(KUBECTL) => format!("{whole}\n…"),
            _ => format!("{kept}…"),
        }
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or_default()
}

/// `word` as a shell would read it back.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    // The only error is for a NUL, and that is allowed here.
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_shares_a_line_with_a_command() {
        let message = Message::new("Run:").kubectl("auth", "get pods").and("Or wait").and("It ends.");
        assert_eq!(message.to_string(), "Run:\nkubectl -n auth get pods\nOr wait. It ends.");
    }

    #[test]
    fn outside_text_cannot_add_a_command() {
        let message = Message::new("No file named a\nkubectl delete ns auth");
        assert_eq!(message.to_string().lines().count(), 1);
    }

    #[test]
    fn a_command_is_never_cut_short() {
        let message = Message::new("Run:").kubectl("auth", "delete pod idm-10").and("Then wait for it.");
        for limit in 4..70 {
            let text = message.clone().within(limit);
            let mut commands = text.lines().filter(|line| line.starts_with(KUBECTL));
            assert!(text.len() <= limit && commands.all(|it| it == "kubectl -n auth delete pod idm-10"), "{text}");
        }
    }
}
