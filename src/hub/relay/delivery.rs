//! A delivery's one outcome, and what is read or unread.

use super::{endings, news, pushing};
use crate::{
    hub::store::{Letter, Stage, Tx, audit::Entry},
    protocol::{
        AgentId, LetterId, Result,
        audit::RecordType,
        letter::{Attempt, AttemptOutcome, Content, Event, Kind, State, Status},
        to_json,
    },
};

/// A recipient's receipt for letters that it fetched. Gives how many it changed.
pub async fn ack(tx: &mut Tx, recipient: &AgentId, ids: &[LetterId], read: bool) -> Result<usize> {
    let mut acked = 0;
    for id in ids {
        let Some(mut letter) = tx.letter(*id).await?.filter(|letter| letter.recipient == *recipient) else { continue };
        match letter.stage {
            Stage::New => receive(tx, &mut letter, read).await?,
            Stage::Unread if read => receive(tx, &mut letter, read).await?,
            // It was fetched just before it was withdrawn, so its reader does need to be told.
            Stage::Gone
                if letter.kind == Kind::Task
                    && letter.read_at.is_none()
                    && !letter.erased
                    && !may_have_arrived(&letter) =>
            {
                letter.read_at = Some(tx.now);
                let event = if letter.state == Some(State::Canceled) { Event::Canceled } else { Event::Failed };
                news::notify(
                    tx,
                    recipient,
                    &letter,
                    event,
                    format!("Task {id} ended before you read it. Do not work on it."),
                )
                .await?;
            }
            _ => continue,
        }
        tx.put_letter(letter).await?;
        acked += 1;
    }
    Ok(acked)
}

/// The recipient has the letter. That confirms the delivery, unless it has an outcome already.
pub(super) async fn receive(tx: &mut Tx, letter: &mut Letter, read: bool) -> Result<()> {
    if !letter.status.is_final() {
        settle(tx, letter, Status::Delivered, None).await?;
    }
    if letter.stage.is_unread() {
        letter.read_at = read.then_some(tx.now);
        letter.stage = match read {
            false => Stage::Unread,
            true if letter.is_unfinished_task() || letter.kind == Kind::Question => Stage::Open,
            true => Stage::Done,
        };
    }
    Ok(())
}

/// Numbers the attempt, and gives that number.
pub(super) fn add_attempt(letter: &mut Letter, attempt: Attempt) -> usize {
    let mut attempts = letter.attempts();
    attempts.push(Attempt { n: attempts.len() + 1, ..attempt });
    letter.attempts = Some(to_json(&attempts));
    attempts.len()
}

/// Whether a webhook may have stored the letter, although no receipt came back.
pub(super) fn may_have_arrived(letter: &Letter) -> bool {
    // A connection that was never made has no latency.
    let reached = |attempt: &Attempt| attempt.latency_ms.is_some() && attempt.outcome != AttemptOutcome::Http4xx;
    matches!(letter.status, Status::Delivering | Status::Delivered) || letter.attempts().iter().any(reached)
}

/// Gives a delivery its outcome and its audit record. Every outcome comes through here, once.
async fn settle(tx: &mut Tx, letter: &mut Letter, outcome: Status, reason: Option<&str>) -> Result<()> {
    assert!(!letter.status.is_final(), "{} has an outcome already", letter.id);
    pushing::release_held(tx, letter).await?;
    let mut notes: Vec<String> = Vec::new();
    if !tx.settings.content_minimized {
        let content = tx
            .read()
            .await?
            .content(letter)
            .await?
            .and_then(|stored| serde_json::from_str::<Content>(&stored.json).ok());
        notes.extend(content.and_then(|content| content.title).map(|title| format!("title: {title}")));
    }
    notes.extend(reason.map(str::to_owned));
    (letter.status, letter.push_at, letter.settled_at) = (outcome, None, Some(tx.audit_time()));
    let attempts = letter.attempts();
    let entry = Entry {
        record_type: RecordType::Outcome,
        outcome: outcome.into(),
        actor: letter.shown_sender(),
        subject: Some(&letter.recipient),
        letter: Some(letter),
        attempts: &attempts,
        digest: Some(letter.digest),
        note: (!notes.is_empty()).then(|| notes.join(" | ")),
        demo: letter.demo,
    };
    letter.audit_seq = Some(tx.audit(entry).await?);
    if letter.kind != Kind::Task {
        letter.ended_at = tx.now;
    }
    Ok(())
}

