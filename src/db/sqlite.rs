//! The SQLite engine: WAL, every commit synced, readers beside the one writer.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rusqlite::{
    OpenFlags,
    types::{Value as Owned, ValueRef},
};

use super::{FromRow, Row, Value};
use crate::protocol::{Error, Result};

/// Another program holds the write lock for longer than this: answer 503 instead of queueing up.
const BUSY_TIMEOUT: Duration = Duration::from_secs(1);
const IDLE_READERS: usize = 8;

/// `fullfsync` is for macOS, where a plain fsync leaves data in the drive's cache. `secure_delete`
/// overwrites erased content, which would otherwise stay in the file.
const WRITER_SETUP: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA cache_size = -8000;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA journal_size_limit = 33554432;";

/// Made one at a time, so that they share their memory.
type Rows<'a, 'b> = &'a mut dyn Iterator<Item = Vec<Value<'b>>>;
type Idle = Arc<Mutex<Vec<rusqlite::Connection>>>;

#[derive(Clone)]
pub struct Sqlite {
    path: Arc<PathBuf>,
    idle: Idle,
}

impl Sqlite {
    pub(super) fn new(path: &Path) -> Self {
        Sqlite { path: Arc::new(path.to_owned()), idle: Idle::default() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn reader(&self) -> Result<Link> {
        let pooled = self.idle.lock().pop();
        let connection = pooled.map_or_else(|| self.open(OpenFlags::empty(), "PRAGMA query_only = ON"), Ok)?;
        Ok(Link { connection: Some(connection), pool: Some(self.idle.clone()) })
    }

    pub(super) fn writer(&self) -> Result<Link> {
        Ok(Link { connection: Some(self.open(OpenFlags::SQLITE_OPEN_CREATE, WRITER_SETUP)?), pool: None })
    }

    fn open(&self, flags: OpenFlags, setup: &str) -> Result<rusqlite::Connection> {
        let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = rusqlite::Connection::open_with_flags(&*self.path, flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(128);
        // Otherwise a statement is planned again whenever its parameters change.
        connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        rusqlite::vtab::array::load_module(&connection)?;
        connection.execute_batch(setup)?;
        Ok(connection)
    }
}

pub struct Link {
    /// Taken only on drop.
    connection: Option<rusqlite::Connection>,
    pool: Option<Idle>,
}

impl Link {
    fn connection(&self) -> &rusqlite::Connection {
        self.connection.as_ref().expect("present until dropped")
    }

    pub fn query<T: FromRow>(&mut self, sql: &str, params: &[Value]) -> Result<Vec<T>> {
        let mut statement = self.connection().prepare_cached(sql)?;
        bind(&mut statement, params)?;
        let mut rows = statement.raw_query();
        let mut found = Vec::new();
        while let Some(row) = rows.next()? {
            found.push(T::from_row(&Row::Sqlite(row), &mut 0)?);
        }
        Ok(found)
    }

    /// Runs the statement once for each set of parameters.
    pub fn execute<'a>(&mut self, sql: &str, runs: impl IntoIterator<Item: AsRef<[Value<'a>]>>) -> Result<()> {
        let mut statement = self.connection().prepare_cached(sql)?;
        for params in runs {
            bind(&mut statement, params.as_ref())?;
            statement.raw_execute()?;
        }
        Ok(())
    }

    /// `OR FAIL` spares SQLite a copy of the pages, with which it would undo this statement alone. After a failure the
    /// whole transaction is undone anyway.
    pub fn insert(&mut self, table: &str, columns: &[&str], rows: Rows) -> Result<()> {
        let marks = vec!["?"; columns.len()].join(",");
        self.execute(&format!("INSERT OR FAIL INTO {table} ({}) VALUES ({marks})", columns.join(",")), rows)
    }

    /// The first column is the key.
    pub fn update(&mut self, table: &str, columns: &[&str], rows: Rows) -> Result<()> {
        let sets: Vec<_> = columns.iter().zip(1..).map(|(column, number)| format!("{column} = ?{number}")).collect();
        self.execute(&format!("UPDATE OR FAIL {table} SET {} WHERE {}", sets[1..].join(","), sets[0]), rows)
    }

    pub fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.connection().execute_batch(sql)?)
    }

    pub fn discard(mut self) {
        self.pool = None;
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let (Some(pool), Some(connection)) = (&self.pool, self.connection.take()) {
            let mut idle = pool.lock();
            if idle.len() < IDLE_READERS && connection.is_autocommit() {
                idle.push(connection);
            }
        }
    }
}

fn bind(statement: &mut rusqlite::Statement, params: &[Value]) -> rusqlite::Result<()> {
    for (value, number) in params.iter().zip(1usize..) {
        let plain = match value {
            Value::Null => ValueRef::Null,
            Value::Int(number) => ValueRef::Integer(*number),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
            Value::Bytes(bytes) => ValueRef::Blob(bytes),
            Value::List(items) => {
                statement.raw_bind_parameter(number, Rc::new(items.iter().map(list_item).collect::<Vec<_>>()))?;
                continue;
            }
        };
        statement.raw_bind_parameter(number, plain)?;
    }
    Ok(())
}

fn list_item(value: &Value) -> Owned {
    match value {
        Value::Int(number) => Owned::Integer(*number),
        Value::Text(text) => Owned::Text(text.to_string()),
        Value::Bytes(bytes) => Owned::Blob(bytes.to_vec()),
        Value::Null | Value::List(_) => Owned::Null,
    }
}

pub(super) fn column<'a>(row: &'a rusqlite::Row, index: usize) -> Option<Value<'a>> {
    match row.get_ref(index).ok()? {
        ValueRef::Null => Some(Value::Null),
        ValueRef::Integer(number) => Some(Value::Int(number)),
        // Damaged text is still read, so that its digest can expose it.
        ValueRef::Text(bytes) => {
            Some(Value::Text(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into)))
        }
        ValueRef::Blob(bytes) => Some(Value::Bytes(bytes)),
        ValueRef::Real(_) => None,
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Error::unavailable(error)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_linked_sqlite_has_the_wal_reset_fix() {
        assert!(rusqlite::version_number() >= 3_051_003, "{}", rusqlite::version());
    }
}
