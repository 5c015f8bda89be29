//! One way to talk to SQLite and PostgreSQL, the group-commit writer, and migrations.
//!
//! SQL is written once, in SQLite's spelling: `?1` for a parameter and `IN rarray(?1)` for a list.

mod connection;
mod migrate;
mod postgres;
mod record;
mod sqlite;
mod value;
mod writer;

use std::{fmt, path::PathBuf};

pub use connection::Connection;
pub use migrate::{Migration, check_version, migrate};
pub use postgres::Postgres;
pub(crate) use record::record;
pub use record::{FromRow, Record, Row};
pub use sqlite::Sqlite;
pub use value::{Field, Json, Value};
pub(crate) use value::{params, word_fields};
pub use writer::{Batch, Writer};

use crate::protocol::Result;

/// Where a database is.
#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(String),
}

/// Never shows a password.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Location::Sqlite(path) => path.display().fmt(f),
            Location::Postgres(url) => match url::Url::parse(url) {
                Ok(url) => write!(f, "PostgreSQL at {}{}", url.host_str().unwrap_or_default(), url.path()),
                Err(_) => f.write_str("PostgreSQL"),
            },
        }
    }
}

/// A pool of connections to one database.
#[derive(Clone)]
pub enum Database {
    Sqlite(Sqlite),
    Postgres(Postgres),
}

impl Database {
    /// `program` names the connections to PostgreSQL. Nothing is opened until a connection is asked for.
    pub fn at(location: &Location, program: &str) -> Result<Database> {
        Ok(match location {
            Location::Sqlite(path) => Database::Sqlite(Sqlite::new(path)),
            Location::Postgres(url) => Database::Postgres(Postgres::new(url, program)?),
        })
    }

    /// A pooled connection for short reads. Do not hold it across a wait.
    pub async fn reader(&self) -> Result<Connection> {
        match self {
            Database::Sqlite(sqlite) => sqlite.reader().map(Connection::Sqlite),
            Database::Postgres(postgres) => postgres.connect().await.map(Connection::Postgres),
        }
    }

    /// A connection whose commits are synced to disk. It creates a missing SQLite file.
    pub async fn writer(&self) -> Result<Connection> {
        match self {
            Database::Sqlite(sqlite) => sqlite.writer().map(Connection::Sqlite),
            Database::Postgres(_) => self.reader().await,
        }
    }
}
