//! A SeaweedFS server with one bucket, on loopback: a second opinion on what S3 is.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    process::{Child, Command},
};

use serde_json::json;
use tempfile::TempDir;

use super::minio::{ACCESS_KEY, BUCKET, SECRET_KEY, request};
use crate::support::wait::wait_until;

pub struct Seaweed {
    pub endpoint: String,
    process: Child,
    _folder: TempDir,
}

impl Seaweed {
    pub fn start() -> Self {
        let folder = TempDir::with_prefix("seaweed-").expect("a folder");
        let credentials = [json!({"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY})];
        let identities = json!({"identities": [{"name": "test", "credentials": credentials, "actions": ["Admin"]}]});
        fs::write(folder.path().join("s3.json"), identities.to_string()).expect("the keys are written");
        let flags =
            ["s3", "master", "volume", "filer"].map(|part| [format!("-{part}.port"), format!("-{part}.port.grpc")]);
        let free = [(); 8].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port"));
        let ports = free.map(|listener| listener.local_addr().expect("its address").port());
        let log = File::create(folder.path().join("log")).expect("a log");
        let process = Command::new("weed")
            .args(["server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.config=s3.json"])
            .args([
                "-master.telemetry=false",
                "-master.peers=none",
                "-master.volumeSizeLimitMB=64",
                "-s3.port.iceberg=0",
            ])
            .args(["-volume.minFreeSpace=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"])
            .args(flags.as_flattened().iter().zip(ports).map(|(flag, port)| format!("{flag}={port}")))
            .current_dir(&folder)
            .stdout(log.try_clone().expect("a second handle"))
            .stderr(log)
            .spawn()
            .expect("weed starts. Run the tests with scripts/test, which installs it");
        let (log, endpoint) = (folder.path().join("log"), format!("http://127.0.0.1:{}", ports[0]));
        let mut server = Self { endpoint, process, _folder: folder };
        wait_until("SeaweedFS to answer", || {
            assert_eq!(server.process.try_wait().expect("its status"), None, "{:?}", fs::read_to_string(&log));
            request("PUT", &format!("{}/{BUCKET}", server.endpoint), &[], "").code == Some(0)
        });
        server
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
