//! `kizuna_send`

use http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    Call, Tool, letter_id,
    task::{self, Outcome},
};
use crate::{
    agent::client::{Request, new_key},
    protocol::{
        Digest, Error, LetterId, Result,
        agents::Presence,
        letter::{Format, Kind, Priority, RawJson, State, Status, raw_json},
        limits,
        names::Address,
        tasks::{ContentIn, SendIn, SendOut},
    },
};

#[derive(Deserialize, JsonSchema, clap::Args)]
pub struct SendLetter {
    /// A name or id; "tag:NAME" for the least busy agent with that tag; "all" for a note
    pub to: String,
    /// All that the recipient needs: it cannot see your conversation
    #[arg(default_value = "-", hide_default_value = true)]
    pub body: String,
    /// A few words
    #[arg(long)]
    pub title: Option<String>,
    #[arg(long, help = "text, markdown or json")]
    pub format: Option<Format>,
    #[arg(long, help = "normal or high")]
    pub priority: Option<Priority>,
    /// The task fails after this: a span such as "30m", or an RFC 3339 time
    #[arg(long)]
    pub deadline: Option<String>,
    /// An earlier task_id. If that is your own open task, this adds to it
    #[arg(long)]
    pub reply_to: Option<String>,
    /// Only inform; no answer comes. Reaches every agent of a tag
    #[arg(long)]
    #[serde(default)]
    pub note: bool,
    /// Any unique text. Repeating the call with it sends nothing twice
    #[arg(long)]
    pub key: Option<String>,
    /// Seconds to wait for the answer
    #[arg(long, value_name = "SECONDS", value_parser = crate::protocol::time::parse_wait)]
    pub wait: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Sent {
    pub task_id: LetterId,
    pub kind: Kind,
    /// The recipient's name, or the address that reached several.
    pub to: String,
    /// Whether the recipient is there now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_status: Option<Presence>,
    /// Whom a note to several agents reached.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recipients: Vec<String>,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    #[serde(flatten)]
    pub outcome: Outcome,
}

impl Tool for SendLetter {
    const NAME: &str = "send";
    type Output = Sent;

    async fn run(self, call: &mut Call<'_>) -> Result<Sent> {
        let until = call.wait_until(self.wait);
        let request = SendIn {
            to: Some(self.to.clone()),
            from: None,
            content: ContentIn {
                body: body(&self.body, self.format)?,
                title: self.title,
                format: self.format,
                priority: self.priority,
                deadline: self.deadline,
            },
            reply_to: self.reply_to.as_deref().map(|id| letter_id("reply_to", id)).transpose()?,
            note: Some(self.note),
            parent: None,
        };
        let accepted = submit(call, &request, self.key).await?;
        let task_id = accepted.kind.task_of(accepted.task_id, accepted.reply_to);
        let (to, to_status, recipients) = match &accepted.recipients[..] {
            [one] if !self.note || matches!(Address::parse(&self.to), Address::Agent(_)) => {
                (one.name.clone(), Some(one.status), Vec::new())
            }
            several => (self.to, None, call.budget.take_leading(several.iter().map(|one| one.name.clone()))),
        };
        let mut sent = Sent {
            task_id,
            kind: accepted.kind,
            to,
            to_status,
            recipients,
            status: accepted.status,
            state: accepted.state,
            outcome: Outcome::default(),
        };

        if sent.to_status.is_none() && sent.recipients.len() < accepted.recipients.len() {
            call.hint(format!("It went to {} agents in all.", accepted.recipients.len()));
        }
        let watched = match sent.kind != Kind::Note && self.wait > Some(0.0) {
            true => Some(task::watch(call, task_id, until, false).await),
            false => None,
        };
        if let Some(Ok(view)) = &watched {
            (sent.status, sent.state, sent.to_status) = (view.status, view.state, Some(view.to_status));
        }
        if sent.to_status.is_some_and(|status| status != Presence::Online) && !sent.status.is_final() {
            call.hint("The recipient is not online. The letter is stored, and it gets it when it is back.");
        }
        let wait = task::how_to_wait(call, task_id);
        match watched {
            Some(Ok(view)) => {
                call.budget.take(&sent);
                sent.outcome = task::outcome(call, view, 0, true);
            }
            // The letter is sent, so a wait that fails must not read as a send that did.
            Some(Err(error)) => call.hint(format!("The task was sent, but the wait failed: {error} To go on: {wait}.")),
            None if sent.kind == Kind::Note => {}
            None => call.hint(format!("The answer will come as a letter. To wait for it: {wait}.")),
        }
        Ok(sent)
    }
}

/// JSON goes as an object or an array where that keeps every byte, and else as a string.
fn body(text: &str, format: Option<Format>) -> Result<RawJson> {
    limits::check_bytes("body", text, limits::CONTENT_BYTES)?;
    if format == Some(Format::Json) {
        let json: Box<RawValue> = serde_json::from_str(text)
            .map_err(|error| Error::invalid("body", format!("is not JSON, as its format says: {error}")))?;
        if json.get() == text && text.starts_with(['{', '[']) {
            return Ok(json);
        }
    }
    Ok(raw_json(&text))
}

pub(super) async fn submit(call: &mut Call<'_>, request: &SendIn, key: Option<String>) -> Result<SendOut> {
    let key = key.unwrap_or_else(new_key);
    limits::check_chars("key", &key, limits::KEY_CHARS)?;
    // A header holds only plain characters.
    let header =
        if key.bytes().all(|byte| byte.is_ascii_graphic()) { key.clone() } else { Digest::of(&key).to_string() };
    let sent = call.hub().await?.call(Request::new(Method::POST, "/api/v1/tasks", request).with_key(header)).await;
    for question in sent.iter().flat_map(|sent: &SendOut| &sent.unread_questions).take(3) {
        let read = call.how("inbox", &[("letter_id", question.to_string().into())]);
        call.hint(format!("Your followup crossed a question that you have not read. See that it is answered: {read}."));
    }
    sent.map_err(|error| match error.details.as_ref().and_then(|details| details["may_have_arrived"].as_bool()) {
        Some(true) => error.and(format!(
            "The letter may have been stored. Send it again with key {key:?}, and it cannot arrive twice."
        )),
        Some(false) => error.and("Nothing was sent."),
        None => error,
    })
}
