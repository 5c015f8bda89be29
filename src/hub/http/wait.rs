//! A long poll: look, and look again each time that the agent's bell rings. It holds no database connection.

use tokio::time::{Instant, timeout_at};

use super::gate::authenticate;
use crate::{
    hub::{Hub, store::Bell},
    protocol::{AgentId, Digest, Result, limits},
};

pub struct Wait<'a> {
    hub: &'a Hub,
    /// None if the request does not wait.
    bell: Option<Bell<'a>>,
    until: Instant,
    /// The waiting agent and its token, unless it is the admin.
    waiter: Option<(AgentId, Digest)>,
}

impl<'a> Wait<'a> {
    /// Call this before the first look.
    pub async fn on(hub: &'a Hub, bell_of: &AgentId, caller: &AgentId, seconds: Option<f64>) -> Result<Self> {
        let span = limits::wait(seconds.unwrap_or(0.0))?;
        let mut wait = Wait { hub, bell: None, until: Instant::now() + span, waiter: None };
        if !span.is_zero() {
            let bell = wait.bell.insert(hub.store.shared.bells.listen(bell_of));
            limits::check_waits(bell.listeners())?;
            wait.waiter = Box::pin(hub.store.agent(caller)).await?.map(|agent| (agent.id.clone(), agent.token));
        }
        Ok(wait)
    }

    pub fn without_end(self) -> Self {
        Wait { until: Instant::now() + crate::protocol::time::MONTH * 12, ..self }
    }

    /// True when there is reason to look again, and false when the time is up or the hub is stopping.
    pub async fn again(&mut self) -> Result<bool> {
        let Some(bell) = &mut self.bell else { return Ok(false) };
        while Instant::now() < self.until && !self.hub.stopping.is_cancelled() {
            // A wait is presence, so a long one is noted now and then.
            let pause = self.hub.store.settings().heartbeat_window_s.seconds() / 2;
            let rung = timeout_at(self.until.min(Instant::now() + pause), bell.rung()).await.is_ok();
            if let Some((agent, token)) = &self.waiter {
                Box::pin(still_there(self.hub, agent, *token)).await?;
            }
            if rung {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

async fn still_there(hub: &Hub, agent: &AgentId, token: Digest) -> Result<()> {
    hub.store.refresh().await?;
    authenticate(hub, token).await?;
    hub.saw(agent).await;
    Ok(())
}
