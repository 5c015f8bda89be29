//! The rules of a letter's life and of the directory, each written once against a `Tx`.
//!
//! A rule checks everything first and changes rows second, so a refusal leaves its batch untouched.

pub mod content;
pub mod delivery;
pub mod directory;
pub mod endings;
pub mod invites;
pub mod joining;
mod news;
pub mod notes;
pub mod pushing;
pub mod reach;
pub mod repeat;
pub mod reports;
pub mod retrying;
pub mod sending;
pub mod timers;
pub mod waking;

use std::sync::Arc;

use super::store::{Agent, Letter, Tx};
use crate::protocol::{AgentId, Code, Error, LetterId, Result};

/// Whether `caller` may see a letter: the admin, its sender or its recipient.
pub fn check_party(caller: &AgentId, letter: &Letter) -> Result<()> {
    match !caller.is_agent() || *caller == letter.sender || *caller == letter.recipient {
        true => Ok(()),
        false => Err(Code::Forbidden.because(format!("{} is between two other agents.", letter.id))),
    }
}

pub fn agent_not_found(name: &str) -> Error {
    Code::AgentNotFound.because(format!("No agent is called {:?} on this hub.", crate::protocol::cut(name, 200)))
}

/// Refuses an agent whose token has stopped working, and says how to get back in.
pub fn check_token(agent: &Agent) -> Result<()> {
    let id = &agent.id;
    let remedy = match agent {
        Agent { removed: true, .. } => {
            "This agent has left the hub or was removed from it. Join again, as a new agent.".to_owned()
        }
        Agent { revoked: true, .. } => format!(
            "This agent's token was revoked. Ask the hub's operator to run `kizuna invite --for {id}`, and join with that link: \
             the agent keeps its id and its mail."
        ),
        Agent { enabled: false, .. } => {
            format!("This agent is disabled. Ask the hub's operator to enable {id}; its mail is kept.")
        }
        _ => return Ok(()),
    };
    Err(Code::Unauthorized.because(remedy))
}

async fn existing_letter(tx: &mut Tx, id: LetterId) -> Result<Letter> {
    tx.letter(id).await?.ok_or_else(|| Error::task_not_found(id))
}

/// The task or note that a letter is, or is about.
async fn root_of(tx: &mut Tx, id: LetterId) -> Result<Letter> {
    let letter = existing_letter(tx, id).await?;
    existing_letter(tx, letter.task_id()).await
}

async fn present_agent(tx: &mut Tx, id: &AgentId) -> Result<Option<Arc<Agent>>> {
    Ok(tx.agent(id).await?.filter(|agent| !agent.removed))
}

async fn existing_agent(tx: &mut Tx, id: &AgentId) -> Result<Arc<Agent>> {
    present_agent(tx, id).await?.ok_or_else(|| agent_not_found(id))
}

/// The agent with this id or name, in any letter case.
async fn agent_called(tx: &mut Tx, name: &str) -> Result<Arc<Agent>> {
    let found = tx.agent_named(&crate::protocol::names::fold(name)).await?;
    found.filter(|agent| !agent.removed).ok_or_else(|| agent_not_found(name))
}
