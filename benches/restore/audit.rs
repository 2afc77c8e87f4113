//! What an operator asked of the API server, from the audit log, and how long it took to ask.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::harness::setting;

/// A pause this short counts whole, whatever changed during it.
const SHORT_PAUSE: SignedDuration = SignedDuration::from_millis(100);

#[derive(Deserialize)]
pub struct Request {
    verb: String,
    stage: String,
    #[serde(default, rename = "objectRef")]
    object: Object,
    #[serde(rename = "requestReceivedTimestamp")]
    began: Timestamp,
    #[serde(rename = "stageTimestamp")]
    ended: Timestamp,
}

impl Request {
    pub fn deletes_pod_at(&self) -> Option<Timestamp> {
        (self.verb == "delete" && self.object.resource == "pods").then_some(self.began)
    }

    pub fn is_in(&self, namespace: &str) -> bool {
        self.object.namespace == namespace
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    resource: String,
    namespace: String,
}

/// A place in the audit log.
pub struct Mark(u64);

fn log_path() -> PathBuf {
    Path::new(&setting("CLUSTER_STATE")).join("log/audit.jsonl")
}

impl Mark {
    pub fn now() -> Self {
        Self(fs::metadata(log_path()).expect("the audit log").len())
    }

    /// The requests since then of the service accounts in `namespace`, watches and leases aside.
    pub fn requests(&self, namespace: &str) -> Vec<Request> {
        let mut requests = self.requests_of(&format!("system:serviceaccount:{namespace}:"));
        requests.retain(|request| request.verb != "watch" && request.object.resource != "leases");
        requests
    }

    /// When the kubelet or a controller began each write since then to a pod, claim, Job or StatefulSet.
    pub fn changes(&self, namespace: &str) -> Vec<Timestamp> {
        let writes = self.requests_of("admin").into_iter();
        writes.filter(|write| write.is_in(namespace)).map(|write| write.began).collect()
    }

    fn requests_of(&self, user: &str) -> Vec<Request> {
        let mut log = File::open(log_path()).expect("the audit log");
        log.seek(SeekFrom::Start(self.0)).expect("the mark");
        let user = format!(r#""username":"{user}"#);
        let lines = BufReader::new(log).lines().map_while(Result::ok).filter(|line| line.contains(&user));
        // The last line may be half written.
        let mut requests: Vec<Request> = lines.filter_map(|line| serde_json::from_str(&line).ok()).collect();
        requests.retain(|request| request.stage == "ResponseComplete");
        requests.sort_by_key(|request| request.began);
        requests
    }
}

#[derive(Default)]
pub struct Share {
    /// Before each request, the time since the last answer or, after a wait, since the change that ended it.
    pub own: SignedDuration,
    /// With a request in flight.
    pub in_requests: SignedDuration,
}

pub fn share(applied: Timestamp, requests: &[Request], changes: &[Timestamp]) -> Share {
    let (mut share, mut free_since) = (Share::default(), applied);
    for request in requests {
        let mut could_act = free_since;
        if free_since != applied && request.began.duration_since(free_since) > SHORT_PAUSE {
            could_act = changes.iter().copied().filter(|at| *at <= request.began).fold(free_since, Timestamp::max);
        }
        let delay = request.began.duration_since(could_act).max(SignedDuration::ZERO);
        if delay > SHORT_PAUSE {
            eprintln!("{}: {delay:#} before {} {}", request.began, request.verb, request.object.resource);
        }
        share.own += delay;
        share.in_requests += request.ended.duration_since(request.began.max(free_since)).max(SignedDuration::ZERO);
        free_since = free_since.max(request.ended);
    }
    share
}
