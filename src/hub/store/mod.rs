//! The hub's data, on SQLite or PostgreSQL. All of the hub's SQL is here, and each query serves both engines.
//!
//! `Store::read` gives a `Reader`, and `Store::write` runs a rule on a `Tx`. Each file adds one subject's
//! operations to both.

mod a2a;
mod agents;
pub mod audit;
mod bells;
mod cache;
mod chores;
pub mod copy;
mod doorstep;
mod errands;
pub mod exchange;
mod feed;
mod filing;
mod invites;
mod lanes;
mod letters;
mod listings;
mod mail;
pub mod open;
mod reports;
mod rows;
mod sessions;
mod surveys;
mod tracked;
mod tx;

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

pub use a2a::{Endpoint, InwardFilter, InwardTask, OutwardTask, Push};
pub use agents::AgentFilter;
pub use bells::Bell;
pub use doorstep::Mail;
pub use listings::{MailRange, QueueFilter};
pub use mail::MailPage;
pub use rows::*;
pub use sessions::Session;
pub use surveys::FAILURES;
use tokio::sync::{Notify, mpsc, watch};
pub use tx::{Effects, Needs, Tx};

use super::{clock::Clock, coalesced::Coalesced, metrics::Metrics};
use crate::{
    db::{Connection, Database, Writer},
    protocol::{Error, Result, Time, settings::Settings},
};

pub struct Store {
    pub hub_id: String,
    pub shared: Arc<Shared>,
    database: Database,
    writer: Writer<Tx>,
    freshness: Coalesced,
}

/// What the writer's thread shares with the rest of the hub.
pub struct Shared {
    pub clock: Clock,
    pub metrics: Metrics,
    pub bells: bells::Bells,
    pub lanes_changed: Notify,
    /// Rung when a letter falls due before `upkeep_at`.
    pub due_sooner: Notify,
    /// Sent to when an errand may have become due.
    pub errands_stirred: watch::Sender<()>,
    upkeep_at: AtomicI64,
    reads_since_filing: AtomicI64,
    directory: cache::Directory,
    doorsteps: doorstep::Doorsteps,
    /// Asks for a NOTIFY to the other hubs.
    announce: mpsc::Sender<()>,
}

impl Shared {
    pub fn settings(&self) -> Arc<Settings> {
        self.directory.settings()
    }

    pub fn set_upkeep_at(&self, at: Time) {
        self.upkeep_at.store(at.0, Ordering::SeqCst);
    }

    fn publish(&self, effects: Effects) {
        self.metrics.count(&effects);
        if !effects.rung.is_empty() {
            self.bells.ring(effects.rung.iter().cloned());
            let _ = self.announce.try_send(());
        }
        if effects.stirs_errands {
            self.errands_stirred.send_replace(());
        }
        if effects.lanes_changed {
            self.lanes_changed.notify_one();
        }
        if effects.earliest_due.is_some_and(|due| due.0 < self.upkeep_at.load(Ordering::SeqCst)) {
            self.due_sooner.notify_one();
        }
    }
}

impl Store {
    /// Do not hold the reader across a wait.
    pub async fn read(&self) -> Result<Reader> {
        self.shared.reads_since_filing.fetch_add(1, Ordering::Relaxed);
        Ok(Reader { db: self.database.reader().await? })
    }

    /// Runs a rule in the next batch. Its result comes once the batch is on disk.
    pub fn write<T, F>(&self, rule: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        self.write_with(Needs::default(), rule)
    }

    /// Like `write`, for a rule whose rows should be loaded with the rest of the batch's.
    pub fn write_with<T, F>(&self, needs: Needs, rule: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        self.writer.submit(needs, rule)
    }

    /// Whether other hubs may be using the same data.
    pub fn is_shared(&self) -> bool {
        matches!(self.database, Database::Postgres(_))
    }

    /// Folds SQLite's log into its file, so that a stopped hub's file is whole by itself.
    pub async fn fold_log(&self) -> Result<()> {
        match self.is_shared() {
            true => Ok(()),
            false => self.database.writer().await?.script("PRAGMA wal_checkpoint(TRUNCATE)").await,
        }
    }

    /// The size of SQLite's write-ahead log.
    pub fn wal_bytes(&self) -> u64 {
        let Database::Sqlite(sqlite) = &self.database else { return 0 };
        std::fs::metadata(crate::files::beside(sqlite.path(), "-wal")).map_or(0, |wal| wal.len())
    }
}

pub struct Reader {
    db: Connection,
}

impl Reader {
    pub async fn head(&mut self) -> Result<Head> {
        self.db
            .first("SELECT * FROM head WHERE id = 1", &[])
            .await?
            .ok_or_else(|| Error::unavailable("its head row is missing"))
    }

    async fn settings(&mut self) -> Result<Settings> {
        let stored: Option<StoredSettings> = self.db.first("SELECT * FROM settings WHERE id = 1", &[]).await?;
        Ok(stored.map(|stored| stored.json.0).unwrap_or_default())
    }
}
