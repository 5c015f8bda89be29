//! A batch of writes, as the rules see it.
//!
//! A batch starts by locking the head row, so batches run one at a time on either engine, however many
//! hubs share the database. No rule has a race to think about. Rows are loaded for the whole batch at
//! once, changed in memory, and written together.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use foldhash::HashMap;

use super::{
    Agent, AuditRecord, Head, InwardTask, Letter, Mailbox, Reader, Repeat, Report, Shared, StoredContent,
    tracked::Tracked,
};
use crate::{
    db::{Batch, Connection, Database, Record, Value},
    protocol::{AgentId, Error, LetterId, Result, Time, letter::Status, settings::Settings},
};

/// Rows of each kind that stay in memory between batches.
const KEPT_ROWS: usize = 20_000;

/// Rows that a job will likely read. Only a hint: any other row is loaded when it is asked for.
#[derive(Default)]
pub struct Needs {
    pub letters: Vec<LetterId>,
    /// An agent that has just fetched those letters, so they may be on its doorstep.
    pub reader: Option<AgentId>,
    /// A folded id or name.
    pub recipient: Option<String>,
    pub repeat: Option<String>,
}

impl Needs {
    pub fn letter(id: LetterId) -> Self {
        Needs { letters: vec![id], ..Needs::default() }
    }
}

pub struct Tx {
    /// The time of this batch.
    pub now: Time,
    pub settings: Arc<Settings>,
    pub(super) head: Head,
    stored_head: Head,
    pub(super) kept: Kept,
    pub(super) work: Work,
    pub(super) link: Link,
    pub(super) shared: Arc<Shared>,
    changes: u64,
}

/// What stays true from one batch to the next, until another hub writes.
#[derive(Default)]
pub(super) struct Kept {
    pub agents: HashMap<AgentId, Arc<Agent>>,
    pub names: HashMap<String, AgentId>,
    pub mailboxes: Tracked<AgentId, Mailbox>,
    /// How many more letters a sender surely has room for at a crowded recipient.
    pub room: HashMap<(AgentId, AgentId), i64>,
    pub audit_counts: HashMap<String, i64>,
}

/// What one batch has read and changed.
#[derive(Default)]
pub(super) struct Work {
    pub letters: Tracked<LetterId, Letter>,
    pub repeats: HashMap<String, Option<Repeat>>,
    pub new_contents: Vec<StoredContent>,
    /// New contents once they are written, for the doorsteps.
    pub stored_contents: HashMap<LetterId, String>,
    pub new_reports: Vec<Report>,
    pub new_repeats: Vec<Repeat>,
    pub new_records: Vec<AuditRecord>,
    pub new_inward: Vec<InwardTask>,
    pub woken_lanes: BTreeSet<AgentId>,
    pub effects: Effects,
}

/// What the rest of the hub should hear of once the batch is on disk.
#[derive(Default)]
pub struct Effects {
    /// Agents whose waits should look again.
    pub rung: BTreeSet<AgentId>,
    pub lanes_changed: bool,
    pub stirs_errands: bool,
    pub earliest_due: Option<Time>,
    pub accepted: u64,
    /// Each delivery's outcome, and how long it took to come.
    pub outcomes: Vec<(Status, Duration)>,
    pub fetched: u64,
}

/// The writer's connection, opened again after any failure.
pub(super) struct Link {
    database: Database,
    open: Option<Reader>,
}

impl Link {
    pub fn reader(&mut self) -> Result<&mut Reader> {
        self.open.as_mut().ok_or_else(|| Error::unavailable("the connection closed"))
    }

    pub fn db(&mut self) -> Result<&mut Connection> {
        Ok(&mut self.reader()?.db)
    }
}

impl Tx {
    pub(super) fn new(database: Database, connection: Connection, head: Head, shared: Arc<Shared>) -> Self {
        Tx {
            now: Time::ZERO,
            settings: shared.directory.settings(),
            stored_head: head.clone(),
            head,
            kept: Kept::default(),
            work: Work::default(),
            link: Link { database, open: Some(Reader { db: connection }) },
            shared,
            changes: 0,
        }
    }

    pub fn next_id(&mut self) -> LetterId {
        self.mark_changed();
        self.head.last_id = self.head.last_id.next(self.now);
        self.head.last_id
    }

