//! Serves the probes and the metrics.

use std::{io, sync::Arc};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use futures::FutureExt;
use jiff::Timestamp;
use tokio::net::TcpListener;

use super::{Shared, controller::readable, metrics};

type Scopes = Arc<[Arc<Shared>]>;
type Unavailable = (StatusCode, String);

pub async fn serve(listener: TcpListener, scopes: Scopes) -> io::Error {
    let routes =
        Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).route("/metrics", get(scrape));
    let ended = axum::serve(listener, routes.with_state(scopes)).await;
    ended.err().unwrap_or_else(|| io::Error::other("the server has ended"))
}

async fn ready(State(scopes): State<Scopes>) -> Result<&'static str, Unavailable> {
    let denials: String = scopes.iter().filter_map(|scope| Some(scope.access.denial()?.to_owned() + "\n")).collect();
    if denials.is_empty() { listed(&scopes).map(|()| "ok\n") } else { Err((StatusCode::SERVICE_UNAVAILABLE, denials)) }
}

async fn scrape(State(scopes): State<Scopes>) -> Result<impl IntoResponse, Unavailable> {
    listed(&scopes)?;
    let restores: Vec<_> = scopes.iter().flat_map(|scope| scope.restores.state()).collect();
    let backups: Vec<_> = scopes.iter().flat_map(|scope| scope.backups.state()).collect();
    let schedules: Vec<_> = scopes.iter().flat_map(|scope| scope.schedules.state()).collect();
    let text = metrics::render(readable(&restores), readable(&backups), readable(&schedules), Timestamp::now());
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text))
}

/// A namespace that has lost its Role must not take the metrics of the others with it.
fn listed(scopes: &Scopes) -> Result<(), Unavailable> {
    let mut allowed = scopes.iter().filter(|scope| scope.access.denial().is_none());
    match allowed.all(|scope| scope.restores.wait_until_ready().now_or_never().is_some_and(|it| it.is_ok())) {
        true => Ok(()),
        false => Err((StatusCode::SERVICE_UNAVAILABLE, "KanidmRestores have not been listed yet\n".to_owned())),
    }
}
