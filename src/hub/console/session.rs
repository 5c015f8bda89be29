//! Logging a browser in as the admin.
//!
//! A session is two secrets. The cookie is out of any script's reach, but a browser sends it to every port of the
//! host. The key stays in the page's own origin and travels in a header, which no other site can add.
//! A console inside a frame may be given no cookies, so its session is a key alone, and shorter.

use std::time::Duration;

use axum::{
    extract::State,
    response::{IntoResponse, Response},
};
use cookie::{Cookie, SameSite};
use http::{HeaderMap, Method, header};
use serde::Deserialize;
use serde_json::json;

use crate::{
    hub::{
        Hub,
        http::{Admin, App, Body, Created, Json},
        store::{Session, audit::Entry},
    },
    protocol::{
        AgentId, Code, Digest, Error, Result,
        console::LinkOut,
        secret::new_token,
        time::{DAY, HOUR, MINUTE},
    },
};

pub const KEY_HEADER: &str = "x-kizuna-session";
const LINK_CODE: &str = "lc_";
const SESSION_KEY: &str = "sk_";
const LINK_LASTS: Duration = MINUTE.saturating_mul(5);
const SESSION_LASTS: Duration = DAY.saturating_mul(7);
const FRAMED_SESSION_LASTS: Duration = HOUR.saturating_mul(12);

/// The admin token is part of it, so that changing the token ends every session and link.
fn id_of(hub: &Hub, kind: &str, secret: &[u8]) -> Digest {
    // The local hub comes and goes, and an open tab would send its session to whoever takes the port in between.
    let token = if hub.policy.automatic { &hub.owner_token } else { &hub.admin_token };
    Digest::of_parts([&token.0, kind.as_bytes(), secret])
}

/// Each session has its own, so that hubs on one host leave each other's alone.
fn cookie_name(id: Digest) -> String {
    format!("kizuna_{}", hex::encode(&id.0[..6]))
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// A browser names the origin of every request but a GET of the page's own.
fn check_origin(hub: &Hub, method: &Method, headers: &HeaderMap) -> Result<()> {
    let is_own = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(headers, header::HOST))
            || url::Url::parse(&hub.public_url).is_ok_and(|url| url.origin().ascii_serialization() == origin)
    };
    match text(headers, header::ORIGIN).map_or(method == Method::GET, is_own) {
        true => Ok(()),
        false => Err(Code::Forbidden.because(
            "A console session works only from the hub's own pages. Behind a proxy, start the hub with --public-url.",
        )),
    }
}

fn ended() -> Error {
    Code::Unauthorized.because("This console session has ended. Log in again.")
}

/// The session that a request belongs to.
pub async fn authenticate(hub: &Hub, method: &Method, headers: &HeaderMap) -> Result<Session> {
    check_origin(hub, method, headers)?;
    let id = id_of(hub, SESSION_KEY, headers.get(KEY_HEADER).ok_or_else(ended)?.as_bytes());
    let session = hub.store.read().await?.session(id, hub.now()).await?.ok_or_else(ended)?;
    // Other programs on this host add cookies too, in any encoding.
    let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    match session.cookie.is_none_or(|wanted| cookies.any(|cookie| Digest::of(cookie.value()) == wanted)) {
        true => Ok(session),
        false => Err(ended()),
    }
}

pub async fn link(State(hub): App, _: Admin, headers: HeaderMap) -> Result<Created<LinkOut>> {
    // Or a session could outlive its own end.
    if headers.contains_key(KEY_HEADER) {
        return Err(Code::Forbidden.because("A login link needs the admin token itself, not a console session."));
    }
    let code = new_token(LINK_CODE);
    let link =
        Session { id: id_of(&hub, LINK_CODE, code.as_bytes()), cookie: None, expires_at: hub.now() + LINK_LASTS };
    let expires_at = link.expires_at;
    hub.store.write(async move |tx| tx.add_session(&link).await).await?;
    Ok(Json(LinkOut { link: format!("{}/admin#code={code}", hub.public_url), expires_at }))
}

#[derive(Deserialize)]
pub struct LogIn {
    /// A link's code, or the admin token.
    secret: String,
    #[serde(default)]
    framed: bool,
}

pub async fn log_in(State(hub): App, headers: HeaderMap, Body(input): Body<LogIn>) -> Result<Response> {
    check_origin(&hub, &Method::POST, &headers)?;
    let secret = input.secret.trim();
    let link = (!hub.is_admin_token(Digest::of(secret))).then(|| id_of(&hub, LINK_CODE, secret.as_bytes()));
    let refusal = Code::Unauthorized.because(match secret.starts_with(LINK_CODE) {
        true => "This link has been used, or is too old. Run `kizuna console` for another.",
        false => "That is not this hub's admin token.",
    });

    let (key, cookie) = (new_token(SESSION_KEY), (!input.framed).then(|| new_token("")));
    let lasts = if input.framed { FRAMED_SESSION_LASTS } else { SESSION_LASTS };
    let (id, expires_at) = (id_of(&hub, SESSION_KEY, key.as_bytes()), hub.now() + lasts);
    let session = Session { id, cookie: cookie.as_ref().map(Digest::of), expires_at };
    let started = hub.store.write(async move |tx| {
        if let Some(link) = link {
            let now = tx.now;
            tx.read().await?.session(link, now).await?.ok_or(refusal)?;
            tx.end_session(link).await?;
        }
        tx.add_session(&session).await?;
        let note = if link.is_some() { "with a link" } else { "with the admin token" };
        tx.audit(Entry::action("console.login", &AgentId::ADMIN.into(), None, Some(note.to_owned()))).await
    });
    started.await?;
    let cookie = cookie.map(|value| set_cookie(&headers, id, value, lasts));
    Ok((cookie, Json::<_, 201>(json!({ "key": key, "expires_at": expires_at }))).into_response())
}

pub async fn log_out(State(hub): App, headers: HeaderMap) -> Result<Response> {
    let id = authenticate(&hub, &Method::DELETE, &headers).await?.id;
    hub.store.write(async move |tx| tx.end_session(id).await).await?;
    Ok((set_cookie(&headers, id, String::new(), Duration::ZERO), Json::<_>(json!({ "ok": true }))).into_response())
}

/// With no path, it covers `/api/v1`, under whatever prefix a proxy adds.
fn set_cookie(request: &HeaderMap, id: Digest, value: String, lasts: Duration) -> [(header::HeaderName, String); 1] {
    let cookie = Cookie::build((cookie_name(id), value))
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(text(request, header::ORIGIN).is_some_and(|origin| origin.starts_with("https:")))
        .max_age(cookie::time::Duration::seconds(lasts.as_secs() as i64));
    [(header::SET_COOKIE, cookie.to_string())]
}
