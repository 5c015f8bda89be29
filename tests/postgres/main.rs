//! What only PostgreSQL can show: several hubs on one database, and a database that goes away.
//! Each test starts a server of its own, so `initdb`, `postgres` and `openssl` must be on PATH.

mod moving;
mod nodes;
mod outages;
#[path = "../support/mod.rs"]
mod support;

use support::{Cluster, Hub, HubOptions};

/// Hubs that start together on one new database.
async fn hubs<const N: usize>(cluster: &Cluster, options: HubOptions) -> [Hub; N] {
    let options = options.on_database(&cluster.new_database().await);
    let started = futures_util::future::join_all((0..N).map(|_| options.clone().start())).await;
    started.try_into().unwrap_or_else(|_| unreachable!())
}
