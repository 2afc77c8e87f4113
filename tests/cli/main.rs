//! The plugin's binary, against a scripted API server on loopback. `tests/e2e` has it on a real cluster.

mod allowing;
mod api_server;
mod approving;
mod diffing;
#[expect(dead_code, reason = "the tests of backups use the rest")]
#[path = "../../crates/directory/tests/directory/fixture.rs"]
mod fixture;
mod following;
mod journal;
mod offline;
mod proxy;
mod restoring;
mod schedules;

use std::process::{Command, Output};

fn plugin(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-kanidm_restore"));
    command.args(args).env_clear().env("KUBECONFIG", "/nonexistent").env("TZ", "UTC");
    command
}

struct Ran {
    code: Option<i32>,
    out: String,
    err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Ran {
    fn of(mut command: Command) -> Self {
        command.output().unwrap().into()
    }

    /// It exited with `code`, and printed every one of `parts` on one stream or the other.
    #[track_caller]
    fn shows(&self, code: i32, parts: &[&str]) -> &Self {
        let all = format!("{}{}", self.err, self.out);
        assert_eq!(self.code, Some(code), "{all}");
        for part in parts {
            assert!(all.contains(part), "{part:?} is not in:\n{all}");
        }
        self
    }

    #[track_caller]
    fn data(&self) -> serde_json::Value {
        serde_saphyr::from_str(&self.shows(0, &[]).out).unwrap()
    }
}
