//! Turning what a sender wrote into the exact text that is stored, digested and signed.

use serde_json::value::RawValue;

use crate::{
    hub::store::{Agent, Letter},
    protocol::{
        AgentId, Digest, Error, Result, Time, cut,
        letter::{Content, Envelope, Format, Meta, Priority, Sender, raw_json},
        limits,
        tasks::ContentIn,
        time::parse_deadline,
        to_json,
    },
};

const SUMMARY_CHARS: usize = 80;

#[derive(Clone)]
pub struct Sealed {
    pub json: String,
    pub summary: String,
    pub digest: Digest,
    pub priority: Priority,
    pub deadline_at: Option<Time>,
}

impl Sealed {
    /// `text` is the body as a reader would see it.
    pub fn new(content: &Content, text: &str, deadline_at: Option<Time>) -> Sealed {
        let json = to_json(content);
        let start = || cut(text.trim_start(), SUMMARY_CHARS).lines().next().unwrap_or_default();
        let summary =
            content.title.as_deref().filter(|title| !title.trim().is_empty()).unwrap_or_else(start).to_owned();
        Sealed { digest: Digest::of(&json), json, summary, priority: content.priority, deadline_at }
    }

    /// Checks a sender's content. This needs no rows, so it is done before the letter reaches the writer.
    pub fn accept(input: ContentIn, now: Time) -> Result<Sealed> {
        let (text, body, format) = match input.body.get().as_bytes()[0] {
            b'"' => {
                let text: String =
                    serde_json::from_str(input.body.get()).map_err(|error| Error::invalid("content.body", error))?;
                // These are the only escapes that another writer of JSON would spell differently.
                let needs_respelling = ["\\u", "\\/"].iter().any(|escape| input.body.get().contains(escape));
                let body = if needs_respelling { raw_json(&text) } else { input.body };
                (text, body, input.format.unwrap_or_default())
            }
            b'{' | b'[' => {
                limits::check_depth("content.body", &input.body)?;
                (cut(input.body.get(), SUMMARY_CHARS).to_owned(), input.body, Format::Json)
            }
            _ => return Err(Error::invalid("content.body", "must be a string, an object or an array")),
        };
        limits::check_chars("content.title", input.title.as_deref().unwrap_or_default(), limits::TITLE_CHARS)?;
        let deadline = input.deadline.filter(|text| !text.is_empty()).map(|text| {
            limits::check_chars("content.deadline", &text, 40)?;
            parse_deadline(&text, now).map_err(|problem| Error::invalid("content.deadline", problem))
        });
        let (deadline_at, deadline) = deadline.transpose()?.unzip();
        let content =
            Content { title: input.title, body, format, priority: input.priority.unwrap_or_default(), deadline };
        let sealed = Sealed::new(&content, &text, deadline_at);
        limits::check_bytes("content", &sealed.json, limits::CONTENT_BYTES)?;
        Ok(sealed)
    }
}

/// The name that a recipient sees for an id.
pub fn name_of(id: &AgentId, agent: Option<&Agent>) -> String {
    match agent {
        Some(agent) => agent.name.clone(),
        None if &**id == AgentId::HUB => "Kizuna Hub".to_owned(),
        None => id.to_string(),
    }
}

/// The envelope around a letter's stored content, which goes in untouched. None if that is not JSON.
pub fn envelope(letter: &Letter, content: &str, sender: Option<&Agent>, attempt: usize, hub: &str) -> Option<String> {
    let agent_id = letter.shown_sender().clone();
    Some(to_json(&Envelope {
        task_id: letter.id,
        from: Sender { name: name_of(&agent_id, sender), agent_id, guest: letter.guest },
        content: serde_json::from_str::<&RawValue>(content).ok()?,
        meta: Meta { attempt, enqueued_at: letter.created_at, hub: hub.to_owned() },
        kind: letter.kind,
        reply_to: letter.reply_to,
    }))
}
