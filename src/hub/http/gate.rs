//! What every request goes through before and after its route: who is calling, from where, and how often.

use std::{
    convert::Infallible,
    net::IpAddr,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use axum::{
    Router,
    extract::Request,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use tower::ServiceExt;

use crate::{
    hub::{
        Hub,
        console::session,
        exchange,
        rates::{self, Bucket},
        relay::check_token,
        store::Agent,
    },
    protocol::{AgentId, Code, Digest, Error, HUB_HEADER, LetterId, PEEK_HEADER, Result, TASK_HEADER, UNREAD_HEADER},
    server::{Held, Share},
};

#[derive(Clone)]
pub enum Role {
    Anonymous,
    Admin,
    Agent(Arc<Agent>),
}

#[derive(Clone)]
pub struct Caller {
    pub role: Role,
    pub address: IpAddr,
    /// See `TASK_HEADER`.
    pub within: Option<LetterId>,
}

pub async fn answer(hub: Arc<Hub>, router: Router, peer: IpAddr, mut request: Request) -> Result<Response, Infallible> {
    let origin = request
        .headers()
        .get(header::ORIGIN)
        .filter(|origin| hub.policy.cors_origins.iter().any(|listed| listed == *origin))
        .cloned();
    hub.last_request.fetch_max(hub.now().0, Relaxed);
    let wants_unread = request.headers().contains_key(UNREAD_HEADER);
    let mut agent = None;
    // Boxed, as are the other steps around the route, so that a parked request holds none of their state.
    let admitted = Box::pin(admit(&hub, peer, &mut request)).await;
    let mut response = match admitted {
        _ if request.method() == Method::OPTIONS => StatusCode::NO_CONTENT.into_response(),
        Err(refusal) => refusal.into_response(),
        Ok((caller, share, _upload)) => {
            if let (true, Role::Agent(calling)) = (wants_unread, &caller.role) {
                agent = Some((calling.id.clone(), caller.within));
            }
            request.extensions_mut().insert(caller);
            let response = router.oneshot(request).await?;
            share.count(response).await
        }
    };

    if let Some((agent, within)) = agent
        && let Ok(unread) = Box::pin(hub.store.count_unread(&agent, within)).await
    {
        response.headers_mut().insert(UNREAD_HEADER, unread.into());
    }
    if let Some(origin) = origin {
        allow_origin(response.headers_mut(), origin);
    }
    Ok(response)
}

async fn admit(hub: &Hub, peer: IpAddr, request: &mut Request) -> Result<(Caller, Share, Option<Arc<Held>>)> {
    let headers = request.headers();
    if headers.get(HUB_HEADER).is_some_and(|id| *id == hub.store.hub_id) {
        return Err(
            Code::Forbidden.because("This hub does not answer its own requests. A webhook must not point at the hub.")
        );
    }
    let (address, token) = (client_address(hub, peer, headers), crate::net::bearer(headers).map(Digest::of));
    // The path alone is logged: a query or an invite link holds a token.
    let path = request.uri().path();
    tracing::debug!(method = %request.method(), path = if path.starts_with("/join/") { "/join/" } else { path }, %address, "request");
    // These must answer when the store or the caller's allowance is spent.
    let is_probe = matches!(path, "/healthz" | "/readyz" | "/metrics" | "/api/v1/shutdown");
    if !is_probe {
        hub.store.refresh().await?;
    }

    let role = match token.filter(|_| !exchange::is_hosted(path)) {
        None if headers.contains_key(session::KEY_HEADER) => {
            let method = request.method();
            Box::pin(session::authenticate(hub, method, headers)).await.map(|_| Role::Admin)
        }
        None => Ok(Role::Anonymous),
        Some(token) if hub.is_admin_token(token) => Ok(Role::Admin),
        Some(token) => authenticate(hub, token).await.map(Role::Agent),
    };
    let bucket = match &role {
        Ok(Role::Agent(agent)) => Bucket::Requests(agent.id.clone()),
        Ok(Role::Admin) => Bucket::Requests(AgentId::ADMIN.into()),
        _ => Bucket::Anonymous(rates::visitor(address)),
    };
    // A limit that is set too low must not keep the admin from raising it, by curl or in the console.
    let is_spared = match role {
        Ok(Role::Admin) => is_probe || path == "/api/v1/settings" || headers.contains_key(session::KEY_HEADER),
        Ok(_) => is_probe || path.starts_with("/admin"),
        Err(_) => false,
    };
    let is_invited = matches!(&role, Ok(Role::Admin)) || matches!(&role, Ok(Role::Agent(agent)) if !agent.guest);
    let share = Share::of(&bucket, !is_invited);
    if !is_spared {
        hub.rates.take(bucket, hub.store.settings().requests_per_minute, hub.now())?;
    }
    if let (Ok(Role::Agent(agent)), false) = (&role, headers.contains_key(PEEK_HEADER)) {
        hub.saw(&agent.id).await;
    }
    let within = headers.get(TASK_HEADER).map(|id| id.to_str().unwrap_or_default().parse()).transpose();
    let caller =
        Caller { role: role?, address, within: within.map_err(|problem| Error::invalid(TASK_HEADER, problem))? };
    Ok((caller, share, if is_spared { None } else { share.admit(request)? }))
}

pub async fn authenticate(hub: &Hub, token: Digest) -> Result<Arc<Agent>> {
    let unknown = || {
        Code::Unauthorized.because(
            "This hub does not know this token; it may have been replaced. To get back in as the same agent, \
             ask the hub's operator to run `kizuna invite --for NAME`, and join with that link.",
        )
    };
    let agent = hub.store.agent_with_token(token).await?.ok_or_else(unknown)?;
    check_token(&agent)?;
    Ok(agent)
}

/// The nearest hop that is not one of our proxies. Anything further left is the caller's own claim.
fn client_address(hub: &Hub, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
    let is_trusted = |address: &IpAddr| hub.policy.trusted_proxies.iter().any(|range| range.contains(address));
    let mut hops =
        headers.get_all("x-forwarded-for").iter().flat_map(|list| list.to_str().unwrap_or_default().split(',')).rev();
    let mut address = peer.to_canonical();
    while is_trusted(&address)
        && let Some(hop) = hops.next().map(str::trim)
        && let Ok(hop) = hop.parse().or_else(|_| hop.parse().map(|with_port: std::net::SocketAddr| with_port.ip()))
    {
        address = IpAddr::to_canonical(&hop);
    }
    address
}

fn allow_origin(headers: &mut HeaderMap, origin: HeaderValue) {
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    for (name, value) in [
        (header::VARY, "Origin"),
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET,POST,PUT,PATCH,DELETE,OPTIONS"),
        (
            header::ACCESS_CONTROL_ALLOW_HEADERS,
            "authorization,content-type,idempotency-key,a2a-version,mcp-protocol-version",
        ),
        (header::ACCESS_CONTROL_EXPOSE_HEADERS, "retry-after"),
        (header::ACCESS_CONTROL_MAX_AGE, "600"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
}
