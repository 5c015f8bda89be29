//! What a hook needs of its conversation's agent.

use super::{
    Conversation, Identity, Session,
    home::{AgentFile, Holder},
};
use crate::protocol::Result;

impl Session {
    /// The agent that the conversation's MCP server acts as. With `may_adopt`, also the one that its first call would take.
    pub async fn identity_for_hook(&self, conversation: &Conversation, may_adopt: bool) -> Result<Option<Identity>> {
        if self.pinned.is_some() || self.identity_by_given_token()?.is_some() {
            return self.find(conversation).await;
        }
        let home = self.home()?;
        let mut agents = home.agents()?;
        agents.retain(|file| file.agent.agent_id.is_some());
        let same_host = |holder: &Holder| {
            conversation.host_pid.is_some() && holder.host_pid == conversation.host_pid && holder.is_alive(home)
        };
        // The process comes first, since clearing a conversation changes its id but keeps its server.
        let by_process = agents.iter().find(|file| file.agent.holder.as_ref().is_some_and(same_host));
        if let Some(mut file) =
            by_process.or_else(|| agents.iter().find(|file| self.is_mine(file, conversation))).cloned()
        {
            file.touch();
            return self.identity_of(file).await.map(Some);
        }
        if may_adopt { self.find(conversation).await } else { Ok(None) }
    }

    /// Ends the conversation's hold. If it is resumed, it is the same agent again, unless another has taken that.
    pub fn release(&self, identity: Identity, conversation: &Conversation) -> Result<()> {
        let Some(file) = identity.file.filter(|file| self.is_mine(file, conversation)) else { return Ok(()) };
        let let_go = |file: &mut AgentFile| {
            file.agent
                .holder
                .iter_mut()
                .filter(|holder| Some(&holder.conversation) == conversation.id.as_ref())
                .for_each(|holder| holder.process.clear())
        };
        self.change_file(file, let_go).map(drop)
    }
}
