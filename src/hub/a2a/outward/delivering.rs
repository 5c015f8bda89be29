//! Handing a letter to an outside agent, as a message or a cancel.

use std::time::Instant;

use a2a::Part;
use serde_json::{Value, json};

use super::{
    answers::refusal,
    remote::{self, Operation, Said},
    tracking::track,
};
use crate::{
    hub::{
        Hub,
        a2a::foreign,
        store::{Agent, Endpoint, Letter, OutwardTask},
    },
    protocol::{
        Result,
        letter::{Attempt, AttemptOutcome, Content, Format, Kind},
    },
};

/// One attempt to hand a letter over.
pub async fn deliver(
    hub: &Hub,
    agent: &Agent,
    endpoint: &Endpoint,
    letter: &Letter,
    content: &Content,
) -> Result<Attempt> {
    let (started, task_id, id) = (Instant::now(), letter.task_id(), letter.id.to_string());
    let (tracked, linked) = {
        let mut reader = hub.store.read().await?;
        let earlier =
            reader.letter(letter.reply_to.unwrap_or_default()).await?.filter(|earlier| earlier.recipient == agent.id);
        (
            reader.row::<OutwardTask>(&task_id).await?,
            reader.row::<OutwardTask>(&earlier.map(|earlier| earlier.id).unwrap_or_default()).await?,
        )
    };
    let remote_id = tracked.as_ref().and_then(|tracked| tracked.remote_id.as_deref());
    let context = linked.and_then(|linked| linked.context);
    let operation = match letter.kind {
        // It was taken, and only our own record of that was cut short.
        _ if tracked.as_ref().is_some_and(|tracked| tracked.sent_through >= letter.id) => None,
        Kind::Task | Kind::Note => Some(Operation::Send(message(&id, content, None, context), &id)),
        Kind::Followup if remote_id.is_some() => Some(Operation::Send(message(&id, content, remote_id, context), &id)),
        Kind::Followup => {
            let reason = "The outside agent answered with no task that a followup could continue.";
            return Ok(hub.attempt(AttemptOutcome::Http4xx, started, Some(reason.to_owned())));
        }
        // The only notice that a recipient gets is that its task has ended.
        Kind::Notice => remote_id.map(Operation::Cancel),
        Kind::Question | Kind::Result => None,
    };
    let said = match operation {
        Some(operation) => Some(remote::call(hub, agent, endpoint, operation).await),
        None => None,
    };
    let unreported = match said {
        Some(Said::Trouble(answer)) => return Ok(hub.failed_attempt(&answer, started, letter.guest)),
        Some(Said::Result(result)) if matches!(letter.kind, Kind::Task | Kind::Followup) => Some(result),
        Some(Said::Refusal(reason)) if letter.kind == Kind::Task => Some(refusal(&reason)),
        // The task itself goes on, and its sender is told once the ladder has run out.
        Some(Said::Refusal(reason)) if letter.kind != Kind::Notice => {
            return Ok(hub.attempt(AttemptOutcome::Http4xx, started, Some(reason)));
        }
        _ => None,
    };
    if let Some(said) = unreported {
        let letter_id = letter.id;
        hub.store.write(async move |tx| track(tx, task_id, letter_id, said).await).await?;
    }
    hub.saw(&agent.id).await;
    Ok(hub.attempt(AttemptOutcome::Ack, started, None))
}

/// A JSON body that is an A2A message keeps its parts. Any other body becomes one part.
fn message(id: &str, content: &Content, task: Option<&str>, context: Option<String>) -> Value {
    let json = serde_json::from_str::<Value>(&content.text()).ok().filter(|_| content.format == Format::Json);
    let mut message = match json {
        Some(own) if foreign::read_message(own.clone()).is_ok() => own,
        Some(data) => json!({ "parts": [Part::data(data)] }),
        None => json!({ "parts": [Part::text(content.text())] }),
    };
    let members = message.as_object_mut().expect("an object");
    members.retain(|key, _| ["parts", "metadata", "extensions"].contains(&key.as_str()));
    let ours = [
        ("messageId", Some(id.to_owned())),
        ("role", Some("ROLE_USER".to_owned())),
        ("taskId", task.map(str::to_owned)),
        ("contextId", context),
    ];
    members.extend(ours.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.into()))));
    message
}
