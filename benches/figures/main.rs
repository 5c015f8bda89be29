//! Every figure in docs/performance.md. `benches/run` runs all, and `benches/run NAME...` some.
//!
//! Each system is started here, on loopback, with every write synced to disk. The load comes from this
//! one thread, on the same machine.

mod a2a;
mod agents;
mod exchange;
mod letterbox;
mod measure;
mod postgres;
mod queues;
mod scale;
#[path = "../../tests/support/mod.rs"]
mod support;
mod tasks;
mod throughput;
mod waits;
mod webhooks;
mod wire;

use futures_util::{FutureExt, future::LocalBoxFuture};

type Scenario = (&'static str, fn() -> LocalBoxFuture<'static, ()>);

const SCENARIOS: [Scenario; 14] = [
    ("disk", || measure::disk().boxed_local()),
    ("accept", || throughput::accept().boxed_local()),
    ("cycle", || throughput::cycle().boxed_local()),
    ("tasks", || tasks::run().boxed_local()),
    ("latency", || throughput::latency().boxed_local()),
    ("mcp", || agents::mcp().boxed_local()),
    ("sizes", || agents::sizes().boxed_local()),
    ("box", || letterbox::run().boxed_local()),
    ("a2a", || a2a::run().boxed_local()),
    ("exchange", || exchange::run().boxed_local()),
    ("webhooks", || webhooks::run().boxed_local()),
    ("waits", || waits::run().boxed_local()),
    ("postgres", || postgres::run().boxed_local()),
    ("scale", || scale::run().boxed_local()),
];

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names = SCENARIOS.map(|(name, _)| name);
    assert!(chosen.iter().all(|name| names.contains(&&**name)), "choose from {names:?}");
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    for (name, scenario) in SCENARIOS {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            println!("\n| {name} | |\n|---|---|");
            scenario().await;
        }
    }
}
