//! Drives the real binary, for the tests and the benchmarks. Everything gets its own home and port, and
//! ends its processes when it is dropped.
#![allow(dead_code, unused_imports, reason = "each target uses a part of this")]

mod api;
mod hub;
mod mcp;
mod postgres;
mod proxy;
mod receiver;
mod sandbox;

use std::time::{Duration, Instant};

pub use api::{Agent, Api, Reply};
pub use hub::{Hub, HubOptions};
pub use mcp::Mcp;
pub use postgres::Cluster;
pub use proxy::{Fault, Proxy};
pub use receiver::{Answer, Receiver, Request};
pub use sandbox::{KIZUNA, Ran, Sandbox, is_running, signal};
pub use serde_json::{Value, json};

/// How long anything may take before a test fails. It is never what a test waits for.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Asks until there is an answer, for a change that gives no signal.
pub async fn until<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// What a random test starts from.
pub fn seed() -> u64 {
    std::env::var("KIZUNA_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}

/// A loopback port that was free just now, for a program that cannot pick its own.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub trait Json {
    fn str(&self) -> &str;
    fn list(&self) -> &[Value];
    /// One member, or JSON pointer, of each item of a list.
    fn each(&self, key: &str) -> Vec<Value>;
}

impl Json for Value {
    #[track_caller]
    fn str(&self) -> &str {
        self.as_str().unwrap_or_else(|| panic!("not a string: {self}"))
    }

    #[track_caller]
    fn list(&self) -> &[Value] {
        self.as_array().unwrap_or_else(|| panic!("not a list: {self}"))
    }

    #[track_caller]
    fn each(&self, key: &str) -> Vec<Value> {
        self.list().iter().map(|item| item.pointer(key).unwrap_or(&item[key]).clone()).collect()
    }
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in: {}", text.as_ref());
}
