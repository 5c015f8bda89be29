//! A box's SQLite file: its letters, and the outbox of what the hub has yet to hear.

use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::{
    db::{self, Batch, Connection, Database, Location, Migration, Writer, params, record, word_fields},
    protocol::{
        Error, Result, Time,
        ids::random_id,
        letter::{Kind, Priority, RawJson},
        time::{DAY, MONTH},
        to_json, words,
    },
};

const MIGRATIONS: &[Migration] =
    &[Migration { tables: include_str!("schema.sql"), sqlite_only: "", postgres_only: "" }];

words! {
    pub enum Stage {
        Pending = "pending",
        /// The worker is asking the hub for it.
        Claiming = "claiming",
        Running = "running",
        /// It needs nothing more, but has not been archived.
        Settled = "settled",
        /// Only its id is kept.
        Completed = "completed",
    }
}
word_fields!(Stage);

/// A letter as the local routes show it. The hub's parts are copied unchecked.
#[derive(Serialize, Deserialize)]
pub struct Letter {
    pub task_id: String,
    pub from: Option<RawJson>,
    pub content: Option<RawJson>,
    pub meta: Option<RawJson>,
    pub kind: Option<Kind>,
    pub reply_to: Option<String>,
    #[serde(skip_deserializing)]
    pub received_at: Time,
    #[serde(skip_deserializing)]
    pub completed: bool,
}

record! {
    /// A request that the hub must get, however long it is away.
    pub struct Outgoing in "outbox" {
        /// Set by SQLite.
        pub seq: Option<i64>,
        pub letter: String,
        pub path: String,
        pub key: String,
        pub body: String,
        /// If the task has been answered already, that answer wins, and nobody need be told.
        pub from_worker: bool,
    }
}

pub struct Spool {
    /// Tells this box's claims from another's.
    pub id: String,
    database: Database,
    writer: Writer<Tx>,
}

struct Tx {
    database: Database,
    db: Option<Connection>,
}

impl Batch for Tx {
    type Needs = ();

    async fn begin(&mut self, _: Vec<()>) -> Result<()> {
        if self.db.is_none() {
            self.db = Some(self.database.writer().await?);
        }
        self.db()?.begin().await
    }

    async fn commit(&mut self) -> Result<()> {
        self.db()?.commit().await
    }

    fn abandon(&mut self) {
        self.db = None;
    }

    /// No job here refuses.
    fn changes(&self) -> u64 {
        0
    }
}

impl Tx {
    fn db(&mut self) -> Result<&mut Connection> {
        self.db.as_mut().ok_or_else(|| Error::unavailable("the connection closed"))
    }
}

impl Spool {
    pub async fn open(path: &Path) -> anyhow::Result<Spool> {
        let open = async {
            crate::files::open(path)?;
            let database = Database::at(&Location::Sqlite(path.to_owned()), "")?;
            let mut db = database.writer().await?;
            db::migrate(&mut db, "box", MIGRATIONS).await?;
            db.execute("INSERT INTO box SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM box)", params![random_id("B-", 12)])
                .await?;
            // What stood in a claim's way may have changed.
            db.execute("UPDATE letters SET passed_over = 0 WHERE stage = 'pending' AND passed_over = 1", &[]).await?;
            let id = db.first("SELECT id FROM box", &[]).await?.context("it has no id")?;
            anyhow::Ok(Spool { id, writer: Writer::start(Tx { database: database.clone(), db: Some(db) })?, database })
        };
        open.await.with_context(|| format!("cannot open {}", path.display()))
    }

    fn write<T: Send + 'static>(
        &self,
        job: impl AsyncFnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + Send {
        self.writer.submit((), async move |tx: &mut Tx| job(tx.db()?).await)
    }

    /// Syncs the letters that are new. For each, gives the time at which it first came, if it had.
    pub async fn store(&self, letters: Vec<Letter>) -> Result<Vec<Option<Time>>> {
        self.write(async move |db| {
            let mut earlier = Vec::new();
            for letter in letters {
                earlier.push(insert(db, letter).await?);
            }
            Ok(earlier)
        })
        .await
    }

