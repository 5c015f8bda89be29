//! The local routes need no token, yet answer only the box's own OS user: never a web page, and never a relay.

use std::{convert::Infallible, net::SocketAddr, sync::Arc};

use axum::{
    Router,
    extract::Request,
    response::{IntoResponse, Response},
};
use http::header;
use subtle::ConstantTimeEq;
use tower::ServiceExt;

use super::{BoxDir, Letterbox, routes::DELIVER};
use crate::{
    files, net,
    os::peer::is_own_user,
    protocol::{Code, HUB_HEADER, Result, secret::new_token},
    server::Share,
};

/// A browser, a hub or a proxy adds one of these, and a local program has no reason to.
const RELAY_HEADERS: [&str; 8] =
    ["origin", HUB_HEADER, "forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"];

#[derive(Clone, Copy)]
pub struct Peer {
    is_loopback: bool,
    is_owner: bool,
}

impl Peer {
    pub fn of(stream: &tokio::net::TcpStream, peer: SocketAddr) -> Peer {
        let is_loopback = peer.ip().to_canonical().is_loopback();
        Peer {
            is_loopback,
            is_owner: is_loopback && stream.local_addr().is_ok_and(|local| is_own_user(peer, local) == Some(true)),
        }
    }
}

/// None if the OS can name a caller, which a connection to ourselves shows. The secret lasts across restarts.
pub fn secret_path(dir: &BoxDir, wanted: bool) -> anyhow::Result<Option<String>> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    let own = std::net::TcpStream::connect(listener.local_addr()?)?;
    if !wanted && is_own_user(own.local_addr()?, own.peer_addr()?) == Some(true) {
        return Ok(None);
    }
    let file = dir.0.join("secret-path.json");
    let path = files::read_json(&file)?.unwrap_or_else(|| new_token("/box_"));
    files::write_json(&file, &path)?;
    Ok(Some(path))
}

pub async fn answer(
    letterbox: Arc<Letterbox>,
    router: Router,
    peer: Peer,
    mut request: Request,
) -> Result<Response, Infallible> {
    // A push proves itself by its signature.
    let is_push = letterbox.takes_pushes && request.uri().path() == DELIVER;
    let admitted = if is_push { Ok(()) } else { admit(&letterbox, peer, &mut request) };
    // A push may be anyone's until it has been read, so all pushes have one share between them.
    match admitted.and_then(|()| Share::of(is_push, is_push).admit(&mut request)) {
        Ok(_upload) => router.oneshot(request).await,
        Err(refusal) => Ok(refusal.into_response()),
    }
}

fn admit(letterbox: &Letterbox, peer: Peer, request: &mut Request) -> Result<()> {
    let headers = request.headers();
    let host =
        headers.get(header::HOST).and_then(|host| format!("http://{}", host.to_str().ok()?).parse::<url::Url>().ok());
    let is_relayed = RELAY_HEADERS.iter().any(|name| headers.contains_key(*name))
        || headers.get("sec-fetch-site").is_some_and(|site| site != "none");
    if !peer.is_loopback || is_relayed || !host.is_some_and(|host| net::is_loopback(&host)) {
        return Err(Code::Forbidden.because(
            "A box answers only programs on its own machine, at 127.0.0.1 or localhost: no web page, proxy or hub.",
        ));
    }
    let Some(secret) = &letterbox.secret_path else {
        return if peer.is_owner {
            Ok(())
        } else {
            Err(Code::Forbidden.because("This box belongs to another OS user."))
        };
    };
    let whole = request.uri().path_and_query().map_or("", |path| path.as_str());
    let rest =
        whole.split_at_checked(secret.len()).filter(|(start, _)| start.as_bytes().ct_eq(secret.as_bytes()).into());
    let inner = rest.and_then(|(_, rest)| format!("/{}", rest.trim_start_matches('/')).parse().ok());
    *request.uri_mut() = inner.ok_or_else(|| {
        Code::Forbidden
            .because("This box is under a secret URL. `kizuna --selftest` shows it: use that as KIZUNA_BOX_URL.")
    })?;
    Ok(())
}
