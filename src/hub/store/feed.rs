//! How hubs that share PostgreSQL hear of each other's commits.
//!
//! Each batch notes whose mail it touched in `changes`. Every hub reads that table when a NOTIFY hints at
//! it, and twice a second anyway, so a lost hint only costs time.

use std::time::Duration;

use tokio::sync::{Notify, mpsc};

use super::{Store, Tx, open::HUB_PROGRAM};
use crate::{
    db::{Database, params},
    protocol::{AgentId, Result},
};

const CHANNEL: &str = "kizuna_changes";
const POLL: Duration = Duration::from_millis(500);
/// A hub that falls further behind than this wakes all its waits instead.
const KEPT_CHANGES: i64 = 4_096;

/// Ends the session of any hub that froze in the middle of a batch, since it holds the lock that all need.
const EVICT_FROZEN: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = ?1
      AND backend_xid IS NOT NULL AND wait_event_type = 'Client' AND state_change < now() - interval '2 seconds'";

impl Tx {
    pub(super) async fn record_changes(&mut self) -> Result<()> {
        let (db, rung) = (self.link.db()?, &self.work.effects.rung);
        if !db.is_postgres() || rung.is_empty() {
            return Ok(());
        }
        self.head.change_seq += 1;
        let (seq, agents) = (self.head.change_seq, rung.iter().map(|agent| &**agent).collect::<Vec<_>>().join(" "));
        db.execute("INSERT INTO changes VALUES (?1, ?2)", params![seq, agents]).await?;
        if seq % KEPT_CHANGES == 0 {
            db.execute("DELETE FROM changes WHERE seq < ?1", params![seq - KEPT_CHANGES]).await?;
        }
        Ok(())
    }
}

impl Store {
    /// Never returns. `hints` is false only to prove that they are not needed.
    pub async fn follow_other_hubs(&self, mut announcements: mpsc::Receiver<()>, hints: bool) {
        let Database::Postgres(postgres) = &self.database else { return std::future::pending().await };
        let hinted = Notify::new();
        let exchange = async {
            loop {
                if hints
                    && let Err(error) =
                        postgres.exchange_hints(CHANNEL, &mut announcements, || hinted.notify_one()).await
                {
                    tracing::warn!(%error, "no hints from other hubs for now; polling instead");
                }
                tokio::time::sleep(POLL * 2).await;
            }
        };
        let follow = async {
            let mut seen = None;
            loop {
                seen = self.ring_for_changes(seen).await.ok().or(seen);
                let _ = tokio::time::timeout(POLL, hinted.notified()).await;
            }
        };
        let evict = async {
            loop {
                tokio::time::sleep(POLL).await;
                if let Ok(mut reader) = self.read().await
                    && let Ok(Some(true)) = reader.db.first(EVICT_FROZEN, params![HUB_PROGRAM]).await
                {
                    tracing::warn!("ended the database session of a hub that froze while writing");
                }
            }
        };
        tokio::join!(exchange, follow, evict);
    }

    /// Gives the latest change that it has dealt with.
    async fn ring_for_changes(&self, seen: Option<i64>) -> Result<i64> {
        let (mut reader, bells) = (self.read().await?, &self.shared.bells);
        let Some(mut seen) = seen else {
            let latest = reader.head().await?.change_seq;
            bells.ring_all();
            return Ok(latest);
        };
        let changes: Vec<(i64, String)> =
            reader.db.all("SELECT * FROM changes WHERE seq > ?1 ORDER BY seq", params![seen]).await?;
        for (seq, agents) in changes {
            match seq == seen + 1 {
                true => bells.ring(agents.split(' ').map(AgentId::from)),
                false => bells.ring_all(),
            }
            seen = seq;
        }
        Ok(seen)
    }
}
