//! Turns calls and waits into presence, without a write for each.

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Hub, relay::directory};
use crate::protocol::{AgentId, Time, time::HOUR};

/// When this hub last stored each agent's presence.
#[derive(Default)]
pub struct Sightings(Mutex<HashMap<AgentId, Time>>);

impl Sightings {
    pub fn forget_old(&self, now: Time) {
        self.0.lock().retain(|_, stored| *stored + HOUR > now);
    }
}

impl Hub {
    /// Notes that an agent is calling or waiting.
    pub async fn saw(&self, agent: &AgentId) {
        let (now, window) = (self.now(), self.store.settings().heartbeat_window_s.seconds());
        let since_stored = {
            let mut stored = self.sightings.0.lock();
            let since = stored.get(agent).map_or(window, |at| now.since(*at));
            if since < window / 10 {
                return;
            }
            stored.insert(agent.clone(), now);
            since
        };
        let agent = agent.clone();
        let written = self.store.write(async move |tx| directory::check_in(tx, &agent).await);
        // An agent that was absent must show as online by the time that its call is answered.
        // A failure is no reason to refuse the call: mail can be read from a full disk.
        if since_stored >= window {
            let _ = Box::pin(written).await;
        }
    }
}
