//! A recipient's reports on a task: progress, a question, or the result.

use serde_json::json;

use super::{content::name_of, delivery, news, sending::Author};
use crate::{
    hub::store::{Letter, Report, Stage, Tx, audit::Entry},
    protocol::{
        AgentId, Code, Digest, Error, LetterId, Result,
        audit::RecordType,
        letter::{Kind, News, NewsKind, State, Status},
        limits,
        tasks::{Relayed, ReportIn, ReportOut},
        time::MONTH,
    },
};

/// The original answers 422, not 404, for a report on a task that it does not know.
pub fn unknown_task(id: impl std::fmt::Display) -> Error {
    Error::invalid("task_id", format!("there is no task {id} on this hub"))
}

pub async fn report(tx: &mut Tx, caller: &AgentId, id: LetterId, input: ReportIn) -> Result<ReportOut> {
    let mut task = reportable_task(tx, caller, id).await?;
    let result = input.result.as_ref().map(|result| result.get().to_owned());
    if let (true, Some(last)) = (task.answered, task.report) {
        let digests = [&input.message, &result].map(|text| Report::digest_of(text.as_deref()));
        let same = |last: &Report| last.state == input.state && [last.message_digest, last.digest] == digests;
        return match tx.read().await?.report(last).await?.filter(same) {
            Some(last) => Ok(receipt(&task, &last)),
            None => Err(ended(tx, &task, &task.sender).await),
        };
    }
    let (state, late) = (input.state, !task.is_unfinished_task());
    if !state.is_final() {
        check_events(&task)?;
    }

    delivery::receive(tx, &mut task, true).await?;
    let mut unread_followups = 0;
    // Without earlier events there is no thread, which spares the common case a query.
    if task.events > 0 && !late {
        if state.is_final() {
            delivery::close_questions(tx, task.id, false).await?;
        }
        let thread = tx.thread(task.id).await?;
        unread_followups = thread
            .iter()
            .filter(|letter| {
                letter.kind == Kind::Followup && letter.read_at.is_none() && letter.status != Status::Cancelled
            })
            .count();
    }
    if !late {
        task.state = Some(state);
    }
    if state.is_final() && !late {
        (task.stage, task.ended_at) = (Stage::Done, tx.now);
    }
    // A late report on an erased task is erased in its turn.
    task.due_at.get_or_insert(tx.now + MONTH);
    (task.events, task.answered, task.heard_at) = (task.events + 1, state.is_final(), Some(tx.now));

    let news = News {
        kind: if state == State::InputRequired && !late { NewsKind::Question } else { NewsKind::Result },
        task_id: task.id,
        state: Some(state),
        message: input.message,
        result: input.result,
        reported_by: task.recipient.clone(),
        reported_at: tx.now,
        event: None,
        late,
        unread_followups: Some(unread_followups).filter(|unread| *unread > 0),
    };
    let is_relayed = state == State::InputRequired || (state.is_final() && input.suppress_reply != Some(true));
    let relayed_to = match tx.agent(&task.recipient).await?.filter(|_| is_relayed) {
        Some(recipient) => news::tell(tx, Author::agent(&recipient), &task.sender, &task, &news).await?,
        None => None,
    };
    let report = Report {
        relayed_to,
        late,
        unread_followups: unread_followups as i64,
        ..blank_report(tx, &task, state, caller).saying(news.message, result)
    };
    task.event_bytes += report.size;
    let receipt = receipt(&task, &report);
    record(tx, task, report).await?;
    Ok(receipt)
}

/// A worker takes a task that nobody has read. It then counts as read and `working`, and is listed for no other reader.
pub async fn claim(tx: &mut Tx, caller: &AgentId, id: LetterId) -> Result<ReportOut> {
    let (task, agent) = (super::existing_letter(tx, id).await?, super::existing_agent(tx, caller).await?);
    if task.recipient != *caller || !agent.trusts(&task) {
        return Err(Code::Forbidden.because(format!(
            "Only the recipient of {id} can claim it, and a guest's task only if accept_from names the guest."
        )));
    }
    if !task.is_unfinished_task() || !task.stage.is_unread() {
        return Err(
            Code::TaskConflict.because(format!("{id} is not a task that is still unread, so it cannot be claimed."))
        );
    }
    let claimed =
        report(tx, caller, id, ReportIn { state: State::Working, message: None, result: None, suppress_reply: None })
            .await?;
    let task = super::existing_letter(tx, id).await?;
    tx.put_letter(Letter { stage: Stage::Claimed, ..task }).await?;
    Ok(claimed)
}