    /// The batch will write to disk, even if nothing else changes.
    pub fn mark_changed(&mut self) {
        self.changes += 1;
        self.head.version = self.stored_head.version + 1;
    }

    /// For any query. It sees what the batch has changed so far.
    pub async fn read(&mut self) -> Result<&mut Reader> {
        self.flush().await?;
        self.link.reader()
    }

    pub(super) async fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<()> {
        self.mark_changed();
        self.read().await?.db.execute(sql, params).await
    }

    /// Writes a row of a table that is not held in memory.
    pub(super) async fn save<T: Record>(&mut self, row: &T, before: Option<&T>) -> Result<()> {
        self.mark_changed();
        match before {
            Some(before) => self.link.db()?.update(row.changed_since(before), [row]).await,
            None => self.link.db()?.insert([row]).await,
        }
    }

    async fn flush(&mut self) -> Result<()> {
        let (db, work) = (self.link.db()?, &mut self.work);
        work.letters.flush(db).await?;
        self.kept.mailboxes.flush(db).await?;
        db.insert(&work.new_contents).await?;
        work.stored_contents.extend(work.new_contents.drain(..).map(|content| (content.id, content.json)));
        db.insert(&std::mem::take(&mut work.new_reports)).await?;
        db.insert(&std::mem::take(&mut work.new_inward)).await?;
        db.insert(&std::mem::take(&mut work.new_repeats)).await?;
        db.insert(&std::mem::take(&mut work.new_records)).await
    }

    async fn lock_head(&mut self) -> Result<Head> {
        if self.link.open.is_none() {
            self.link.open = Some(Reader { db: self.link.database.writer().await? });
        }
        let db = self.link.db()?;
        db.begin().await?;
        let sql = if db.is_postgres() { "SELECT * FROM head WHERE id = 1 FOR UPDATE" } else { "SELECT * FROM head" };
        db.first(sql, &[]).await?.ok_or_else(|| Error::unavailable("its head row is missing"))
    }

    fn forget_directory(&mut self) {
        self.kept.agents.clear();
        self.kept.names.clear();
    }
}

impl Batch for Tx {
    type Needs = Needs;

    async fn begin(&mut self, needs: Vec<Needs>) -> Result<()> {
        let was_connected = self.link.open.is_some();
        let head = match self.lock_head().await {
            // The server may have closed an idle connection.
            Err(_) if was_connected && self.link.db()?.is_postgres() => {
                self.abandon();
                self.lock_head().await?
            }
            head => head?,
        };
        if head.directory_version != self.stored_head.directory_version {
            self.forget_directory();
            self.settings = Arc::new(self.link.reader()?.settings().await?);
        }
        if head.version != self.stored_head.version || self.kept.mailboxes.len().max(self.kept.room.len()) > KEPT_ROWS {
            self.kept.mailboxes.clear();
            self.kept.room.clear();
            self.kept.audit_counts.clear();
        }
        if self.kept.agents.len().max(self.kept.names.len()) > KEPT_ROWS {
            self.forget_directory();
        }
        (self.stored_head, self.head, self.now) = (head.clone(), head, self.shared.clock.now());
        self.prefetch(needs).await
    }

    async fn commit(&mut self) -> Result<()> {
        self.flush().await?;
        self.file_letters().await?;
        self.flush_lanes().await?;
        self.record_changes().await?;
        self.mark_doorsteps();
        let db = self.link.db()?;
        db.update(self.head.changed_since(&self.stored_head), [&self.head]).await?;
        db.commit().await?;
        if !db.is_postgres() {
            self.update_doorsteps();
        }

        if self.head.directory_version != self.stored_head.directory_version {
            self.shared.directory.reset(self.head.directory_version, self.settings.clone());
        }
        self.stored_head = self.head.clone();
        self.shared.publish(std::mem::take(&mut self.work).effects);
        Ok(())
    }

    fn abandon(&mut self) {
        if let Some(reader) = self.link.open.take() {
            reader.db.discard();
        }
        (self.kept, self.work) = Default::default();
        self.shared.doorsteps.clear();
        // No stored version is negative, so the next batch loads the settings again.
        self.stored_head.directory_version = -1;
    }

    fn changes(&self) -> u64 {
        self.changes
    }
}
