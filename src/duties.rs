//! What a hub and a box have in common as processes: tasks that run for as long as they do, and one way to stop.

use std::io::Write;

use anyhow::{Context, Result};
use futures_util::future::BoxFuture;
use tokio::task::JoinSet;

/// The tasks end when this is dropped.
pub struct Duties {
    tasks: JoinSet<()>,
    asked_to_stop: BoxFuture<'static, ()>,
}

impl Duties {
    /// Call it first: from then on a signal to stop is kept for `run`, and no longer kills the process.
    pub fn new() -> Result<Duties> {
        Ok(Duties { tasks: JoinSet::new(), asked_to_stop: Box::pin(crate::os::stop_signal()?) })
    }

    pub fn spawn(&mut self, duty: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(duty);
    }

    /// Prints the greeting, and returns at a signal or when any duty ends. The others go on, so that work can finish.
    ///
    /// Fails if that duty panicked: a process that takes letters but no longer delivers them must not look alive.
    pub async fn run(&mut self, greeting: &str) -> Result<()> {
        // Nobody may be reading, and that is no reason to stop.
        let _ = std::io::stdout().write_all(greeting.as_bytes());
        tokio::select! {
            () = &mut self.asked_to_stop => Ok(()),
            Some(ended) = self.tasks.join_next() => ended.context("a part of the program failed, so it has stopped"),
        }
    }
}
