//! Sending an undelivered letter once more.

use super::{
    content::Sealed,
    delivery, existing_letter,
    sending::{Author, Heading, check_recipient, post},
};
use crate::{
    hub::store::{Letter, Tx, audit::Entry},
    protocol::{
        AgentId, Code, LetterId, Result, Time,
        letter::{Content, Kind, Status},
    },
};

/// Gives the letter that is now due, and whether an earlier attempt may have arrived.
pub async fn retry(tx: &mut Tx, caller: &AgentId, id: LetterId) -> Result<(Letter, bool)> {
    let mut letter = existing_letter(tx, id).await?;
    if caller.is_agent() && *caller != letter.sender {
        return Err(Code::Forbidden.because(format!("Only the sender of {id} can retry it.")));
    }
    let may_have_arrived = delivery::may_have_arrived(&letter);
    if !letter.status.is_final() {
        if letter.status == Status::WaitRetry {
            super::pushing::release_held(tx, &letter).await?;
            (letter.status, letter.push_at) = (Status::Queued, Some(Time::ZERO));
            tx.wake_lane(&letter.recipient);
            record_if_admin(tx, caller, &letter).await?;
            tx.put_letter(letter.clone()).await?;
        }
        return Ok((letter, may_have_arrived));
    }
    // A retry that is repeated must not send the letter a third time.
    if let Some(again) = letter.retried_as {
        return Ok((existing_letter(tx, again).await?, may_have_arrived));
    }
    let nothing = |why: &str| Code::TaskNotFound.because(format!("There is nothing to retry: {id} {why}."));
    if letter.status == Status::Delivered || letter.answered {
        return Err(nothing("was delivered"));
    }
    if letter.kind.is_news() {
        return Err(nothing("is still in its recipient's mailbox"));
    }
    let stored = tx.read().await?.content(&letter).await?;
    let mut content: Content = stored
        .and_then(|stored| serde_json::from_str(&stored.json).ok())
        .ok_or_else(|| nothing("no longer has its content"))?;
    let deadline_at = letter.deadline_at.filter(|deadline| *deadline > tx.now);
    content.deadline = content.deadline.filter(|_| deadline_at.is_some());

    let author = Author::of(&letter);
    let recipient = super::existing_agent(tx, &letter.recipient).await?;
    let task = existing_letter(tx, letter.task_id()).await?;
    if letter.kind == Kind::Followup && !task.is_unfinished_task() {
        return Err(nothing("is a followup to a task that has ended"));
    }
    check_recipient(tx, &author, &recipient).await?;
    let heading =
        Heading { kind: letter.kind, author, reply_to: Some(task.id), parent: letter.parent, depth: letter.depth };
    let again = post(tx, &heading, &recipient, Sealed::new(&content, &content.text(), deadline_at)).await?;
    letter.retried_as = Some(again);
    record_if_admin(tx, caller, &letter).await?;
    tx.put_letter(letter).await?;
    Ok((existing_letter(tx, again).await?, may_have_arrived))
}

async fn record_if_admin(tx: &mut Tx, caller: &AgentId, letter: &Letter) -> Result<()> {
    if !caller.is_agent() {
        tx.audit(Entry::action("task.retry", caller, Some(&letter.sender), Some(letter.id.to_string()))).await?;
    }
    Ok(())
}
