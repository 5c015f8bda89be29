//! Wakes the requests that wait on an agent's mail or tasks.

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::protocol::AgentId;

#[derive(Default)]
pub struct Bells(Mutex<HashMap<AgentId, watch::Sender<()>>>);

pub struct Bell<'a> {
    bells: &'a Bells,
    agent: AgentId,
    /// Taken only on drop.
    heard: Option<watch::Receiver<()>>,
}

impl Bells {
    /// Listen first and look second, so that nothing slips in between.
    pub fn listen(&self, agent: &AgentId) -> Bell<'_> {
        let heard = self.0.lock().entry(agent.clone()).or_default().subscribe();
        Bell { bells: self, agent: agent.clone(), heard: Some(heard) }
    }

    pub fn ring(&self, agents: impl Iterator<Item = AgentId>) {
        let bells = self.0.lock();
        agents.filter_map(|agent| bells.get(&agent)).for_each(|bell| bell.send_replace(()));
    }

    pub fn ring_all(&self) {
        self.0.lock().values().for_each(|bell| bell.send_replace(()));
    }

    pub fn listeners(&self) -> usize {
        self.0.lock().values().map(watch::Sender::receiver_count).sum()
    }
}

impl Bell<'_> {
    /// Returns at once if the bell has rung since the last call.
    pub async fn rung(&mut self) {
        let _ = self.heard.as_mut().expect("present until dropped").changed().await;
    }

    /// How many requests wait on this agent, this one included.
    pub fn listeners(&self) -> usize {
        self.bells.0.lock().get(&self.agent).map_or(1, watch::Sender::receiver_count)
    }
}

impl Drop for Bell<'_> {
    fn drop(&mut self) {
        let mut bells = self.bells.0.lock();
        // Let go under the lock, or two that leave together would each see the other and leave the entry behind.
        self.heard = None;
        if bells.get(&self.agent).is_some_and(watch::Sender::is_closed) {
            bells.remove(&self.agent);
        }
    }
}
