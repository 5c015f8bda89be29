//! A recipient's reports on a task: progress, a question, or the result.

use serde_json::json;

use super::{content::name_of, delivery, news, sending::Author};
use crate::{
    hub::store::{Letter, Report, Stage, Tx, audit::Entry},
    protocol::{
        AgentId, Code, Digest, Error, LetterId, Result,
        audit::RecordType,
        letter::{Kind, News, NewsKind, State},
        limits,
        tasks::{Relayed, ReportIn, ReportOut},
        time::MONTH,
    },
};

/// Checks what needs no rows.
pub fn check(input: &ReportIn) -> Result<()> {
    if input.state == State::Submitted {
        return Err(Error::invalid("state", "must be working, input-required, completed, failed or canceled"));
    }
    limits::check_bytes("message", input.message.as_deref().unwrap_or_default(), limits::REPORT_BYTES)?;
    input.result.iter().try_for_each(|result| {
        limits::check_bytes("result", result.get(), limits::REPORT_BYTES)?;
        limits::check_depth("result", result)
    })
}

/// The original answers 422, not 404, for a report on a task that it does not know.
pub fn unknown_task(id: impl std::fmt::Display) -> Error {
    Error::invalid("task_id", format!("there is no task {id} on this hub"))
}

pub async fn report(tx: &mut Tx, caller: &AgentId, id: LetterId, input: ReportIn) -> Result<ReportOut> {
    let mut task = reportable_task(tx, caller, id).await?;
    let result = input.result.as_ref().map(|result| result.get().to_owned());
    let digest = Digest::of(result.as_deref().unwrap_or_default());
    if let (true, Some(last)) = (task.answered, task.report) {
        let same = |last: &Report| {
            (last.state, last.digest) == (input.state, digest) && (last.erased || last.message == input.message)
        };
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
        unread_followups =
            thread.iter().filter(|letter| letter.kind == Kind::Followup && letter.read_at.is_none()).count();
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
        Some(recipient) => news::tell(tx, Author::agent(&recipient), &task.sender, &news).await?,
        None => None,
    };
    let report = Report {
        relayed_to,
        late,
        unread_followups: unread_followups as i64,
        size: [&news.message, &result].iter().flat_map(|text| text.as_ref()).map(|text| text.len() as i64).sum(),
        digest,
        message: news.message,
        result,
        ..blank_report(tx, &task, state, caller)
    };
    let receipt = receipt(&task, &report);
    record(tx, task, report).await?;
    Ok(receipt)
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
    match task.events < limits::TASK_EVENTS {
        true => Ok(()),
        false => Err(Code::TaskConflict.because(format!(
            "Task {} has had {} reports and followups, which is the limit. End it, and go on in a new task.",
            task.id,
            limits::TASK_EVENTS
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
        digest: Digest::of(""),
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
        attempt_count: 0,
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
