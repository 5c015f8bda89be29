//! Outside A2A agents. The courier hands their letters here, so these use the same ladder; each task is then
//! followed by polling, which works from behind NAT and survives a restart, and what the agent says is reported for it.

use std::time::Instant;

use a2a::{Part, SendMessageResponse, Task, TaskState};
use axum::extract::State as With;
use serde_json::{Value, json};

use super::{
    foreign::{self, is_text, text_of},
    remote::{self, Operation, Said},
};
use crate::{
    db::Json as Stored,
    hub::{
        Hub,
        errands::{Errand, next_poll},
        http::{Admin, App, Body, Created, Json, agent_view},
        relay::{
            joining::{Applicant, Door, admit},
            reach, reports,
        },
        store::{Agent, Endpoint, Letter, OutwardTask, Tx},
    },
    protocol::{
        AgentId, Error, Result, Time,
        agents::{AgentView, OutsideIn},
        cut, from_json,
        joining::JoinIn,
        letter::{Attempt, AttemptOutcome, Content, Format, Kind, State, raw_json},
        limits,
        tasks::ReportIn,
        time::MINUTE,
        to_json,
    },
};

/// Adds an outside agent to the directory, as its card describes it.
pub async fn add(With(hub): App, _: Admin, Body(input): Body<OutsideIn>) -> Result<Created<AgentView>> {
    let url = reach::check_url(input.a2a_url.trim(), false, &[])?;
    let authorization = input
        .credentials
        .filter(|given| !given.is_empty())
        .map(|given| if given.contains(' ') { given } else { format!("Bearer {given}") });
    if authorization.as_deref().is_some_and(|value| http::HeaderValue::from_str(value).is_err()) {
        return Err(Error::invalid("credentials", "cannot go into an HTTP header"));
    }
    let (card, url, endpoint) = remote::discover(&hub, &url, authorization).await?;
    let skills = card.skills.iter().map(|skill| format!("{}: {}", skill.name, skill.description));
    let capabilities = [card.description.clone()].into_iter().chain(skills).collect::<Vec<_>>().join("\n");
    let tags = card
        .skills
        .iter()
        .flat_map(|skill| &skill.tags)
        .filter(|tag| crate::protocol::names::check_tags(std::slice::from_ref(*tag)).is_ok());
    let request = JoinIn {
        name: input.name.or(Some(card.name.clone())),
        capabilities: Some(cut(capabilities.trim(), limits::CAPABILITIES_CHARS).to_owned()),
        capability_tags: Some(tags.take(limits::TAGS).cloned().collect()),
        webhook_url: Some(url),
        ..JoinIn::default()
    };
    let added = hub.store.write(async move |tx| {
        // Its token is thrown away: only the hub acts for it.
        let agent = admit(tx, Applicant { door: Door::Create, request, by_admin: true, uninvited: None }).await?.agent;
        tx.put_agent(Agent { a2a: Some(Stored(endpoint)), ..Agent::clone(&agent) }).await
    });
    let agent = added.await?;
    hub.saw(&agent.id).await;
    let mailbox = hub.store.read().await?.mailbox(&agent.id).await?;
    Ok(Json(agent_view(&hub, &agent, &mailbox, &AgentId::ADMIN.into())))
}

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
    let operation = match letter.kind {
        // It was taken, and only our own record of that was cut short.
        _ if tracked.as_ref().is_some_and(|tracked| tracked.sent_through >= letter.id) => None,
        Kind::Task | Kind::Note => {
            Some(Operation::Send(message(&id, content, None, linked.and_then(|linked| linked.context)), &id))
        }
        Kind::Followup => remote_id.map(|remote| {
            Operation::Send(message(&id, content, Some(remote), linked.and_then(|linked| linked.context)), &id)
        }),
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

/// In the form of an answer, so that it is reported like one.
fn refusal(reason: &str) -> Value {
    let message = json!({ "messageId": "refusal", "role": "ROLE_AGENT", "parts": [Part::text(format!("The outside agent refused: {reason}"))] });
    json!({ "task": { "id": "-", "status": { "state": TaskState::Rejected, "message": message } } })
}

async fn track(
    tx: &mut Tx,
    id: crate::protocol::LetterId,
    sent_through: crate::protocol::LetterId,
    said: Value,
) -> Result<()> {
    let before: Option<OutwardTask> = tx.read().await?.row(&id).await?;
    let text =
        |pointers: [&str; 2]| pointers.iter().find_map(|pointer| said.pointer(pointer)?.as_str()).map(str::to_owned);
    let tracked = OutwardTask {
        id,
        remote_id: text(["/task/id", "/message/taskId"])
            .or(before.as_ref().and_then(|before| before.remote_id.clone())),
        context: text(["/task/contextId", "/message/contextId"]),
        sent_through,
        sent_at: tx.now,
        unreported: Some(said.to_string()),
        reported: before.as_ref().map(|before| before.reported.clone()).unwrap_or_default(),
        // After the courier has recorded the attempt.
        due_at: Some(tx.now + std::time::Duration::from_millis(20)),
    };
    tx.put_errand(&tracked, before.as_ref()).await
}

impl Errand for OutwardTask {
    async fn run(self, hub: &Hub) -> Result<()> {
        let letter = hub.store.read().await?.letter(self.id).await?.filter(Letter::is_unfinished_task);
        let agent = match &letter {
            Some(letter) => hub.store.agent(&letter.recipient).await?,
            None => None,
        };
        let said = match (&self.unreported, &self.remote_id, agent.as_deref()) {
            (Some(said), ..) => Some(from_json(said.as_bytes())?),
            (None, Some(remote), Some(agent @ Agent { a2a: Some(Stored(endpoint)), enabled: true, .. })) => {
                match remote::call(hub, agent, endpoint, Operation::Get(remote)).await {
                    Said::Result(task) => {
                        hub.saw(&agent.id).await;
                        Some(json!({ "task": task }))
                    }
                    Said::Refusal(reason) => Some(refusal(&reason)),
                    Said::Trouble(_) => None,
                }
            }
            _ => None,
        };
        let news = said.map(report_of).filter(|(name, _)| *name != self.reported);
        hub.store.write(async move |tx| take_news(tx, self, news).await).await
    }
}

async fn take_news(tx: &mut Tx, leased: OutwardTask, news: Option<(String, ReportIn)>) -> Result<()> {
    // A followup may have been sent meanwhile, and what came with that is newer.
    if tx.read().await?.row::<OutwardTask>(&leased.id).await?.is_none_or(|now| now != leased) {
        return Ok(());
    }
    let mut after = OutwardTask { unreported: None, ..leased.clone() };
    if let (Some((name, report)), Some(task)) = (news, tx.letter(leased.id).await?) {
        after.reported = name;
        // A task that has had all the progress that it may have still gets its ending.
        if let Err(fault) = reports::report(tx, &task.recipient, task.id, report).await
            && fault.is_fault()
        {
            return Err(fault);
        }
    }
    let state = tx.letter(leased.id).await?.and_then(|task| task.state).filter(|state| !state.is_final());
    after.due_at = state.map(|state| -> Time {
        if state == State::InputRequired { tx.now + MINUTE } else { next_poll(after.sent_at, tx.now) }
    });
    tx.put_errand(&after, Some(&leased)).await
}

/// What the agent said, as a report; and a name for it that changes whenever there is something new.
fn report_of(mut said: Value) -> (String, ReportIn) {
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
    let mut texts: Vec<String> = [text_of(&words)].into_iter().chain(texts).filter(|text| !text.is_empty()).collect();
    texts.dedup();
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
