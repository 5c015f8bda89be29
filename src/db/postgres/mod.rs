//! The PostgreSQL engine: pooled, with a transaction's writes sent together.

mod codec;
mod tls;

use std::{pin::pin, str::FromStr, task::Poll, time::Duration};

use deadpool_postgres::{Manager, Object, Pool, Runtime};
use futures_util::{FutureExt, StreamExt, TryStreamExt, future::try_join_all, poll};
use tokio::sync::mpsc;
use tokio_postgres::{AsyncMessage, Config, Statement};

pub(super) use codec::column;
use codec::{Encoded, dialect, encode};

use super::{FromRow, Row, Value};
use crate::protocol::{Code, Error, Result, error::with_causes};

const POOL_SIZE: usize = 12;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A server that is silent for this long counts as gone, and the connection is closed.
const REPLY_TIMEOUT: Duration = Duration::from_secs(8);

/// A commit must be on disk whatever the server's default is. Statements are planned once, often while
/// the tables are still empty, so the planner is held to the indexes that every query here is written for.
const SESSION_SETUP: &str = "
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET enable_sort = off; SET jit = off; SET plan_cache_mode = force_generic_plan;";

#[derive(Clone)]
pub struct Postgres {
    pool: Pool,
    config: Box<Config>,
    tls: tls::Connector,
}

impl Postgres {
    pub(super) fn new(url: &str, program: &str) -> Result<Self> {
        let unreadable = |problem: String| Error::invalid("the database URL", problem);
        let (url, tls) = tls::split_from(url).map_err(|error| unreadable(format!("{error:#}")))?;
        let mut config = Config::from_str(&url).map_err(|error| unreadable(with_causes(&error)))?;
        config.application_name(program).connect_timeout(CONNECT_TIMEOUT);
        let setup = deadpool_postgres::Hook::async_fn(|client, _| {
            Box::pin(async { client.batch_execute(SESSION_SETUP).await.map_err(deadpool_postgres::HookError::Backend) })
        });
        let pool = Pool::builder(Manager::new(config.clone(), tls.clone()))
            .max_size(POOL_SIZE)
            .post_create(setup)
            .runtime(Runtime::Tokio1)
            .build()
            .map_err(Error::unavailable)?;
        Ok(Postgres { pool, config: Box::new(config), tls })
    }

    pub(super) async fn connect(&self) -> Result<Link> {
        let client = within(CONNECT_TIMEOUT, Box::pin(self.pool.get())).await?;
        Ok(Link { client: Some(client), deferred: Vec::new(), pool: self.pool.clone() })
    }

    /// Calls `heard` for each NOTIFY on `channel`, and sends one for each message of `announce`.
    /// Returns when the connection fails, or when `announce` closes.
    pub async fn exchange_hints(
        &self,
        channel: &str,
        announce: &mut mpsc::Receiver<()>,
        heard: impl Fn(),
    ) -> Result<()> {
        /// Under load one hint stands for many commits.
        const HINT_GAP: Duration = Duration::from_millis(2);
        let (client, mut connection) = within(CONNECT_TIMEOUT, self.config.connect(self.tls.clone())).await?;
        let own_pid = std::sync::atomic::AtomicI32::new(0);
        let relaxed = std::sync::atomic::Ordering::Relaxed;
        let listen = async {
            let mut messages = pin!(futures_util::stream::poll_fn(|context| connection.poll_message(context)));
            while let Some(message) = messages.next().await {
                if matches!(message?, AsyncMessage::Notification(hint) if hint.process_id() != own_pid.load(relaxed)) {
                    heard();
                }
            }
            Err(Error::unavailable("the connection closed"))
        };
        let notify = async {
            // A hint need not survive a crash, so its commit does not wait for the disk.
            within(REPLY_TIMEOUT, client.batch_execute(&format!("SET synchronous_commit = off; LISTEN {channel}")))
                .await?;
            own_pid
                .store(within(REPLY_TIMEOUT, client.query_one("SELECT pg_backend_pid()", &[])).await?.get(0), relaxed);
            loop {
                let statement = match tokio::time::timeout(REPLY_TIMEOUT, announce.recv()).await {
                    Ok(None) => return Ok(()),
                    Ok(Some(())) => format!("NOTIFY {channel}"),
                    // A half-open socket looks healthy until it is used.
                    Err(_) => "SELECT 1".to_owned(),
                };
                within(REPLY_TIMEOUT, client.batch_execute(&statement)).await?;
                tokio::time::sleep(HINT_GAP).await;
            }
        };
        tokio::select! { ended = listen => ended, ended = notify => ended }
    }
}

pub struct Link {
    /// None once the connection has timed out.
    client: Option<Object>,
    /// Writes that wait to be sent with the next query.
    deferred: Vec<(Statement, Vec<Encoded>)>,
    pool: Pool,
}

