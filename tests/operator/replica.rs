//! One process of the operator.

use std::{
    fs::{self, File},
    process::{Child, Command},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;
use tempfile::TempDir;

use crate::api_server::ApiServer;

pub struct Replica {
    process: Child,
    folder: TempDir,
}

impl Replica {
    pub fn start(server: &ApiServer, name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = json!({
            "current-context": "mock",
            "contexts": [{"name": "mock", "context": {"cluster": "mock"}}],
            "clusters": [{"name": "mock", "cluster": {"server": format!("http://{}", server.address)}}],
        });
        fs::write(folder.path().join("config"), config.to_string()).unwrap();
        let process = Command::new(env!("CARGO_BIN_EXE_kanidm-restore-operator"))
            .args(["run", "--agent-image=agent", "--listen=127.0.0.1:0", "--pod-name", name])
            .env_clear()
            .env("KUBECONFIG", folder.path().join("config"))
            .stderr(File::create(folder.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        Self { process, folder }
    }

    pub fn has_led(&self) -> bool {
        fs::read_to_string(self.folder.path().join("log")).unwrap().contains("INFO leading")
    }

    pub fn terminate(&mut self) {
        kill(Pid::from_raw(self.process.id().try_into().unwrap()), Signal::SIGTERM).unwrap();
        assert!(self.process.wait().unwrap().success());
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
