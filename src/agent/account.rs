//! What an agent does to its own account, apart from joining: rotating its credentials, and leaving.

use super::{Conversation, Session, home::AgentFile};
use crate::protocol::{
    Code, Result,
    agents::{AgentOk, AgentView, RotateIn, RotateOut},
    secret::{AGENT_TOKEN, ENDPOINT_SECRET, new_token},
};

impl Session {
    /// Gives the agent's name. The new token is saved before the hub hears of it, so a lost reply locks nobody out.
    pub async fn rotate(&self, conversation: &Conversation) -> Result<String> {
        let not_ours = || {
            Code::Forbidden
                .because("This agent's token is not kept in KIZUNA_HOME. Rotate it with POST /api/v1/me/rotate.")
        };
        let file = self.identify(conversation).await?.file.ok_or_else(not_ours)?;
        let file = self.change_file(file, |file| {
            file.agent.previous_token = Some(std::mem::replace(&mut file.agent.agent_token, new_token(AGENT_TOKEN)));
            file.agent.endpoint_secret = new_token(ENDPOINT_SECRET);
        })?;
        Ok(self.finish_rotation(file).await?.agent.name)
    }

    pub(super) async fn finish_rotation(&self, file: AgentFile) -> Result<AgentFile> {
        let (client, agent) = (self.client_of(&file)?, &file.agent);
        let rotation = RotateIn {
            agent_token: Some(agent.agent_token.clone()),
            endpoint_secret: Some(agent.endpoint_secret.clone()),
        };
        match client.with_token(agent.previous_token.clone()).post::<RotateOut>("/api/v1/me/rotate", &rotation).await {
            // An earlier try may have gone through.
            Err(refusal) if refusal.code == Code::Unauthorized => {
                drop(client.get::<AgentView>("/api/v1/me", &()).await?)
            }
            rotated => drop(rotated?),
        }
        self.change_file(file, |file| file.agent.previous_token = None)
    }

    /// Gives the name that the agent had.
    pub async fn leave(&self, conversation: &Conversation) -> Result<String> {
        let identity = self.identify(conversation).await?;
        identity.client.delete::<AgentOk>("/api/v1/me").await?;
        identity.file.iter().try_for_each(AgentFile::delete)?;
        Ok(identity.name)
    }

    /// Changes the file as it is now, since another process may have taken the agent's seat meanwhile.
    pub(super) fn change_file(&self, file: AgentFile, change: impl FnOnce(&mut AgentFile)) -> Result<AgentFile> {
        let _lock = self.home()?.lock()?;
        let mut file = AgentFile::read(&file.path)?.unwrap_or(file);
        change(&mut file);
        file.save()?;
        Ok(file)
    }
}
