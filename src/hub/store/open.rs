//! Opening the store, and never mistaking a damaged one for a new one.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use tokio::sync::mpsc;

use super::{Head, Reader, Shared, Store, Tx, cache};
use crate::{
    db::{self, Connection, Database, Location, Migration, Writer},
    files::{self, Lock},
    hub::clock::Clock,
    protocol::{Time, ids::random_id},
};

const FORMAT: &str = "hub";
const MIGRATIONS: &[Migration] = &[Migration {
    tables: concat!(include_str!("schema.sql"), include_str!("exchange/schema.sql")),
    sqlite_only: include_str!("schema.sqlite.sql"),
    postgres_only: include_str!("schema.postgres.sql"),
}];

/// Names a hub's connections to PostgreSQL, as against those of a command.
pub(super) const HUB_PROGRAM: &str = "kizuna hub";

/// Keeps every other hub off a SQLite file. Waits a moment for one that is on its way out.
pub fn lock(path: &Path) -> Result<Lock> {
    // Through any symbolic link, so that one file has one lock.
    let lock = files::beside(&path.canonicalize().unwrap_or_else(|_| path.to_owned()), ".lock");
    let taken = Lock::take_within(&lock, std::time::Duration::from_secs(1))?;
    taken.with_context(|| {
        format!("another hub is already serving {}. Use that one, or end it with `kizuna stop`", path.display())
    })
}

/// Says what became of the SQLite file beside it.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Marker {
    pub hub_id: String,
    pub moved_to: Option<String>,
}

pub(super) fn marker_of(path: &Path) -> std::path::PathBuf {
    files::beside(path, ".json")
}

/// Refuses a SQLite file that has been moved to PostgreSQL, or that held a hub and is now empty or gone.
pub(super) fn check_marker(path: &Path) -> Result<()> {
    let Some(marker) = files::read_json::<Marker>(&marker_of(path))? else { return Ok(()) };
    if let Some(target) = marker.moved_to {
        bail!("this hub has moved to {target}. Start it with KIZUNA_DATABASE_URL set");
    }
    ensure!(
        std::fs::metadata(path).is_ok_and(|file| file.len() >= 512),
        "it held hub {}, but is now empty or missing. Put a backup in its place with `kizuna backup --restore FILE`, \
         or delete {} to start an empty hub",
        marker.hub_id,
        marker_of(path).display()
    );
    Ok(())
}

/// A connection for writing, with the schema in place.
pub(super) async fn migrated(database: &Database) -> Result<Connection> {
    if let Database::Sqlite(sqlite) = database {
        // SQLite would create the file for all to read, and it holds letters and endpoint secrets.
        files::open(sqlite.path())?;
    }
    let mut connection = database.writer().await?;
    db::migrate(&mut connection, FORMAT, MIGRATIONS).await?;
    Ok(connection)
}

/// Opens the data for a command that reads it, whether or not a hub is running.
pub async fn inspect(location: &Location) -> Result<Reader> {
    let open = async {
        if let Location::Sqlite(path) = location {
            check_marker(path)?;
            ensure!(
                path.exists(),
                "there is no such file. Name the hub's data with --data-dir, --db-path or KIZUNA_DATABASE_URL"
            );
        }
        let mut db = Database::at(location, "kizuna command")?.reader().await?;
        db::check_version(&mut db, FORMAT, MIGRATIONS).await?;
        Ok(Reader { db })
    };
    open.await.with_context(|| format!("cannot open {location}"))
}

impl Store {
    /// The caller holds the SQLite file's lock. Pass the receiver to `follow_other_hubs`.
    pub async fn open(location: &Location, clock: Clock) -> Result<(Store, mpsc::Receiver<()>)> {
        Self::try_open(location, clock).await.with_context(|| format!("cannot open {location}"))
    }

    async fn try_open(location: &Location, clock: Clock) -> Result<(Store, mpsc::Receiver<()>)> {
        if let Location::Sqlite(path) = location {
            check_marker(path)?;
        }
        let database = Database::at(location, HUB_PROGRAM)?;
        let mut reader = Reader { db: migrated(&database).await? };
        let head = reader.head_or_new().await?;
        if let Location::Sqlite(path) = location {
            if !marker_of(path).exists() {
                files::write_json(&marker_of(path), &Marker { hub_id: head.hub_id.clone(), moved_to: None })?;
            }
            // Whoever held a lease was an earlier run of this hub.
            reader.db.execute("UPDATE lanes SET lease = NULL, due_at = 0 WHERE lease IS NOT NULL", &[]).await?;
        }

        let (announce, announcements) = mpsc::channel(1);
        let shared = Arc::new(Shared {
            clock,
            metrics: Default::default(),
            bells: Default::default(),
            lanes_changed: Default::default(),
            due_sooner: Default::default(),
            errands_stirred: Default::default(),
            upkeep_at: Time::MAX.0.into(),
            reads_since_filing: Default::default(),
            directory: cache::Directory::new(head.directory_version, reader.settings().await?),
            doorsteps: Default::default(),
            announce,
        });
        let hub_id = head.hub_id.clone();
        let writer = Writer::start(Tx::new(database.clone(), reader.db, head, shared.clone()))?;
        Ok((Store { hub_id, shared, database, writer, freshness: Default::default() }, announcements))
    }
}

impl Reader {
    /// Keeps other hubs from writing a head row until the transaction ends.
    pub(super) async fn begin_exclusive(&mut self) -> Result<()> {
        self.db.begin().await?;
        if self.db.is_postgres() {
            self.db.script("LOCK TABLE head IN EXCLUSIVE MODE").await?;
        }
        Ok(())
    }

    pub(super) async fn has_head(&mut self) -> Result<bool> {
        Ok(self.db.number("SELECT id FROM head WHERE id = 1", &[]).await? == 1)
    }

    async fn head_or_new(&mut self) -> Result<Head> {
        if !self.has_head().await? {
            self.begin_exclusive().await?;
            if !self.has_head().await? {
                ensure!(
                    self.db.number("SELECT count(*) FROM agents", &[]).await? == 0,
                    "it is damaged: its head row is missing"
                );
                self.db.insert([&Head { id: 1, hub_id: random_id("H-", 12), ..Head::default() }]).await?;
            }
            self.db.commit().await?;
        }
        Ok(self.head().await?)
    }
}
