//! Serving HTTP, for the hub and the box alike: connections, request bodies and JSON replies.

mod connection;
mod crowd;
mod in_flight;

use std::{
    convert::Infallible,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    body::Body,
    extract::Request,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::StreamExt;
use http::{HeaderValue, StatusCode, Uri, header};
pub use in_flight::{Held, Share};
use serde::de::DeserializeOwned;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::protocol::{Code, Error, Result, error::ErrorOut, to_json};

const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a client may take nothing of a reply that is waiting for it.
const UNREAD_TIMEOUT: Duration = Duration::from_secs(60);
/// Room for every long poll to come back at once after a restart.
const BACKLOG: u32 = 4_096;

pub fn address(host: &str, port: u16) -> anyhow::Result<SocketAddr> {
    let found = std::net::ToSocketAddrs::to_socket_addrs(&(host, port)).ok().and_then(|mut found| found.next());
    found.ok_or_else(|| anyhow::anyhow!("cannot listen on {host:?}: it is not an address of this machine"))
}

pub fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this would let a second program take the same port.
    socket.set_reuseaddr(cfg!(unix))?;
    crate::os::drop_stalled_peers(&socket, UNREAD_TIMEOUT)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// The URL at which this machine reaches a listener.
pub fn own_url(mut bound: SocketAddr) -> String {
    if bound.ip().is_unspecified() {
        bound.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{bound}")
}

/// Runs until `stopping`. For each connection, `open` gives the function that answers its requests.
pub async fn run<A, F>(
    listener: TcpListener,
    stopping: CancellationToken,
    tasks: TaskTracker,
    open: impl Fn(&TcpStream, SocketAddr) -> A,
) where
    A: Fn(Request) -> F + Send + Sync + 'static,
    F: Future<Output = Result<Response, Infallible>> + Send + 'static,
{
    let mut crowd = crowd::Crowd::new();
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, peer)) => {
                let (answer, last_use) = (open(&stream, peer), Arc::new(crowd::LastUse::default()));
                let watched = last_use.clone();
                let answer = move |request| {
                    *last_use.lock() = Some(Instant::now());
                    answer(request)
                };
                // A token of its own, or every poll of every connection would take one shared lock.
                let connection = tasks.spawn(connection::serve(stream, answer, stopping.child_token()));
                crowd.add(watched, connection.abort_handle()).await;
            }
            Err(error) => {
                // Most likely out of descriptors, which spinning would not mend.
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

pub async fn read_body(request: Request, limit: usize) -> Result<Bytes> {
    let too_large = || Code::PayloadTooLarge.because(format!("The request is over the limit of {limit} bytes."));
    // A body that is not far over is read before it is refused, or its sender would see a reset instead of the reason.
    let drained = 4 * limit;
    let declared =
        request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if declared.is_some_and(|length| length > drained) {
        return Err(too_large());
    }
    let read = async {
        let (mut chunks, mut body, mut length) = (request.into_body().into_data_stream(), Vec::new(), 0);
        while length <= drained
            && let Some(chunk) = chunks.next().await
        {
            let chunk = chunk.map_err(unreadable)?;
            length += chunk.len();
            if length <= limit {
                body.extend_from_slice(&chunk);
            }
        }
        if length <= limit { Ok(body.into()) } else { Err(too_large()) }
    };
    let too_slow = |_| Code::RequestTimeout.because(format!("The body did not arrive within {BODY_TIMEOUT:?}."));
    tokio::time::timeout(BODY_TIMEOUT, read).await.map_err(too_slow)?
}

/// The refusal that stopped a body, as `Share::admit` does, or else what is wrong with it.
fn unreadable(error: axum::Error) -> Error {
    let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.find_map(|cause| cause.downcast_ref::<Error>().cloned()).unwrap_or_else(|| Error::invalid("body", &error))
}

pub fn read_query<T: DeserializeOwned>(uri: &Uri) -> Result<T> {
    let pairs = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs)).map_err(|error| {
        match error.path().to_string() {
            path if path == "." => Error::invalid("query", error.inner()),
            path => Error::invalid(&path, error.inner()),
        }
    })
}

pub fn json_response(status: u16, json: impl Into<Body>) -> Response {
    let mut response = Response::new(json.into());
    *response.status_mut() = StatusCode::from_u16(status).expect("a status from our own tables");
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        if self.code == Code::Internal {
            tracing::error!(error = %self, "a request failed");
        }
        let (status, retry_after_s) = (self.code.status(), self.retry_after_s);
        let mut response = json_response(status, to_json(&ErrorOut { error: self }));
        response.headers_mut().extend(retry_after_s.map(|seconds| (header::RETRY_AFTER, seconds.into())));
        response
            .headers_mut()
            .extend((status == 401).then(|| (header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))));
        response
    }
}
