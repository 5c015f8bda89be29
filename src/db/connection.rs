//! A connection to either engine.

use super::{FromRow, Record, Value, postgres, sqlite};
use crate::protocol::Result;

pub enum Connection {
    Sqlite(sqlite::Link),
    Postgres(postgres::Link),
}

impl Connection {
    pub fn is_postgres(&self) -> bool {
        matches!(self, Connection::Postgres(_))
    }

    /// On SQLite this runs on the calling thread, so it should be an index lookup. Use `scan` for more.
    pub async fn all<T: FromRow>(&mut self, sql: &str, params: &[Value<'_>]) -> Result<Vec<T>> {
        match self {
            Connection::Sqlite(link) => link.query(sql, params),
            // Boxed, so that the futures of every caller stay small.
            Connection::Postgres(link) => postgres::decode(Box::pin(link.query(sql, params)).await?),
        }
    }

    /// Like `all`, for a query that may read a whole table.
    pub async fn scan<T: FromRow>(&mut self, sql: &str, params: &[Value<'_>]) -> Result<Vec<T>> {
        match self {
            Connection::Sqlite(link) => tokio::task::block_in_place(|| link.query(sql, params)),
            Connection::Postgres(_) => self.all(sql, params).await,
        }
    }

    pub async fn first<T: FromRow>(&mut self, sql: &str, params: &[Value<'_>]) -> Result<Option<T>> {
        Ok(self.all(sql, params).await?.into_iter().next())
    }

    /// The number that a query gives, or 0 if it gives none.
    pub async fn number(&mut self, sql: &str, params: &[Value<'_>]) -> Result<i64> {
        Ok(self.first::<Option<i64>>(sql, params).await?.flatten().unwrap_or(0))
    }

    /// Runs a statement of the open transaction. PostgreSQL gets it with the next query or the commit,
    /// which is where a failure shows.
    pub async fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<()> {
        match self {
            Connection::Sqlite(link) => link.execute(sql, [params]),
            Connection::Postgres(link) => link.defer(sql, params).await,
        }
    }

    pub async fn insert<'a, T: Record + 'a>(&mut self, rows: impl IntoIterator<Item = &'a T>) -> Result<()> {
        let rows: Vec<&T> = rows.into_iter().collect();
        match self {
            _ if rows.is_empty() => Ok(()),
            Connection::Sqlite(link) => link.insert(T::TABLE, T::COLUMNS, &mut rows.into_iter().map(T::values)),
            Connection::Postgres(link) => {
                link.insert(T::TABLE, T::COLUMNS, rows.into_iter().map(T::values).collect()).await
            }
        }
    }

    /// Writes the columns in `mask`, from `Record::changed_since`. Leaving the others alone spares their indexes.
    pub async fn update<'a, T: Record + 'a>(&mut self, mask: u64, rows: impl IntoIterator<Item = &'a T>) -> Result<()> {
        fn chosen<V>(mask: u64, all: impl IntoIterator<Item = V>) -> Vec<V> {
            all.into_iter().enumerate().filter(|(index, _)| (mask | 1) >> index & 1 == 1).map(|(_, one)| one).collect()
        }
        let columns = chosen(mask, T::COLUMNS.iter().copied());
        let mut rows = rows.into_iter().map(|row| chosen(mask, row.values()));
        match self {
            _ if mask == 0 => Ok(()),
            Connection::Sqlite(link) => link.update(T::TABLE, &columns, &mut rows),
            Connection::Postgres(link) => link.update(T::TABLE, &columns, rows.collect()).await,
        }
    }

    /// Runs several statements that take no parameters.
    pub async fn script(&mut self, sql: &str) -> Result<()> {
        match self {
            Connection::Sqlite(link) => link.script(sql),
            Connection::Postgres(link) => link.script(sql).await,
        }
    }

    /// Starts a transaction that will write. On SQLite that takes the write lock.
    pub async fn begin(&mut self) -> Result<()> {
        let sql = if self.is_postgres() { "BEGIN ISOLATION LEVEL READ COMMITTED" } else { "BEGIN IMMEDIATE" };
        self.execute(sql, &[]).await
    }

    /// Starts a transaction whose reads all see one moment.
    pub async fn begin_snapshot(&mut self) -> Result<()> {
        let sql = if self.is_postgres() { "BEGIN ISOLATION LEVEL REPEATABLE READ" } else { "BEGIN" };
        self.execute(sql, &[]).await
    }

    /// Returns once the transaction is on disk.
    pub async fn commit(&mut self) -> Result<()> {
        self.all::<i64>("COMMIT", &[]).await.map(drop)
    }

    /// Closes the connection instead of pooling it, which undoes an open transaction.
    pub fn discard(self) {
        match self {
            Connection::Sqlite(link) => link.discard(),
            Connection::Postgres(link) => link.discard(),
        }
    }
}
