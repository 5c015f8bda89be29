//! One check that answers everyone who asked before it began.

use std::time::Instant;

use crate::protocol::Result;

/// When the latest run began, and how it went.
#[derive(Default)]
pub struct Coalesced(tokio::sync::Mutex<Option<(Instant, Result<()>)>>);

impl Coalesced {
    /// The result of a run of `check` that began after this call did.
    pub async fn run<F: Future<Output = Result<()>>>(&self, check: impl FnOnce() -> F) -> Result<()> {
        let asked = Instant::now();
        let mut latest = self.0.lock().await;
        match &*latest {
            Some((began, result)) if *began >= asked => result.clone(),
            _ => {
                let began = Instant::now();
                let result = Box::pin(check()).await;
                // A failure also answers those who queued behind it, so that they do not each wait out a timeout.
                latest.insert((if result.is_ok() { began } else { Instant::now() }, result)).1.clone()
            }
        }
    }
}
