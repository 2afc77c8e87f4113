//! A MinIO server with one bucket, on an address of this machine.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::Path,
    process::{Child, Command},
};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::{
    Certificate, ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder},
};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::support::{server::Outcome, wait::wait_until};

pub const BUCKET: &str = "backups";
pub const ACCESS_KEY: &str = "test-access-key";
pub const SECRET_KEY: &str = "test-secret-key";

pub const KMS_KEY: &str = "test-key";

pub struct Minio {
    pub address: SocketAddr,
    pub endpoint: String,
    /// Holds `ca.crt`, and the server's `public.crt` and `private.key`, if it uses TLS.
    pub folder: TempDir,
    process: Child,
    store: AmazonS3,
    runtime: Runtime,
}

impl Minio {
    pub fn plain() -> Self {
        Self::start(Ipv4Addr::LOCALHOST, false)
    }

    pub fn with_private_ca(host: Ipv4Addr) -> Self {
        Self::start(host, true)
    }

    pub fn start(host: Ipv4Addr, tls: bool) -> Self {
        #[expect(deprecated, reason = "ring is the provider that the product is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let folder = TempDir::with_prefix("minio-").expect("a folder");
        fs::create_dir_all(folder.path().join("data").join(BUCKET)).expect("the bucket");
        let mut options = ClientOptions::new().with_allow_http(true);
        if tls {
            let ca = issue_certificates(folder.path(), host);
            options = options.with_root_certificate(Certificate::from_pem(&ca).expect("a certificate"));
        }
        let address = unused_address(host);
        let endpoint = format!("{}://{address}", if tls { "https" } else { "http" });
        let log = File::create(folder.path().join("log")).expect("a log");
        let process = Command::new("minio")
            .args(["server", "data", "--certs-dir", ".", "--address", &address.to_string()])
            .envs([("MINIO_ROOT_USER", ACCESS_KEY), ("MINIO_ROOT_PASSWORD", SECRET_KEY)])
            .envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")])
            .env("MINIO_KMS_SECRET_KEY", format!("{KMS_KEY}:{}=", "A".repeat(43)))
            .current_dir(&folder)
            .stdout(log.try_clone().expect("a second handle"))
            .stderr(log)
            .spawn()
            .expect("minio starts. Run the tests with scripts/test, which installs it");
        let store = AmazonS3Builder::new()
            .with_endpoint(&endpoint)
            .with_bucket_name(BUCKET)
            .with_access_key_id(ACCESS_KEY)
            .with_secret_access_key(SECRET_KEY)
            .with_client_options(options)
            .with_retry(RetryConfig { max_retries: 2, ..RetryConfig::default() })
            .build()
            .expect("a client");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
        let mut minio = Self { address, endpoint, folder, process, store, runtime };
        wait_until("MinIO to answer", || {
            let log = fs::read_to_string(minio.folder.path().join("log")).unwrap_or_default();
            assert_eq!(minio.process.try_wait().expect("its status"), None, "{log}");
            minio.runtime.block_on(minio.store.list_with_delimiter(None)).is_ok()
        });
        minio
    }

    pub fn ca(&self) -> String {
        fs::read_to_string(self.folder.path().join("ca.crt")).expect("the CA")
    }

    /// The keys of all its objects, in order.
    #[allow(dead_code, reason = "for the tests that write")]
    pub fn keys(&self) -> Vec<String> {
        let keys = self.store.list(None).map_ok(|object| object.location.into()).try_collect();
        self.runtime.block_on(keys).expect("the objects are listed")
    }

    /// The key, size and time of each object under a folder.
    #[allow(dead_code, reason = "for the benchmark")]
    pub fn objects(&self, folder: &str) -> Vec<(String, u64, jiff::Timestamp)> {
        let time = |millis| jiff::Timestamp::from_millisecond(millis).expect("a time");
        let listed = self.store.list(Some(&folder.into()));
        let listed = listed.map_ok(|it| (it.location.into(), it.size, time(it.last_modified.timestamp_millis())));
        self.runtime.block_on(listed.try_collect()).expect("the objects are listed")
    }

    #[allow(dead_code, reason = "for the benchmark")]
    pub fn get(&self, key: &str) -> Vec<u8> {
        let get = async { self.store.get(&key.into()).await?.bytes().await };
        self.runtime.block_on(get).expect("the object is read").into()
    }

    pub fn put(&self, key: &str, content: impl Into<Vec<u8>>) {
        self.put_all([(key.to_owned(), content.into())]);
    }

    pub fn put_all(&self, objects: impl IntoIterator<Item = (String, Vec<u8>)>) {
        let puts = stream::iter(objects).map(|(key, content)| async move {
            self.store.put(&object_store::path::Path::parse(key).expect("a key"), content.into()).await
        });
        self.runtime.block_on(puts.buffer_unordered(8).try_collect::<Vec<_>>()).expect("the objects are stored");
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A signed request that the product never makes. Returns the answer's headers and body.
pub fn request(method: &str, url: &str, headers: &[&str], body: &str) -> Outcome {
    let sum = ring::digest::digest(&ring::digest::SHA256, body.as_bytes());
    let mut curl = Command::new("curl");
    curl.args(["--noproxy", "*", "-sSi", "--fail-with-body", "--aws-sigv4", "aws:amz:us-east-1:s3", "-X", method, url]);
    curl.args([
        "--user",
        &format!("{ACCESS_KEY}:{SECRET_KEY}"),
        "-H",
        &format!("x-amz-content-sha256: {}", hex::encode(sum)),
    ]);
    curl.args(headers.iter().flat_map(|header| ["-H", header]));
    if !body.is_empty() {
        curl.args(["-H", "content-type: application/xml", "--data-binary", body]);
    }
    Outcome::of(&mut curl)
}

/// An address at which nothing listens.
pub fn unused_address(host: Ipv4Addr) -> SocketAddr {
    TcpListener::bind((host, 0)).and_then(|listener| listener.local_addr()).expect("a free port")
}

fn issue_certificates(folder: &Path, host: Ipv4Addr) -> Vec<u8> {
    let issue = |arguments: &str| {
        let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let mut openssl = Command::new("openssl");
        Outcome::of(openssl.args(common.split(' ')).args(arguments.split_whitespace()).current_dir(folder)).success();
    };
    issue("-subj /CN=test-ca -keyout ca.key -out ca.crt");
    issue(&format!(
        "-subj /CN=s3 -keyout private.key -out public.crt -CA ca.crt -CAkey ca.key
         -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{host}"
    ));
    fs::read(folder.join("ca.crt")).expect("the CA")
}
