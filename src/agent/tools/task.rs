//! `kizuna_task`

use std::time::Instant;

use http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Call, Tool, letter_id, report_text};
use crate::{
    agent::client::{Request, new_key},
    protocol::{
        AgentId, Error, LetterId, Result, Time, cut, is_false,
        letter::{AttemptOutcome, Category, RawJson, State, Status},
        paging::Count,
        tasks::{CancelOut, ReportView, ReportsOut, ReportsQuery, SentOut, SentTask, TaskView, WaitQuery},
        words,
    },
};

/// The latest of each that are listed.
const LISTED_ATTEMPTS: usize = 6;
const LISTED_REPORTS: usize = 8;

words! {
    pub enum Action { Cancel = "cancel", Retry = "retry" }
}

#[derive(Deserialize, JsonSchema, clap::Args)]
pub struct Task {
    /// Leave out for all the tasks that you sent
    pub task_id: Option<String>,
    /// Seconds to wait for it, or for all of them, to end
    #[arg(long, value_name = "SECONDS", value_parser = crate::protocol::time::parse_wait)]
    pub wait: Option<f64>,
    /// cancel it, or retry one that was not delivered
    #[arg(long)]
    pub action: Option<Action>,
    /// next_offset, for the rest of a long answer
    #[arg(long)]
    pub offset: Option<u32>,
}

/// What a task's latest report says.
#[derive(Default, Serialize, JsonSchema)]
pub struct Outcome {
    /// The recipient's words; the hub's, if it ended the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Any JSON, which no host's schema checker accepts as a declared property.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub result: Option<Value>,
    /// The message, with the result after it, is cut here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
    /// The report came after the task had ended another way.
    #[serde(skip_serializing_if = "is_false")]
    pub late: bool,
    /// The words are those of a stranger whom nobody invited.
    #[serde(skip_serializing_if = "is_false")]
    pub guest: bool,
}

