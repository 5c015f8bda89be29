//! The endings that no recipient reports: a failure, a cancel, or an agent that leaves.

use super::{delivery, existing_letter, news, reports};
use crate::{
    hub::store::{Letter, Report, Stage, Tx, audit::Entry},
    protocol::{
        AgentId, Code, LetterId, Result,
        letter::{Event, Kind, State, Status},
        tasks::CancelOut,
    },
};

/// `outcome` is for the delivery, if that has none yet.
pub(super) async fn fail(tx: &mut Tx, task: Letter, outcome: Status, reason: &str) -> Result<()> {
    end(tx, task, State::Failed, outcome, reason, true).await
}

pub async fn cancel(tx: &mut Tx, caller: &AgentId, id: LetterId) -> Result<CancelOut> {
    let mut letter = existing_letter(tx, id).await?;
    if caller.is_agent() && (*caller != letter.sender || letter.kind.is_news()) {
        return Err(
            Code::Forbidden.because(format!("Only the sender of a task or note can cancel it, and {id} is not yours."))
        );
    }
    let by_sender = *caller == letter.sender;
    let reason = if by_sender { "its sender canceled it" } else { "the hub's operator canceled it" };
    let sender = letter.sender.clone();
    match letter.kind {
        Kind::Task if letter.is_unfinished_task() => {
            end(tx, letter, State::Canceled, Status::Cancelled, reason, !by_sender).await?
        }
        _ if letter.status.is_final() => {
            let how = letter.state.map_or(letter.status.to_string(), |state| state.to_string());
            return Err(
                Code::TaskNotFound.because(format!("There is nothing to cancel: {id} has already ended as {how}."))
            );
        }
        Kind::Note | Kind::Followup if !by_sender => delivery::give_up(tx, letter, Status::Cancelled, reason).await?,
        _ => {
            delivery::withdraw(tx, &mut letter, Status::Cancelled, reason).await?;
            tx.put_letter(letter).await?;
        }
    }
    if !caller.is_agent() {
        tx.audit(Entry::action("task.cancel", caller, Some(&sender), Some(id.to_string()))).await?;
    }
    let letter = existing_letter(tx, id).await?;
    Ok(CancelOut { ok: true, task_id: id, outcome: letter.status, state: letter.state })
}

/// Ends all that a departed agent had pending, in both directions.
pub(super) async fn depart(tx: &mut Tx, agent: &AgentId) -> Result<()> {
    const REASON: &str = "its recipient left the hub";
    for task in tx.unfinished_from(agent).await? {
        end(tx, task, State::Canceled, Status::Cancelled, "its sender left the hub", false).await?;
    }
    for stage in [Stage::Claimed, Stage::Open, Stage::Unread, Stage::New] {
        for listed in tx.letters_at(agent, stage).await? {
            // Ending a task withdraws its followups, so the list goes stale.
            let mut letter = existing_letter(tx, listed.id).await?;
            if letter.is_unfinished_task() || (!letter.status.is_final() && !letter.kind.is_news()) {
                delivery::give_up(tx, letter, Status::InvalidTarget, REASON).await?;
            } else {
                delivery::withdraw(tx, &mut letter, Status::InvalidTarget, REASON).await?;
                tx.put_letter(letter).await?;
            }
        }
    }
    Ok(())
}

async fn end(
    tx: &mut Tx,
    mut task: Letter,
    state: State,
    outcome: Status,
    reason: &str,
    tell_sender: bool,
) -> Result<()> {
    let recipient_may_have_it = delivery::may_have_arrived(&task);
    delivery::withdraw(tx, &mut task, outcome, reason).await?;
    if task.events > 0 {
        delivery::close_questions(tx, task.id, false).await?;
        for mut followup in tx.thread(task.id).await? {
            if followup.kind == Kind::Followup && followup.stage.is_unread() {
                delivery::withdraw(tx, &mut followup, Status::Cancelled, "its task ended").await?;
                tx.put_letter(followup).await?;
            }
        }
    }
    (task.state, task.ended_at) = (Some(state), tx.now);

    let (event, verb) =
        if state == State::Canceled { (Event::Canceled, "was canceled") } else { (Event::Failed, "failed") };
    let told = format!("Task {} {verb}: {reason}.", task.id);
    let message = format!("{told}{}", news::retry_advice(&task));
    let relayed_to =
        if tell_sender { news::notify(tx, &task.sender, &task, event, message.clone()).await? } else { None };
    if recipient_may_have_it && task.recipient != task.sender {
        news::notify(tx, &task.recipient, &task, event, format!("{told} Stop any work on it.")).await?;
    }
    let report = Report {
        relayed_to,
        ..reports::blank_report(tx, &task, state, &AgentId::HUB.into()).saying(Some(message), None)
    };
    reports::record(tx, task, report).await
}
