//! One Lease and a list of restores, on loopback.

use std::{
    convert::Infallible,
    future::pending,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Method, Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, runtime::Runtime, time::sleep};

#[derive(Default)]
pub struct State {
    pub lease: Value,
    pub restores: Vec<Value>,
    /// Each holder that the lease has been given, and when it was last written.
    pub holders: Vec<String>,
    pub renewed: Option<Instant>,
    /// No write to the lease is answered until `quorum` have arrived.
    pub writes: usize,
    pub quorum: usize,
    /// A write to a restore is never answered, and from then on no request for the lease is either.
    pub hanging: bool,
    pub write_dropped: Option<Instant>,
}

pub struct ApiServer {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
    _runtime: Runtime,
}

impl ApiServer {
    pub fn start(lease_spec: Value, state: State) -> Self {
        let lease =
            json!({"metadata": {"name": "kanidm-restore-operator", "resourceVersion": "1"}, "spec": lease_spec});
        let (runtime, state) = (Runtime::new().unwrap(), Arc::new(Mutex::new(State { lease, ..state })));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, shared) = (listener.local_addr().unwrap(), Arc::clone(&state));
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let state = Arc::clone(&shared);
                let service = service_fn(move |request| answer(Arc::clone(&state), request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Self { address, state, _runtime: runtime }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

struct HangingWrite(Arc<Mutex<State>>);

impl Drop for HangingWrite {
    fn drop(&mut self) {
        self.0.lock().unwrap().write_dropped.get_or_insert_with(Instant::now);
    }
}

async fn answer(state: Arc<Mutex<State>>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let body: Value = serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default();
    let (uri, reads) = (head.uri.to_string(), head.method == Method::GET);
    let lock = || state.lock().unwrap();
    let (code, body) = if uri.contains("watch=true") || lock().hanging {
        pending().await
    } else if uri.contains("/leases") && reads {
        (200, lock().lease.clone())
    } else if uri.contains("/leases") {
        lock().writes += 1;
        while Some(lock()).is_some_and(|state| state.writes < state.quorum) {
            sleep(Duration::from_millis(10)).await;
        }
        write_lease(&mut lock(), &head.method, &body)
    } else if reads {
        (200, json!({"metadata": {"resourceVersion": "1"}, "items": lock().restores}))
    } else {
        lock().hanging = true;
        let _write = HangingWrite(Arc::clone(&state));
        pending().await
    };
    Ok(Response::builder().status(code).body(Full::from(body.to_string())).unwrap())
}

/// As on a real server, only a resourceVersion makes writers with one field manager conflict.
fn write_lease(state: &mut State, method: &Method, body: &Value) -> (u16, Value) {
    let (sent, stored) = (&body["metadata"]["resourceVersion"], &state.lease["metadata"]["resourceVersion"]);
    if !sent.is_null() && sent != stored {
        return (409, json!({"status": "Failure", "reason": "Conflict", "message": "modified", "code": 409}));
    }
    let version = stored.as_str().unwrap().parse::<u64>().unwrap() + 1;
    state.lease["metadata"]["resourceVersion"] = version.to_string().into();
    if method == Method::PUT {
        state.lease["spec"] = json!({});
    }
    for (field, value) in body["spec"].as_object().unwrap() {
        state.lease["spec"][field] = value.clone();
    }
    state.holders.extend(state.lease["spec"]["holderIdentity"].as_str().map(str::to_owned));
    state.holders.dedup();
    state.renewed = Some(Instant::now());
    (200, state.lease.clone())
}
