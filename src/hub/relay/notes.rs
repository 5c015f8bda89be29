//! Notes that an adapter writes on someone's behalf.

use super::{
    content::Sealed,
    present_agent,
    sending::{Author, Heading, check_recipient, post},
};
use crate::{
    hub::store::{Agent, Tx},
    protocol::{
        AgentId, Result,
        letter::{Content, Format, Kind},
    },
};

/// Whose words a note holds.
pub enum Voice<'a> {
    Hub,
    Agent(&'a Agent),
    /// Someone outside the hub, under a label that can be no agent's id.
    Outsider(&'a str),
}

/// Refuses as a send would: for the recipient's filters, its state, or a full mailbox.
pub async fn check_welcome(tx: &mut Tx, sender: &Agent, recipient: &Agent) -> Result<()> {
    check_recipient(tx, &Author::agent(sender), recipient).await
}

/// Passes all limits and filters. Does nothing if `to` has left.
pub async fn inform(tx: &mut Tx, voice: Voice<'_>, to: &AgentId, title: String, text: &str) -> Result<()> {
    let Some(recipient) = present_agent(tx, to).await? else { return Ok(()) };
    let author = match voice {
        Voice::Hub => Author::hub(),
        Voice::Agent(agent) => Author::agent(agent),
        Voice::Outsider(label) => Author::outsider(label),
    };
    let heading = Heading { kind: Kind::Note, author, reply_to: None, parent: None, depth: 0 };
    let content = Sealed::new(&Content::new(Some(title), &text, Format::Text), text, None);
    post(tx, &heading, &recipient, content).await.map(drop)
}
