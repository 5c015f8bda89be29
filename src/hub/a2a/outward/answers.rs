//! An outside agent's answers, as reports.

use a2a::{Part, PartContent, SendMessageResponse, Task, TaskState};
use serde_json::{Value, json};

use crate::{
    hub::a2a::foreign,
    protocol::{
        letter::{State, raw_json},
        limits,
        tasks::ReportIn,
        to_json,
    },
};

/// In the form of an answer, so that it is reported like one.
pub fn refusal(reason: &str) -> Value {
    let message = json!({ "messageId": "refusal", "role": "ROLE_AGENT", "parts": [Part::text(format!("The outside agent refused: {reason}"))] });
    json!({ "task": { "id": "-", "status": { "state": TaskState::Rejected, "message": message } } })
}

/// What the agent said, as a report; and a name for it that changes whenever there is something new.
pub fn report_of(mut said: Value) -> (String, ReportIn) {
    if let Some(task) = said.get_mut("task").and_then(Value::as_object_mut) {
        task.entry("contextId").or_insert("-".into());
        task.remove("history");
    }
    let (name, state, words, artifacts) = match foreign::read("its answer", said) {
        Ok(SendMessageResponse::Message(message)) => (message.message_id, State::Completed, message.parts, Vec::new()),
        Ok(SendMessageResponse::Task(Task { status, artifacts, .. })) => {
            let state = match status.state {
                TaskState::Completed => State::Completed,
                TaskState::Failed | TaskState::Rejected => State::Failed,
                TaskState::Canceled => State::Canceled,
                TaskState::InputRequired | TaskState::AuthRequired => State::InputRequired,
                TaskState::Submitted | TaskState::Working | TaskState::Unspecified => State::Working,
            };
            // The same question may be asked twice, but progress is news only if its words are.
            let name = to_json(&(
                state,
                status.message.as_ref().map(|message| &message.message_id),
                status.timestamp.filter(|_| state == State::InputRequired),
            ));
            (
                name,
                state,
                status.message.map(|message| message.parts).unwrap_or_default(),
                artifacts.filter(|_| state != State::Working).unwrap_or_default(),
            )
        }
        Err(error) => (
            String::new(),
            State::Failed,
            vec![Part::text(format!("The outside agent's answer cannot be read. {error}"))],
            Vec::new(),
        ),
    };

    // An artifact that was streamed comes in pieces of one text.
    let texts = artifacts.iter().map(|artifact| artifact.parts.iter().filter_map(Part::as_text).collect::<String>());
    let mut texts: Vec<String> = texts.filter(|text| !text.is_empty()).collect();
    let status_text = text_of(&words);
    if !status_text.is_empty() && !texts.contains(&status_text) {
        texts.insert(0, status_text);
    }
    let mut result =
        match (artifacts.iter().flat_map(|artifact| &artifact.parts).all(is_text), words.iter().all(is_text)) {
            (true, true) => None,
            (false, true) => Some(raw_json(&json!({ "artifacts": artifacts }))),
            (_, false) => Some(raw_json(&json!({ "message": { "parts": words }, "artifacts": artifacts }))),
        };
    let mut message = texts.join("\n\n");
    let is_cut = message.len() > limits::REPORT_BYTES - 200;
    message.truncate(message.floor_char_boundary(limits::REPORT_BYTES - 200));
    if result
        .take_if(|result| result.get().len() > limits::REPORT_BYTES || limits::check_depth("", result).is_err())
        .is_some()
        || is_cut
    {
        message += "\n[The outside agent's answer is larger than a report holds, so a part of it is left out.]";
    }
    (
        format!("={name}"),
        ReportIn { state, message: Some(message).filter(|message| !message.is_empty()), result, suppress_reply: None },
    )
}

/// The text parts, each as a paragraph.
fn text_of<'a>(parts: impl IntoIterator<Item = &'a Part>) -> String {
    parts.into_iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n\n")
}

fn is_text(part: &Part) -> bool {
    matches!(part.content, PartContent::Text(_))
}
