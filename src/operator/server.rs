//! Serves the probes and the metrics.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::FutureExt;
use http_body_util::Full;
use hyper::{
    Response, StatusCode,
    header::{CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use jiff::Timestamp;
use kube::core::DeserializeGuard;
use tokio::net::TcpListener;
use tracing::warn;

use super::{backups::Stores, controller::Watch, metrics};

pub async fn serve(listener: TcpListener, watches: Arc<[Watch]>, stores: Arc<[Stores]>) -> Infallible {
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        let (watches, stores) = (Arc::clone(&watches), Arc::clone(&stores));
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(answer(request.uri().path(), &watches, &stores)))
        });
        tokio::spawn(http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
    }
}

fn answer(path: &str, watches: &[Watch], stores: &[Stores]) -> Response<Full<Bytes>> {
    let denials: Vec<_> = watches.iter().filter_map(|watch| watch.access.denial()).collect();
    // A namespace that has lost its Role must not take the metrics of the others with it.
    let mut allowed = watches.iter().filter(|watch| watch.access.denial().is_none());
    let is_listed = allowed.all(|watch| watch.store.wait_until_ready().now_or_never().is_some_and(|it| it.is_ok()));
    let plain = |status, text: &str| (status, "text/plain", format!("{text}\n"));
    let (status, content_type, body) = match path {
        "/healthz" => plain(StatusCode::OK, "ok"),
        "/readyz" if !denials.is_empty() => plain(StatusCode::SERVICE_UNAVAILABLE, &denials.join("\n")),
        "/readyz" | "/metrics" if !is_listed => {
            plain(StatusCode::SERVICE_UNAVAILABLE, "KanidmRestores have not been listed yet")
        }
        "/readyz" => plain(StatusCode::OK, "ok"),
        "/metrics" => {
            let restores: Vec<_> = watches.iter().flat_map(|watch| watch.store.state()).collect();
            let backups: Vec<_> = stores.iter().flat_map(|stores| stores.backups.state()).collect();
            let schedules: Vec<_> = stores.iter().flat_map(|stores| stores.schedules.state()).collect();
            let text =
                metrics::render_all(readable(&restores), readable(&backups), readable(&schedules), Timestamp::now());
            (StatusCode::OK, metrics::CONTENT_TYPE, text)
        }
        _ => plain(StatusCode::NOT_FOUND, "not found"),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn readable<K>(objects: &[Arc<DeserializeGuard<K>>]) -> impl Iterator<Item = &K> {
    objects.iter().filter_map(|object| object.0.as_ref().ok())
}
