//! `--exec`: claims each task at the hub, runs the command once, and reports how it went.
//!
//! A task is marked on disk before each step, so that after a crash it is known whether its command began.

use std::sync::Arc;

use http::Method;
use tokio::sync::Semaphore;

use super::{
    Letterbox,
    command::{self, Exec},
    outbox::may_pass,
    spool::{Outgoing, Stage},
};
use crate::{
    agent::client::{POLL, Request},
    protocol::{
        Code, LetterId, Result,
        letter::{Envelope, State},
        tasks::{ReportIn, ReportOut, TaskView, WaitQuery},
    },
};

/// Fails the tasks that a crash left half run. Gives those that had not begun, and can simply be claimed again.
pub async fn recover(letterbox: &Letterbox) -> Result<Vec<String>> {
    const HALF_RUN: &str = "The worker stopped while it ran this task, which may be partly done. It was not run again.";
    for id in letterbox.spool.ids_at(Stage::Running).await? {
        finish(letterbox, &id, Stage::Running, Some(&ReportIn::failed(HALF_RUN.to_owned()))).await?;
    }
    letterbox.spool.ids_at(Stage::Claiming).await
}

/// Runs until the box stops.
pub async fn run(letterbox: Arc<Letterbox>, exec: Arc<Exec>, concurrency: usize, mut interrupted: Vec<String>) {
    let (slots, mut arrivals) = (Arc::new(Semaphore::new(concurrency)), letterbox.arrivals.subscribe());
    while let Some(Ok(slot)) = letterbox.stopping.run_until_cancelled(slots.clone().acquire_owned()).await {
        let next = match interrupted.pop() {
            Some(id) => Ok(Some(id)),
            None => letterbox.spool.take_task().await,
        };
        match next {
            Ok(Some(id)) => {
                let (letterbox, exec) = (letterbox.clone(), exec.clone());
                letterbox.tasks.clone().spawn(async move {
                    work(letterbox, Some(exec), id).await;
                    drop(slot);
                });
            }
            Ok(None) => _ = letterbox.stopping.run_until_cancelled(arrivals.changed()).await,
            Err(_) => letterbox.back_off(u32::MAX).await,
        }
    }
}

/// `exec` is None if the box has lost its command since it began the claim. Only claiming again tells whether the
/// task is ours to fail.
pub async fn work(letterbox: Arc<Letterbox>, exec: Option<Arc<Exec>>, id: String) {
    if let Err(error) = try_work(&letterbox, exec.as_deref(), &id).await {
        tracing::error!(task = id, %error, "a task is held up until the box starts again");
    }
}

async fn try_work(letterbox: &Letterbox, exec: Option<&Exec>, id: &str) -> Result<()> {
    const NOT_RUN: &str = "The worker stopped before it began this task, and is gone. It was not run.";
    let (spool, ids) = (&letterbox.spool, vec![id.to_owned()]);
    let Some(task) = spool.read(&ids).await?.pop().and_then(|json| serde_json::from_str::<Envelope>(&json).ok()) else {
        return insist(letterbox, || spool.pass_over(id.to_owned())).await;
    };
    match letterbox.stopping.run_until_cancelled(claim(letterbox, task.task_id)).await {
        None => return Ok(()),
        Some(Ok(())) => {}
        Some(Err(refusal)) => {
            tracing::info!(task = id, reason = %refusal, "a task is left to other readers");
            return insist(letterbox, || spool.pass_over(id.to_owned())).await;
        }
    }
    let Some(exec) = exec else {
        let report = ReportIn::failed(NOT_RUN.to_owned());
        return insist(letterbox, || finish(letterbox, id, Stage::Claiming, Some(&report))).await;
    };
    insist(letterbox, || spool.advance(ids.clone(), Stage::Claiming, Stage::Running, None)).await?;
    let report = command::run(letterbox, exec, &task, ended_elsewhere(letterbox, task.task_id)).await;
    tracing::info!(task = id, state = %report.as_ref().map_or(State::Canceled, |report| report.state), "a task has run");
    insist(letterbox, || finish(letterbox, id, Stage::Running, report.as_ref())).await
}

/// Repeats a write until the disk has room for it, or the box stops. Its task would otherwise be left claimed.
async fn insist<F: Future<Output = Result<()>>>(letterbox: &Letterbox, write: impl Fn() -> F) -> Result<()> {
    let mut failures = 0;
    loop {
        match write().await {
            Err(_) if !letterbox.stopping.is_cancelled() => letterbox.back_off(failures).await,
            written => return written,
        }
        failures += 1;
    }
}

async fn finish(letterbox: &Letterbox, id: &str, from: Stage, report: Option<&ReportIn>) -> Result<()> {
    let outgoing = report
        .zip(id.parse().ok())
        .map(|(report, task)| Outgoing { from_worker: true, ..Outgoing::report(task, report) });
    // Not merely settled: a refused report would make it pending again, and our claim on it still holds.
    letterbox.spool.advance(vec![id.to_owned()], from, Stage::Completed, outgoing).await?;
    letterbox.outbox_changed.notify_one();
    Ok(())
}

/// Asks until the hub says yes or no. The key is the same after a crash, so a claim that went through stays ours.
async fn claim(letterbox: &Letterbox, task: LetterId) -> Result<()> {
    let mut failures = 0;
    loop {
        let request = Request::new(Method::POST, &format!("/api/v1/tasks/{task}/claim"), &serde_json::Map::new());
        let claimed = async {
            let client = &letterbox.identity().await?.client;
            client.call::<ReportOut>(request.with_key(format!("{task}{}", letterbox.spool.id))).await?;
            // That may be the first reply again, from before the task ended.
            let view: TaskView = client.call(Request::get(&format!("/api/v1/tasks/{task}"), &())).await?;
            match view.state.is_some_and(State::is_final) {
                true => Err(Code::TaskEnded.because("It ended while it was being claimed.")),
                false => Ok(()),
            }
        };
        match claimed.await {
            Err(error) if may_pass(&error) => letterbox.back_off(failures).await,
            answered => return answered,
        }
        failures += 1;
    }
}

/// Returns once the task has been cancelled or has passed its deadline; never for an answer from the command itself.
async fn ended_elsewhere(letterbox: &Letterbox, task: LetterId) {
    let (path, query) = (
        format!("/api/v1/tasks/{task}"),
        WaitQuery { wait: Some(POLL.as_secs_f64()), or_mail: false, until_end: true },
    );
    loop {
        match async {
            letterbox.identity().await?.client.call::<TaskView>(Request::get(&path, &query).waiting(POLL)).await
        }
        .await
        {
            Ok(view) if !view.state.is_some_and(State::is_final) => {}
            Ok(view)
                if view
                    .report
                    .as_ref()
                    .is_some_and(|report| report.reported_by == letterbox.agent_id && !report.late) =>
            {
                return std::future::pending().await;
            }
            Ok(_) => return,
            Err(error) if error.code == Code::TaskNotFound => return,
            Err(_) => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
        }
    }
}
