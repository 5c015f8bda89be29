//! One run of the `--exec` command.

use std::{
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    time::timeout,
};

use super::Letterbox;
use crate::{
    os::process::{Job, shell},
    protocol::{
        letter::{Envelope, State},
        limits,
        tasks::ReportIn,
        to_json,
    },
};

/// How long a command has between being asked to end and being killed.
const GRACE: Duration = Duration::from_secs(1);
const STDERR_BYTES: usize = 4_000;
/// Leaves room for saying that the output was cut.
const STDOUT_BYTES: usize = limits::REPORT_BYTES - 200;

pub struct Exec {
    pub line: String,
    pub timeout: Duration,
}

enum Ending {
    Exited(std::io::Result<ExitStatus>),
    TimedOut,
    BoxStopping,
    TaskEnded,
}

/// None if `task_ended` came first, since then nobody waits for a report.
pub async fn run(
    letterbox: &Letterbox,
    exec: &Exec,
    task: &Envelope,
    task_ended: impl Future<Output = ()>,
) -> Option<ReportIn> {
    let mut job = match start(letterbox, exec, task).await {
        Ok(job) => job,
        Err(error) => return Some(ReportIn::failed(format!("The worker's command could not start: {error:#}"))),
    };
    let (mut stdin, stdout, stderr) = (job.child.stdin.take()?, job.child.stdout.take()?, job.child.stderr.take()?);
    let (mut output, mut output_bytes, mut errors) = (Vec::new(), 0, Vec::new());
    let ending = {
        let body = task.content.text();
        // A command need not read its input.
        let feed = async move { drop(stdin.write_all(body.as_bytes()).await) };
        let read_output = each_chunk(stdout, |chunk| {
            output.extend(chunk.iter().take(STDOUT_BYTES - output.len()));
            output_bytes += chunk.len();
        });
        let read_errors = each_chunk(stderr, |chunk| {
            errors.extend(chunk);
            errors.drain(..errors.len().saturating_sub(STDERR_BYTES));
        });
        let mut pipes =
            std::pin::pin!(futures_util::future::maybe_done(async { tokio::join!(feed, read_output, read_errors) }));
        let ending = tokio::select! {
            exit = timeout(exec.timeout, job.child.wait()) => exit.map_or(Ending::TimedOut, Ending::Exited),
            () = task_ended => Ending::TaskEnded,
            () = letterbox.stopping.cancelled() => Ending::BoxStopping,
            () = async { (&mut pipes).await; std::future::pending().await } => unreachable!(),
        };
        if !matches!(ending, Ending::Exited(_)) {
            job.end(GRACE).await;
        }
        // Killing what the command left behind closes the pipes, unless something has left its group.
        drop(job);
        let _ = timeout(GRACE, pipes).await;
        ending
    };

    let why = match ending {
        Ending::TaskEnded => return None,
        Ending::Exited(Ok(exit)) if exit.success() => return Some(completed(&output, output_bytes)),
        Ending::Exited(Ok(exit)) => format!("The command failed ({exit})."),
        Ending::Exited(Err(error)) => format!("The command was lost: {error}."),
        Ending::TimedOut => {
            format!("The command was stopped at its time limit of {:?}, and may be partly done.", exec.timeout)
        }
        Ending::BoxStopping => "The worker was stopped while it ran this task, which may be partly done.".to_owned(),
    };
    Some(ReportIn::failed(format!("{why}\n{}", String::from_utf8_lossy(&errors)).trim_end().to_owned()))
}

async fn start(letterbox: &Letterbox, exec: &Exec, task: &Envelope) -> anyhow::Result<Job> {
    let mut command = shell(&exec.line);
    for (name, value) in letterbox.identity().await?.variables() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.env("KIZUNA_HOME", &letterbox.session.home()?.0).env("KIZUNA_TASK_ID", task.task_id.to_string());
    command.env("KIZUNA_FROM", &task.from.name).env("KIZUNA_FROM_ID", &*task.from.agent_id);
    // No variable can hold a NUL.
    command.env("KIZUNA_TITLE", task.content.title.as_deref().unwrap_or_default().replace('\0', "\u{fffd}"));
    Ok(Job::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?)
}

async fn each_chunk(mut pipe: impl AsyncRead + Unpin, mut take: impl FnMut(&[u8])) {
    let mut chunk = vec![0; 16 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        take(&chunk[..length]);
    }
}

fn completed(output: &[u8], all_bytes: usize) -> ReportIn {
    let mut message = String::from_utf8_lossy(output).into_owned();
    let whole = message.len();
    // Bytes that are not text grow when they are replaced, and again when they are escaped.
    while message.len() > STDOUT_BYTES || to_json(&message).len() > limits::REQUEST_BYTES - 1_000 {
        message.truncate(message.floor_char_boundary(message.len() * 9 / 10));
    }
    if message.len() < whole || output.len() < all_bytes {
        message += &format!("\n[Cut here: the command wrote {all_bytes} bytes, more than a message holds.]");
    }
    ReportIn { state: State::Completed, message: Some(message), result: None, suppress_reply: None }
}
