//! Accepts connections and serves HTTP on them, with a time limit on slow and idle ones.

use std::{
    net::SocketAddr,
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use axum::{Router, body::Body};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::{Hub, http};

/// Also how long a connection may idle. Longer than the 60 s for which load balancers keep theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
/// Room for every long poll to come back at once after a restart.
const BACKLOG: u32 = 4_096;

pub fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this would let a second program take the same port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Runs until the hub stops.
pub async fn run(hub: Arc<Hub>, listener: TcpListener, router: Router) {
    while let Some(accepted) = hub.stopping.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, peer)) => drop(hub.tasks.spawn(serve(hub.clone(), stream, peer, router.clone()))),
            Err(error) => {
                // Most likely out of descriptors, which spinning would not mend.
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn serve(hub: Arc<Hub>, stream: TcpStream, peer: SocketAddr, router: Router) {
    let _ = stream.set_nodelay(true);
    let service = service_fn(|request: hyper::Request<hyper::body::Incoming>| {
        hub.last_request.store(hub.now().0, Relaxed);
        http::answer(hub.clone(), router.clone(), peer.ip(), request.map(Body::new))
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection);
    // A token of its own, or every poll of every connection would take one shared lock.
    if hub.stopping.child_token().run_until_cancelled(&mut connection).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
