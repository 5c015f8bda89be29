//! `kizuna_reply`

use http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Tool, letter_id, report_text, send, task};
use crate::{
    agent::client::{Request, new_key},
    protocol::{
        Code, Error, LetterId, Result, is_false,
        letter::{RawJson, State, raw_json},
        limits,
        tasks::{ContentIn, ReportIn, ReportOut, SendIn},
    },
};

#[derive(Deserialize, JsonSchema, clap::Args)]
pub struct Reply {
    /// From the letter
    pub task_id: String,
    /// Your answer, in full
    pub message: Option<String>,
    /// Default completed. input-required asks the sender a question; working reports progress
    #[arg(long)]
    #[schemars(extend("enum" = ["completed", "failed", "input-required", "working", "canceled"]))]
    pub state: Option<State>,
    /// Structured data, as JSON text
    #[arg(long)]
    pub result: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Replied {
    pub task_id: LetterId,
    pub state: State,
    /// The task had ended another way; the reply was still passed on.
    #[serde(skip_serializing_if = "is_false")]
    pub late: bool,
}

impl Tool for Reply {
    const NAME: &str = "reply";
    type Output = Replied;

    async fn run(self, call: &mut Call<'_>) -> Result<Replied> {
        let id = letter_id("task_id", &self.task_id)?;
        // Completing cannot be undone, so it is never the effect of saying nothing.
        if (&self.message, &self.result, self.state) == (&None, &None, None) {
            return Err(Error::invalid(
                "message",
                "is missing. Give your answer, or a state if there is nothing to say",
            ));
        }
        limits::check_bytes("message", self.message.as_deref().unwrap_or_default(), limits::REPORT_BYTES)?;
        limits::check_bytes("result", self.result.as_deref().unwrap_or_default(), limits::REPORT_BYTES)?;
        // Text that is not JSON is kept too, as a string.
        let result: Option<RawJson> =
            self.result.map(|text| serde_json::from_str(&text).unwrap_or_else(|_| raw_json(&text)));
        let report = ReportIn {
            state: self.state.unwrap_or(State::Completed),
            message: self.message,
            result,
            suppress_reply: None,
        };
        let request = Request::new(Method::POST, &format!("/api/v1/tasks/{id}/result"), &report).with_key(new_key());
        let replied = match call.hub().await?.call::<ReportOut>(request).await {
            Ok(reported) => Ok(reported_on(call, &reported)),
            Err(refusal) => match refusal.detail("own_task") {
                Some(task) => follow_up(call, letter_id("task_id", task)?, report).await,
                None => Err(refusal),
            },
        };
        replied.map_err(|error| match (error.code, error.detail("to"), error.detail("task_id")) {
            (Code::TaskEnded, Some(to), Some(task)) => {
                let send = call.how("send", &[("to", to.into()), ("body", "...".into()), ("reply_to", task.into())]);
                error.and(format!("Your message was not sent. To go on with the conversation: {send}, with note set if it needs no answer."))
            }
            _ => error,
        })
    }
}

fn reported_on(call: &mut Call, reported: &ReportOut) -> Replied {
    if reported.late {
        call.hint(
            "The task had already been canceled or had failed. Your reply is kept, marked late. Do no more work on it.",
        );
    } else if reported.state == State::InputRequired {
        call.hint(format!(
            "The answer will come as a followup: {}.",
            call.how("inbox", &[("wait", call.usual_wait())])
        ));
    }
    if reported.unread_followups > 0 {
        call.hint(format!(
            "The sender has added to this task, and you have not read that: {}.",
            call.how("inbox", &[])
        ));
    }
    Replied { task_id: reported.task_id, state: reported.state, late: reported.late }
}

/// The caller sent this task, so its reply answers a question or adds to the task.
async fn follow_up(call: &mut Call<'_>, task_id: LetterId, report: ReportIn) -> Result<Replied> {
    if matches!(report.state, State::Canceled | State::Failed) {
        let cancel = call.how("task", &[("task_id", task_id.to_string().into()), ("action", "cancel".into())]);
        return Err(Error::invalid(
            "state",
            format!("this is your own task, so a reply only adds to it. To end it: {cancel}"),
        ));
    }
    let text = report_text(report.message, report.result.as_ref());
    if text.is_empty() {
        return Err(Error::invalid("message", "is required, to answer a question about your own task"));
    }
    let content = ContentIn { body: raw_json(&text), title: None, format: None, priority: None, deadline: None };
    let sent = send::submit(
        call,
        &SendIn { to: None, from: None, content, reply_to: Some(task_id), note: None, parent: None },
        None,
    )
    .await?;
    call.hint(format!("Sent as a followup. To wait for the result: {}.", task::how_to_wait(call, task_id)));
    Ok(Replied { task_id, state: sent.state.unwrap_or(State::Working), late: false })
}