async fn reportable_task(tx: &mut Tx, caller: &AgentId, id: LetterId) -> Result<Letter> {
    let letter = tx.letter(id).await?.ok_or_else(|| unknown_task(id))?;
    super::check_party(caller, &letter)?;
    if !matches!(letter.kind, Kind::Task | Kind::Followup | Kind::Question) {
        let refusal = Error::invalid("task_id", format!("{id} is a {}, which cannot be answered.", letter.kind));
        return Err(refusal.and("To say more, send a new task or note."));
    }
    let task = super::existing_letter(tx, letter.task_id()).await?;
    if caller.is_agent() && *caller != task.recipient {
        let refusal = format!(
            "Only the recipient of {0} can report on it. As its sender, send a followup with reply_to {0}.",
            task.id
        );
        return Err(Code::Forbidden.because(refusal).with_details(json!({ "own_task": task.id })));
    }
    Ok(task)
}

pub(super) fn check_events(task: &Letter) -> Result<()> {
    match task.events < limits::TASK_EVENTS && task.event_bytes < limits::TASK_EVENT_BYTES {
        true => Ok(()),
        false => Err(Code::TaskConflict.because(format!(
            "Task {} has had {} reports and followups, or {} MiB of them, which is the limit. End it, and go on in a new task.",
            task.id,
            limits::TASK_EVENTS,
            limits::TASK_EVENT_BYTES >> 20
        ))),
    }
}

/// The refusal of more words on a finished task. It names `other`, to whom the conversation can go on.
pub(super) async fn ended(tx: &mut Tx, task: &Letter, other: &AgentId) -> Error {
    let (id, state) = (task.id, task.state.unwrap_or(State::Completed));
    match tx.agent(other).await {
        Ok(agent) => Code::TaskEnded.because(format!("Task {id} has already ended as {state}.")).with_details(
            json!({ "task_id": id, "state": state, "to": other, "name": name_of(other, agent.as_deref()) }),
        ),
        Err(fault) => fault,
    }
}

/// For `Report::saying` to fill in.
pub(super) fn blank_report(tx: &mut Tx, task: &Letter, state: State, by: &AgentId) -> Report {
    Report {
        id: tx.next_id(),
        task: task.id,
        state,
        reported_by: by.clone(),
        reported_at: tx.now,
        relayed_to: None,
        late: false,
        unread_followups: 0,
        erased: false,
        size: 0,
        digest: Digest::default(),
        message_digest: Digest::default(),
        message: None,
        result: None,
    }
}

/// Stores a report with its audit record, and the task as it now stands.
pub(super) async fn record(tx: &mut Tx, mut task: Letter, report: Report) -> Result<()> {
    let entry = Entry {
        record_type: RecordType::Report,
        outcome: report.state.into(),
        actor: &report.reported_by,
        subject: Some(task.shown_sender()),
        letter: Some(&task),
        attempts: &[],
        digest: Some(report.digest),
        note: report.late.then(|| "late".to_owned()),
        demo: task.demo,
    };
    tx.audit(entry).await?;
    // Late progress says less than the ending that it would hide.
    if !report.late || report.state.is_final() {
        task.report = Some(report.id);
    }
    tx.add_report(report);
    tx.put_letter(task).await
}

fn receipt(task: &Letter, report: &Report) -> ReportOut {
    ReportOut {
        ok: true,
        task_id: task.id,
        state: report.state,
        category: report.state.category(),
        recorded_at: report.reported_at,
        relayed: report.relayed_to.map(|task_id| Relayed { task_id, to: task.sender.clone() }),
        late: report.late,
        unread_followups: report.unread_followups as usize,
    }
}