impl Link {
    fn client(&self) -> Result<&Object> {
        self.client.as_ref().ok_or_else(|| Error::unavailable("the connection closed"))
    }

    /// A connection that has gone silent is closed, and so are the idle ones, which likely share its fate.
    fn unless_silent<T>(&mut self, answer: Result<Result<T>, tokio::time::error::Elapsed>) -> Result<T> {
        answer.unwrap_or_else(|_| {
            drop(self.client.take().map(Object::take));
            self.pool.retain(|_, _| false);
            Err(Error::unavailable("PostgreSQL did not answer in time"))
        })
    }

    pub async fn defer(&mut self, sql: &str, params: &[Value<'_>]) -> Result<()> {
        let client = self.client()?;
        let prepare = async { Ok(client.prepare_cached(&dialect(sql)).await?) };
        let prepared = tokio::time::timeout(REPLY_TIMEOUT, prepare).await;
        let statement = self.unless_silent(prepared)?;
        let params =
            params.iter().zip(statement.params()).map(|(value, kind)| encode(value, kind)).collect::<Result<_>>()?;
        self.deferred.push((statement, params));
        Ok(())
    }

    /// Sends the deferred writes and the query in one go, and gives the query's rows.
    pub async fn query(&mut self, sql: &str, params: &[Value<'_>]) -> Result<Vec<tokio_postgres::Row>> {
        self.defer(sql, params).await?;
        self.send_deferred().await
    }

    async fn send_deferred(&mut self) -> Result<Vec<tokio_postgres::Row>> {
        let deferred = std::mem::take(&mut self.deferred);
        let client = self.client()?;
        let exchange = async {
            let mut sent = Vec::new();
            for (statement, params) in &deferred {
                let mut run =
                    Box::pin(async move { client.query_raw(statement, params).await?.try_collect::<Vec<_>>().await });
                // The first poll sends the request. Stop at a failure, or a COMMIT could follow half a batch.
                sent.push(match poll!(&mut run) {
                    Poll::Ready(rows) => std::future::ready(Ok(rows?)).left_future(),
                    Poll::Pending => run.right_future(),
                });
            }
            Ok(try_join_all(sent).await?.pop().unwrap_or_default())
        };
        let answer = tokio::time::timeout(REPLY_TIMEOUT, exchange).await;
        self.unless_silent(answer)
    }

    /// One statement for all the rows, each column as an array.
    pub async fn insert(&mut self, table: &str, columns: &[&str], rows: Vec<Vec<Value<'_>>>) -> Result<()> {
        let (source, arrays) = codec::unnest(columns, rows);
        let (names, filled) = (columns.join(","), source.filled_columns());
        self.defer(&format!("INSERT INTO {table} ({names}) SELECT {} FROM {}", filled.join(","), source.from), &arrays)
            .await
    }

    /// The first column is the key.
    pub async fn update(&mut self, table: &str, columns: &[&str], rows: Vec<Vec<Value<'_>>>) -> Result<()> {
        let (source, arrays) = codec::unnest(columns, rows);
        let sets: Vec<_> =
            columns.iter().zip(source.filled_columns()).map(|(name, value)| format!("{name} = {value}")).collect();
        self.defer(
            &format!("UPDATE {table} SET {} FROM {} WHERE {table}.{}", sets[1..].join(","), source.from, sets[0]),
            &arrays,
        )
        .await
    }

    /// Has no time limit, since a migration may be slow.
    pub async fn script(&mut self, sql: &str) -> Result<()> {
        self.send_deferred().await?;
        Ok(self.client()?.batch_execute(sql).await?)
    }

    pub fn discard(mut self) {
        drop(self.client.take().map(Object::take));
    }
}

pub(super) fn decode<T: FromRow>(rows: Vec<tokio_postgres::Row>) -> Result<Vec<T>> {
    rows.iter().map(|row| T::from_row(&Row::Postgres(row), &mut 0)).collect()
}

async fn within<T, E: std::error::Error>(limit: Duration, work: impl Future<Output = Result<T, E>>) -> Result<T> {
    match tokio::time::timeout(limit, work).await {
        Ok(done) => done.map_err(|error| Error::unavailable(with_causes(&error))),
        Err(_) => Err(Error::unavailable("PostgreSQL did not answer in time")),
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        // The server's detail line can quote a row, so only its message is passed on.
        Error::unavailable(
            error.as_db_error().map_or_else(|| with_causes(&error), |refusal| refusal.message().to_owned()),
        )
    }
}

fn mismatch(what: impl std::fmt::Display) -> Error {
    Code::Internal.because(format!("A query parameter does not fit its column: {what}"))
}
