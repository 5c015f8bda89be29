//! Group commit: one thread runs all waiting jobs in one transaction, and answers each once that is on disk.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::{FutureExt, future::LocalBoxFuture};
use tokio::sync::{mpsc, oneshot};

use crate::protocol::{Code, Error, Result};

/// Bounds how long one commit can keep the next waiting.
const BATCH_LIMIT: usize = 512;
/// With more jobs waiting than this, the store counts as overloaded.
const QUEUE_LIMIT: usize = 32_768;
const PATIENCE: Duration = Duration::from_secs(10);

/// The transaction that jobs work on.
#[allow(async_fn_in_trait, reason = "it runs on the writer's own thread, so its futures need not be Send")]
pub trait Batch: Send + 'static {
    /// What a job expects to read, so that a whole batch's rows can be loaded at once.
    type Needs: Send;

    async fn begin(&mut self, needs: Vec<Self::Needs>) -> Result<()>;

    async fn commit(&mut self) -> Result<()>;

    /// Forgets everything since `begin`.
    fn abandon(&mut self);

    /// Grows with every change that a job makes.
    fn changes(&self) -> u64;
}

/// Tells a job's caller how it went, given how the commit went.
type Answer = Box<dyn FnOnce(Result<(), &Error>)>;
/// Run on the batch, a job gives its answer and any error that it ended with.
type Job<B> = Box<dyn for<'a> FnOnce(Result<&'a mut B>) -> LocalBoxFuture<'a, (Answer, Option<Error>)> + Send>;

pub struct Writer<B: Batch> {
    queue: mpsc::Sender<(B::Needs, Job<B>)>,
}

impl<B: Batch> Writer<B> {
    /// The thread ends when this is dropped.
    pub fn start(mut batch: B) -> std::io::Result<Self> {
        let (queue, mut waiting) = mpsc::channel(QUEUE_LIMIT);
        let runtime = tokio::runtime::Handle::current();
        let mut work = async move || {
            let mut jobs = Vec::new();
            while waiting.recv_many(&mut jobs, BATCH_LIMIT).await > 0 {
                let (needs, jobs) = jobs.drain(..).unzip();
                // A panic drops the answers, which the callers see as a failure.
                if AssertUnwindSafe(run_batch(&mut batch, needs, jobs)).catch_unwind().await.is_err() {
                    batch.abandon();
                }
            }
        };
        std::thread::Builder::new().name("writer".into()).spawn(move || runtime.block_on(work()))?;
        Ok(Writer { queue })
    }

    /// Queues `job` at once. The future gives its result when the batch is on disk; dropping it cancels nothing.
    ///
    /// A job that refuses must do so before it changes anything, or its whole batch is undone.
    pub fn submit<T, F>(&self, needs: B::Needs, job: F) -> impl Future<Output = Result<T>> + Send + use<T, F, B>
    where
        T: Send + 'static,
        F: AsyncFnOnce(&mut B) -> Result<T> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let job: Job<B> = Box::new(move |batch| {
            Box::pin(async move {
                let result = match batch {
                    Ok(batch) => job(batch).await,
                    Err(error) => Err(error),
                };
                let error = result.as_ref().err().cloned();
                let answer: Answer =
                    Box::new(|committed| drop(reply.send(committed.map_err(Error::clone).and(result))));
                (answer, error)
            })
        });
        let queued = self.queue.try_send((needs, job)).is_ok();
        async move {
            if !queued {
                return Err(Error::unavailable("too many writes are waiting"));
            }
            match tokio::time::timeout(PATIENCE, answer).await {
                Ok(answer) => answer.unwrap_or_else(|_| Err(Error::unavailable("the write was undone"))),
                Err(_) => Err(Error::unavailable("a write is taking too long, and may yet be stored")),
            }
        }
    }
}

async fn run_batch<B: Batch>(batch: &mut B, needs: Vec<B::Needs>, jobs: Vec<Job<B>>) {
    let mut outcome = batch.begin(needs).await;
    let mut answers = Vec::with_capacity(jobs.len());
    for job in jobs {
        let changes_before = batch.changes();
        let (answer, error) = job(outcome.clone().map(|()| &mut *batch)).await;
        answers.push(answer);
        match error {
            Some(error) if error.code == Code::Unavailable => outcome = Err(error),
            Some(error) if batch.changes() != changes_before => outcome = Err(Error::unavailable(error)),
            _ => {}
        }
    }
    if outcome.is_ok() {
        outcome = batch.commit().await;
    }
    if let Err(error) = &outcome {
        tracing::error!(%error, "a batch of writes was undone");
        batch.abandon();
    }
    answers.into_iter().for_each(|answer| answer(outcome.as_ref().copied()));
}
