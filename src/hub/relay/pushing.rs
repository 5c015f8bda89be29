//! The order of webhook attempts, and the retry ladder.

use std::{sync::Arc, time::Duration};

use super::{delivery, existing_letter};
use crate::{
    hub::store::{Admission, Agent, Letter, Stage, Tx},
    protocol::{
        AgentId, LetterId, Result, Time,
        letter::{Attempt, AttemptOutcome, Status},
        secret::random_bytes,
        settings::Settings,
    },
};

/// How an attempt went, for the letter with this id.
pub enum Finished {
    Attempt { letter: LetterId, attempt: Attempt, read: bool },
    Damaged(LetterId),
}

pub enum Next {
    Push(Box<Letter>, Arc<Agent>),
    /// The lane is released, and its agent's webhook should be probed.
    Probe(Arc<Agent>),
    /// The lane is released, or has passed to another hub.
    Rest,
}

/// A lease outlasts the longest attempt, with room for the commit that follows it.
pub fn lease_end(now: Time, settings: &Settings) -> Time {
    now + settings.ack_timeout_s.seconds() + Duration::from_secs(20)
}

/// Records the attempt that a lane has just made and picks its next letter, in one commit.
pub async fn advance(
    tx: &mut Tx,
    lane: &AgentId,
    lease: &str,
    finished: Option<Finished>,
    go_on: bool,
) -> Result<Next> {
    let is_held = tx.renew_lease(lane, lease, lease_end(tx.now, &tx.settings)).await?;
    match finished {
        // A receipt is true whoever got it, but a hub that lost its lease has no say in a failure.
        Some(Finished::Attempt { letter, attempt, read }) if is_held || attempt.outcome == AttemptOutcome::Ack => {
            finish(tx, letter, attempt, read).await?;
        }
        Some(Finished::Damaged(letter)) => delivery::damaged(tx, letter).await?,
        _ => {}
    }
    if !is_held {
        return Ok(Next::Rest);
    }
    let agent = tx.agent(lane).await?.filter(|agent| agent.has_working_token() && agent.webhook_url.is_some());
    let (next, again) = match agent {
        _ if !go_on => (Next::Rest, Some(tx.now)),
        Some(agent) if agent.admission == Admission::Probing => (Next::Probe(agent), None),
        Some(agent) if agent.admission == Admission::Active => match pick(tx, lane).await? {
            Ok(letter) => return Ok(Next::Push(Box::new(letter), agent)),
            Err(retry_at) => (Next::Rest, retry_at),
        },
        // Its letters wait. Putting the agent back in service wakes the lane.
        _ => (Next::Rest, None),
    };
    tx.release_lane(lane, again).await?;
    Ok(next)
}

/// The next letter, marked as being delivered; or else when a retry falls due.
async fn pick(tx: &mut Tx, lane: &AgentId) -> Result<Result<Letter, Option<Time>>> {
    make_due(tx, lane, tx.now).await?;
    loop {
        let mut letter = match tx.first_to_push(lane).await? {
            Some(letter) if letter.push_at == Some(Time::ZERO) => letter,
            waiting => return Ok(Err(waiting.and_then(|letter| letter.push_at))),
        };
        match first_about_same_task(tx, &letter).await? {
            Some(earlier) if earlier.push_at != Some(Time::ZERO) => {
                letter.push_at = earlier.push_at;
                tx.put_letter(letter).await?;
            }
            earlier => {
                let letter = Letter { status: Status::Delivering, ..earlier.unwrap_or(letter) };
                tx.put_letter(letter.clone()).await?;
                return Ok(Ok(letter));
            }
        }
    }
}

/// An earlier letter about the same task that has still to go to the same recipient.
async fn first_about_same_task(tx: &mut Tx, letter: &Letter) -> Result<Option<Letter>> {
    if letter.kind.is_root() {
        return Ok(None);
    }
    let task = existing_letter(tx, letter.task_id()).await?;
    let mut related = [task].into_iter().chain(tx.thread(letter.task_id()).await?);
    Ok(related.find(|other| other.id < letter.id && other.recipient == letter.recipient && other.push_at.is_some()))
}

/// Lets go the letters that were held back behind this one, which is about to stop waiting for its retry.
pub(super) async fn release_held(tx: &mut Tx, letter: &Letter) -> Result<()> {
    if letter.status != Status::WaitRetry {
        return Ok(());
    }
    for held in tx.thread(letter.task_id()).await? {
        if held.status == Status::Queued && held.push_at > Some(Time::ZERO) && held.recipient == letter.recipient {
            tx.wake_lane(&held.recipient);
            tx.put_letter(Letter { push_at: Some(Time::ZERO), ..held }).await?;
        }
    }
    Ok(())
}

/// Makes the retries that fall due by `until` ready now. True if there were any.
pub(super) async fn make_due(tx: &mut Tx, lane: &AgentId, until: Time) -> Result<bool> {
    let due = tx.retries_due(lane, until).await?;
    let any = !due.is_empty();
    for letter in due {
        tx.put_letter(Letter { status: Status::Queued, push_at: Some(Time::ZERO), ..letter }).await?;
    }
    Ok(any)
}

async fn finish(tx: &mut Tx, id: LetterId, attempt: Attempt, read: bool) -> Result<()> {
    // It may have been cancelled, or fetched from the mailbox, while the attempt ran.
    let Some(mut letter) = tx.letter(id).await?.filter(|letter| !letter.status.is_final()) else { return Ok(()) };
    let outcome = attempt.outcome;
    let attempts = delivery::add_attempt(&mut letter, attempt);
    if outcome == AttemptOutcome::Ack {
        delivery::receive(tx, &mut letter, read).await?;
    } else if letter.push_at.is_some() {
        letter.status = Status::WaitRetry;
        let Some(step) = tx.settings.retry_ladder_s.get(attempts - 1) else {
            let reason = format!("its recipient's webhook failed {attempts} times, the last with {outcome}");
            return delivery::give_up(tx, letter, Status::Failed, &reason).await;
        };
        let jitter = i64::from(tx.settings.jitter_s.count());
        let shift = i64::from(u32::from_le_bytes(random_bytes())) % (2 * jitter + 1) - jitter;
        letter.push_at = Some(tx.now + Duration::from_secs((i64::from(*step) + shift).max(1) as u64));
    }
    tx.put_letter(letter).await
}

/// Moves an agent's undelivered letters to its new webhook, or back to its mailbox alone.
pub(super) async fn reroute(tx: &mut Tx, agent: &Agent) -> Result<()> {
    let push_at = agent.webhook_url.as_ref().map(|_| Time::ZERO);
    for letter in tx.letters_at(&agent.id, Stage::New).await? {
        if !letter.status.is_final() {
            tx.put_letter(Letter { status: Status::Queued, push_at, ..letter }).await?;
        }
    }
    Ok(())
}
