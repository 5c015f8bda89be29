//! `SendMessage`: a message becomes a task, or with a `taskId` a followup. Its JSON is the letter's body, untouched.

use a2a::{A2AError, Message, SendMessageConfiguration, SendMessageResponse};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    card,
    fault::{Outcome, invalid},
    foreign,
    operations::{Answer, Call, history_length, one},
    push,
    timeline::Timeline,
};
use crate::{
    hub::{
        http::{Sent, take_send_allowance},
        relay::{
            content::Sealed,
            repeat,
            sending::{self, Outgoing},
        },
        store::{InwardTask, Letter, Needs, Tx},
    },
    protocol::{
        Code, LetterId, Time, cut, from_json,
        letter::{Category, RawJson, State},
        limits,
        names::{Address, fold},
        tasks::ContentIn,
    },
};

#[derive(Deserialize)]
struct Params {
    message: RawJson,
    configuration: Option<Value>,
}

fn has_paused(state: State) -> bool {
    state.category() != Category::InProgress
}

pub async fn send(call: Call, params: &RawValue, sent: Sent, streams: bool) -> Outcome<Answer> {
    let Params { message: body, configuration } = from_json(params.get().as_bytes())?;
    let message = foreign::read_message(from_json(body.get().as_bytes())?)?;
    let configuration: SendMessageConfiguration =
        foreign::read("configuration", configuration.unwrap_or_else(|| serde_json::Map::new().into()))?;
    let history = history_length(configuration.history_length)?;
    card::check_input_modes(&call.agent, &message)?;
    limits::check_chars("message.contextId", message.context_id.as_deref().unwrap_or_default(), limits::KEY_CHARS)?;

    let earlier = match &message.task_id {
        Some(id) => Some(Box::pin(call.own_task(id)).await?),
        None => None,
    };
    if earlier.as_ref().zip(message.context_id.as_ref()).is_some_and(|(task, context)| task.context != *context) {
        return Err(invalid("message.contextId", "is not the context of that task"));
    }
    let task_id = earlier.as_ref().map(|task| task.letter.id);
    // Before the message is stored, so that a caller with too many waits is refused without having sent it.
    let blocks = !streams && configuration.return_immediately != Some(true);
    let mut wait = if blocks { Some(call.wait().await?) } else { None };
    let (id, stored_at) = store(&call, &message, body, task_id, &configuration, sent).await?;

    let mut timeline = match (task_id, stored_at) {
        // All that there is to know of a new task is at hand.
        (None, Some(created_at)) => {
            let context = message.context_id.clone().unwrap_or_else(|| id.to_string());
            Timeline::new(Letter { id, created_at, ..Letter::default() }, context).opened_by(message)
        }
        _ => Box::pin(call.current_task(&task_id.unwrap_or(id).to_string())).await?,
    };
    if let Some(wait) = &mut wait {
        while !has_paused(timeline.state()) && !Box::pin(call.next_events(wait, &mut timeline)).await?.is_empty() {}
    }
    drop(wait);
    if streams {
        return Ok(call.stream(timeline, history, has_paused));
    }
    // A send that does not wait has news only if it is a repeat, and its caller may have given up on this copy.
    if blocks {
        call.mark_read(&mut timeline);
    }
    Ok(one(match timeline.bare_message.take().filter(|_| task_id.is_none()) {
        Some(message) => SendMessageResponse::Message(message),
        None => SendMessageResponse::Task(timeline.into_task(history)),
    }))
}

/// Gives the letter's id, and when it was stored unless the request was a repeat.
async fn store(
    call: &Call,
    message: &Message,
    body: RawJson,
    task: Option<LetterId>,
    configuration: &SendMessageConfiguration,
    sent: Sent,
) -> Outcome<(LetterId, Option<Time>)> {
    // An agent that knows nothing of A2A gets the gist from the title.
    let title = message.text().and_then(|text| text.trim().lines().next()).map(|line| cut(line, 80).to_owned());
    let content =
        Sealed::accept(ContentIn { body, title, format: None, priority: None, deadline: None }, call.hub.now())?;
    let (key, allowance, recipient) =
        (sent.key(&call.caller)?, take_send_allowance(&call.hub, &call.caller), fold(&call.agent.id));
    let push = configuration.task_push_notification_config.clone().map(|config| push::check(call, config));
    let push = match push {
        Some(checked) => Some(Box::pin(checked).await?),
        None => None,
    };

    let needs = Needs {
        letters: task.into_iter().collect(),
        recipient: Some(recipient.clone()),
        repeat: key.as_ref().map(|key| key.id.clone()),
        reader: None,
    };
    let to = task.is_none().then_some(Address::Agent(recipient));
    let (outgoing, context) = (
        Outgoing {
            caller: call.caller.clone(),
            from: None,
            to,
            content,
            reply_to: task,
            note: false,
            parent: call.within,
        },
        message.context_id.clone(),
    );
    let stored = call.hub.store.write_with(needs, async move |tx| {
        let mut stored_at = None;
        let first_time = async |tx: &mut Tx| {
            allowance?;
            if let (Some(task), Some(config)) = (task, &push) {
                push::check_room(tx, task, config).await?;
            }
            let id = sending::send(tx, outgoing).await?.task_id;
            if task.is_none() {
                tx.add_inward_task(InwardTask { id, context: context.unwrap_or_else(|| id.to_string()) });
            }
            if let Some(config) = push {
                push::add(tx, task.unwrap_or(id), config).await?;
            }
            stored_at = Some(tx.now);
            Ok(id)
        };
        let id = repeat::once(tx, key, first_time).await?;
        Ok((id, stored_at))
    });
    stored.await.map_err(|error| match error.code {
        Code::TaskEnded => {
            A2AError::unsupported_operation(format!("{error} Send a new message in the same context.")).into()
        }
        _ => error.into(),
    })
}
