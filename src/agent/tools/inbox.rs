//! `kizuna_inbox`

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Tool, letter_id, report_text};
use crate::{
    agent::client::Request,
    protocol::{
        AgentId, Code, LetterId, Result, Time, cut, is_false,
        letter::{Envelope, Format, Kind, News, Priority, State},
        mailbox::{MailItem, MailboxOut, MailboxQuery, OpenItem, ReadState, View},
        paging::Count,
    },
};

const LISTED_OPEN: i64 = 10;
/// A little more than a tool's result can show.
const FETCHED_BYTES: i64 = 64 << 10;

#[derive(Deserialize, JsonSchema, clap::Args)]
pub struct Inbox {
    /// Seconds to wait if nothing is unread
    #[arg(long, value_name = "SECONDS", value_parser = crate::protocol::time::parse_wait)]
    pub wait: Option<f64>,
    /// Default 20
    #[arg(long)]
    pub limit: Option<u32>,
    /// Also letters already read, newest first
    #[arg(long)]
    #[serde(default)]
    pub all: bool,
    /// Read this one letter
    #[arg(long)]
    pub letter_id: Option<String>,
    /// With letter_id, its next_offset. With all, letters to skip
    #[arg(long)]
    pub offset: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Mail {
    pub letters: Vec<Letter>,
    /// The oldest tasks and questions that were read earlier and still need an answer.
    pub open: Vec<OpenItem>,
    pub open_total: i64,
    /// Letters beyond this page.
    pub remaining: i64,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Letter {
    pub letter_id: LetterId,
    /// The task that it is about.
    pub task_id: LetterId,
    pub kind: Kind,
    /// The sender's name, as the hub knows it.
    pub from: String,
    pub from_id: AgentId,
    /// The sender is a stranger whom nobody invited.
    #[serde(skip_serializing_if = "is_false")]
    pub guest: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub sent_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<LetterId>,
    /// How the task stands, once there is more to say than that it was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// The report came after the task had ended another way.
    #[serde(skip_serializing_if = "is_false")]
    pub late: bool,
    /// Your followups that the sender had not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread_followups: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<String>,
    pub body: String,
    /// The body is cut here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
}

impl Letter {
    fn open(item: &MailItem) -> Result<Letter> {
        let unreadable = |error| Code::Internal.because(format!("Letter {} cannot be read: {error}", item.task_id));
        let Envelope { task_id: id, from, content, kind, reply_to, .. }: Envelope =
            serde_json::from_str(&item.payload).map_err(unreadable)?;
        // Only the hub gives a letter its kind, so a task whose body looks like a result stays a task.
        let news: Option<News> =
            kind.is_news().then(|| serde_json::from_str(content.body.get())).transpose().map_err(unreadable)?;
        Ok(Letter {
            letter_id: id,
            task_id: kind.task_of(id, reply_to),
            kind,
            from: from.name,
            from_id: from.agent_id,
            guest: from.guest,
            sent_at: item.queued_at,
            reply_to,
            state: news.as_ref().map_or(item.task_state, |news| news.state).filter(|state| *state != State::Submitted),
            late: news.as_ref().is_some_and(|news| news.late),
            unread_followups: news.as_ref().and_then(|news| news.unread_followups),
            format: Some(content.format).filter(|format| *format != Format::Text && news.is_none()),
            priority: Some(content.priority).filter(|priority| *priority != Priority::Normal),
            body: news.map_or_else(|| content.text(), |news| report_text(news.message, news.result.as_ref())),
            title: content.title,
            deadline: content.deadline,
            next_offset: None,
        })
    }

    /// The letter with as much of its body, from `offset` on, as there is room for.
    fn piece(self: Arc<Self>, call: &mut Call, offset: usize) -> Letter {
        let mut piece = Letter { body: String::new(), ..Letter::clone(&self) };
        call.budget.take(&piece);
        (piece.body, piece.next_offset) = call.budget.take_text(&self.body, offset);
        *call.session.last_cut.lock() = piece.next_offset.and(call.token()).map(|token| (token, self));
        piece
    }
}

impl Tool for Inbox {
    const NAME: &str = "inbox";
    type Output = Mail;

    async fn run(self, call: &mut Call<'_>) -> Result<Mail> {
        let (id, offset) =
            (self.letter_id.as_deref().map(|id| letter_id("letter_id", id)).transpose()?, self.offset.unwrap_or(0));
        let (mut page, skipped) = match id {
            Some(_) => (only_open(call).await?, 0),
            None => (self.page(call).await?, if self.all { offset } else { 0 }),
        };
        let kept = call.session.last_cut.lock().clone();
        let kept = kept.filter(|(token, letter)| {
            offset > 0 && Some(letter.letter_id) == id && Some(token) == call.token().as_ref()
        });
        if let (Some(id), None) = (id, &kept) {
            page.items.push(call.hub().await?.get(&format!("/api/v1/mailbox/{id}"), &()).await?);
        }
        // Open tasks come first in the budget, but may not crowd the letters out.
        let open = page.open.into_iter().map(|item| OpenItem {
            title: cut(&item.title, 80).to_owned(),
            from: cut(&item.from, 60).to_owned(),
            ..item
        });
        let open = call.budget.take_leading(open);

        let text_offset = if id.is_some() { offset as usize } else { 0 };
        let mut letters = Vec::from_iter(kept.map(|(_, letter)| letter.piece(call, text_offset)));
        for item in &page.items {
            let letter = match Letter::open(item)? {
                letter if letters.is_empty() => Arc::new(letter).piece(call, text_offset),
                letter if call.budget.take(&letter) => letter,
                _ => break,
            };
            if item.state == ReadState::Pending {
                call.shown.push(letter.letter_id);
            }
            letters.push(letter);
        }
        let remaining = (page.total - i64::from(skipped) - (letters.len() + page.damaged.len()) as i64).max(0);
        let mail = Mail { letters, open, open_total: page.open_total, remaining };
        self.advise(call, &mail, skipped);
        if let [first, ..] = page.damaged[..] {
            call.hint(format!(
                "{} letters, such as {first}, are damaged in the hub's store and cannot be shown.",
                page.damaged.len()
            ));
        }
        Ok(mail)
    }
}

/// Starting past the last letter lists what is open, and no letters.
async fn only_open(call: &mut Call<'_>) -> Result<MailboxOut> {
    let query =
        MailboxQuery { after: Count(Some(i64::MAX)), open: Count(Some(LISTED_OPEN)), ..MailboxQuery::default() };
    Ok(MailboxOut { total: 1, ..call.hub().await?.get("/api/v1/mailbox", &query).await? })
}

impl Inbox {
    async fn page(&self, call: &mut Call<'_>) -> Result<MailboxOut> {
        let max_bytes = Count(call.budget.is_limited().then_some(FETCHED_BYTES));
        let query = |wait| MailboxQuery {
            view: if self.all { View::All } else { View::Unread },
            wait: Some(wait),
            limit: Count(Some(self.limit.filter(|limit| *limit > 0).unwrap_or(20).into())),
            offset: Count(self.offset.filter(|_| self.all).map(Into::into)),
            after: Count(None),
            max_bytes,
            open: Count(Some(LISTED_OPEN)),
        };
        let has_mail = |page: &MailboxOut| !page.items.is_empty() || !page.damaged.is_empty();
        call.poll(call.wait_until(self.wait), true, |wait| Request::get("/api/v1/mailbox", &query(wait)), has_mail)
            .await
    }

    fn advise(&self, call: &mut Call, mail: &Mail, skipped: u32) {
        if let Some(Letter { letter_id, next_offset: Some(offset), .. }) = mail.letters.first() {
            let rest = call.how("inbox", &[("letter_id", letter_id.to_string().into()), ("offset", (*offset).into())]);
            call.hint(format!("The first letter is cut. For the rest: {rest}."));
        }
        if mail.remaining > 0 {
            let older = [("all", true.into()), ("offset", (skipped as usize + mail.letters.len()).into())];
            call.hint(format!("{} more: {}.", mail.remaining, call.how("inbox", if self.all { &older } else { &[] })));
        }
        let needs_answer = |letter: &&Letter| {
            matches!(letter.kind, Kind::Task | Kind::Question | Kind::Followup)
                && !letter.state.is_some_and(State::is_final)
        };
        let unanswered = mail.letters.iter().find(needs_answer).filter(|_| !self.all).map(|letter| letter.task_id);
        if let Some(task) = unanswered.or(mail.open.first().map(|open| open.task_id)) {
            let reply = call.how("reply", &[("task_id", task.to_string().into()), ("message", "...".into())]);
            call.hint(format!("Answer each task and question, as in {reply}."));
        }
        if mail.letters.iter().any(|letter| letter.guest) || mail.open.iter().any(|open| open.guest) {
            call.warn_of_guest();
        }
        if mail.letters.is_empty() && self.wait > Some(0.0) {
            call.hint(format!(
                "Nothing came. To keep listening: {}.",
                call.how("inbox", &[("wait", call.usual_wait())])
            ));
        }
    }
}
