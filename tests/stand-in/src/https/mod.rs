//! The part of Kanidm's HTTP API that the tests and the demo use, at the same paths.

mod credentials;
mod entries;
mod login;

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;

use anyhow::Context;
use compact_jwt::JwsCompact;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, StatusCode};
use hyper_util::rt::TokioIo;
use kanidmd_lib::prelude::{ClientAuthInfo, IdmServer, OperationError, Source};
use openssl::ssl::SslContext;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::{TcpListener, TcpStream};

use self::credentials::Credentials;
use self::entries::{Entries, Kind};
use crate::tls;

type Response = hyper::Response<Full<Bytes>>;
type Outcome = Result<Response, OperationError>;

struct Request {
    head: Parts,
    body: Bytes,
    client: IpAddr,
}

impl Request {
    fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    fn json<T: DeserializeOwned>(&self) -> Result<T, OperationError> {
        serde_json::from_slice(&self.body).map_err(|_| OperationError::SerdeJsonError)
    }

    fn credentials(&self) -> ClientAuthInfo {
        let token = self
            .header(AUTHORIZATION.as_str())
            .and_then(|value| value.strip_prefix("Bearer ")?.parse::<JwsCompact>().ok());
        ClientAuthInfo::new(Source::Https(self.client), None, token, None)
    }
}

pub async fn listen(address: &str, tls: SslContext, idm: Arc<IdmServer>) -> anyhow::Result<()> {
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("Failed to bind tcp listener {address}"))?;
    tokio::spawn(async move {
        while let Ok((socket, client)) = listener.accept().await {
            // A connection that fails is the client's to report.
            tokio::spawn(serve(socket, client.ip(), tls.clone(), idm.clone()));
        }
    });
    Ok(())
}

async fn serve(socket: TcpStream, client: IpAddr, tls: SslContext, idm: Arc<IdmServer>) -> anyhow::Result<()> {
    let stream = TokioIo::new(tls::accept(&tls, socket).await?);
    let service = service_fn(move |request| answer(request, client, idm.clone()));
    Ok(http1::Builder::new().serve_connection(stream, service).await?)
}

async fn answer(
    request: hyper::Request<Incoming>,
    client: IpAddr,
    idm: Arc<IdmServer>,
) -> Result<Response, Infallible> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let request = Request { head, body, client };
    let outcome = route(&request, &idm).await;
    Ok(outcome.unwrap_or_else(|error| reply(status_of(&error), &error)))
}

async fn route(request: &Request, idm: &IdmServer) -> Outcome {
    let path: Vec<&str> = request.head.uri.path().split('/').skip(1).collect();
    if let Some(outcome) = (Credentials { idm, request }).route(&path).await {
        return outcome;
    }
    let (kind, rest) = match (&request.head.method, path.as_slice()) {
        (&Method::GET, ["status"]) => return ok(&true),
        (&Method::POST, ["v1", "auth"]) => return login::step(request, idm).await,
        (&Method::POST, ["v1", "recycle_bin", id, "_revive"]) => {
            return ok(&Entries { idm, kind: Kind::Group, request }.revive(id).await?);
        }
        (_, ["v1", "person", rest @ ..]) => (Kind::Person, rest),
        (_, ["v1", "service_account", rest @ ..]) => (Kind::ServiceAccount, rest),
        (_, ["v1", "group", rest @ ..]) => (Kind::Group, rest),
        (&Method::POST, ["v1", "oauth2", "_basic"]) => (Kind::OAuth2Client, &[][..]),
        (_, ["v1", "oauth2", rest @ ..]) => (Kind::OAuth2Client, rest),
        _ => return no_route(),
    };
    let entries = Entries { idm, kind, request };
    match (&request.head.method, rest) {
        (&Method::POST, []) => ok(&entries.create().await?),
        (&Method::GET, []) => ok(&entries.find(None).await?),
        (&Method::GET, [id]) => ok(&entries.find(Some(id)).await?.pop()),
        (&Method::DELETE, [id]) => ok(&entries.delete(id).await?),
        (&Method::POST, [id, "_scopemap", group]) => ok(&entries.map(id, group, None).await?),
        (&Method::POST, [id, "_claimmap", claim, group]) => ok(&entries.map(id, group, Some(claim)).await?),
        (&Method::GET, [id, "_attr", attribute]) => ok(&entries.values(id, attribute).await?),
        (&Method::POST, [id, "_attr", attribute]) => ok(&entries.append(id, attribute).await?),
        (&Method::PUT, [id, "_attr", attribute]) => ok(&entries.set(id, attribute).await?),
        (&Method::DELETE, [id, "_attr", attribute]) => ok(&entries.remove(id, attribute).await?),
        _ => no_route(),
    }
}

fn status_of(error: &OperationError) -> StatusCode {
    match error {
        OperationError::NotAuthenticated | OperationError::SessionExpired => StatusCode::UNAUTHORIZED,
        OperationError::AccessDenied => StatusCode::FORBIDDEN,
        OperationError::NoMatchingEntries => StatusCode::NOT_FOUND,
        OperationError::SchemaViolation(_) | OperationError::SerdeJsonError => StatusCode::BAD_REQUEST,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

fn ok(body: &impl Serialize) -> Outcome {
    Ok(reply(StatusCode::OK, body))
}

fn no_route() -> Outcome {
    Ok(reply(StatusCode::NOT_FOUND, &"the stand-in has no such route"))
}

fn reply(status: StatusCode, body: &impl Serialize) -> Response {
    let body = serde_json::to_vec(body).expect("the API's types are JSON");
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
