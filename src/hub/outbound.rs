//! The one client for every request that the hub makes.
//!
//! It follows no redirect, uses no proxy, reads a bounded reply, and checks addresses inside its resolver,
//! so that the address checked is the address dialled.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, OnceLock},
};

use futures_util::future::BoxFuture;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

use super::{relay::reach, store::Shared};
use crate::{
    net,
    protocol::{HUB_HEADER, error::with_causes},
};

pub type Lookup = Arc<dyn Fn(String) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>> + Send + Sync>;

pub fn system_lookup() -> Lookup {
    Arc::new(|host| Box::pin(async move { Ok(tokio::net::lookup_host((host, 0)).await?.collect()) }))
}

pub struct Outbound {
    hub_id: String,
    shared: Arc<Shared>,
    lookup: Lookup,
    /// By guest, then by TLS. Guests have their own pools, or one could reuse a connection that it may not open.
    clients: [[OnceLock<Result<reqwest::Client, String>>; 2]; 2],
}

pub struct Call<'a> {
    pub method: http::Method,
    pub url: Url,
    /// Whether a guest chose the URL.
    pub guest: bool,
    pub headers: &'a [(&'a str, &'a str)],
    /// JSON, or empty.
    pub body: String,
    pub reply_bytes: usize,
}

impl<'a> Call<'a> {
    pub fn post(url: Url, guest: bool, headers: &'a [(&'a str, &'a str)], body: String) -> Self {
        Call { method: http::Method::POST, url, guest, headers, body, reply_bytes: 64 << 10 }
    }
}

pub struct Reply {
    pub status: u16,
    /// Cut at the call's `reply_bytes`.
    pub body: Vec<u8>,
}

#[derive(strum::Display)]
pub enum Failure {
    /// No connection was made, so nothing can have arrived.
    #[strum(to_string = "{0}")]
    Unreachable(String),
    #[strum(to_string = "{0}")]
    Broken(String),
    #[strum(to_string = "no answer in time")]
    Timeout,
}

impl Outbound {
    pub fn new(hub_id: String, shared: Arc<Shared>, lookup: Lookup) -> Self {
        Outbound { hub_id, shared, lookup, clients: Default::default() }
    }

    /// `ack_timeout_s` covers the whole exchange.
    pub async fn call(&self, call: Call<'_>) -> Result<Reply, Failure> {
        let (Call { method, url, guest, headers, body, reply_bytes }, limit) =
            (call, self.shared.settings().ack_timeout_s.seconds());
        // An address in the URL never reaches the resolver.
        if let Some(address) = net::literal_address(&url) {
            reach::check_address(address, guest, &self.shared.settings().webhook_allowlist)
                .map_err(Failure::Unreachable)?;
        }
        let request = self.client(guest, url.scheme() == "https")?.request(method, url).body(body);
        let own_headers = [("content-type", "application/json"), (HUB_HEADER, &self.hub_id)];
        let request =
            own_headers.iter().chain(headers).fold(request, |request, (name, value)| request.header(*name, *value));
        let exchange = async {
            let mut response = request.send().await?;
            let mut body = Vec::new();
            while body.len() < reply_bytes
                && let Some(chunk) = response.chunk().await?
            {
                body.extend_from_slice(&chunk[..chunk.len().min(reply_bytes - body.len())]);
            }
            Ok(Reply { status: response.status().as_u16(), body })
        };
        tokio::time::timeout(limit, exchange).await.map_err(|_| Failure::Timeout)?.map_err(|error: reqwest::Error| {
            // The URL is the recipient's secret, and this text goes to senders and into the audit.
            let error = error.without_url();
            if error.is_connect() {
                Failure::Unreachable(with_causes(&error))
            } else {
                Failure::Broken(with_causes(&error))
            }
        })
    }

    fn client(&self, guest: bool, tls: bool) -> Result<&reqwest::Client, Failure> {
        let build = || {
            let resolver = Guarded { guest, shared: self.shared.clone(), lookup: self.lookup.clone() };
            net::client(tls).no_proxy().dns_resolver(resolver).build().map_err(|error| with_causes(&error))
        };
        self.clients[usize::from(guest)][usize::from(tls)]
            .get_or_init(build)
            .as_ref()
            .map_err(|problem| Failure::Unreachable(problem.clone()))
    }
}

struct Guarded {
    guest: bool,
    shared: Arc<Shared>,
    lookup: Lookup,
}

impl Resolve for Guarded {
    fn resolve(&self, name: Name) -> Resolving {
        let (found, guest, settings) = ((self.lookup)(name.as_str().to_owned()), self.guest, self.shared.settings());
        Box::pin(async move {
            let check = |address: &SocketAddr| reach::check_address(address.ip(), guest, &settings.webhook_allowlist);
            let (allowed, refused): (Vec<_>, Vec<_>) =
                found.await?.into_iter().partition(|address| check(address).is_ok());
            if allowed.is_empty() {
                refused.iter().try_for_each(check)?;
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}
