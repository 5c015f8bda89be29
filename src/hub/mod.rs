//! `kizuna --hub`: the directory, the durable queue, the relay and the audit.
//!
//! `http` turns requests into calls of the rules in `relay`, which change rows through `store`.
//! `courier` and `upkeep` run beside them, and `serve` starts and stops it all.

mod a2a;
mod binaries;
mod clock;
mod coalesced;
pub mod config;
mod console;
mod courier;
mod errands;
mod exchange;
pub mod http;
mod metrics;
mod outbound;
mod presence;
mod rates;
mod relay;
mod serve;
pub mod store;
mod test_controls;
mod upkeep;
mod webhook;

use std::sync::{Arc, atomic::AtomicI64};

pub use serve::serve;
use subtle::ConstantTimeEq;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::protocol::{Digest, Time};

pub struct Hub {
    store: store::Store,
    policy: config::Policy,
    /// With no slash at the end.
    public_url: String,
    admin_token: Digest,
    /// See `data_dir::Address`.
    owner_token: Digest,
    binaries: binaries::Binaries,
    outbound: outbound::Outbound,
    courier: courier::Courier,
    upkeep: upkeep::Upkeep,
    readiness: coalesced::Coalesced,
    rates: rates::Rates,
    sightings: presence::Sightings,
    test_controls: test_controls::TestControls,
    /// When a request last began.
    last_request: AtomicI64,
    stopping: CancellationToken,
    /// What a graceful stop waits for.
    tasks: TaskTracker,
}

impl Hub {
    fn now(&self) -> Time {
        self.store.shared.clock.now()
    }

    fn is_admin_token(&self, token: Digest) -> bool {
        (token.0.ct_eq(&self.admin_token.0) | token.0.ct_eq(&self.owner_token.0)).into()
    }
}

/// The hub's API, for code in the same process.
#[derive(Clone)]
pub struct Inside {
    hub: Arc<Hub>,
    router: axum::Router,
}

impl Inside {
    pub fn public_url(&self) -> &str {
        &self.hub.public_url
    }

    /// The web origins that may call the hub.
    pub fn origins(&self) -> Vec<String> {
        let own = url::Url::parse(&self.hub.public_url).map(|url| url.origin().ascii_serialization());
        self.hub.policy.cors_origins.iter().cloned().chain(own).collect()
    }

    pub async fn answer(self, request: axum::extract::Request) -> axum::response::Response {
        let Ok(response) = http::answer(self.hub, self.router, std::net::Ipv4Addr::LOCALHOST.into(), request).await;
        response
    }
}