/// Takes a letter out of its recipient's pending mail, with `outcome` if it had none.
pub(super) async fn withdraw(tx: &mut Tx, letter: &mut Letter, outcome: Status, reason: &str) -> Result<()> {
    if letter.status == Status::Delivering {
        // Its answer will come too late to count, but the record must show that it may have arrived.
        let detail = Some("under way when the letter ended".to_owned());
        add_attempt(letter, Attempt { latency_ms: Some(0), detail, ..Attempt::bare(AttemptOutcome::Timeout, tx.now) });
    }
    if !letter.status.is_final() {
        settle(tx, letter, outcome, Some(reason)).await?;
    }
    letter.stage = if matches!(letter.stage, Stage::New | Stage::Gone) { Stage::Gone } else { Stage::Done };
    Ok(())
}

/// Closes a task's questions, because they were answered or no longer matter. Gives those that were unread.
pub(super) async fn close_questions(tx: &mut Tx, task: LetterId, answered: bool) -> Result<Vec<LetterId>> {
    let mut unread = Vec::new();
    for mut question in tx.thread(task).await? {
        if question.kind == Kind::Question && !matches!(question.stage, Stage::Done | Stage::Gone) {
            unread.extend(question.stage.is_unread().then_some(question.id));
            if answered {
                receive(tx, &mut question, true).await?;
            }
            withdraw(tx, &mut question, Status::Cancelled, "its task ended").await?;
            tx.put_letter(question).await?;
        }
    }
    Ok(unread)
}

/// A letter will not be delivered. Its sender is told, except about news, which stays in the mailbox.
pub(super) async fn give_up(tx: &mut Tx, mut letter: Letter, outcome: Status, reason: &str) -> Result<()> {
    match letter.kind {
        Kind::Task => return endings::fail(tx, letter, outcome, reason).await,
        Kind::Note | Kind::Followup => {
            withdraw(tx, &mut letter, outcome, reason).await?;
            let message = format!(
                "Your {} {} was not delivered: {reason}.{}",
                letter.kind,
                letter.id,
                news::retry_advice(&letter)
            );
            let task = super::existing_letter(tx, letter.task_id()).await?;
            news::notify(tx, &letter.sender, &task, Event::Undelivered, message).await?;
        }
        Kind::Question | Kind::Result | Kind::Notice => settle(tx, &mut letter, outcome, Some(reason)).await?,
    }
    tx.put_letter(letter).await
}

/// A pending letter's content no longer matches its digest: it is never signed or shown, and its sender is told.
pub async fn damaged(tx: &mut Tx, id: LetterId) -> Result<()> {
    const REASON: &str = "its stored content is damaged";
    let Some(mut letter) = tx.letter(id).await?.filter(|letter| letter.stage.is_unread()) else { return Ok(()) };
    if letter.status == Status::Delivering {
        // It was picked for an attempt, but never sent.
        letter.status = Status::Queued;
    }
    tracing::error!(letter = %id, "stored content does not match its digest");
    if !letter.kind.is_news() {
        return give_up(tx, letter, Status::Failed, REASON).await;
    }
    // The reader is the one who would not know, and the task itself still shows how it stands.
    withdraw(tx, &mut letter, Status::Failed, REASON).await?;
    let task = super::existing_letter(tx, letter.task_id()).await?;
    let message =
        format!("A {} about task {} could not be shown: {REASON}. Look the task up instead.", letter.kind, task.id);
    news::notify(tx, &letter.recipient, &task, Event::Undelivered, message).await?;
    tx.put_letter(letter).await
}
