//! A member's server container, and which of its files are on the member's PVC.

use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Stands for the image's own program, in a command line that has only arguments.
pub const ENTRYPOINT: &str = "kanidmd";

/// What the pod template says about the member's kanidmd. Its `KANIDM_*` variables are the agent's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Server {
    /// Without one: `kanidmd` on the PATH, else `/sbin/kanidmd`.
    pub program: Option<PathBuf>,
    /// Without one: `KANIDM_CONFIG`, else `/data/server.toml` if it exists, else the environment alone.
    pub config_path: Option<PathBuf>,
    /// Where the member's PVC is mounted. The database must lie under one of these.
    pub data_mounts: Vec<PathBuf>,
    /// Where other volumes are mounted. One may hide a part of the PVC.
    pub other_mounts: Vec<PathBuf>,
}

impl Server {
    /// Fills in what is not known yet from the server's command line, which starts with its program.
    pub fn with_command(mut self, words: &[String]) -> Self {
        let mut words = words.iter().map(String::as_str).skip_while(|word| !is_kanidmd(word));
        self.program = self.program.or(words.next().filter(|word| *word != ENTRYPOINT).map(PathBuf::from));
        self.config_path = self.config_path.or_else(|| config_argument(words).map(PathBuf::from));
        self
    }

    /// Whether the innermost mount that holds `path` is of the member's PVC.
    pub fn is_on_pvc(&self, path: &Path) -> bool {
        let path = resolve(path);
        let innermost = |mounts: &[PathBuf]| {
            let holding = mounts.iter().map(|mount| resolve(mount)).filter(|mount| path.starts_with(mount));
            holding.map(|mount| mount.components().count()).max()
        };
        innermost(&self.data_mounts) > innermost(&self.other_mounts)
    }
}

pub fn is_kanidmd(word: &str) -> bool {
    !word.contains(char::is_whitespace) && Path::new(word).file_name().is_some_and(|name| name == "kanidmd")
}

fn config_argument<'a>(mut arguments: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    while let Some(word) = arguments.next() {
        if ["-c", "--config", "--config-path"].contains(&word) {
            return arguments.next();
        }
        if let Some(path) = ["-c=", "-c", "--config=", "--config-path="].iter().find_map(|flag| word.strip_prefix(flag))
        {
            return Some(path);
        }
    }
    None
}

/// `path` made absolute, with links followed as far as it exists.
pub fn resolve(path: &Path) -> PathBuf {
    let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_mount_decides() {
        let server = Server {
            data_mounts: vec!["/absent/data".into(), "/absent/data/tls/inner".into()],
            other_mounts: vec!["/absent".into(), "/absent/data/tls".into()],
            ..Server::default()
        };
        for (path, expected) in [
            ("/absent/data/kanidm.db", true),
            ("/absent/data/tls/key.pem", false),
            ("/absent/data/tls/inner/key.pem", true),
            ("/absent/database/kanidm.db", false),
            ("/elsewhere/kanidm.db", false),
        ] {
            assert_eq!(server.is_on_pvc(Path::new(path)), expected, "{path}");
        }
    }
}
