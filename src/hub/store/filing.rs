//! When letters enter the indexes of the view `mail`.
//!
//! One by one, each would cost its commit four pages, which on SQLite is over half of a send's time. Filed together
//! they share those pages, but until then every query of the view reads through them. PostgreSQL logs no whole pages,
//! so its letters come filed.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use super::{Head, Store, Tx};
use crate::{db::params, protocol::Result};

/// Filing this many holds the writer up for about as long as a checkpoint does.
const MOST_LETTERS: i64 = 8_192;
/// So a hub that is not busy has next to none.
const LONGEST: Duration = Duration::from_millis(250);
/// Unfiled letters times reads. About here, reading through them has cost as much as filing them does.
const MOST_READ_THROUGH: i64 = 250_000;
/// Reading through this many is not worth a sync to avoid.
const FEW_LETTERS: i64 = 64;

impl Store {
    /// Only a commit files letters, and none may follow a burst.
    pub async fn file_leftovers(&self, head: &Head) -> Result<()> {
        if head.unfiled > FEW_LETTERS { self.write(async |_| Ok(())).await } else { Ok(()) }
    }
}

impl Tx {
    pub(super) async fn file_letters(&mut self) -> Result<()> {
        let Head { unfiled, filed_through, last_id, .. } = self.head;
        let is_due = unfiled >= MOST_LETTERS
            || filed_through.time() + LONGEST <= self.now
            || unfiled * self.shared.reads_since_filing.load(Relaxed) >= MOST_READ_THROUGH;
        if unfiled > 0 && is_due {
            let sql = "UPDATE OR FAIL letters SET filed = 1 WHERE id > ?1 AND filed = 0";
            self.link.db()?.execute(sql, params![filed_through]).await?;
            self.head.unfiled = 0;
        }
        if self.head.unfiled == 0 {
            self.head.filed_through = last_id;
            self.shared.reads_since_filing.store(0, Relaxed);
        }
        Ok(())
    }
}
