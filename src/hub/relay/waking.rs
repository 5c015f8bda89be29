//! When mail may start a turn: once a letter, never for a stranger, and within a budget.

use crate::{
    hub::store::{Agent, Letter, Mailbox, Reader, Tx},
    protocol::{
        AgentId, LetterId, Result, Time,
        time::MINUTE,
        wake::{Occasion, WakeIn, WakeView},
    },
};

/// What is due, and what announcing it would change.
#[derive(Default)]
pub struct Due {
    pub view: WakeView,
    newest: LetterId,
    to_remind: Vec<LetterId>,
}

impl Due {
    pub fn is_empty(&self) -> bool {
        self.view.letters + self.view.open == 0
    }
}

pub async fn due(
    reader: &mut Reader,
    agent: &Agent,
    mailbox: &Mailbox,
    conversation: &str,
    occasion: Occasion,
    now: Time,
) -> Result<Due> {
    let uses_budget = matches!(occasion, Occasion::Idle | Occasion::TurnEnd);
    let mut due = Due::default();
    if occasion == Occasion::Silent || (uses_budget && mailbox.wakes_are_spent(now)) {
        return Ok(due);
    }
    // A conversation that was told and then closed must not keep the next one from hearing.
    let is_fresh = mailbox.woken_for.as_deref() != Some(conversation) && mailbox.woken_at + MINUTE <= now;
    let announced = if is_fresh { LetterId(0) } else { mailbox.woken_through };
    if mailbox.unread() > 0 && reader.trusted_unread(agent, announced).await?.0 > 0 {
        (due.view.letters, due.newest) = reader.trusted_unread(agent, LetterId(0)).await?;
    } else if occasion == Occasion::TurnEnd && mailbox.unanswered > 0 {
        due.to_remind = reader.unreminded(agent).await?;
        due.view.open = due.to_remind.len() as i64;
    }
    Ok(due)
}

/// Gives what is due, and notes that it has been announced.
pub async fn announce(tx: &mut Tx, id: &AgentId, request: WakeIn) -> Result<WakeView> {
    let (agent, mut mailbox, now) = (super::existing_agent(tx, id).await?, tx.mailbox(id).await?, tx.now);
    if request.human_turn {
        mailbox.wakes = 0;
    }
    let due = due(tx.read().await?, &agent, &mailbox, &request.conversation, request.occasion, now).await?;
    if due.view.letters > 0 {
        (mailbox.woken_through, mailbox.woken_for, mailbox.woken_at) = (due.newest, Some(request.conversation), now);
    }
    if !due.is_empty() && request.occasion != Occasion::MidTurn {
        mailbox.spend_wake(now);
    }
    tx.put_mailbox(mailbox);
    for id in due.to_remind {
        let letter = super::existing_letter(tx, id).await?;
        tx.put_letter(Letter { reminded: true, ..letter }).await?;
    }
    Ok(due.view)
}