/// One task's fields, or with no id `tasks`.
#[derive(Default, Serialize, JsonSchema)]
pub struct Followed {
    #[serde(flatten)]
    pub one: Option<Standing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<Vec<Tried>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<Vec<Step>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks: Option<Vec<Standing>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Standing {
    pub task_id: LetterId,
    pub to: String,
    pub title: String,
    /// The delivery.
    pub status: Status,
    /// The work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Serialize, JsonSchema)]
pub struct Tried {
    pub at: Time,
    pub outcome: AttemptOutcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Step {
    pub at: Time,
    pub state: State,
    pub by: AgentId,
    /// Only its start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Tool for Task {
    const NAME: &str = "task";
    type Output = Followed;

    async fn run(self, call: &mut Call<'_>) -> Result<Followed> {
        let (until, waited) = (call.wait_until(self.wait), self.wait > Some(0.0));
        let mut id = match (&self.task_id, self.action) {
            (Some(id), _) => letter_id("task_id", id)?,
            (None, Some(action)) => return Err(Error::invalid("task_id", format!("is required, to {action} a task"))),
            (None, None) => return Ok(Followed { tasks: Some(all_mine(call, until).await?), ..Followed::default() }),
        };
        if let Some(action) = self.action {
            id = act(call, id, action).await?;
        }
        let mut view = watch(call, id, until, true).await?;
        if !view.kind.is_root()
            && let Some(task) = view.reply_to
        {
            view = watch(call, task, until, true).await?;
        }

        let tried = view.attempts.iter().map(|attempt| Tried {
            at: attempt.attempted_at,
            outcome: attempt.outcome,
            detail: attempt.detail.as_deref().map(brief),
        });
        let attempts: Vec<Tried> = tried.skip(view.attempts.len().saturating_sub(LISTED_ATTEMPTS)).collect();
        let history = if view.report.is_some() { history(call, view.task_id).await? } else { Vec::new() };
        let title = brief(view.summary.as_deref().unwrap_or_default());
        let mut one = Standing {
            task_id: view.task_id,
            to: view.to_name.clone(),
            title,
            status: view.status,
            state: view.state,
            outcome: Outcome::default(),
        };
        call.budget.take(&(&one, &attempts, &history));
        one.outcome = outcome(call, view, self.offset.unwrap_or(0) as usize, waited);
        Ok(Followed { one: Some(one), attempts: Some(attempts), history: Some(history), tasks: None })
    }
}

fn brief(text: &str) -> String {
    cut(text, 100).to_owned()
}

/// Gives the task to look at afterwards.
async fn act(call: &mut Call<'_>, id: LetterId, action: Action) -> Result<LetterId> {
    let (client, request) =
        (call.hub().await?, Request::new(Method::POST, &format!("/api/v1/tasks/{id}/{action}"), &Map::new()));
    if action == Action::Cancel {
        return Ok(client.call::<CancelOut>(request.with_key(new_key())).await?.task_id);
    }
    let due: TaskView = client.call(request).await?;
    call.hint(if due.task_id == id {
        "It is still queued, and is tried as soon as it can be.".to_owned()
    } else {
        format!("Sent again, as {}.", due.task_id)
    });
    if due.may_have_arrived == Some(true) {
        call.hint("An earlier attempt may have arrived, so the recipient may see it twice.");
    }
    Ok(due.task_id)
}

async fn history(call: &mut Call<'_>, id: LetterId) -> Result<Vec<Step>> {
    let (client, path) = (call.hub().await?, format!("/api/v1/tasks/{id}/result"));
    let mut reports: ReportsOut = client.get(&path, &ReportsQuery { offset: Count(None), brief: true }).await?;
    if reports.items.len() < reports.total {
        reports = client
            .get(&path, &ReportsQuery { offset: Count(Some((reports.total - LISTED_REPORTS) as i64)), brief: true })
            .await?;
    }
    let earlier = reports.items.len().saturating_sub(LISTED_REPORTS);
    let step = |report: ReportView| Step {
        at: report.reported_at,
        state: report.state,
        by: report.reported_by,
        message: report.message.as_deref().map(brief),
    };
    Ok(reports.items.into_iter().skip(earlier).map(step).collect())
}

fn waiting(path: &str, wait: f64) -> Request {
    Request::get(path, &WaitQuery { wait: Some(wait), or_mail: true, until_end: false })
}

fn is_going(state: State) -> bool {
    state.category() == Category::InProgress
}

/// The task once it is interrupted or has ended, mail has come for the caller, or the time is up.
pub(super) async fn watch(call: &mut Call<'_>, id: LetterId, until: Instant, look_first: bool) -> Result<TaskView> {
    let path = format!("/api/v1/tasks/{id}");
    let is_news = |view: &TaskView| view.mail_arrived || view.state.map_or(view.finalized, |state| !is_going(state));
    call.poll(until, look_first, |wait| waiting(&path, wait), is_news).await
}

pub(super) fn how_to_wait(call: &Call, id: LetterId) -> String {
    call.how("task", &[("task_id", id.to_string().into()), ("wait", call.usual_wait())])
}

fn hint_mail_arrived(call: &mut Call) {
    call.hint(format!(
        "A task or question has come for you, and its sender may be waiting. See to that first: {}.",
        call.how("inbox", &[])
    ));
}

/// Shows the task's latest report, and says what to do next.
pub(super) fn outcome(call: &mut Call, view: TaskView, offset: usize, waited: bool) -> Outcome {
    let (id, task_id) = (view.task_id, ("task_id", Value::from(view.task_id.to_string())));
    let is_sender = call.caller.as_ref().is_some_and(|(name, _)| *name != view.to_name || view.from == view.to);
    if view.mail_arrived {
        hint_mail_arrived(call);
    }
    match view.state {
        Some(State::InputRequired) if is_sender => {
            call.hint(format!(
                "The message is a question for you. Answer it: {}.",
                call.how("reply", &[task_id.clone(), ("message", "...".into())])
            ));
        }
        Some(state) if is_going(state) && waited => {
            call.hint(format!("No answer yet, and the task goes on. To keep waiting: {}.", how_to_wait(call, id)))
        }
        Some(State::Failed) | None if matches!(view.status, Status::Failed | Status::Expired) => {
            call.hint(format!(
                "To send it again: {}.",
                call.how("task", &[task_id.clone(), ("action", "retry".into())])
            ));
        }
        _ => {}
    }
    // A question that has been answered is history.
    let Some(report) = view.report.filter(|report| report.late || Some(report.state) == view.state) else {
        return Outcome::default();
    };
    if report.erased {
        call.hint("Its message and result were erased, 30 days after it was last read.");
    }
    if report.unread_followups > 0 && is_sender {
        call.hint(format!(
            "The recipient had not read {} of your followups when it wrote this.",
            report.unread_followups
        ));
    }
    let outcome = show(call, report, offset);
    if let Some(offset) = outcome.next_offset {
        call.hint(format!(
            "The answer is cut. For the rest: {}.",
            call.how("task", &[task_id, ("offset", offset.into())])
        ));
    }
    outcome
}

/// The report whole if there is room, and else as one text in pieces. Its letter then counts as read.
fn show(call: &mut Call, report: ReportView, offset: usize) -> Outcome {
    note_shown(call, &report);
    let whole = whole_of(&report);
    if offset == 0 && call.budget.take(&whole) {
        return whole;
    }
    let (piece, next_offset) = call.budget.take_text(&report_text(report.message, report.result.as_ref()), offset);
    Outcome { message: Some(piece), result: None, next_offset, late: report.late, guest: report.guest }
}

fn whole_of(report: &ReportView) -> Outcome {
    Outcome {
        message: report.message.clone(),
        result: report.result.as_ref().map(as_value),
        next_offset: None,
        late: report.late,
        guest: report.guest,
    }
}

fn note_shown(call: &mut Call, report: &ReportView) {
    if report.guest {
        call.warn_of_guest();
    }
    call.shown.extend(report.relayed_to.filter(|_| report.unread));
}

/// A result with a number too long to survive parsing is given as its JSON text instead.
fn as_value(json: &RawJson) -> Value {
    let has_long_number = json.get().split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > 18);
    serde_json::from_str(json.get()).ok().filter(|_| !has_long_number).unwrap_or_else(|| json.get().into())
}

async fn all_mine(call: &mut Call<'_>, until: Instant) -> Result<Vec<Standing>> {
    let is_news = |sent: &SentOut| {
        sent.mail_arrived || sent.unfinished.is_empty() || sent.unfinished.iter().any(|task| !is_going(task.state))
    };
    let sent = call.poll(until, true, |wait| waiting("/api/v1/me/tasks", wait), is_news).await?;
    if sent.mail_arrived {
        hint_mail_arrived(call);
    }
    if sent.unfinished_total > 0 {
        call.hint(format!(
            "{} have not ended. To wait for them: {}.",
            sent.unfinished_total,
            call.how("task", &[("wait", call.usual_wait())])
        ));
    }
    let standing = |task: &SentTask| Standing {
        task_id: task.task_id,
        to: task.to_name.clone(),
        title: brief(task.summary.as_deref().unwrap_or_default()),
        status: task.status,
        state: Some(task.state),
        outcome: Outcome::default(),
    };
    // Every task is listed before any gets its answer, the finished ones first in the budget as they are few.
    let finished = call.budget.take_leading(sent.finished.iter().map(standing));
    let unfinished = call.budget.take_leading(sent.unfinished.iter().map(standing));
    if (unfinished.len() as i64) < sent.unfinished_total {
        call.hint(format!("Only the oldest {} of those are listed.", unfinished.len()));
    }
    let mut tasks = Vec::new();
    let mut held_back = false;
    for (mut listed, task) in
        unfinished.into_iter().zip(&sent.unfinished).chain(finished.into_iter().zip(&sent.finished))
    {
        match task.report.as_ref().map(|report| (report, whole_of(report))) {
            Some((report, whole)) if call.budget.take(&whole) => {
                note_shown(call, report);
                listed.outcome = whole;
            }
            Some(_) => held_back = true,
            None => {}
        }
        tasks.push(listed);
    }
    if held_back {
        call.hint("Some answers are too long for this list: ask for each by its task_id.");
    }
    Ok(tasks)
}
