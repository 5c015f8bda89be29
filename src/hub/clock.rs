//! The hub's one source of time, which a test can move forward.

use std::time::Duration;

use tokio::sync::watch;

use crate::protocol::Time;

#[derive(Clone, Default)]
pub struct Clock {
    ahead: watch::Sender<Duration>,
}

impl Clock {
    pub fn now(&self) -> Time {
        Time::system() + *self.ahead.borrow()
    }

    pub fn advance(&self, span: Duration) {
        self.ahead.send_modify(|ahead| *ahead += span);
    }

    /// Returns at `at`, after `longest`, or when the clock is moved, whichever comes first.
    pub async fn sleep_until(&self, at: Option<Time>, longest: Duration) {
        let mut moved = self.ahead.subscribe();
        let span = at.map_or(longest, |at| at.since(self.now()).min(longest));
        let _ = tokio::time::timeout(span, moved.changed()).await;
    }
}