    /// The id and size of each pending letter that came after the one named, oldest first.
    pub async fn pending(&self, after: Option<&str>) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT id, size FROM letters WHERE stage = 'pending'
                   AND seq > coalesce((SELECT seq FROM letters WHERE id = ?1), 0) ORDER BY seq";
        self.database.reader().await?.all(sql, params![after]).await
    }

    /// Those of the letters that have not been archived, as JSON, oldest first.
    pub async fn read(&self, ids: &[String]) -> Result<Vec<String>> {
        let sql = "SELECT json FROM letters WHERE id IN rarray(?1) AND json IS NOT NULL ORDER BY seq";
        self.database.reader().await?.all(sql, params![ids]).await
    }

    pub async fn ids_at(&self, stage: Stage) -> Result<Vec<String>> {
        self.database.reader().await?.all("SELECT id FROM letters WHERE stage = ?1 ORDER BY seq", params![stage]).await
    }

    /// Moves those of the letters that are at `from`, and queues a request in the same commit.
    pub async fn advance(&self, ids: Vec<String>, from: Stage, to: Stage, outgoing: Option<Outgoing>) -> Result<()> {
        self.write(async move |db| {
            set_stage(db, &ids, from, to).await?;
            db.insert(&outgoing).await
        })
        .await
    }

    /// Drops a letter's content, and keeps its id so that it is never shown again. False if it has no content.
    pub async fn archive(&self, id: String, outgoing: Option<Outgoing>) -> Result<bool> {
        self.write(async move |db| {
            let sql = "UPDATE letters SET stage = 'completed', json = NULL, changed_at = ?2
                       WHERE id = ?1 AND stage IN ('pending', 'settled') RETURNING 1";
            let archived = db.number(sql, params![id, Time::system()]).await? == 1;
            db.insert(outgoing.iter().filter(|_| archived)).await?;
            Ok(archived)
        })
        .await
    }

    /// Marks the next task to run as being claimed, and gives its id.
    pub async fn take_task(&self) -> Result<Option<String>> {
        self.write(async |db| {
            let sql = "UPDATE letters SET stage = 'claiming' WHERE seq = (SELECT seq FROM letters INDEXED BY letters_to_run
                       WHERE stage = 'pending' AND kind = 'task' AND passed_over = 0 ORDER BY high_priority DESC, seq LIMIT 1) RETURNING id";
            db.first(sql, &[]).await
        })
        .await
    }

    /// Leaves a task that could not be claimed to other readers.
    pub async fn pass_over(&self, id: String) -> Result<()> {
        self.write(async move |db| {
            db.execute("UPDATE letters SET stage = 'pending', passed_over = 1 WHERE id = ?1", params![id]).await
        })
        .await
    }

    pub async fn first_outgoing(&self) -> Result<Option<Outgoing>> {
        self.database.reader().await?.first("SELECT * FROM outbox ORDER BY seq LIMIT 1", &[]).await
    }

    pub async fn outbox_length(&self) -> Result<i64> {
        self.database.reader().await?.number("SELECT count(*) FROM outbox", &[]).await
    }

    /// Takes a request out of the outbox. With a notice that the hub refused it, its letter is pending again.
    pub async fn finish_outgoing(&self, outgoing: Outgoing, notice: Option<Letter>) -> Result<()> {
        self.write(async move |db| {
            if let Some(notice) = notice {
                insert(db, notice).await?;
                set_stage(db, std::slice::from_ref(&outgoing.letter), Stage::Settled, Stage::Pending).await?;
            }
            db.execute("DELETE FROM outbox WHERE seq = ?1", params![outgoing.seq]).await
        })
        .await
    }

    /// Drops settled content after a day, and an id once the hub can no longer send it again.
    pub async fn trim(&self) -> Result<()> {
        self.write(async |db| {
            let now = Time::system();
            db.execute(
                "UPDATE letters SET stage = 'completed', json = NULL WHERE stage = 'settled' AND changed_at < ?1",
                params![now - DAY],
            )
            .await?;
            db.execute(
                "DELETE FROM letters WHERE stage = 'completed' AND changed_at < ?1",
                params![now - MONTH - DAY * 5],
            )
            .await
        })
        .await
    }
}

async fn set_stage(db: &mut Connection, ids: &[String], from: Stage, to: Stage) -> Result<()> {
    let sql = "UPDATE letters SET stage = ?3, changed_at = ?4, json = iif(?3 = 'completed', NULL, json)
               WHERE id IN rarray(?1) AND +stage = ?2";
    db.execute(sql, params![ids, from, to, Time::system()]).await
}

async fn insert(db: &mut Connection, letter: Letter) -> Result<Option<Time>> {
    #[derive(Deserialize)]
    struct Urgency {
        priority: Priority,
    }
    if let Some(first) = db.first("SELECT received_at FROM letters WHERE id = ?1", params![letter.task_id]).await? {
        return Ok(Some(first));
    }
    let urgency = letter.content.as_ref().and_then(|content| serde_json::from_str::<Urgency>(content.get()).ok());
    let (is_high, kind, json) = (
        urgency.is_some_and(|urgency| urgency.priority == Priority::High),
        letter.kind.unwrap_or(Kind::Task).to_string(),
        to_json(&letter),
    );
    let sql = "INSERT INTO letters VALUES (NULL, ?1, ?2, ?3, 'pending', 0, ?4, ?4, ?5, ?6)";
    db.execute(sql, params![letter.task_id, kind, is_high, letter.received_at, json.len() as i64, json]).await?;
    Ok(None)
}

impl Letter {
    /// From an envelope that has come just now.
    pub fn arriving(envelope: &[u8]) -> serde_json::Result<Letter> {
        Ok(Letter { received_at: Time::system(), ..serde_json::from_slice(envelope)? })
    }
}
