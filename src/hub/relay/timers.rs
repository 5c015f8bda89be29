//! What happens to a letter as time passes: deadlines, silence, expiry and erasure.
//!
//! Each letter has one timer. Events never move it later, as that would cost every ack an index update;
//! it fires, works out what is really due, and sets itself again.

use std::time::Duration;

use super::{delivery, endings, existing_letter, news};
use crate::{
    hub::store::{Letter, Stage, Tx},
    protocol::{
        Result, Time,
        letter::{Event, Kind, State, Status},
        settings::Settings,
        time::MONTH,
    },
};

const LETTERS_PER_BATCH: i64 = 128;

fn stall_span(letter: &Letter, settings: &Settings) -> Option<Duration> {
    Some(settings.stall_notice_s.seconds())
        .filter(|span| !span.is_zero() && letter.kind == Kind::Task && !letter.stalled)
}

pub(super) fn first_due(letter: &Letter, settings: &Settings) -> Time {
    let stall = stall_span(letter, settings).map(|span| letter.created_at + span);
    letter.deadline_at.into_iter().chain(stall).fold(letter.created_at + MONTH, Time::min)
}

/// Deals with some of the letters that are due. True if more may be.
pub async fn fire(tx: &mut Tx) -> Result<bool> {
    let due = tx.due_letters(LETTERS_PER_BATCH).await?;
    for listed in &due {
        // One letter's ending can change the next.
        let letter = existing_letter(tx, listed.id).await?;
        let due_at = match letter {
            _ if letter.is_unfinished_task() => watch_task(tx, letter).await?,
            _ if !letter.status.is_final() => watch_delivery(tx, letter).await?,
            _ if letter.kind.is_root() => erase_when_quiet(tx, letter).await?,
            _ => None,
        };
        let letter = existing_letter(tx, listed.id).await?;
        tx.put_letter(Letter { due_at, ..letter }).await?;
    }
    Ok(due.len() as i64 == LETTERS_PER_BATCH)
}

/// These three give the next time to look at the letter.
async fn watch_task(tx: &mut Tx, mut task: Letter) -> Result<Option<Time>> {
    let heard_at = task.heard_at.unwrap_or(task.created_at);
    let reason = match task.deadline_at {
        Some(deadline) if deadline <= tx.now => Some("its deadline passed"),
        _ if heard_at + MONTH > tx.now => None,
        _ if task.status.is_final() => Some("nobody reported on it for 30 days"),
        _ => Some("its recipient did not fetch it within 30 days"),
    };
    if let Some(reason) = reason {
        endings::fail(tx, task, Status::Expired, reason).await?;
        return Ok(Some(tx.now + MONTH));
    }

    let mut next = task.deadline_at.map_or(heard_at + MONTH, |deadline| deadline.min(heard_at + MONTH));
    if let Some(span) = stall_span(&task, &tx.settings) {
        let last_seen = tx.mailbox(&task.recipient).await?.last_seen_at;
        // While a question is open, it is the sender's turn.
        let senders_turn = (task.state == Some(State::InputRequired)).then_some(tx.now);
        let sign_at = [last_seen, task.settled_at, senders_turn].into_iter().flatten().fold(heard_at, Time::max);
        if sign_at + span > tx.now {
            next = next.min(sign_at + span);
        } else {
            let (id, recipient) = (task.id, &task.recipient);
            let message = format!(
                "Task {id} is still open, but its recipient ({recipient}) has shown no sign since {sign_at}. \
                 Keep waiting, or cancel it and send it to another agent."
            );
            news::notify(tx, &task.sender, &task, Event::Stalled, message).await?;
            task.stalled = true;
            tx.put_letter(task).await?;
        }
    }
    Ok(Some(next))
}

async fn watch_delivery(tx: &mut Tx, letter: Letter) -> Result<Option<Time>> {
    let expiry = letter.created_at + MONTH;
    let (due, reason) = match letter.deadline_at {
        Some(deadline) if deadline < expiry => (deadline, "its deadline passed"),
        _ => (expiry, "its recipient did not fetch it within 30 days"),
    };
    if due > tx.now {
        return Ok(Some(due));
    }
    let is_root = letter.kind.is_root();
    delivery::give_up(tx, letter, Status::Expired, reason).await?;
    Ok(is_root.then_some(tx.now + MONTH))
}

/// Erases a task's or a note's words 30 days after it has ended and its last letter was read.
async fn erase_when_quiet(tx: &mut Tx, root: Letter) -> Result<Option<Time>> {
    if let Some(later) = Some(root.ended_at + MONTH).filter(|later| *later > tx.now) {
        return Ok(Some(later));
    }
    let id = root.id;
    let mut letters = tx.thread(id).await?;
    letters.push(root);
    let last_touched = |letter: &Letter| match letter.stage.is_unread() || !tx.settings.content_minimized {
        true => tx.now,
        false => [letter.read_at, letter.heard_at].into_iter().flatten().fold(letter.ended_at, Time::max),
    };
    let erase_at = letters.iter().map(last_touched).fold(Time::ZERO, Time::max) + MONTH;
    if erase_at > tx.now {
        return Ok(Some(erase_at));
    }
    tx.erase(id, &letters.iter().map(|letter| letter.id).collect::<Vec<_>>()).await?;
    for letter in letters {
        tx.put_letter(Letter { erased: true, stage: Stage::Gone, ..letter }).await?;
    }
    Ok(None)
}
