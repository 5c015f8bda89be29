//! One HTTP/1 connection.
//!
//! hyper keeps 16 KiB of buffers for a connection, which is most of what a long poll would cost. So a GET that
//! waits is parked: the socket is taken back from hyper until the answer is ready, and a new hyper connection then
//! writes that answer in reply to a stand-in request.

use std::{
    convert::Infallible,
    future::{pending, poll_fn},
    io::Cursor,
    pin::{Pin, pin},
    task::Poll,
    time::Duration,
};

use axum::{body::Body, extract::Request, response::Response};
use futures_util::FutureExt;
use http::{Method, Version, header};
use hyper::{
    body::{Body as _, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::{io::AsyncReadExt, net::TcpStream};
use tokio_util::sync::CancellationToken;

/// Also how long a connection may idle. Longer than the 60 s for which load balancers keep theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
const HEADER_BYTES: usize = 32 << 10;
/// A connection keeps its buffer, which hyper would let one large body grow to 400 KiB.
const BUFFER_BYTES: usize = 64 << 10;
/// Longer than a busy reader waits, and so short that a wave of polls holds few buffers at once.
const PARK_AFTER: Duration = Duration::from_millis(20);

/// A request that waits for its answer.
struct Parked<F> {
    answer: Pin<Box<F>>,
    /// Its stand-in, and whatever the client had sent after it.
    replay: Vec<u8>,
}

pub async fn serve<F>(mut stream: TcpStream, answer: impl Fn(Request) -> F, stopping: CancellationToken)
where
    F: Future<Output = Result<Response, Infallible>>,
{
    let _ = stream.set_nodelay(true);
    // Boxed, so that a parked request holds none of its state.
    let mut talk = Box::pin(talk_until_parked(&mut stream, &answer, Vec::new(), None, &stopping));
    while let Some(parked) = talk.await {
        let Ok(response) = tokio::select! {
            response = parked.answer => response,
            () = hung_up(&stream) => return,
        };
        talk = Box::pin(talk_until_parked(&mut stream, &answer, parked.replay, Some(response), &stopping));
    }
}

/// Serves the requests in `replay` and then those on the socket. `ready` answers the first. None once it has closed.
async fn talk_until_parked<F>(
    stream: &mut TcpStream,
    answer: &impl Fn(Request) -> F,
    replay: Vec<u8>,
    ready: Option<Response>,
    stopping: &CancellationToken,
) -> Option<Parked<F>>
where
    F: Future<Output = Result<Response, Infallible>>,
{
    let (ready, parked) = (&Mutex::new(ready), &Mutex::new(None));
    let service = service_fn(|request: hyper::Request<Incoming>| async move {
        if let Some(response) = ready.lock().take() {
            return Ok(response);
        }
        let stand_in = stand_in(&request);
        let mut answer = Box::pin(answer(request.map(Body::new)));
        let Some(stand_in) = stand_in else { return answer.await };
        if let Ok(response) = tokio::time::timeout(PARK_AFTER, &mut answer).await {
            return response;
        }
        *parked.lock() = Some((answer, stand_in));
        pending().await
    });
    let (reader, writer) = stream.split();
    let io = TokioIo::new(tokio::io::join(Cursor::new(replay).chain(reader), writer));
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_header_size(HEADER_BYTES)
        .max_buf_size(BUFFER_BYTES)
        .serve_connection(io, service);

    let mut stop = pin!(stopping.cancelled().fuse());
    let (answer, stand_in) = poll_fn(|context| {
        // The connection goes first, so that a ready answer is written even when the server is stopping.
        while connection.poll_unpin(context).is_pending() {
            if stop.poll_unpin(context).is_pending() {
                return parked.lock().take().map_or(Poll::Pending, |parked| Poll::Ready(Some(parked)));
            }
            Pin::new(&mut connection).graceful_shutdown();
        }
        Poll::Ready(None)
    })
    .await?;

    let http1::Parts { io, read_buf, .. } = connection.into_parts();
    let (replayed, _) = io.into_inner().into_inner().0.into_inner();
    let not_replayed = &replayed.get_ref()[replayed.position() as usize..];
    Some(Parked { answer, replay: [stand_in.as_bytes(), &read_buf, not_replayed].concat() })
}

/// The shortest request that is answered in the same form. None for one that cannot be parked.
fn stand_in(request: &hyper::Request<Incoming>) -> Option<&'static str> {
    let options = request.headers().get_all(header::CONNECTION).iter().filter_map(|list| list.to_str().ok());
    let closes = options.flat_map(|list| list.split(',')).any(|option| option.trim().eq_ignore_ascii_case("close"));
    (request.method() == Method::GET && request.body().is_end_stream()).then_some(match request.version() {
        Version::HTTP_10 => "GET / HTTP/1.0\r\n\r\n",
        _ if closes => "GET / HTTP/1.1\r\nconnection: close\r\n\r\n",
        _ => "GET / HTTP/1.1\r\n\r\n",
    })
}

async fn hung_up(stream: &TcpStream) {
    if let Ok(1..) = stream.peek(&mut [0]).await {
        // The client has sent its next request already.
        pending().await
    }
}
